package loop

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"fsd/loop/sandbox"
)

// clones is the folder for one runner's clones. A lock beside it, which dies
// with the process, tells other runners that it is in use.
type clones struct {
	mu   sync.Mutex
	dir  string
	lock *flock.Flock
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
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lock == nil {
		return nil
	}
	defer func() { c.lock = nil }()
	return removeClones(c.dir, c.lock)
}
