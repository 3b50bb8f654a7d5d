package fleet

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/loop"
	"fsd/loop/store"
)

// waits is a task whose developer waits for the signal "go".
const waits = "do: await go; echo hello > src/a.txt"

// The steps run on a machine that hears no webhook and makes no look, and
// must fetch a commit that was pushed after the change.
func TestARepositoryIsFollowedInTheMiddleOfATask(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*world) (trunk string){
		"renamed": func(w *world) string {
			w.Repo.Rename("shop")
			w.AddRepo("acme/site", nil)
			return "main"
		},
		"transferred": func(w *world) string {
			w.AddRepo("globex/other", nil)
			w.App.Install("globex")
			w.Repo.Transfer("globex")
			return "main"
		},
		"given a new default branch": func(w *world) string {
			w.Alice.Commit("trunk", "Branch off", standin.Files{"trunk.txt": "\n"})
			w.Repo.Configure(func(s *standin.Settings) { s.DefaultBranch = "trunk" })
			return "trunk"
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nil)
			w.split()
			w.worker().Start()
			open := w.Alice.OpenIssue("Wave", "", "fsd")
			w.awaitSaid(w.Repo, open, ready)
			running := w.Alice.OpenIssue("Greet", waits, "fsd")
			awaitCall(t, w.Store, w.Repo, running)
			w.Look() // so that the change comes between two looks
			trunk := change(w)
			w.Alice.Commit(trunk, "Move on", standin.Files{"later.txt": "\n"})
			w.Signal("go")
			w.approve(w.Repo, open)
			w.approve(w.Repo, running)
			equal(t, "the files", w.Repo.File(trunk, "src/a.txt")+w.Repo.File(trunk, "src/wave.txt"), "hello\nWave\n")
			equal(t, "pull requests", len(w.Repo.Pulls()), 2)
			developedOnce(t, w.Store, w.Repo, running)
		})
	}
}

func TestWorkEndsWhenARepositoryGoesAndResumesWhenItIsBack(t *testing.T) {
	w := newWorld(t, nil)
	w.Start()
	issue := w.Alice.OpenIssue("Greet", waits, "fsd")
	for i, away := range []func(bool){
		func(on bool) { w.Repo.Configure(func(s *standin.Settings) { s.Archived = on }) },
		w.Installation.Suspend,
		func(on bool) { w.Installation.Select(w.Repo, !on) },
		func(on bool) {
			if on {
				w.Installation.Remove()
			} else {
				w.Installation = w.App.Install("acme")
			}
		},
	} {
		bottest.Poll(t, fmt.Sprint("call ", i+1), func() bool { return calls(t, w.Store, steps(t, w.Store, w.Repo, issue, loop.KindDevelop)...) == i+1 })
		away(true)
		w.awaitRetired()
		away(false)
	}
	w.Signal("go")
	w.approve(w.Repo, issue)
	equal(t, "pull requests", len(w.Repo.Pulls()), 1)
	equal(t, "comments", len(w.Repo.Comments(issue)), 1)

	w.Stop()
	w.Installation.Select(w.Repo, false)
	w.Start()
	w.awaitRetired()
}

func (w *world) awaitRetired() {
	w.tb.Helper()
	w.Until("the repository is off the board, with nothing running", func() bool {
		_, err := w.Store.Project(w.tb.Context(), w.ID())
		active, _ := w.Store.ActiveSteps(w.tb.Context(), "")
		return errors.Is(err, store.ErrNotFound) && len(active) == 0
	})
}

