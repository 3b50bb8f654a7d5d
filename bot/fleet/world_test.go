package fleet

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/loop"
	"fsd/loop/sandbox"
	"fsd/loop/store"
)

// A world is a GitHub that has room for many repositories, and for processes as well as nodes.
type world struct {
	*bottest.World
	tb       testing.TB
	temp     string
	balancer balancer
}

func newWorld(tb testing.TB, files standin.Files) *world {
	if t, ok := tb.(*testing.T); ok {
		t.Parallel()
	}
	hub, err := standin.Start(standin.Options{Refused: func(err error) { tb.Error(err) }, RateLimit: 100_000_000})
	check(tb, err)
	tb.Cleanup(hub.Close)
	w := &world{tb: tb}
	w.temp, err = os.MkdirTemp("", "fsd") //nolint:usetesting // a test's own is too long for a socket's path
	check(tb, err)
	tb.Cleanup(func() { check(tb, sandbox.RemoveAll(w.temp)) })
	w.World, w.balancer.world = bottest.On(tb, hub, files), w
	return w
}

// addRepo adds a repository like the first, in which Alice can write.
func (w *world) addRepo(name string, files standin.Files) *standin.Repo {
	all := maps.Clone(bottest.Project)
	maps.Copy(all, files)
	repo, err := w.Hub.CreateRepo(name, all)
	check(w.tb, err)
	repo.AddUser("alice", standin.Write)
	return repo
}

// repos returns the first repository and n-1 more with the same files.
func (w *world) repos(n int, files standin.Files) []*standin.Repo {
	all := []*standin.Repo{w.Repo}
	for len(all) < n {
		all = append(all, w.addRepo(fmt.Sprint("acme/site-", len(all)), files))
	}
	return all
}

// watch opens a database that a process has made.
func (w *world) watch(target string) *store.Store {
	db, err := store.OpenReader(w.tb.Context(), target)
	check(w.tb, err)
	w.tb.Cleanup(func() { check(w.tb, db.Close()) })
	return db
}

// awaitSaid waits until a comment on an issue has the text.
func (w *world) awaitSaid(repo *standin.Repo, n int, text string) {
	w.tb.Helper()
	w.Await(fmt.Sprintf("#%d says %q", n, text), func() bool { return said(repo, n, text) > 0 })
}

// approve approves the pull request of an issue once it is ready, and waits for the merge.
func (w *world) approve(repo *standin.Repo, issue int) {
	w.tb.Helper()
	w.awaitSaid(repo, issue, ready)
	repo.As("alice").Comment(pullOf(repo, issue).Number, "/approve")
	w.awaitSaid(repo, issue, done)
}

// What a status comment opens with.
const ready, done = "**Ready.**", "**Done.**"

// said counts the comments on an issue that have the text.
func said(repo *standin.Repo, n int, text string) int {
	return count(repo.Comments(n), func(c standin.Comment) bool { return strings.Contains(c.Body, text) })
}

func pullOf(repo *standin.Repo, issue int) standin.Pull {
	for _, p := range repo.Pulls() {
		if strings.HasPrefix(p.HeadRef, fmt.Sprintf("fsd/%d-", issue)) {
			return p
		}
	}
	return standin.Pull{}
}

func idOf(repo *standin.Repo) string { return strconv.FormatInt(repo.ID, 10) }

// steps returns the steps of one kind in an issue's log.
func steps(tb testing.TB, db *store.Store, repo *standin.Repo, issue int, kind string) []loop.Step {
	all, err := loop.Log(context.Background(), db, idOf(repo), strconv.Itoa(issue))
	check(tb, err)
	return slices.DeleteFunc(all, func(s loop.Step) bool { return s.Kind != kind })
}

// calls counts how often the agents of some steps were started.
func calls(tb testing.TB, db *store.Store, steps ...loop.Step) (n int) {
	for _, s := range steps {
		events, err := db.Events(context.Background(), s.ID, 0, 0)
		check(tb, err)
		n += count(events, func(e store.Event) bool { return e.Kind == "prompt" })
	}
	return n
}

// awaitCall waits until an issue's developer has been started.
func awaitCall(tb testing.TB, db *store.Store, repo *standin.Repo, issue int) {
	tb.Helper()
	poll(tb, "the developer is called", func() bool { return calls(tb, db, steps(tb, db, repo, issue, loop.KindDevelop)...) > 0 })
}

// developedOnce checks that an issue took one step of the developer's, and one call.
func developedOnce(tb testing.TB, db *store.Store, repo *standin.Repo, issue int) {
	tb.Helper()
	if all := steps(tb, db, repo, issue, loop.KindDevelop); len(all) != 1 || calls(tb, db, all...) != 1 {
		tb.Errorf("the developer took %d steps and %d calls, want one", len(all), calls(tb, db, all...))
	}
}

func boxes(n int) string {
	var plan strings.Builder
	for i := range n {
		fmt.Fprintf(&plan, "- [ ] Task %d\n", i+1)
	}
	return plan.String()
}

func count[T any](all []T, ok func(T) bool) (n int) {
	for _, v := range all {
		if ok(v) {
			n++
		}
	}
	return n
}

// poll waits for what other processes bring about, of which no event tells.
func poll(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(bottest.Patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("waited in vain until %s", what)
		}
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[T comparable](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if got != want {
		tb.Errorf("%s: got %v, want %v", what, got, want)
	}
}
