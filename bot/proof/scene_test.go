package proof

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"fsd/bot/github/standin"
)

// These are the words in which the promises and the unlucky stories are told.

// started returns a rig whose bot is at rest.
func started(t *testing.T, files standin.Files) *rig {
	t.Parallel()
	r := newRig(t, files)
	r.Start()
	r.rest()
	return r
}

// withPull returns a rig at rest in which issue 1 has pull request 2.
func withPull(t *testing.T, files standin.Files) *rig {
	r := started(t, files)
	r.want(r.start("One", "do: echo one > src/one.txt") == 2, "the pull request is #2")
	return r
}

// start has a writer ask for a task, and returns the pull request that it comes to, or 0.
func (r *rig) start(title, body string) int {
	n := r.Alice.OpenIssue(title, body, "fsd")
	r.rest()
	return r.Repo.Pull(n + 1).Number
}

// then has people act, and the bot come to rest.
func (r *rig) then(act func()) {
	r.Hub.HoldWebhooks()
	act()
	r.Hub.ReleaseWebhooks(nil)
	r.rest()
}

// at has a person act just as the bot is about to make the first request of a kind.
func (r *rig) at(route string, act func()) {
	var once sync.Once
	r.weather.add(spell{writes: true, count: never, only: func(q standin.Request) bool {
		if strings.HasSuffix(q.Route, route) {
			once.Do(act)
		}
		return false
	}})
}

func (r *rig) want(ok bool, what string) {
	r.t.Helper()
	if !ok {
		r.t.Fatalf("it is not so that %s:\n%s\n%s", what, r.everything(), tail(r.Errors.String()))
	}
}

// says counts the App's comments on a thread that hold some text.
func (r *rig) says(n int, text string) (count int) {
	for _, c := range r.Repo.Comments(n) {
		if c.Author == r.App.Login && strings.Contains(c.Body, text) {
			count++
		}
	}
	return count
}

// reads has each read whose path ends so meet with a fault, until lift is called.
func (r *rig) reads(end string, fault standin.Fault) (lift func()) {
	var lifted atomic.Bool
	r.weather.add(spell{fault: fault, count: never, only: func(q standin.Request) bool { return strings.HasSuffix(q.Path, end) && !lifted.Load() }})
	return func() { lifted.Store(true) }
}

// everything is what a person would look at to understand a failure.
func (r *rig) everything() string {
	var b strings.Builder
	for n := 1; r.Repo.Issue(n).Number != 0; n++ {
		is, p := r.Repo.Issue(n), r.Repo.Pull(n)
		_, m, _ := strings.Cut(is.Body, "<!-- fsd:")
		fmt.Fprintf(&b, "#%d %q open=%v %s %v %s %.7s %s %s %.150s\n", n, is.Title, is.Open, is.StateReason, is.Labels, p.HeadRef, p.Head, p.BaseRef, p.MergedBy, m)
		for _, c := range r.Repo.Comments(n) {
			text, m, _ := strings.Cut(c.Body, "<!-- fsd:")
			fmt.Fprintf(&b, "    i%d %s %.140q %.130s %v\n", c.ID, c.Author, text, m, c.Reactions)
		}
	}
	for key, steps := range logs(r.t, r.World, r.Store) {
		fmt.Fprintf(&b, "task %s:", key)
		for _, s := range steps {
			fmt.Fprintf(&b, " %s/%s(%.7s→%.7s)", s.Kind, s.In.Purpose, s.In.Head, s.Out.Head)
			if s.Out.Failure != nil {
				fmt.Fprintf(&b, "%q", s.Out.Failure.Message)
			}
		}
		b.WriteString("\n")
	}
	return b.String()
}
