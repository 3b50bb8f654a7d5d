package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// RemoveAll removes a folder that a box wrote, read-only module caches and all, following no link.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	parent, err := os.OpenRoot(filepath.Dir(filepath.Clean(dir)))
	if err != nil {
		return err
	}
	defer parent.Close()
	unlock(parent, filepath.Base(dir))
	return os.RemoveAll(dir)
}

// unlock makes a folder, and those below it, writable. What it cannot, the removal reports.
func unlock(parent *os.Root, name string) {
	if info, err := parent.Lstat(name); err != nil || !info.IsDir() {
		return
	}
	_ = parent.Chmod(name, 0o700)
	dir, err := parent.OpenRoot(name)
	if err != nil {
		return
	}
	defer dir.Close()
	entries, _ := fs.ReadDir(dir.FS(), ".")
	for _, e := range entries {
		if e.IsDir() {
			unlock(dir, e.Name())
		}
	}
}

// ensureDir makes a folder if it is missing, and returns its real path.
func ensureDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// A scratch is a temporary folder, locked while in use so that one left by a crash can be told apart.
type scratch struct {
	path string
	lock *os.File
}

const scratchPattern = "fsd-box-*"

func newScratch() (scratch, error) {
	sweepOnce()
	path, err := os.MkdirTemp("", scratchPattern)
	if err != nil {
		return scratch{}, err
	}
	return lockScratch(path)
}

func lockScratch(path string) (scratch, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return scratch{}, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		f.Close()
		return scratch{}, err
	}
	return scratch{path, f}, nil
}

func (s scratch) remove() error {
	defer s.lock.Close()
	return RemoveAll(s.path)
}

var sweepOnce = sync.OnceFunc(func() { go sweep(os.TempDir()) })

// sweep removes this user's scratch folders that nobody holds.
func sweep(tmp string) {
	paths, _ := filepath.Glob(filepath.Join(tmp, scratchPattern))
	for _, path := range paths {
		info, err := os.Lstat(path)
		// A new one may be about to be locked.
		if err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		if s, err := lockScratch(path); err == nil {
			_ = s.remove() // the next start tries again
		}
	}
}