func TestOneRepositorysTroubleHoldsUpNoOther(t *testing.T) {
	w := newWorld(t, nil)
	troubled := []*standin.Repo{w.AddRepo("acme/broken", nil), w.AddRepo("acme/hung", nil), w.AddRepo("globex/limited", nil)}
	w.App.Install("globex")
	over := make(chan struct{})
	defer close(over)
	w.Hub.Before(func(r standin.Request) standin.Fault {
		switch r.Params["repo"] {
		case "broken":
			return standin.Fault{Status: 502}
		case "limited":
			return standin.Fault{Status: 403, Exhausted: true, RetryAfter: time.Hour}
		case "hung":
			<-over
		}
		return standin.Fault{}
	})
	for _, repo := range troubled {
		repo.As("alice").OpenIssue("Greet", "", "fsd")
	}
	w.Start()
	bottest.Poll(t, "the broken one is logged", func() bool { return strings.Contains(w.Errors.String(), "acme/broken") })
	late := w.AddRepo("acme/late", nil)
	w.approve(late, late.As("alice").OpenIssue("Greet", "", "fsd"))
	for _, repo := range troubled {
		equal(t, "comments in "+repo.Name(), len(repo.Comments(1)), 0)
	}
}

// Two calls hold the machine's slots while others queue. One slot is then freed, and serves them in turn.
func TestRepositoriesTakeTurnsBehindAPersonsLabel(t *testing.T) {
	w := newWorld(t, nil)
	night := standin.Files{".github/fsd.yml": "", "PLAN.md": "- [ ] One\n  - do: :\n- [ ] Two\n  - do: :\n"}
	early, late, labelled := w.AddRepo("acme/early", night), w.AddRepo("acme/late", night), w.AddRepo("acme/labelled", nil)
	w.Machine.Parallel = 2
	w.Start()
	w.Settle()
	for _, signal := range []string{"go", "never"} {
		awaitCall(t, w.Store, w.Repo, w.Alice.OpenIssue("Hold a slot", "do: await "+signal, "fsd"))
	}
	first := func(repo *standin.Repo, issue int) (s loop.Step) {
		w.Until("a step is queued", func() bool { return len(steps(t, w.Store, repo, issue, loop.KindDevelop)) > 0 })
		return steps(t, w.Store, repo, issue, loop.KindDevelop)[0]
	}
	for _, repo := range []*standin.Repo{early, late} {
		repo.As("alice").Comment(3, "/fsd run")
		first(repo, 2)
	}
	first(labelled, labelled.As("alice").OpenIssue("Now", "do: :", "fsd"))
	w.Signal("go")
	awaitCall(t, w.Store, late, 2)
	turns := []loop.Step{first(labelled, 1), first(early, 1), first(late, 1), first(early, 2), first(late, 2)}
	for i, s := range turns[1:] {
		if !turns[i].Started.Before(s.Started) || turns[i].Started.IsZero() {
			t.Errorf("turn %d began at %v, and the next at %v", i+1, turns[i].Started, s.Started)
		}
	}
}

func TestWhatCannotBeServedIsRefusedWithTheReason(t *testing.T) {
	w := newWorld(t, standin.Files{".gitattributes": "*.png filter=lfs diff=lfs merge=lfs -text\n"})
	dir := t.TempDir()
	script := exec.Command("sh", "-ec", `git init -qb main; git config -f .gitmodules submodule.lib.path lib; git config -f .gitmodules submodule.lib.url ../lib
git add .; git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,lib
git -c user.name=Ada -c user.email=ada@example.com commit -qm Start`)
	script.Dir, script.Env = dir, []string{"PATH=/usr/bin:/bin"}
	check(t, script.Run())
	nested, err := w.Hub.ImportRepo("acme/nested", dir)
	check(t, err)
	empty, err := w.Hub.CreateRepo("acme/empty", nil)
	check(t, err)
	quiet := w.AddRepo("acme/quiet", standin.Files{".github/fsd.yml": "", "PLAN.md": boxes(1)})
	quiet.Configure(func(s *standin.Settings) { s.NoIssues = true })
	w.Start()
	for repo, reason := range map[*standin.Repo]string{w.Repo: "Git LFS", nested: "is a submodule", empty: "has no commit"} {
		issue := repo.AddUser("alice", standin.Write).OpenIssue("Greet", "", "fsd")
		w.awaitSaid(repo, issue, reason)
		equal(t, "steps in "+repo.Name(), len(steps(t, w.Store, repo, issue, loop.KindDevelop)), 0)
	}
	w.Settle()
	project, err := w.Store.Project(t.Context(), idOf(quiet))
	check(t, err)
	equal(t, "the board names the cause", strings.Contains(project.Problem, "issues turned off"), true)
	equal(t, "errors", w.Errors.String(), "")

	empty.As("alice").Commit("main", "Start", standin.Files{"README.md": "\n"})
	w.awaitSaid(empty, 1, ready)
	quiet.Configure(func(s *standin.Settings) { s.NoIssues = false })
	w.Settle()
	equal(t, "issues once they are on", len(quiet.Issues()), 2)
}

