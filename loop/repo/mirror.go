// Package repo keeps a bare mirror of a repository and does all of fsd's git
// work in it, with no work tree.
//
// A [Mirror] fetches and pushes (remote.go, push.go), reads commits and files
// (read.go, history.go), and makes trees and commits (edit.go, merge.go). An agent gets
// a clone that borrows the mirror's objects (checkout.go), and its work comes back
// as a bundle that is made inside the sandbox and checked outside (collect.go,
// bundle.go). The host never runs git in a folder that an agent has had.
//
// Commits and trees are named by their full hex ids, and nothing else is taken
// for one. Where only the files matter, a tree serves as well as a commit.
// Objects are read and written in process; git itself runs only to transfer,
// compare, merge and check out, and what it says of fixed commits is remembered.
package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/gofrs/flock"
	lru "github.com/hashicorp/golang-lru/v2"
)

// A Mirror is a bare repository of fsd's own. Goroutines and processes may share one.
type Mirror struct {
	dir     string
	objects objects
	answers *lru.Cache[string, answer]
	served  atomic.Value // the plumbing.Hash of the last tree found free of Git LFS
}

// Open opens the mirror in dir. If there is none, or a power cut has damaged it, it starts empty.
func Open(dir string) (*Mirror, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making a mirror: %w", err)
	}
	// The sandbox mounts the objects by their real path.
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return nil, err
	}
	m := &Mirror{dir: dir, objects: objects{dir: dir}}
	if m.answers, err = lru.New[string, answer](512); err != nil {
		return nil, err
	}
	if err := m.mend(); err != nil {
		return nil, fmt.Errorf("making a mirror: %w", err)
	}
	return m, nil
}

// workBranch is the branch that HEAD names: unborn in a mirror, and the only one in a clone.
const workBranch = "refs/heads/fsd-work"

// initGit lays out a git folder with no hooks, saving a run of git init. HEAD
// comes last, so a folder that has one is whole.
func initGit(dir, core string, files map[string]string) error {
	for _, sub := range []string{"objects/info", "objects/pack", "refs/heads", "info"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return err
		}
	}
	if _, err := os.Stat(filepath.Join(dir, "OBJECTS")); err == nil {
		core = "ignoreCase = true\n\tprecomposeUnicode = true\n\t" + core
	}
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644) }
	err := write("config", "[core]\n\trepositoryFormatVersion = 0\n\t"+core)
	for name, text := range files {
		err = errors.Join(err, write(name, text))
	}
	if err != nil {
		return err
	}
	return write("HEAD", "ref: "+workBranch+"\n")
}

// Close frees the memory that reading has used. A minute without reading frees most of it.
func (m *Mirror) Close() error {
	m.objects.forget()
	m.answers.Purge()
	return nil
}

// Objects returns the folder that clones borrow from. A sandbox must see it, read-only, at this path.
func (m *Mirror) Objects() string { return filepath.Join(m.dir, "objects") }

// Scattered reports whether the mirror has so many loose objects or packs that it is worth a [Mirror.Compact].
func (m *Mirror) Scattered() bool {
	sample, _ := os.ReadDir(filepath.Join(m.Objects(), "17")) // one folder of 256, as git judges it
	return len(sample) > 8 || len(m.objects.listPacks()) > 20
}

// Compact repacks the mirror, and deletes what is two weeks old and on no
// branch. Nothing else ever deletes an object. Call it only when no clone borrows.
func (m *Mirror) Compact(ctx context.Context) error {
	unlock, err := m.lockRefs(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	defer m.Close()
	_, err = m.git(ctx, "gc", "--quiet", "--force", "--cruft", "--prune=2.weeks.ago")
	return err
}

func (m *Mirror) refsLock() *flock.Flock { return flock.New(filepath.Join(m.dir, "fsd-refs")) }

// lockRefs waits until nothing else is changing refs. The lock dies with its
// process, so any of git's own lock files that are left then are stale.
func (m *Mirror) lockRefs(ctx context.Context) (unlock func(), err error) {
	lock := m.refsLock()
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, err
	}
	m.removeStaleLocks()
	return func() { lock.Close() }, nil
}

// shareRefs lets pushes overlap each other but not a fetch, which could put back what it saw before them.
func (m *Mirror) shareRefs(ctx context.Context) (unlock func(), err error) {
	lock := m.refsLock()
	_, err = lock.TryRLockContext(ctx, 2*time.Millisecond)
	return func() { lock.Close() }, err
}

// removeStaleLocks does its best: git will name any that it could not remove.
func (m *Mirror) removeStaleLocks() {
	_ = filepath.WalkDir(m.dir, func(path string, d fs.DirEntry, _ error) error {
		switch {
		case filepath.Dir(path) == m.Objects() && d.IsDir() && d.Name() != "info":
			return fs.SkipDir
		case d != nil && !d.IsDir() && (strings.HasSuffix(path, ".lock") || path == filepath.Join(m.dir, "packed-refs.new")):
			os.Remove(path)
		}
		return nil
	})
}

// parseID keeps anything but a full id from reaching git, where it could be an option or a moving name.
func parseID(id string) (plumbing.Hash, error) {
	if hash := plumbing.NewHash(id); hash.String() == id {
		return hash, nil
	}
	return plumbing.ZeroHash, fmt.Errorf("%q is not the full id of a commit", id)
}

func checkIDs(ids ...string) error {
	for _, id := range ids {
		if _, err := parseID(id); err != nil {
			return err
		}
	}
	return nil
}
