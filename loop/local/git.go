package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"fsd/loop/repo"
)

// command returns a run of git in the work tree, with the user's settings but
// none of their hooks, which may be files that an agent has changed. It has a
// process group of its own, so that what ends fsd does not end it half way.
func (w workTree) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", slices.Concat([]string{
		"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "user.useConfigOnly=true", "--literal-pathspecs",
		// Since 2.54, git also runs hooks that its settings name. Our commands raise only these events.
		"-c", "hook.post-index-change.enabled=false", "-c", "hook.reference-transaction.enabled=false",
	}, args)...)
	cmd.Dir, cmd.SysProcAttr = w.root, &syscall.SysProcAttr{Setpgid: true}
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}, name)
	}), "LC_ALL=C")
	if w.lock != nil {
		cmd.ExtraFiles = []*os.File{w.lock}
	}
	return cmd
}

func (w workTree) git(ctx context.Context, args ...string) (string, error) {
	return output(w.command(ctx, args...))
}

// A gitError is what git said when it failed.
type gitError struct{ said string }

func (e *gitError) Error() string { return "git: " + e.said }

func output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		said, _, _ := bytes.Cut(bytes.TrimSpace(exit.Stderr), []byte("\n\n"))
		err = &gitError{cmp.Or(strings.TrimPrefix(strings.TrimPrefix(string(said), "fatal: "), "error: "), exit.Error())}
	}
	return string(out), err
}

func (w workTree) isRepository() bool {
	_, err := os.Lstat(w.abs(".git"))
	return err == nil
}

// A tip is where the work tree's HEAD is.
type tip struct {
	Ref    string // such as refs/heads/main, or HEAD if it is detached
	Commit string // "" before the first commit
}

func (t tip) name() string { return strings.TrimPrefix(t.Ref, "refs/heads/") }

func (w workTree) tip(ctx context.Context) (tip, error) {
	if !w.isRepository() {
		return tip{}, nil
	}
	out, err := w.git(ctx, "rev-parse", "--show-object-format", "HEAD", "--symbolic-full-name", "HEAD", "--")
	switch words := strings.Fields(out); {
	case len(words) > 0 && words[0] == "sha256": // which git prints even before the first commit
		return tip{}, errors.New("this repository uses SHA-256, and fsd reads only those made by `git init --object-format=sha1`")
	case err == nil && len(words) >= 3:
		return tip{Ref: words[2], Commit: words[1]}, nil
	}
	if ref, unborn := w.git(ctx, "symbolic-ref", "HEAD"); unborn == nil && ctx.Err() == nil {
		if _, err := w.git(ctx, "rev-parse", "--quiet", "--verify", "HEAD"); err != nil {
			return tip{Ref: strings.TrimSpace(ref)}, ctx.Err()
		}
	}
	return tip{}, fmt.Errorf("cannot read HEAD: %w", cmp.Or(ctx.Err(), err))
}

// nobody is who commits for a user who has no git identity.
var nobody = repo.Author{Name: "fsd", Email: "fsd@localhost"}

// user names the person whose work tree it is.
func (f *Folder) user() string {
	if f.author == nobody {
		return "the user"
	}
	return f.author.Name
}

// author returns who the user commits as.
func (w workTree) author(ctx context.Context) repo.Author {
	ident, err := w.git(ctx, "var", "GIT_AUTHOR_IDENT")
	name, rest, _ := strings.Cut(ident, " <")
	email, _, ok := strings.Cut(rest, ">")
	if err != nil || !ok {
		return nobody
	}
	return repo.Author{Name: name, Email: email}
}
