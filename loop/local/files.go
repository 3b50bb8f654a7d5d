package local

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"fsd/loop/plan"
)

// A workTree is the user's own checkout. What agents wrote lands in it, so fsd
// follows no symbolic link there: one could lead to a secret, or to .git/hooks.
type workTree struct {
	root string
	lock *os.File // for git commands to inherit, during a landing
}

func (w workTree) abs(name string) string { return filepath.Join(w.root, filepath.FromSlash(name)) }

var errLink = errors.New("it is, or lies behind, a symbolic link")

// direct fails if any part of name that exists is a symbolic link.
func (w workTree) direct(name string) error {
	if !filepath.IsLocal(name) {
		return &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	for part := path.Clean(name); part != "."; part = path.Dir(part) {
		if info, err := os.Lstat(w.abs(part)); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return &fs.PathError{Op: "open", Path: name, Err: errLink}
		}
	}
	return nil
}

// read returns a file, or as much of it as shows that it is too large for a plan.
func (w workTree) read(name string) ([]byte, error) {
	if err := w.direct(name); err != nil {
		return nil, err
	}
	if info, err := os.Stat(w.abs(name)); err != nil || !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	file, err := os.Open(w.abs(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, plan.MaxBytes+1))
}

// resolve returns where the links in a plan's path lead, which must be in the work tree.
func (w workTree) resolve(name string) (string, error) {
	target, err := filepath.EvalSymlinks(w.abs(name))
	if err != nil {
		return "", err
	}
	rel, err := filepath.Rel(w.root, target)
	if rel = filepath.ToSlash(rel); err != nil || !filepath.IsLocal(rel) || slices.Contains(strings.Split(strings.ToLower(rel), "/"), ".git") {
		return "", fmt.Errorf("%s is a link to a file outside the work tree; move the file in", name)
	}
	return rel, nil
}

func (w workTree) list(dir string) (names []string) {
	entries, _ := os.ReadDir(w.abs(dir)) // a missing folder holds nothing
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

// find returns the path of a file, in any letter case, in the first of dirs that has it, or "".
func (w workTree) find(name string, dirs ...string) string { return plan.Find(name, dirs, w.list) }

// edit changes a file, which need not exist, all at once. If someone saves it meanwhile, it starts again.
func (w workTree) edit(name string, change func(src []byte) ([]byte, error)) error {
	for {
		src, err := w.read(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if len(src) > plan.MaxBytes {
			return fmt.Errorf("%s is larger than %d MB", name, plan.MaxBytes>>20)
		}
		changed, err := change(src)
		if err != nil || slices.Equal(src, changed) {
			return err
		}
		draft, err := draftFile(w.abs(name), changed)
		if err != nil {
			return err
		}
		if now, _ := w.read(name); slices.Equal(now, src) {
			return os.Rename(draft, w.abs(name))
		}
		os.Remove(draft)
	}
}

// replaceFile writes a file so that a crash leaves either the old one or the new.
func replaceFile(name string, data []byte) error {
	draft, err := draftFile(name, data)
	if err != nil {
		return err
	}
	return os.Rename(draft, name)
}

const draftPrefix = ".fsd-draft-"

// removeDrafts removes the drafts that a crash left in a folder.
func (w workTree) removeDrafts(dir string) {
	for _, name := range w.list(dir) {
		if strings.HasPrefix(name, draftPrefix) {
			os.Remove(w.abs(path.Join(dir, name)))
		}
	}
}

// draftFile writes the next version of a file beside it, with the same permissions.
func draftFile(name string, data []byte) (string, error) {
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(name); err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(filepath.Dir(name), draftPrefix)
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		os.Remove(file.Name())
	}
	return file.Name(), err
}
