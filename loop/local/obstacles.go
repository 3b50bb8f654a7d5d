package local

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"fsd/loop"
	"fsd/loop/repo"
)

// uncommitted returns the tracked files that have changes, staged or not.
func (w workTree) uncommitted(ctx context.Context) (map[string]bool, error) {
	out, err := w.git(ctx, "--no-optional-locks", "status", "--porcelain", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules")
	dirty := map[string]bool{}
	for entry := range strings.SplitSeq(out, "\x00") {
		if len(entry) > 3 {
			dirty[entry[3:]] = true
		}
	}
	return dirty, err
}

// inTheWay lists the user's files that a landing would overwrite.
type inTheWay []string

func (files inTheWay) Error() string {
	return fmt.Sprintf("it is ready, but would overwrite your uncommitted %s; commit, stash or move that, and it lands", loop.List(files, 3))
}

// obstacles returns what is uncommitted where a change would write. That
// includes ignored files, which git itself overwrites without a word.
func (w workTree) obstacles(changes []repo.Change, dirty map[string]bool) (way inTheWay) {
	deleted := map[string]bool{}
	for _, c := range changes {
		deleted[c.Path] = c.Status == repo.Deleted
	}
	for _, c := range changes {
		if dirty[c.Path] {
			way = append(way, c.Path)
		} else if c.Status == repo.Added {
			if file := w.occupant(c.Path, deleted); file != "" {
				way = append(way, file)
			}
		}
	}
	return way
}

// occupant returns a file that stands where a new one must go, and that the change does not delete.
func (w workTree) occupant(name string, deleted map[string]bool) (found string) {
	parts := strings.Split(name, "/")
	for i := 1; i < len(parts); i++ {
		dir := path.Join(parts[:i]...)
		if info, err := os.Lstat(w.abs(dir)); err != nil || deleted[dir] {
			return ""
		} else if !info.IsDir() {
			return dir
		}
	}
	_ = filepath.WalkDir(w.abs(name), func(abs string, d fs.DirEntry, err error) error {
		if file := name + filepath.ToSlash(strings.TrimPrefix(abs, w.abs(name))); err == nil && !d.IsDir() && !deleted[file] {
			found = file
			return fs.SkipAll
		}
		return nil
	})
	return found
}
