package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"fsd/bot/bottest"
	"fsd/loop"
	"fsd/loop/agent/scripted"
	"fsd/loop/store"
)

// A visit is a page, and what it must say.
type visit struct {
	name, path string
	says       []string
}

func (t tab) tour(visits []visit) {
	t.Helper()
	for _, v := range visits {
		t.open(v.path)
		t.shows("main", v.says...)
		t.look(v.name)
	}
}

func TestEveryPageShowsTheWork(t *testing.T) {
	s := newSite(t, "api", scripted.Steps())
	d := s.shelf()
	step := d.sample()
	page := s.tab()
	page.tour([]visit{
		{"home", "/", []string{"3 things need you", "Review on GitHub", "its own day", "after 5 fix rounds", "Run go test ./importer", "Build an index", "$9.52 of $50.00", "in 7 hours"}},
		{"board", "/p/1", []string{"2 of 10 done", "Queued 3", "Working 2", "Waiting 3", "Needs approval"}},
		{"graph", "/p/1/graph", []string{"Export a year"}},
		{"task", "/p/1/t/csv", []string{"19.99 becomes 1998 cents", "74k used, 125k left", "$1.31 of $10.00", "asked for changes", "Name the line"}},
		{"changes", "/p/1/t/csv?tab=changes", []string{"2 files changed", "importer/csv.go", "+10", "−3"}},
		{"checks", "/p/1/t/csv?tab=checks", []string{"FAIL: TestDecimalComma", "Blocking", "importer/csv.go:28"}},
		{"figures", "/figures", []string{"72 in all", "on average", "needed no fix round", "Developing"}},
		{"settings", "/settings", []string{"Megathinker", "Auto-edit", "Error messages"}},
		{"repository", "/p/1/settings", []string{"go vet ./...", "Edit on GitHub", "Commit style"}},
	})

	page.open("/p/1/graph")
	if nodes, edges := page.count(".node"), page.count(".edge"); nodes != 10 || edges != 11 {
		t.Errorf("the graph has %d tasks and %d arrows, want 10 and 11", nodes, edges)
	}
	page.click(`.node[href$="/csv"]`)
	page.click(".timeline li:nth-child(3) a")
	page.shows("#transcript", "FAIL: TestDecimalComma")

	_, err := d.Store().Ask(t.Context(), store.Request{
		Project: "1", Task: "csv", Step: step, Kind: "edit", Title: "Edit go.mod",
		Detail: "--- go.mod\n+++ go.mod\n-require golang.org/x/text v0.14.0\n+require golang.org/x/text v0.21.0\n",
	})
	must(t, err)
	page.shows("dialog[open] .add", "v0.21.0")
	page.look("request")
	page.run(chromedp.KeyEvent("\r\x1b")) // Enter answers nothing, and Escape puts it off
	page.lacks("dialog[open]")
	page.click(".brand")
	page.click(`#needs [data-open]`)
	page.click(`dialog[open] [value="deny"]`)
	page.shows("h1", "3 things need you")
}

func TestEmptyAndFailedStatesSayWhatToDo(t *testing.T) {
	s := newSite(t, "api", scripted.Steps())
	page := s.tab(http.StatusNotFound)
	page.tour([]visit{
		{"empty-home", "/", []string{"No projects yet"}},
		{"empty-figures", "/figures", []string{"No figures yet"}},
		{"missing", "/p/gone", []string{"There is nothing here"}},
	})
	d := s.shelf()
	d.project(store.Project{ID: "1", Name: "acme/ledger", Problem: ".github/fsd.yml:3: `shedule` is not a setting"})
	d.project(store.Project{ID: "a/b c", Name: "acme/a-repository-with-a-very-long-name-indeed", Paused: true})
	d.cards(store.Card{Project: "a/b c", Task: "x/y?z", Title: "Add a greeting", Stage: loop.StageStuck, Needs: store.NeedsHelp, Reason: "the agent was silent for 10 minutes"})
	d.step(store.Step{Project: "a/b c", Task: "x/y?z", Kind: loop.KindDevelop, State: store.Done, Started: minutesAgo(12), Ended: minutesAgo(2)},
		loop.Input{}, loop.Result{Failure: &loop.Failure{Message: "silent"}}, store.Event{Kind: "notice", Title: "failed", Text: "the agent was silent for 10 minutes"})
	for engine, since := range map[string]time.Time{"api": time.Now(), "from-before-the-restart": minutesAgo(60)} {
		quota := loop.Failure{Message: "its quota is used up", Until: minutesAgo(-3*60 - 20)}
		must(t, d.Store().Put(t.Context(), "", loop.PausePrefix+engine, loop.EnginePause{Engine: engine, Since: since, Failure: quota}))
	}
	page.tour([]visit{
		{"failed-home", "/", []string{"shedule", "api is paused", "in 3 hours", "No agent is at work"}},
		{"failed-board", "/p/1", []string{"is not a setting", "No tasks yet"}},
		{"empty-chat", "/p/1/chat", []string{"Ask about acme/ledger"}},
		{"failed-task", "/p/a%2Fb%20c/t/x%2Fy%3Fz", []string{"did not finish", "Retry"}},
	})

	page.open("/")
	page.shows("main", "api is paused")
	if eval[bool](page, `document.body.textContent.includes("from-before-the-restart")`) {
		t.Error("the home page lists a pause that the restart has lifted")
	}

	// An open page says when its subject has gone, and comes back with it.
	page.open("/p/1")
	must(t, d.Store().DeleteProject(t.Context(), "1"))
	page.shows("#failure", "There is nothing here")
	d.project(store.Project{ID: "1", Name: "acme/ledger"})
	page.lacks("#failure *")
}

