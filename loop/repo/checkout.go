package repo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"

	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Checkout makes a clone in dir, which must be empty or absent, with one branch
// at commit and no remote or hooks. It borrows [Mirror.Objects] and shares no
// file with the mirror. If it fails, what it has made is the caller's to remove.
func (m *Mirror) Checkout(ctx context.Context, commit, dir string) error {
	if _, err := m.Commit(ctx, commit); err != nil {
		return err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	if found, _ := os.ReadDir(dir); len(found) > 0 {
		return fmt.Errorf("cannot clone into %s: it is not empty", dir)
	}
	gitDir := filepath.Join(dir, ".git")
	files := map[string]string{
		workBranch:                commit + "\n",
		"fsd-start":               commit + "\n",
		"objects/info/alternates": m.Objects() + "\n",
	}
	if shallow, err := os.ReadFile(filepath.Join(m.dir, "shallow")); err == nil {
		files["shallow"] = string(shallow)
	}
	if err := initGit(gitDir, "bare = false\n[user]\n\tname = fsd\n\temail = fsd@localhost\n[gc]\n\tauto = 0\n", files); err != nil {
		return err
	}
	_, err = m.run(ctx, call{
		args: []string{"read-tree", "--reset", "-u", commit}, clone: dir,
		config: []string{"checkout.workers", "0", "checkout.thresholdForParallelism", "500"},
	})
	if err != nil {
		return err
	}
	// git replaces its index rather than change it, so this name keeps today's.
	// The scripts that read the clone start from it if they can, to skip untouched files.
	_ = os.Link(filepath.Join(gitDir, "index"), filepath.Join(gitDir, "fsd-index-"+commit))
	return nil
}

// Unsupported returns, in words for the repository's owner, why a clone of
// commit would lack some of its files, or "" if it would be whole.
func (m *Mirror) Unsupported(ctx context.Context, commit string) (reason string, err error) {
	root, err := m.root(commit)
	if err != nil {
		return "", err
	}
	if name := m.submodule(ctx, commit); name != "" {
		return fmt.Sprintf("%q is a submodule, and fsd does not fetch submodules", name), nil
	}
	served, _ := m.served.Load().(plumbing.Hash)
	if _, err := m.objects.size(served); err != nil {
		served = plumbing.ZeroHash
	}
	err = m.walkNew(ctx, served, root, "", func(name string, e object.TreeEntry) error {
		if path.Base(name) != ".gitattributes" || !e.Mode.IsFile() {
			return nil
		}
		data, err := m.blob(e.Hash)
		if lfsRule.Match(data) {
			reason = fmt.Sprintf("%q puts files in Git LFS, and fsd does not fetch or store those", name)
			return errors.ErrUnsupported
		}
		return err
	})
	if reason != "" {
		return reason, nil
	}
	if err == nil {
		m.served.Store(root)
	}
	return "", err
}

var lfsRule = regexp.MustCompile(`(?m)^[ \t]*[^#\s].*[ \t]filter=lfs(\s|$)`)

// submodule returns the first path that is both declared as a submodule and is one.
func (m *Mirror) submodule(ctx context.Context, commit string) (first string) {
	declared := config.NewModules()
	if data, err := m.Read(ctx, commit, ".gitmodules"); err != nil || declared.Unmarshal(data) != nil {
		return ""
	}
	for _, sub := range declared.Submodules {
		if _, e, _ := m.find(commit, sub.Path); e.Mode == filemode.Submodule && (first == "" || sub.Path < first) {
			first = sub.Path
		}
	}
	return first
}
