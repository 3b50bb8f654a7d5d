package loop

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"fsd/loop/repo"
	"fsd/loop/sandbox"
)

// clones is the folder for one runner's clones. A lock beside it, which dies
// with the process, tells other runners that it is in use.
type clones struct {
	mu   sync.Mutex
	dir  string
	lock *flock.Flock

	spare  atomic.Pointer[spare]
	chores sync.RWMutex    // is shared by those that are running
	open   context.Context // ends at Close
	shut   context.CancelFunc
}

// chore does f while no step waits for it. [Runner.Close] does.
func (c *clones) chore(f func()) {
	c.chores.RLock()
	go func() {
		defer c.chores.RUnlock()
		f()
	}()
}

// litter is what set-up and tests leave in a clone that nobody means to commit.
const litter = "node_modules/\n.venv/\n__pycache__/\n.pytest_cache/\n"

// clone returns a new folder that holds a fresh "clone" of commit and an empty "home".
func (r *Runner) clone(ctx context.Context, m *repo.Mirror, commit string) (root string, err error) {
	if root, err = r.scratchDir(); err != nil {
		return "", err
	}
	info := filepath.Join(root, "clone", ".git", "info")
	err = errors.Join(os.Mkdir(filepath.Join(root, "home"), 0o700), m.Checkout(ctx, commit, filepath.Join(root, "clone")))
	if err == nil {
		err = errors.Join(os.MkdirAll(info, 0o700), os.WriteFile(filepath.Join(info, "exclude"), []byte(litter), 0o600))
	}
	if err != nil {
		r.remove(root)
		return "", fmt.Errorf("cannot make a clone: %w", err)
	}
	return root, nil
}

func (r *Runner) remove(root string) {
	if err := sandbox.RemoveAll(root); err != nil {
		r.log.Warn("cannot remove a clone", "error", err)
	}
}

// scratchDir returns a new folder for one step. The first call clears out what crashes left behind.
func (r *Runner) scratchDir() (string, error) {
	c := &r.clones
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lock == nil {
		root := filepath.Join(r.dir, "clones")
		dir := filepath.Join(root, strings.ToLower(rand.Text()[:8]))
		lock := flock.New(dir + ".lock")
		if err := errors.Join(os.MkdirAll(root, 0o700), lock.Lock(), os.Mkdir(dir, 0o700)); err != nil {
			return "", fmt.Errorf("cannot make a folder for clones: %w", err)
		}
		c.dir, c.lock = dir, lock
		r.sweep(root)
	}
	return os.MkdirTemp(c.dir, "")
}

func (r *Runner) sweep(root string) {
	entries, _ := os.ReadDir(root) // the next start tries again
	for _, e := range entries {
		if !e.IsDir() {
			continue
		}
		dir := filepath.Join(root, e.Name())
		lock := flock.New(dir + ".lock")
		if free, _ := lock.TryLock(); free {
			if err := removeClones(dir, lock); err != nil {
				r.log.Warn("cannot remove old clones", "error", err)
			}
		}
	}
}

func removeClones(dir string, lock *flock.Flock) error {
	return errors.Join(sandbox.RemoveAll(dir), os.Remove(lock.Path()), lock.Close())
}

// Close removes the runner's folder for clones. Let its steps end first.
func (r *Runner) Close() error {
	c := &r.clones
	c.shut()
	c.chores.Lock()
	defer c.chores.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lock == nil {
		return nil
	}
	defer func() { c.lock = nil }()
	return removeClones(c.dir, c.lock)
}
