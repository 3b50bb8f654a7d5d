package repo

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestALargeFileIsReadRightFromADelta(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	var text strings.Builder
	for line := range 70_000 {
		fmt.Fprintf(&text, "- [ ] Task %d\n", line)
	}
	older := text.String()
	newer := older[1000:2000] + older[:1000] + older[9000:] // its delta steps back, and then skips ahead
	first := f.commit("", "PLAN.md", older)
	second := f.commit(first, "PLAN.md", newer)
	check(t, f.Push(f.ctx, f.remote, Update{"main", second, ""}))
	check(t, f.Compact(f.ctx))
	for commit, want := range map[string]string{first: older, second: newer} {
		got, err := f.Read(f.ctx, commit, "PLAN.md")
		equal(t, "read whole", []any{string(got) == want, err}, []any{true, nil})
	}
}

func TestAFetchThatIsCutShortLeavesNoHalfOfACommit(t *testing.T) {
	t.Parallel()
	f, dir := setUp(t), t.TempDir()
	// The remote dies on z, when it has sent the commit.
	c := sh(t, dir, `git init -q --template=; head -c 500000 /dev/urandom >a; head -c 9000 /dev/urandom >z; git add .; git commit -qm x
		z=.git/objects/$(git rev-parse HEAD:z | sed 's|..|&/|'); head -c 5000 $z >half; mv -f half $z; git rev-parse HEAD`)
	if _, err := f.FetchCommit(f.ctx, Remote{URL: dir}, c); err == nil {
		t.Fatal("the fetch was not cut short")
	}
	equal(t, "has it", must(f.Has(f.ctx, c)), false)
}

func TestAMirrorThatAPowerCutToreIsMadeAnew(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	c := f.commit("", "a", "1")
	check(t, f.Push(f.ctx, f.remote, Update{"main", c, ""}))
	equal(t, "a sound one is kept", must(must(Open(f.dir)).Has(f.ctx, c)), true)
	for _, torn := range []string{"objects/" + c[:2] + "/" + c[2:], "refs/heads/main", "HEAD"} {
		sh(t, f.dir, "rm "+torn+"; touch "+torn)
		m := must(Open(f.dir))
		check(t, m.Fetch(f.ctx, f.remote, "main"))
		equal(t, torn, []any{must(m.Branches(f.ctx)), string(must(m.Read(f.ctx, c, "a")))}, []any{branches{"main": c}, "1"})
	}
}

func TestCompactingGoesOnAfterAKilledGit(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	check(t, f.Push(f.ctx, f.remote, Update{"main", f.commit("", "a", "1"), ""}))
	sh(t, f.dir, "touch objects/info/commit-graph.lock")
	check(t, f.Compact(f.ctx))
}

func TestAFolderOfAnotherOwnerCanBeFetched(t *testing.T) {
	f, bin := setUp(t), t.TempDir()
	c := f.commit("", "a", "1")
	check(t, f.Push(f.ctx, f.remote, Update{"main", c, ""}))
	script := "#!/bin/sh\nGIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec '" + must(exec.LookPath("git")) + "' \"$@\"\n"
	check(t, os.WriteFile(filepath.Join(bin, "git"), []byte(script), 0o700))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	check(t, errOf(f.another().FetchCommit(f.ctx, f.remote, c)))
}

func TestAPartialCloneIsToldHowToBecomeWhole(t *testing.T) {
	t.Parallel()
	f, dir := setUp(t), t.TempDir()
	c := f.commit(f.commit("", "a", "1"), "a", "2")
	check(t, f.Push(f.ctx, f.remote, Update{"main", c, ""}))
	sh(t, f.remote.URL, "git config uploadpack.allowFilter true")
	sh(t, dir, "git clone -q -b main --filter=blob:none 'file://"+f.remote.URL+"' .")
	g := f.another()
	if _, err := g.FetchCommit(f.ctx, Remote{URL: dir}, c); err != nil { // an old git fills the gaps by itself
		advice := strings.Split(err.Error(), "`")
		if len(advice) != 3 {
			t.Fatal(err)
		}
		sh(t, dir, advice[1])
	}
	check(t, errOf(g.FetchCommit(f.ctx, Remote{URL: dir}, c)))
}

func TestAttributesChangeNoFileThatWasLeftAlone(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	const odd = `é "b".bat`
	start := f.commit("", ".gitattributes", "*.bat text eol=crlf\n", odd, "1\r\n", "sound.bat", "1\n", "edited.bat", "1\n")
	dir := f.clone(start)
	sh(t, dir, `touch -t 200001010000 *.bat; printf '2\r\n' >edited.bat`)
	want := f.files(start)
	want["edited.bat"] = "2\n"
	equal(t, "files", f.files(must(f.Collect(f.ctx, in(dir), start))), want)
}