// sent waits for the shelf's next message.
func (d shelf) sent() string {
	d.tb.Helper()
	for timeout := time.After(bottest.Patience); ; {
		changed := d.Store().Changed()
		messages, err := d.Store().Messages(d.tb.Context(), "")
		must(d.tb, err)
		if len(messages) > 0 {
			m := messages[0]
			must(d.tb, d.Store().DeleteMessage(d.tb.Context(), m.ID))
			return strings.TrimSpace(fmt.Sprintf("%s %s/%s %s", m.Kind, m.Project, m.Task, m.Text))
		}
		select {
		case <-changed:
		case <-timeout:
			d.tb.Fatal("no message came")
		}
	}
}

func TestControlsSendMessages(t *testing.T) {
	s := newSite(t, "api", scripted.Steps())
	d := s.shelf()
	d.sample()
	page := s.tab()
	want := func(message string) {
		t.Helper()
		if got := d.sent(); got != message {
			t.Errorf("the driver got %q, want %q", got, message)
		}
	}
	page.click(`#needs [value="retry"]`)
	want("retry 1/ofx")

	// What is being typed outlives an update that moves its row.
	page.write("#needs textarea", "Its own ")
	d.cards(store.Card{Project: "1", Task: "report", Title: "Print a report", Stage: loop.StageDone})
	page.shows("h1", "2 things need you")
	page.run(chromedp.KeyEvent("day\r"))
	want("say 1/rates Its own day")

	page.open("/p/1")
	page.click(`[value="run"]`)
	want("run 1/")
	page.click(`[value="pause"]`)
	want("pause 1/")
	d.project(store.Project{ID: "1", Name: "acme/ledger", Paused: true})
	page.click(`[value="resume"]`)
	want("resume 1/")
	eval[bool](page, `document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "/", bubbles: true}))`)
	page.run(chromedp.KeyEvent("Go\r"))
	want("goal 1/ Go")

	page.open("/p/1/t/csv")
	page.click(`[value="stop"]`)
	want("stop 1/csv")
	if loads, err := d.Store().Loads(t.Context()); err != nil || loads[loop.Looks].Waiting != 1 {
		t.Errorf("no look was asked for: %v, %v", loads, err)
	}
}

func numbered(from, to int) (events []store.Event) {
	for n := from; n <= to; n++ {
		events = append(events, store.Event{Kind: "text", Text: fmt.Sprint("line ", n)})
	}
	return events
}

func TestAReconnectMissesNothing(t *testing.T) {
	s := newSite(t, "api", scripted.Steps())
	d := s.shelf()
	step := d.oneTask(numbered(1, 300)...)
	page := s.tab()
	page.open("/p/1/t/1")
	d.Store().Append(step, numbered(301, 302)...)
	page.shows("#transcript", "line 302")

	eval[bool](page, "stream.close(), true")
	d.Store().Append(step, numbered(303, 310)...)
	must(t, d.Store().Flush(t.Context()))
	eval[bool](page, "listen(), true")
	page.shows("#transcript", "line 310")
	page.click(".earlier")
	page.lacks(".earlier")
	lines := eval[[]string](page, `[...document.querySelectorAll(".event")].map((e) => e.textContent.trim())`)
	for i, e := range numbered(1, 310) {
		if len(lines) != 310 || lines[i] != e.Text {
			t.Fatalf("the page has %d lines, want 1 to 310 in order: %q", len(lines), lines)
		}
	}

	// The page moves on to the next step, and its diff follows the developer.
	_, err := d.Store().FinishStep(t.Context(), step, []byte("{}"), nil, store.Lane{})
	must(t, err)
	d.step(store.Step{Project: "1", Task: "1", Kind: loop.KindReview, State: store.Running}, loop.Input{}, loop.Result{}, store.Event{Kind: "text", Text: "Reviewing."})
	page.shows("#transcript", "Reviewing.")
	if n := page.count(".event"); n != 1 {
		t.Errorf("the next step shows %d events, want 1", n)
	}
	page.open("/p/1/t/1?tab=changes")
	must(t, d.Store().Put(t.Context(), "1", loop.ChangesKey("1"), loop.Changes{Diff: "diff --git a/a.go b/a.go\n@@ -1 +1 @@\n-var a\n+func b()\n"}))
	page.shows(".add .k", "func")
}
