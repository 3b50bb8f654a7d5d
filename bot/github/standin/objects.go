package standin

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// objects is a bare repository. It is read and written in this process, and git
// itself runs only to transfer, merge and diff.
type objects struct {
	dir     string
	store   *filesystem.Storage
	commits map[string]*object.Commit
	depths  map[string]int
	signed  map[string]bool // commits that GitHub made itself
	merges  map[[2]string]string
	diffs   map[[2]string][]fileDiff
}

func (o *objects) create(dir string) error {
	*o = objects{
		dir: dir, store: filesystem.NewStorage(osfs.New(dir), cache.NewObjectLRU(4*cache.MiByte)),
		commits: map[string]*object.Commit{}, depths: map[string]int{},
		signed: map[string]bool{}, merges: map[[2]string]string{}, diffs: map[[2]string][]fileDiff{},
	}
	const config = "[core]\nbare = true\nfsync = none\nquotePath = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n" +
		"[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n"
	return cmp.Or(
		os.MkdirAll(filepath.Join(dir, "objects", "pack"), 0o755), os.MkdirAll(filepath.Join(dir, "refs"), 0o755),
		o.writeFile("config", config), o.writeFile("HEAD", "ref: refs/heads/main\n"),
	)
}

// writeFile replaces a file at one stroke, as git may be reading it.
func (o *objects) writeFile(name, content string) error {
	path, draft := filepath.Join(o.dir, name), filepath.Join(o.dir, "draft")
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(draft, []byte(content), 0o644), os.Rename(draft, path))
}

// command returns git, with none of the machine's settings. It needs no lock.
func (r *Repo) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.s.ctx, r.s.gitPath, args...)
	cmd.Dir, cmd.SysProcAttr = r.dir, &syscall.SysProcAttr{Setpgid: true} // out of the way of the demo's Ctrl+C
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_DIR=" + r.dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "LC_ALL=C"}
	return cmd
}

// git runs git, and lets go of the server's lock meanwhile.
func (r *Repo) git(stdin io.Reader, args ...string) (string, error) {
	r.s.mu.Unlock()
	defer r.s.mu.Lock()
	var stderr bytes.Buffer
	cmd := r.command(args...)
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), err
}

// commit returns the commit with a full id, or nil.
func (o *objects) commit(sha string) *object.Commit {
	if o.commits[sha] == nil && plumbing.IsHash(sha) {
		if c, err := object.GetCommit(o.store, plumbing.NewHash(sha)); err == nil {
			o.commits[sha] = c
		}
	}
	return o.commits[sha]
}

// entry returns what a commit has at path, or nil.
func (o *objects) entry(sha, path string) *object.TreeEntry {
	c := o.commit(sha)
	if c == nil {
		return nil
	}
	if path == "" {
		return &object.TreeEntry{Mode: filemode.Dir, Hash: c.TreeHash}
	}
	tree, err := c.Tree()
	if err != nil {
		return nil
	}
	e, _ := tree.FindEntry(path)
	return e
}

func (o *objects) file(sha, path string) (content string, ok bool) {
	e := o.entry(sha, path)
	if e == nil {
		return "", false
	}
	blob, err := object.GetBlob(o.store, e.Hash)
	if err != nil {
		return "", false
	}
	content, err = object.NewFile(path, e.Mode, blob).Contents()
	return content, err == nil
}

func (o *objects) save(encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	encoded := new(plumbing.MemoryObject)
	if err := encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	return o.store.SetEncodedObject(encoded)
}

// editTree saves the tree that is base with files changed, and says if it is empty.
func (o *objects) editTree(base plumbing.Hash, files Files) (_ plumbing.Hash, empty bool, err error) {
	entries := map[string]object.TreeEntry{}
	if tree, err := object.GetTree(o.store, base); err == nil {
		for _, e := range tree.Entries {
			entries[e.Name] = e
		}
	}
	folders := map[string]Files{}
	for path, content := range files {
		name, rest, nested := strings.Cut(path, "/")
		switch {
		case name == "" || name == "." || name == ".." || strings.EqualFold(name, ".git") || strings.Contains(name, "\x00"):
			return base, false, invalid("path", "path contains a malformed path component")
		case nested:
			if folders[name] == nil {
				folders[name] = Files{}
			}
			folders[name][rest] = content
		case content == Deleted:
			delete(entries, name)
		default:
			e := object.TreeEntry{Name: name, Mode: pick(strings.HasPrefix(content, "#!"), filemode.Executable, filemode.Regular)}
			if e.Hash, err = o.save(func(blob plumbing.EncodedObject) error {
				blob.SetType(plumbing.BlobObject)
				_, err := blob.(io.Writer).Write([]byte(content))
				return err
			}); err != nil {
				return base, false, err
			}
			entries[name] = e
		}
	}
	for name, inside := range folders {
		hash, empty, err := o.editTree(entries[name].Hash, inside)
		if err != nil {
			return base, false, err
		}
		if entries[name] = (object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: hash}); empty {
			delete(entries, name)
		}
	}
	key := func(e object.TreeEntry) string { return e.Name + pick(e.Mode == filemode.Dir, "/", "") }
	tree := object.Tree{Entries: slices.SortedFunc(maps.Values(entries), func(a, b object.TreeEntry) int { return cmp.Compare(key(a), key(b)) })}
	hash, err := o.save(tree.Encode)
	return hash, len(entries) == 0, err
}

func (r *Repo) signature(u *user) object.Signature {
	return object.Signature{Name: u.login, Email: u.email(), When: r.s.now()}
}

func (r *Repo) saveCommit(by *user, author object.Signature, tree plumbing.Hash, message string, parents ...string) (string, error) {
	c := object.Commit{
		Author: author, Committer: r.signature(by), Message: strings.TrimSpace(message) + "\n",
		TreeHash: tree, ParentHashes: each(parents, plumbing.NewHash),
	}
	hash, err := r.save(c.Encode)
	return hash.String(), err
}

// commitFiles saves a commit on parent, which is empty for a first one. It moves no branch.
func (r *Repo) commitFiles(by *user, parent, message string, files Files) (string, error) {
	var (
		base    plumbing.Hash
		parents []string
	)
	if c := r.commit(parent); c != nil {
		base, parents = c.TreeHash, []string{parent}
	}
	tree, _, err := r.editTree(base, files)
	if err != nil {
		return "", err
	}
	return r.saveCommit(by, r.signature(by), tree, message, parents...)
}
