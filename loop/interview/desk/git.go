package desk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"fsd/loop"
	"fsd/loop/interview"
)

// firstCommit commits only the given files: the folder may hold anything.
func (f Files) firstCommit(ctx context.Context, p Person, yes bool, files ...string) error {
	question, create := "Make the first commit, of these two files?", []string{"init", "-q"}
	if _, err := os.Lstat(filepath.Join(f.Root, ".git")); err != nil {
		question = "Run `git init` here, and commit these two files?"
		create = append(create, "--object-format=sha1") // all that fsd reads, whatever git's default
	} else if _, err := f.git(ctx, "rev-parse", "--verify", "HEAD"); err == nil {
		return nil
	}
	if !yes {
		if agreed, err := p.Confirm(ctx, question, true); err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if !agreed {
			p.Say("`fsd dev` will need a git repository with a commit; `fsd init --yes` makes one.")
			return nil
		}
	}
	if _, err := f.git(ctx, create...); err != nil {
		return err
	}
	commit := append([]string{"commit", "-q", "-m", "Start the project", "--"}, files...)
	if _, err := f.git(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil {
		commit = append([]string{"-c", "user.name=fsd", "-c", "user.email=fsd@localhost"}, commit...)
	}
	for _, args := range [][]string{append([]string{"add", "--"}, files...), commit} {
		if _, err := f.git(ctx, args...); err != nil {
			return err
		}
	}
	p.Say("Made the first commit.")
	f.noteUnseen(ctx, p)
	return nil
}

// noteUnseen names the code that is not committed. Agents get the documents as they are, but the rest from git.
func (f Files) noteUnseen(ctx context.Context, p Person) {
	names := f.list(".")
	if status, err := f.git(ctx, "--no-optional-locks", "status", "--porcelain", "--no-renames", "-z"); err == nil {
		names = nil
		for entry := range strings.SplitSeq(status, "\x00") {
			names = append(names, entry[min(len("XY "), len(entry)):])
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		name = path.Clean(name)
		return name[0] == '.' || name == "docs" || strings.EqualFold(path.Ext(name), ".md") || strings.EqualFold(path.Base(name), interview.SessionFile)
	})
	if len(names) > 0 {
		p.Say("Agents see only what is committed to git. Not committed: %s.", loop.List(names, 3))
	}
}

func (f Files) git(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "git", append([]string{"-C", f.Root, "--literal-pathspecs"}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git failed (%w): %s", err, loop.Line(string(out), 500))
	}
	return string(out), nil
}
