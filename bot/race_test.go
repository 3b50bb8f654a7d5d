package bot_test

import (
	"strings"
	"sync"
	"testing"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
)

// midLook has people act after the next look has read the default branch, and before it lists the issues.
func midLook(w *bottest.World, act func()) {
	branchRead := make(chan struct{})
	read, acted := sync.OnceFunc(func() { close(branchRead) }), sync.OnceFunc(act)
	w.Hub.After(func(r standin.Request) standin.Fault {
		if strings.HasSuffix(r.Path, "/git/ref/heads/main") {
			read()
		}
		return standin.Fault{}
	})
	w.Hub.Before(func(r standin.Request) standin.Fault {
		if !r.Write && strings.HasSuffix(r.Path, "/issues") {
			<-branchRead
			acted()
		}
		return standin.Fault{}
	})
	w.Settle()
}

func TestATaskStartsUnderTheSettingsThatCameBeforeItsLabel(t *testing.T) {
	t.Parallel()
	w := bottest.New(t, nil)
	w.Start()
	w.Settle()
	midLook(w, func() {
		w.Alice.Commit("main", "Ask first", standin.Files{".github/fsd.yml": "mode: plan\n"})
		w.Alice.OpenIssue("Greet", "", "fsd")
	})
	if len(w.Repo.Pulls()) > 0 || !says(w, 1, "/approve") {
		t.Errorf("it did not propose and wait: %+v", w.Repo.Comments(1))
	}
}

func TestACommandSeesTheCommitThatCameBeforeIt(t *testing.T) {
	t.Parallel()
	w := bottest.New(t, nil)
	issue := w.Alice.OpenIssue("Notes", "")
	w.Start()
	w.Settle()
	midLook(w, func() {
		w.Alice.Commit("main", "Opt in", onePlan)
		w.Alice.Comment(issue, "/fsd run")
	})
	if len(w.Repo.Pulls()) != 1 {
		t.Errorf("no cycle ran: %+v", w.Repo.Comments(issue))
	}
}

func TestLosingAccessInTheMiddleOfALookLosesNoWork(t *testing.T) {
	t.Parallel()
	w := bottest.New(t, nil)
	w.Hub.WebhooksOff()
	w.Start()
	issue := w.Alice.OpenIssue("Greet", "do: await never", "fsd")
	w.Look()
	w.Alice.Comment(issue, "Thanks!")
	lose := sync.OnceFunc(func() { w.Installation.Select(w.Repo, false) })
	w.Hub.Before(func(r standin.Request) standin.Fault {
		if strings.HasSuffix(r.Path, "/comments") {
			lose()
		}
		return standin.Fault{}
	})
	_ = w.Bot.LookOnce(t.Context()) // it may well fail
	if step := w.Steps(issue)[0]; !step.Active() {
		t.Errorf("the developer's call is %s", step.State)
	}
}
