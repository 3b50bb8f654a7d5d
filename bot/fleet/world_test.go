package fleet

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/loop"
	"fsd/loop/store"
)

// A world is a GitHub that has room for many repositories, and for processes as well as nodes.
type world struct {
	*bottest.World
	tb       testing.TB
	balancer balancer
}

func newWorld(tb testing.TB, files standin.Files) *world {
	if t, ok := tb.(*testing.T); ok {
		t.Parallel()
	}
	w := &world{World: bottest.Unchecked(tb, files), tb: tb}
	w.balancer.world = w
	return w
}

// repos returns the first repository and n-1 more with the same files.
func (w *world) repos(n int, files standin.Files) []*standin.Repo {
	all := []*standin.Repo{w.Repo}
	for len(all) < n {
		all = append(all, w.AddRepo(fmt.Sprint("acme/site-", len(all)), files))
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
	repo.As("alice").Comment(bottest.PullOf(repo, issue).Number, "/approve")
	w.awaitSaid(repo, issue, done)
}

// What a status comment opens with.
const ready, done = "**Ready.**", "**Done.**"

// said counts the comments on an issue that have the text.
func said(repo *standin.Repo, n int, text string) int {
	return count(repo.Comments(n), func(c standin.Comment) bool { return strings.Contains(c.Body, text) })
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
	bottest.Poll(tb, "the developer is called", func() bool { return calls(tb, db, steps(tb, db, repo, issue, loop.KindDevelop)...) > 0 })
}

// awaitReview waits until an issue's reviewer has been started.
func awaitReview(tb testing.TB, db *store.Store, repo *standin.Repo, issue int) {
	tb.Helper()
	bottest.Poll(tb, "the reviewer is called", func() bool { return calls(tb, db, steps(tb, db, repo, issue, loop.KindReview)...) > 0 })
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
