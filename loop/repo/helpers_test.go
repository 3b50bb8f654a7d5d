package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

var ada = Author{"Ada", "ada@example.com"}

// A fixture is a mirror with an empty bare repository for its remote.
type fixture struct {
	*Mirror
	tb     testing.TB
	ctx    context.Context
	remote Remote
}

func setUp(tb testing.TB) fixture {
	tb.Helper()
	origin := tb.TempDir()
	sh(tb, origin, "git init -q --bare -b unborn --template=")
	return fixture{tb: tb, ctx: tb.Context(), remote: Remote{URL: origin}}.another()
}

// another returns an empty mirror of the same remote, as on another machine.
func (f fixture) another() fixture {
	m := must(Open(filepath.Join(f.tb.TempDir(), "it's a mirror")))
	f.tb.Cleanup(func() { m.Close() })
	f.Mirror = m
	return f
}

// commit makes a commit on parent, if any, from names and contents in turn. "" deletes.
func (f fixture) commit(parent string, files ...string) string {
	edits := map[string][]byte{}
	for i := 0; i < len(files); i += 2 {
		if edits[files[i]] = nil; files[i+1] != "" {
			edits[files[i]] = []byte(files[i+1])
		}
	}
	return f.commitTree(must(f.Edit(f.ctx, parent, edits)), strings.Fields(parent)...)
}

func (f fixture) commitTree(tree string, parents ...string) string {
	return must(f.CommitTree(f.ctx, tree, "Change things", ada, time.Time{}, parents...))
}

// made fetches a commit that git itself made of what script leaves in a folder.
func (f fixture) made(script string) string {
	dir := f.tb.TempDir()
	sh(f.tb, dir, "git init -q -b main --template=\n"+script+"\ngit add -A; git commit -qm Start")
	return must(f.FetchCommit(f.ctx, Remote{URL: dir}, "HEAD"))
}

// files returns every file of a tree with its contents, as git itself reads them.
func (f fixture) files(treeish string) map[string]string {
	files := map[string]string{}
	for _, line := range fields(string(must(f.git(f.ctx, "ls-tree", "-r", "-z", treeish)))) {
		about, name, _ := strings.Cut(line, "\t")
		files[name] = string(must(f.git(f.ctx, "cat-file", "blob", strings.Fields(about)[2])))
	}
	return files
}

func (f fixture) clone(commit string) string {
	dir := filepath.Join(f.tb.TempDir(), "clone")
	check(f.tb, f.Checkout(f.ctx, commit, dir))
	return dir
}

// in stands where the sandbox would, and runs scripts in dir.
func in(dir string) func(context.Context, string, io.Writer) error {
	return func(ctx context.Context, script string, stdout io.Writer) error {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, "sh", "-ec", script)
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, stdout, &stderr
		cmd.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1",
			"GIT_CONFIG_PARAMETERS='maintenance.auto=false'", // which newer gits leave running after a commit
			"GIT_AUTHOR_NAME=Ada", "GIT_AUTHOR_EMAIL=ada@example.com", "GIT_COMMITTER_NAME=Ada", "GIT_COMMITTER_EMAIL=ada@example.com",
		}
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%w: %s", err, &stderr)
		}
		return nil
	}
}

func sh(tb testing.TB, dir, script string) string {
	tb.Helper()
	var out strings.Builder
	check(tb, in(dir)(tb.Context(), script, &out))
	return strings.TrimSpace(out.String())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func is(tb testing.TB, err, want error) {
	tb.Helper()
	if !errors.Is(err, want) {
		tb.Errorf("got error %v, want %v", err, want)
	}
}

func equal[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}
