// Package bottest runs the real bot, in the real sandbox, against the stand-in
// GitHub and a scripted agent (agent.sh says what tasks can make it do).
// A [World] is the GitHub. A [Node] serves it from within the test, and a
// [Process] as the real program.
package bottest

import (
	"context"
	_ "embed"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fsd/bot"
	"fsd/bot/github/standin"
	"fsd/bot/github/standin/conform"
	"fsd/loop"
	"fsd/loop/sandbox/sandboxtest"
	"fsd/loop/store"
	"fsd/webhook"
)

// Agent is the scripted agent's command.
//
//go:embed agent.sh
var Agent string

// Project is a repository whose gate fails while any file in src says BROKEN, or while two say CLASH.
var Project = standin.Files{
	"README.md": "# A project\n",
	"unit-test": "#!/bin/sh\nif grep -rsn BROKEN src; then exit 1; fi\n[ \"$(grep -rsl CLASH src | wc -l)\" -lt 2 ]\n",
}

// Patience is how long anything is waited for before the test fails. It is
// meant to tell a hang from a busy machine, and costs a passing test nothing.
const Patience = 4 * time.Minute

// A World is a GitHub with one repository, acme/site, and the machine that serves it.
type World struct {
	*Node
	Hub          *standin.Server
	App          *standin.App
	Installation *standin.Installation
	Repo         *standin.Repo
	// Alice and Bob can write, Trish can only triage, and Mallory is an outsider.
	Alice, Bob, Trish, Mallory standin.Actor

	signals string
	front   atomic.Pointer[bot.Bot] // that webhooks reach
}

// New returns a world whose bot has not started, and whose traffic is checked
// against GitHub's description. The repository holds [Project] with files laid over it.
func New(tb testing.TB, files standin.Files) *World {
	tb.Helper()
	return On(tb, conform.Start(tb), files)
}

// Unchecked is [New] with no such check and no rate limit, for tests that make many requests.
func Unchecked(tb testing.TB, files standin.Files) *World {
	tb.Helper()
	hub, err := standin.Start(standin.Options{RateLimit: 1 << 30, Refused: func(err error) { tb.Error(err) }})
	check(tb, err)
	tb.Cleanup(hub.Close)
	return On(tb, hub, files)
}

// hasSandbox saves each world from trying the boundary again.
var hasSandbox atomic.Bool

// On is [New] on a server of the caller's.
func On(tb testing.TB, hub *standin.Server, files standin.Files) *World {
	tb.Helper()
	if !hasSandbox.Load() {
		sandboxtest.Open(tb) // skips the test where there is none
		hasSandbox.Store(true)
	}
	w := &World{Hub: hub, signals: tb.TempDir()}
	w.App = hub.AddApp(standin.AppConfig{})
	handler, err := webhook.New(webhook.Options{Secret: w.App.Secret, Deliver: func(d webhook.Delivery) {
		if b := w.front.Load(); b != nil {
			b.Deliver(d)
		}
	}})
	check(tb, err)
	listener := httptest.NewServer(handler)
	tb.Cleanup(listener.Close)
	w.App.SetWebhookURL(listener.URL + "/webhook")

	w.Node = w.AddNode(tb)
	w.Repo = w.AddRepo("acme/site", files)
	w.Installation = w.App.Install("acme")
	w.Alice, w.Bob = w.Repo.As("alice"), w.Repo.AddUser("bob", standin.Write)
	w.Trish, w.Mallory = w.Repo.AddUser("trish", standin.Triage), w.Repo.AddUser("mallory", standin.None)
	return w
}

// AddRepo adds a repository that holds [Project] with files laid over it, and in which Alice can write.
func (w *World) AddRepo(name string, files standin.Files) *standin.Repo {
	w.tb.Helper()
	all := maps.Clone(Project)
	maps.Copy(all, files)
	maps.DeleteFunc(all, func(_, text string) bool { return text == standin.Deleted })
	repo, err := w.Hub.CreateRepo(name, all)
	check(w.tb, err)
	repo.AddUser("alice", standin.Write)
	return repo
}

// Await waits for something that shows on GitHub.
func (w *World) Await(what string, done func() bool) {
	w.tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	if w.Hub.Wait(ctx, done) != nil {
		writes := w.Hub.Writes()
		for _, r := range writes[max(0, len(writes)-6):] {
			w.tb.Logf("%s %.500s", r, r.Body)
		}
		w.tb.Fatalf("after those writes, waited in vain until %s\n%s", what, w.Errors.String())
	}
}

// Signal lets every agent that awaits the name go on.
func (w *World) Signal(name string) {
	check(w.tb, os.WriteFile(filepath.Join(w.signals, name), nil, 0o644))
}

// Pace moves GitHub's clock on by two seconds at each write, as if work came at the speed of life.
func (w *World) Pace() {
	var writes atomic.Int64
	w.Hub.After(func(r standin.Request) standin.Fault {
		if r.Write {
			w.Hub.SetClock(time.Duration(writes.Add(1)) * 2 * time.Second)
		}
		return standin.Fault{}
	})
}

// ID is the repository's id as a project.
func (w *World) ID() string { return strconv.FormatInt(w.Repo.ID, 10) }

// Night makes the scheduled cycle overdue, as a night with the machine asleep would.
func (w *World) Night() {
	w.tb.Helper()
	w.Stop()
	db, err := store.Open(context.Background(), w.Machine.DatabaseURL)
	check(w.tb, err)
	Reschedule(w.tb, db, w.ID(), time.Now().Add(-72*time.Hour))
	check(w.tb, db.Close())
	w.Start()
}

// Reschedule sets when a project's next scheduled cycle is due.
func Reschedule(tb testing.TB, db *store.Store, project string, due time.Time) {
	tb.Helper()
	cycle := map[string]any{}
	_, err := db.Get(tb.Context(), project, "cycle", &cycle)
	check(tb, err)
	cycle["Next"] = due
	check(tb, db.Put(tb.Context(), project, "cycle", cycle))
}

// PullOf returns the first pull request of fsd's for an issue, or the zero value.
func PullOf(repo *standin.Repo, issue int) standin.Pull {
	for _, p := range repo.Pulls() {
		if strings.HasPrefix(p.HeadRef, "fsd/"+strconv.Itoa(issue)+"-") {
			return p
		}
	}
	return standin.Pull{}
}

// Steps returns the log of an issue's task.
func (w *World) Steps(issue int) []loop.Step {
	w.tb.Helper()
	steps, err := loop.Log(context.Background(), w.Store, w.ID(), strconv.Itoa(issue))
	check(w.tb, err)
	return steps
}

// Prompts returns all that agents have been told about an issue.
func (w *World) Prompts(issue int) (text string) {
	w.tb.Helper()
	for _, step := range w.Steps(issue) {
		events, err := w.Store.Events(context.Background(), step.ID, 0, 0)
		check(w.tb, err)
		for _, e := range events {
			if e.Kind == "prompt" {
				text += e.Text
			}
		}
	}
	return text
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
