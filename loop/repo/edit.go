package repo

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Edit returns the tree of treeish with files written, or deleted where their
// contents are nil. A file keeps its mode, and is written through symbolic
// links as Read reads through them. An empty treeish is an empty tree.
func (m *Mirror) Edit(_ context.Context, treeish string, files map[string][]byte) (tree string, err error) {
	var root plumbing.Hash
	if treeish != "" {
		if root, err = m.root(treeish); err != nil {
			return "", err
		}
	}
	changes := map[string]object.TreeEntry{}
	for name, data := range files {
		if data == nil {
			changes[path.Clean(name)] = object.TreeEntry{}
			continue
		}
		resolved, e, err := m.resolve(root, name)
		if err != nil {
			return "", &fs.PathError{Op: "write", Path: name, Err: err}
		}
		if e.Mode = cmp.Or(e.Mode, filemode.Regular); !e.Mode.IsFile() {
			return "", fmt.Errorf("cannot write %q: it is a folder", name)
		}
		if e.Hash, err = m.objects.write(plumbing.BlobObject, data); err != nil {
			return "", err
		}
		changes[resolved] = e
	}
	return m.change(root, changes)
}

// Chmod returns tree with one of its files made executable, or not.
func (m *Mirror) Chmod(_ context.Context, tree, name string, executable bool) (string, error) {
	root, err := m.root(tree)
	if err != nil {
		return "", err
	}
	resolved, e, err := m.resolve(root, name)
	if err != nil || !e.Mode.IsFile() {
		return "", &fs.PathError{Op: "chmod", Path: name, Err: cmp.Or(err, fs.ErrNotExist)}
	}
	if e.Mode = filemode.Regular; executable {
		e.Mode = filemode.Executable
	}
	return m.change(root, map[string]object.TreeEntry{resolved: e})
}

// Restore returns tree with each of paths, a file or a whole folder, as it is
// in from, and gone if from lacks it. No link is followed.
func (m *Mirror) Restore(_ context.Context, tree, from string, paths ...string) (string, error) {
	root, err := m.root(tree)
	if err != nil {
		return "", err
	}
	source, err := m.root(from)
	if err != nil {
		return "", err
	}
	changes := map[string]object.TreeEntry{}
	for _, name := range paths {
		name = path.Clean(name)
		e := object.TreeEntry{Mode: filemode.Dir, Hash: source}
		for part := range strings.SplitSeq(name, "/") {
			if e, err = m.child(e, part); err != nil {
				return "", err
			}
		}
		changes[name] = e
	}
	return m.change(root, changes)
}

// change puts entries at their paths under root. A zero entry deletes.
func (m *Mirror) change(root plumbing.Hash, changes map[string]object.TreeEntry) (string, error) {
	for name := range changes {
		for part := range strings.SplitSeq(name, "/") {
			if part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") || strings.Contains(part, "\x00") {
				return "", fmt.Errorf("%q is not a path inside a repository", name)
			}
		}
	}
	id, err := m.rewrite(root, changes)
	if err == nil && id.IsZero() {
		id, err = m.objects.write(plumbing.TreeObject, nil)
	}
	if err != nil {
		return "", err
	}
	return id.String(), nil
}

// rewrite returns the zero id for a folder that ends up empty.
func (m *Mirror) rewrite(tree plumbing.Hash, changes map[string]object.TreeEntry) (plumbing.Hash, error) {
	list, err := m.entries(tree)
	if err != nil {
		return tree, err
	}
	entries := byName(list)
	below := map[string]map[string]object.TreeEntry{}
	for name, e := range changes {
		switch name, rest, deeper := strings.Cut(name, "/"); {
		case deeper && below[name] == nil:
			below[name] = map[string]object.TreeEntry{rest: e}
		case deeper:
			below[name][rest] = e
		case e.Hash.IsZero():
			delete(entries, name)
		default:
			e.Name = name
			entries[name] = e
		}
	}
	for name, changes := range below {
		switch sub, err := m.rewrite(folder(entries[name]), changes); {
		case err != nil:
			return tree, err
		case !sub.IsZero():
			entries[name] = object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: sub}
		case entries[name].Mode == filemode.Dir:
			delete(entries, name)
		}
	}
	switch {
	case len(entries) == 0:
		return plumbing.ZeroHash, nil
	case maps.Equal(entries, byName(list)):
		return tree, nil
	}
	sorted := object.TreeEntrySorter(slices.Collect(maps.Values(entries)))
	sort.Sort(sorted)
	var data []byte
	for _, e := range sorted {
		data = fmt.Appendf(data, "%o %s\x00%s", uint32(e.Mode), e.Name, e.Hash[:])
	}
	return m.objects.write(plumbing.TreeObject, data)
}

// CommitTree makes a commit, and moves no branch. If when is zero the commit
// takes its newest parent's date, so that making it again gives the same id.
func (m *Mirror) CommitTree(ctx context.Context, tree, message string, author Author, when time.Time, parents ...string) (string, error) {
	root, err := m.root(tree)
	if err != nil {
		return "", err
	}
	data := fmt.Appendf(nil, "tree %s\n", root)
	newest := time.Unix(0, 0)
	for i, id := range parents {
		parent, err := m.Commit(ctx, id)
		if err != nil {
			return "", err
		}
		if slices.Contains(parents[:i], id) {
			continue
		}
		data = fmt.Appendf(data, "parent %s\n", id)
		if parent.When.After(newest) {
			newest = parent.When
		}
	}
	if when.IsZero() {
		when = newest
	}
	plain := strings.NewReplacer("<", "", ">", "", "\n", " ", "\x00", "")
	who := fmt.Sprintf("%s <%s> %d +0000", cmp.Or(strings.TrimSpace(plain.Replace(author.Name)), "fsd"), plain.Replace(author.Email), when.Unix())
	message = strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(message, "\x00", ""), "\uFFFD"))
	id, err := m.objects.write(plumbing.CommitObject, fmt.Appendf(data, "author %s\ncommitter %[1]s\n\n%s\n", who, message))
	if err != nil {
		return "", err
	}
	return id.String(), nil
}
