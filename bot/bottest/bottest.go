// Package bottest runs the real bot, in the real sandbox, against the stand-in
// GitHub and a scripted agent (agent.sh says what tasks can make it do).
package bottest

import (
	"context"
	_ "embed"
	"log/slog"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"fsd/bot"
	"fsd/bot/github"
	"fsd/bot/github/standin"
	"fsd/bot/github/standin/conform"
	"fsd/config"
	"fsd/loop"
	"fsd/loop/sandbox"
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

// Patience is how long anything is waited for before the test fails.
const Patience = 2 * time.Minute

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

// A Node is one machine.
type Node struct {
	Machine config.Machine // is read at each Start
	// NoSteps and NoLooks are read then too, as those of [bot.Options].
	NoSteps, NoLooks bool

	Bot   *bot.Bot
	Store *store.Store
	// Sandbox, if set, saves each Start from opening one and trying its boundary.
	Sandbox *sandbox.Sandbox
	// Errors holds what the bot has logged as an error or a warning.
	Errors Lines

	tb    testing.TB
	world *World
	stop  func()
}

// New returns a world whose bot has not started, and whose traffic is checked
// against GitHub's description. The repository holds [Project] with files laid over it.
func New(tb testing.TB, files standin.Files) *World {
	tb.Helper()
	return On(tb, conform.Start(tb), files)
}

// On is [New] on a server of the caller's.
func On(tb testing.TB, hub *standin.Server, files standin.Files) *World {
	tb.Helper()
	sandboxtest.Open(tb) // skips the test where there is none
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

	all := maps.Clone(Project)
	maps.Copy(all, files)
	maps.DeleteFunc(all, func(_, text string) bool { return text == standin.Deleted })
	w.Repo, err = hub.CreateRepo("acme/site", all)
	check(tb, err)
	w.Installation = w.App.Install("acme")
	w.Alice, w.Bob = w.Repo.AddUser("alice", standin.Write), w.Repo.AddUser("bob", standin.Write)
	w.Trish, w.Mallory = w.Repo.AddUser("trish", standin.Triage), w.Repo.AddUser("mallory", standin.None)
	w.Node = w.AddNode(tb)
	return w
}

// AddNode returns another machine, with a disk of its own. It has not started.
func (w *World) AddNode(tb testing.TB) *Node {
	m := config.Default()
	m.StateDir = sandboxtest.Dir(tb)
	m.DatabaseURL = filepath.Join(m.StateDir, "fsd.db")
	m.GitHub.Sweep, m.GitHub.WritesPerMinute, m.GitHub.WritesPerHour = time.Hour, 100_000, 100_000
	m.Sandbox.Kind, m.Sandbox.Registries, m.Sandbox.Paths = sandbox.Bubblewrap, false, []string{w.signals}
	m.Engine = "command"
	m.Engines = map[string]config.Engine{"command": {Kind: "command", Command: Agent, Env: map[string]string{"SIGNALS": w.signals}}}
	n := &Node{Machine: m, tb: tb, world: w}
	tb.Cleanup(n.Stop)
	return n
}

// Start starts the bot, and sends webhooks to it from now on.
func (n *Node) Start() {
	n.tb.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	m, w := n.Machine, n.world
	log := slog.New(slog.NewTextHandler(&n.Errors, &slog.HandlerOptions{Level: slog.LevelWarn}))
	db, err := store.Open(ctx, m.DatabaseURL)
	check(n.tb, err)
	db.Log = log
	var pacer github.Pacer
	if db.Shared() {
		pacer = db
	}
	box := n.Sandbox
	if box == nil {
		box, err = sandbox.Open(ctx, m.Sandbox)
		check(n.tb, err)
	}
	app, err := github.New(github.Options{
		URL: w.Hub.APIURL, AppID: w.App.ID, Key: w.App.Key, Pacer: pacer,
		WritesPerMinute: m.GitHub.WritesPerMinute, WritesPerHour: m.GitHub.WritesPerHour,
	})
	check(n.tb, err)
	b, err := bot.New(ctx, bot.Options{Machine: m, App: app, Store: db, Sandbox: box, Log: log, NoSteps: n.NoSteps, NoLooks: n.NoLooks})
	check(n.tb, err)
	n.Bot, n.Store = b, db
	if !n.NoLooks {
		w.front.Store(b)
	}
	done := make(chan error, 1)
	go func() { done <- b.Run(ctx) }()
	n.stop = func() {
		w.front.CompareAndSwap(b, nil)
		cancel()
		if err := <-done; err != nil && ctx.Err() == nil {
			n.tb.Error(err)
		}
		app.Close()
		check(n.tb, db.Close())
	}
}

// Stop stops the bot at once, if it is running.
func (n *Node) Stop() {
	if stop := n.stop; stop != nil {
		n.stop = nil
		stop()
	}
}

// Wipe stops the bot and deletes its store, its mirrors and all else on its disk.
func (n *Node) Wipe() {
	n.Stop()
	check(n.tb, sandbox.RemoveAll(n.Machine.StateDir))
	check(n.tb, os.Mkdir(n.Machine.StateDir, 0o700))
}

// Settle sweeps until nothing is left to do, and a further look writes nothing.
func (n *Node) Settle() {
	n.tb.Helper()
	n.rest(func(ctx context.Context) (bool, error) { return n.Store.Idle(ctx) })
}

// Look is [Node.Settle] that does not wait for agents and tests.
func (n *Node) Look() {
	n.tb.Helper()
	n.rest(func(ctx context.Context) (bool, error) {
		loads, err := n.Store.Loads(ctx)
		looks := loads[loop.Looks]
		return looks.Running == 0 && looks.Waiting <= looks.Failing, err
	})
}

func (n *Node) rest(idle func(context.Context) (bool, error)) {
	n.tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	hub := n.world.Hub
	for range 40 {
		before := hub.Counts().Writes
		check(n.tb, hub.FlushWebhooks(ctx))
		_ = n.Bot.Sweep(ctx) // a story may have made it fail
		n.Until("the bot comes to rest", func() bool {
			ok, err := idle(ctx)
			check(n.tb, err)
			return ok
		})
		if hub.Counts().Writes == before {
			return
		}
	}
	writes := hub.Writes()
	n.tb.Fatalf("the bot never stops writing; lately: %v", writes[max(0, len(writes)-6):])
}

// Until waits for something that shows in the store.
func (n *Node) Until(what string, done func() bool) {
	n.tb.Helper()
	for timeout := time.After(Patience); ; {
		changed := n.Store.Changed()
		if done() {
			return
		}
		select {
		case <-changed:
		case <-timeout:
			n.tb.Fatalf("waited in vain until %s\n%s", what, n.Errors.String())
		}
	}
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
	cycle := map[string]any{}
	_, err = db.Get(context.Background(), w.ID(), "cycle", &cycle)
	check(w.tb, err)
	cycle["Next"] = time.Now().Add(-72 * time.Hour)
	check(w.tb, db.Put(context.Background(), w.ID(), "cycle", cycle))
	check(w.tb, db.Close())
	w.Start()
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

// Lines is a log that is safe for concurrent use.
type Lines struct {
	mu   sync.Mutex
	text []byte
}

func (l *Lines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

func (l *Lines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.text)
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
