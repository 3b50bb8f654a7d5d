package repo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// MaxFile is the most bytes that Read returns.
const MaxFile = 16 << 20

// Has reports whether the mirror holds a commit or tree. After a [Mirror.Fetch] that
// failed it may hold one without its files, so judge that by [Mirror.Branches].
func (m *Mirror) Has(_ context.Context, commit string) (bool, error) {
	id, err := parseID(commit)
	if err != nil {
		return false, err
	}
	if _, err = m.objects.size(id); errors.Is(err, ErrMissing) {
		return false, nil
	}
	return err == nil, err
}

// Tree returns the id of a commit's tree. Given a tree, it returns that.
func (m *Mirror) Tree(_ context.Context, commit string) (string, error) {
	id, err := m.root(commit)
	if err != nil {
		return "", err
	}
	return id.String(), nil
}

func (m *Mirror) root(treeish string) (plumbing.Hash, error) {
	id, err := parseID(treeish)
	if err != nil {
		return id, err
	}
	o, err := m.objects.read(id)
	if err != nil || o.Type() == plumbing.TreeObject {
		return id, err
	}
	var c object.Commit
	if err := c.Decode(o); err != nil {
		return id, fmt.Errorf("reading %s: %w", id, err)
	}
	return c.TreeHash, nil
}

// entries returns what a tree holds. The zero id stands for a folder that does not exist.
func (m *Mirror) entries(tree plumbing.Hash) ([]object.TreeEntry, error) {
	if tree.IsZero() {
		return nil, nil
	}
	o, err := m.objects.read(tree)
	if err != nil {
		return nil, err
	}
	var t object.Tree
	if err := t.Decode(o); err != nil {
		return nil, fmt.Errorf("reading tree %s: %w", tree, err)
	}
	return t.Entries, nil
}

// folder returns the tree that e is, or the zero id if it is something else.
func folder(e object.TreeEntry) plumbing.Hash {
	if e.Mode != filemode.Dir {
		return plumbing.ZeroHash
	}
	return e.Hash
}

// child returns the entry called name in dir, or the zero entry.
func (m *Mirror) child(dir object.TreeEntry, name string) (object.TreeEntry, error) {
	entries, err := m.entries(folder(dir))
	if i := slices.IndexFunc(entries, func(e object.TreeEntry) bool { return e.Name == name }); i >= 0 {
		return entries[i], nil
	}
	return object.TreeEntry{}, err
}

func (m *Mirror) blob(id plumbing.Hash) ([]byte, error) {
	if size, err := m.objects.size(id); err != nil {
		return nil, err
	} else if size > MaxFile {
		return nil, fmt.Errorf("%w: the limit is %d MB", ErrTooLarge, MaxFile>>20)
	}
	o, err := m.objects.read(id)
	if err != nil {
		return nil, err
	}
	r, err := o.Reader()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

var errOutside = fmt.Errorf("it leads to nothing inside the repository: %w", fs.ErrNotExist)

// resolve follows name from root through any symbolic links. It returns the
// path where that ends, and the entry there, which is zero if there is none.
func (m *Mirror) resolve(root plumbing.Hash, name string) (string, object.TreeEntry, error) {
	trail := []object.TreeEntry{{Mode: filemode.Dir, Hash: root}}
	var names []string
	for todo, links := strings.Split(name, "/"), 0; len(todo) > 0; {
		part := todo[0]
		todo = todo[1:]
		if part == "" || part == "." {
			continue
		}
		if part == ".." {
			if len(names) == 0 {
				return "", object.TreeEntry{}, errOutside
			}
			trail, names = trail[:len(trail)-1], names[:len(names)-1]
			continue
		}
		e, err := m.child(trail[len(trail)-1], part)
		if err != nil {
			return "", e, err
		}
		if e.Mode != filemode.Symlink {
			trail, names = append(trail, e), append(names, part)
			continue
		}
		target, err := m.blob(e.Hash)
		if err != nil {
			return "", e, err
		}
		if links++; links > 40 || len(target) > 4096 || path.IsAbs(string(target)) {
			return "", e, errOutside
		}
		todo = append(strings.Split(string(target), "/"), todo...)
	}
	return strings.Join(names, "/"), trail[len(trail)-1], nil
}

// find is resolve for something that must exist.
func (m *Mirror) find(commit, name string) (string, object.TreeEntry, error) {
	root, err := m.root(commit)
	if err != nil {
		return "", object.TreeEntry{}, err
	}
	resolved, e, err := m.resolve(root, name)
	if err == nil && e.Hash.IsZero() {
		err = fs.ErrNotExist
	}
	if err != nil {
		return "", e, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return resolved, e, nil
}

// Stat returns what name leads to once symbolic links are followed, with its
// whole path for a name, or [fs.ErrNotExist]. It reads no file.
func (m *Mirror) Stat(_ context.Context, commit, name string) (Entry, error) {
	resolved, e, err := m.find(commit, name)
	if e.Name = resolved; err != nil {
		return Entry{}, err
	}
	return entryOf(e), nil
}

// Read returns a file of a commit, following symbolic links that stay inside
// it. The error is [fs.ErrNotExist] if no file is there, and [ErrTooLarge] past [MaxFile].
func (m *Mirror) Read(_ context.Context, commit, name string) ([]byte, error) {
	_, e, err := m.find(commit, name)
	if err != nil {
		return nil, err
	}
	if !e.Mode.IsFile() {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fmt.Errorf("it is a folder, so the %w", fs.ErrNotExist)}
	}
	data, err := m.blob(e.Hash)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return data, nil
}

// An Entry is a file, folder or link in a folder.
type Entry struct {
	Name string
	Mode fs.FileMode // a submodule shows as a folder
	ID   string      // the same for the same contents
}

func entryOf(e object.TreeEntry) Entry {
	mode, _ := e.Mode.ToOSFileMode() // decoding has made it one of the five that git knows
	return Entry{e.Name, mode, e.Hash.String()}
}

// List returns the entries of a folder in a commit, or [fs.ErrNotExist]. The top is "" or ".".
func (m *Mirror) List(_ context.Context, commit, dir string) ([]Entry, error) {
	_, e, err := m.find(commit, dir)
	if err != nil {
		return nil, err
	}
	if e.Mode.IsFile() {
		return nil, &fs.PathError{Op: "list", Path: dir, Err: fs.ErrNotExist}
	}
	entries, err := m.entries(folder(e))
	var list []Entry
	for _, e := range entries {
		list = append(list, entryOf(e))
	}
	return list, err
}

// walkNew visits, depth first, every entry of tree that old lacks or has otherwise.
func (m *Mirror) walkNew(ctx context.Context, old, tree plumbing.Hash, dir string, visit func(name string, e object.TreeEntry) error) error {
	if old == tree {
		return nil
	}
	before, oldErr := m.entries(old)
	after, newErr := m.entries(tree)
	if err := errors.Join(oldErr, newErr, ctx.Err()); err != nil {
		return err
	}
	was := byName(before)
	for _, e := range after {
		if was[e.Name] == e {
			continue
		}
		if err := visit(dir+e.Name, e); err != nil {
			return err
		}
		if e.Mode == filemode.Dir {
			if err := m.walkNew(ctx, folder(was[e.Name]), e.Hash, dir+e.Name+"/", visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func byName(entries []object.TreeEntry) map[string]object.TreeEntry {
	named := make(map[string]object.TreeEntry, len(entries))
	for _, e := range entries {
		named[e.Name] = e
	}
	return named
}
