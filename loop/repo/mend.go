package repo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// mend readies the mirror's folder, whatever became of the last process to use it.
// A damaged mirror is emptied: the remote and the steps' bundles hold all that it did.
func (m *Mirror) mend() error {
	lock := m.refsLock()
	defer lock.Close()
	head := filepath.Join(m.dir, "HEAD")
	if alone, _ := lock.TryLock(); !alone {
		if !blank(head) {
			return nil // it is in use, so it has been mended
		}
		if err := lock.Lock(); err != nil {
			return err
		}
	}
	m.removeStaleLocks()
	if !blank(head) && !m.torn() {
		return nil
	}
	for _, name := range []string{"HEAD", "refs", "packed-refs", "shallow", "objects"} { // HEAD first, in case this is cut short too
		if err := os.RemoveAll(filepath.Join(m.dir, name)); err != nil {
			return err
		}
	}
	return initGit(m.dir, "bare = true\n", nil)
}

var neverEmpty = regexp.MustCompile(`^/(?:config|refs/.+|objects/\w\w/[0-9a-f]{38})$`)

// torn reports whether a power cut has left a file without its contents. Neither git nor go-git
// waits for a loose object to reach the disk, and git can fetch nothing while one is empty.
func (m *Mirror) torn() (found bool) {
	_ = filepath.WalkDir(m.dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && neverEmpty.MatchString(path[len(m.dir):]) {
			info, err := d.Info()
			found = found || err == nil && info.Size() == 0
		}
		return nil
	})
	return found
}

// blank reports whether a file is absent or empty.
func blank(file string) bool {
	info, err := os.Stat(file)
	return errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0
}
