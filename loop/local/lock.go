package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"fsd/loop"
)

// ErrRunning is why a second run of one plan is refused.
var ErrRunning = errors.New("another `fsd dev` is already running this plan; `fsd status` shows how far it is")

const runLock = "run.lock"

// Running reports whether a run of the project is under way, in any process.
func (p Place) Running() bool {
	lock := flock.New(p.state(runLock))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// claim makes this the only run of its project and of its plan. The plan's lock is
// in the repository, where runs that keep their state elsewhere meet it too.
func (r *run) claim(ctx context.Context) (unlock func(), err error) {
	gitDir, err := r.tree.git(ctx, "rev-parse", "--absolute-git-dir")
	if err != nil {
		return nil, err
	}
	r.lock = &landingLock{gitDir: strings.TrimSuffix(gitDir, "\n"), made: time.Now()}
	if err := os.MkdirAll(r.lock.path(""), 0o755); err != nil {
		return nil, err
	}
	project, plan := flock.New(r.place.state(runLock)), flock.New(r.lock.path(loop.Digest(r.file)+".lock"))
	unlock = func() { project.Close(); plan.Close() }
	for _, lock := range []*flock.Flock{project, plan} {
		ok, err := lock.TryLock()
		for try := 0; !ok && err == nil && try < 30; try++ { // Running holds one for an instant
			if err = sleep(ctx, 10*time.Millisecond); err == nil {
				ok, err = lock.TryLock()
			}
		}
		if !ok {
			unlock()
			return nil, cmp.Or(err, ErrRunning)
		}
	}
	return unlock, nil
}

// A landingLock lets one plan at a time land in a work tree. The git commands
// of a landing inherit it, so it outlasts a killed fsd for as long as they do.
type landingLock struct {
	gitDir string
	made   time.Time
	file   *os.File // while it is held
}

func (l *landingLock) path(name string) string { return filepath.Join(l.gitDir, "fsd", name) }

// try takes the lock if it is free, and reports whether it is held.
func (l *landingLock) try() (bool, error) {
	if l.file != nil {
		return true, nil
	}
	file, err := os.OpenFile(l.path("landing.lock"), os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return false, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return false, nil
		}
		return false, fmt.Errorf("cannot lock %s: %w", file.Name(), err)
	}
	l.file = file
	return true, nil
}

func (l *landingLock) release() {
	if l.file != nil {
		_ = syscall.Flock(int(l.file.Fd()), syscall.LOCK_UN) // a child that is being started may share it
		l.file.Close()
		l.file = nil
	}
}
