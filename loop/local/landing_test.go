package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fsd/loop"
	"fsd/loop/store"
	"fsd/loop/tooltest"
)

// dirty leaves work of the user's in every state that git knows, the plan's included.
func (s *story) dirty() (check func()) {
	s.write("kept.md", "committed\n")
	s.write("gone.md", "committed\n")
	s.commit()
	s.write("kept.md", "staged\n")
	s.write("PLAN.md", s.read("PLAN.md")+"\nA staged line.\n")
	s.git("add", "kept.md", "PLAN.md")
	s.write("kept.md", "unstaged\n")
	s.write("PLAN.md", s.read("PLAN.md")+"An unstaged line.\n")
	s.write("new.md", "untracked\n")
	s.must(os.Remove(filepath.Join(s.Root, "gone.md")))
	before := s.status()
	return func() {
		s.Helper()
		s.equal("status", s.status(), before)
		s.equal("kept.md", s.git("show", "HEAD:kept.md", ":kept.md")+s.read("kept.md"), "committed\nstagedunstaged\n")
		s.equal("the committed plan", s.git("show", "HEAD:PLAN.md"), "- [x] a")
		s.equal("the staged plan", s.git("show", ":PLAN.md"), "- [x] a\n\nA staged line.")
		s.equal("the plan", s.read("PLAN.md"), "- [x] a\n\nA staged line.\nAn unstaged line.\n")
		s.equal("the commit", s.git("show", "--name-only", "--format=%s"), "a\n\nPLAN.md\na.txt")
		s.equal("landed", s.landed(), "a")
	}
}

func TestUncommittedWorkIsNeitherLostNorCommitted(t *testing.T) {
	s := newStory(t, "a")
	check := s.dirty()
	s.succeeds()
	check()
}

func TestALandingWaitsRatherThanOverwrite(t *testing.T) {
	s := newStory(t, "a")
	s.write("edited", "old\n")
	s.commit()
	s.write(".git/info/exclude", "ignored\n")
	mine := []string{"edited", "ignored", "untracked"}
	for _, name := range mine {
		s.write(name, "mine\n")
	}
	s.cast(roles{developer: "mkdir untracked; echo theirs | tee edited ignored untracked/file"})
	s.fails("would overwrite your uncommitted `edited`, `ignored`, `untracked`")
	s.equal("needs", s.card("a").Needs, store.NeedsHelp)
	for _, name := range mine {
		s.equal(name, s.read(name), "mine\n")
	}
	s.git("stash", "--all")
	s.succeeds()
	s.equal("edited", s.read("edited"), "theirs\n")
	s.equal("developer calls", s.steps(loop.KindDevelop), 1)
}

func TestARepositoryNeedsNoCommit(t *testing.T) {
	t.Parallel()
	s := bareStory(t)
	s.write("docs/Plan.md", "\ufeff- [ ] a\r\n- [ ] b\r\n")
	s.write("docs/unit-test", noBadTxt)
	s.succeeds()
	s.equal("plan", s.read("docs/Plan.md"), "\ufeff- [x] a\r\n- [x] b\r\n")
	s.equal("committed", s.git("ls-tree", "-r", "--name-only", "HEAD"), "a.txt\nb.txt")
	s.equal("status", s.status(), "?? docs/")
	s.contains(s.said(), "the tests pass")
}

func TestASHA256RepositoryIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := &story{TB: t, Options: Options{Root: t.TempDir()}}
	s.git("init", "-q", "--object-format=sha256")
	for range 2 { // before its first commit, and after
		_, err := workTree{root: s.Root}.tip(t.Context())
		s.contains(fmt.Sprint(err), "uses SHA-256")
		s.git("commit", "-q", "--allow-empty", "-m", "Ada's commit")
	}
}

func TestWorkFollowsTheUsersCommitsButNotToAnotherBranch(t *testing.T) {
	s := newStory(t, "a")
	s.cast(roles{developer: "await go; " + writes})
	wait := s.start(RunOptions{})
	s.logged("awaiting go")
	s.write("mine.md", "mine\n")
	s.git("add", "mine.md")
	s.git("commit", "-q", "--amend", "-m", "Rewritten")
	s.git("checkout", "-q", "-b", "other")
	s.until("the wait", func() bool { return strings.Contains(s.project().Problem, "has left main") })
	s.git("checkout", "-q", "main")
	s.cue("go") // only now, as an idle run waits just a moment for its branch
	s.must(wait())
	s.equal("main", s.git("log", "--format=%s", "main"), "a\nRewritten")
	s.equal("other", s.git("log", "--format=%s", "other"), "Rewritten")
	s.equal("mine.md", s.read("mine.md"), "mine\n")
}

// A git that kills fsd stands in for a power cut at each moment of a landing.
func TestACrashAtAnyMomentOfLandingIsRecovered(t *testing.T) {
	t.Parallel()
	for _, crash := range []struct{ name, command, leaves string }{
		{"before the files", "read-tree -m", ":"},
		{"in the middle of a file", "read-tree -m", "printf do >a.txt; touch -r .git/fsd/landing.json .git/index.lock"},
		{"before the index", "read-tree -m", "echo done >a.txt"},
		{"before the branch", "update-ref -m", ":"},
		{"before the plan", "update-ref -m", `$git "$@"`},
		{"between the plan's versions", "update-index --cacheinfo", `$git "$@"`},
	} {
		t.Run(crash.name, func(t *testing.T) {
			s := newStory(t, "a")
			check, bin := s.dirty(), t.TempDir()
			script := fmt.Sprintf("#!/bin/sh\ngit=%q\ncase \"$*\" in *%q*) %s; kill -9 $PPID; exit 1;; esac\nexec $git \"$@\"\n", tooltest.Program(t, "git"), crash.command, crash.leaves)
			s.write("../"+filepath.Base(bin)+"/git", script)
			if err := s.spawn("PATH=" + bin + ":" + os.Getenv("PATH")).Wait(); err == nil {
				t.Fatal("the run was not killed")
			}
			s.succeeds()
			check()
			s.equal("agent calls", s.steps(loop.KindDevelop)+s.steps(loop.KindReview), 2)
			s.contains(s.card("a").Reason, "landed as "+s.git("rev-parse", "--short=7", "HEAD"))
		})
	}
}

func TestALandingWaitsForTheUsersOwnGit(t *testing.T) {
	s := newStory(t, "a")
	s.write(".git/index.lock", "")
	wait := s.start(RunOptions{})
	s.until("the wait", func() bool { return strings.Contains(s.said(), "index.lock") })
	s.must(os.Remove(filepath.Join(s.Root, ".git/index.lock")))
	s.must(wait())
	s.equal("landed", s.landed(), "a")
	s.equal("status", s.status(), "")
}

func TestLandingTestsOverlap(t *testing.T) {
	s := newStory(t, "a", "b", "c")
	// Alone, each change passes at once. Merged with another, it waits for its cue.
	s.write("unit-test", fmt.Sprintf("#!/bin/sh\nset -- *.txt\n[ $# = 1 ] || until [ -e %q/go ]; do sleep 0.05; done\n", s.cues))
	s.commit()
	s.cast(roles{reviewer: "await review; " + result(`{"verdict":"approve"}`)})
	wait := s.start(RunOptions{})
	s.until("three reviews", func() bool { return s.steps(loop.KindReview) == 3 })
	s.cue("review")
	s.until("both landing tests", func() bool { return s.steps(loop.KindTest) == 3+2 })
	s.cue("go")
	s.must(wait())
	s.equal("test runs, the last one's included", s.steps(loop.KindTest), 3+2)
}
