package bottest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"fsd/bot"
	"fsd/bot/github"
	"fsd/config"
	"fsd/loop"
	"fsd/loop/sandbox"
	"fsd/loop/sandbox/sandboxtest"
	"fsd/loop/store"
)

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

// farOff is a nightly schedule that no test lives to see, as one might the default.
var farOff = fmt.Sprintf("0 %d * * *", (time.Now().UTC().Hour()+12)%24)

// AddNode returns another machine, with a disk of its own. It has not started.
func (w *World) AddNode(tb testing.TB) *Node {
	m := config.Default()
	m.StateDir = sandboxtest.Dir(tb)
	m.DatabaseURL = filepath.Join(m.StateDir, "fsd.db")
	m.GitHub.Sweep, m.GitHub.WritesPerMinute, m.GitHub.WritesPerHour = time.Hour, 100_000, 100_000
	m.Sandbox.Kind, m.Sandbox.Registries, m.Sandbox.Paths = sandbox.Bubblewrap, false, []string{w.signals}
	m.Repos = []config.RepoRule{{Match: "*", Defaults: config.Repo{Schedule: farOff}}}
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
	n.rest(n.Store.Idle)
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

// Poke asks for one look at the world's repository, with no sweep, and waits for all that comes of it.
func (n *Node) Poke() {
	n.tb.Helper()
	ctx := n.tb.Context()
	check(n.tb, n.Store.Poke(ctx, loop.LookAt(n.world.ID())))
	n.awaitIdle(ctx, n.Store.Idle)
}

func (n *Node) awaitIdle(ctx context.Context, idle func(context.Context) (bool, error)) {
	n.tb.Helper()
	n.Until("the bot comes to rest", func() bool {
		ok, err := idle(ctx)
		check(n.tb, err)
		return ok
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
		n.awaitIdle(ctx, idle)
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