func TestOnlyAllowedRepositoriesAreTouched(t *testing.T) {
	w := newWorld(t, nil)
	secret := w.AddRepo("acme/secret", standin.Files{".github/fsd.yml": "", "PLAN.md": boxes(1)})
	w.Machine.Allow = []string{"ACME/si*"}
	w.Start()
	secret.As("alice").OpenIssue("Greet", "", "fsd")
	w.awaitSaid(w.Repo, w.Alice.OpenIssue("Greet", "", "fsd"), ready)
	w.Settle()
	equal(t, "requests about it", count(w.Hub.Requests(), func(r standin.Request) bool { return r.Params["repo"] == "secret" }), 0)
	w.Repo.Rename("shop")
	w.awaitRetired()
}

func TestFilingAHugePlanLeavesRoomForAnApproval(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ minute, hour, limit int }{
		"minute": {80, 500, 80},
		"hour":   {100_000, 500, 500}, // the minute's is out of the way, or this would take seven
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, nil)
			w.Start()
			issue := w.Alice.OpenIssue("Greet", "", "fsd")
			w.awaitSaid(w.Repo, issue, ready)
			w.Alice.Commit("main", "Plan", standin.Files{".github/fsd.yml": "", "PLAN.md": boxes(600)})
			w.awaitSaid(w.Repo, 3, "would file 600 issues")
			w.Settle()
			w.Stop()

			w.Machine.GitHub.WritesPerMinute, w.Machine.GitHub.WritesPerHour = c.minute, c.hour
			w.Hub.ResetCounts()
			began := time.Now()
			w.Start()
			w.Alice.Comment(3, "/approve")
			w.Await("filing has had its share", func() bool { return w.Hub.Counts().Writes >= c.limit*3/4 })
			w.approve(w.Repo, issue)
			writes := slices.DeleteFunc(w.Hub.Writes(), func(r standin.Request) bool { return r.Route == standin.GitPush })
			spans := 1
			if name == "minute" {
				spans += int(time.Since(began).Minutes())
			}
			if filed := len(w.Repo.Issues()) - 2; len(writes) > spans*c.limit || filed > spans*c.limit*3/4 {
				t.Errorf("%d writes, which filed %d issues", len(writes), filed)
			}
		})
	}
}

func TestAnExpiredTokenLosesNoWork(t *testing.T) {
	w := newWorld(t, nil)
	w.Start()
	issue := w.Alice.OpenIssue("Greet", waits, "fsd")
	awaitCall(t, w.Store, w.Repo, issue)
	w.Hub.ExpireTokens()
	w.Signal("go")
	w.approve(w.Repo, issue)
	developedOnce(t, w.Store, w.Repo, issue)
}

func TestABranchOutlivesAMergeThatFails(t *testing.T) {
	w := newWorld(t, nil)
	w.Hub.Before(func(r standin.Request) (f standin.Fault) {
		if strings.HasSuffix(r.Route, "/merge") {
			f.Status = 405
		}
		return f
	})
	w.Start()
	issue := w.Alice.OpenIssue("Greet", "", "fsd")
	w.awaitSaid(w.Repo, issue, ready)
	w.Alice.Comment(2, "/approve")
	w.awaitSaid(w.Repo, issue, "refused the merge")
	w.Settle()
	equal(t, "the issue and the pull request are open", w.Repo.Issue(issue).Open && w.Repo.Pull(2).Open, true)
	equal(t, "branches", strings.Join(w.Repo.Branches(), " "), "fsd/1-greet main")
}
