// Package server puts `fsd serve` together: the store, the sandbox, the bot,
// the listener for webhooks and health checks, and the console.
//
// [Start] listens first, so that /readyz can say what is missing (front.go),
// and then opens each part (open.go). Around the bot are its logs (log.go),
// metrics (metrics.go) and alerts (alert.go). A [Rehearsal] is the same bot
// with nothing to write to (rehearsal.go), and a [Tail] prints its transcripts (tail.go).
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"fsd/bot"
	"fsd/bot/github"
	"fsd/config"
	"fsd/loop/agent"
	"fsd/loop/sandbox"
)

// Options is what a [Server] is made of.
type Options struct {
	Machine config.Machine
	// Reload reads the machine's settings afresh, for the console.
	Reload func() (config.Machine, error)
	Log    *slog.Logger

	// WorkerOnly leaves GitHub to other machines, and FrontOnly leaves agents and tests to them.
	WorkerOnly, FrontOnly bool
	// Patient makes Start wait for a sandbox, a database or a GitHub that is not there yet.
	Patient bool
	// Drain is how long running work may take to finish once Run's context has ended.
	Drain time.Duration
}

// A Server is a running fsd.
type Server struct {
	Bot     *bot.Bot
	Sandbox *sandbox.Sandbox
	// URL is where webhooks and health checks are served, and ConsoleURL the console's link.
	URL, ConsoleURL string

	opts    Options
	log     *slog.Logger
	front   front
	metrics *metrics
	closers
}

// Start opens everything and begins to listen. The bot does nothing until [Server.Run].
func Start(ctx context.Context, o Options) (_ *Server, err error) {
	s := &Server{opts: o, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)), metrics: newMetrics()}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	m := o.Machine
	if err := o.check(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(m.StateDir, 0o700); err != nil {
		return nil, err
	}
	// What no wait can mend is found before anything is waited for.
	if _, err := NewApp(m, github.Options{}); err != nil {
		return nil, err
	}
	if _, err := agent.NewTeam(m); err != nil {
		return nil, err
	}
	release, err := Claim(m)
	if err != nil {
		return nil, err
	}
	s.onClose(release)
	for _, open := range []func(context.Context) error{s.listen, s.openSandbox, s.openBot, s.openConsole} {
		if err := open(ctx); err != nil {
			return nil, err
		}
	}
	s.front.bot.Store(s.Bot)
	s.front.unready("")
	return s, nil
}

func (o Options) takesWebhooks() bool { return o.Machine.GitHub.Webhooks && !o.WorkerOnly }

func (o Options) check() error {
	switch {
	case o.takesWebhooks() && o.Machine.GitHub.WebhookSecret == "":
		return errors.New("fsd listens for no webhook without a secret: set FSD_WEBHOOK_SECRET, or run `fsd config set github.webhooks false` and the sweep alone runs the bot")
	case (o.WorkerOnly || o.FrontOnly) && !shared(o.Machine):
		return errors.New("a worker or a front needs others to do the rest, and only PostgreSQL can be shared: set FSD_DATABASE_URL")
	}
	return nil
}

// Run runs the bot until ctx ends. It then starts nothing more, and gives what is
// running [Options.Drain] to finish. What does not is taken up again at the next start.
func (s *Server) Run(ctx context.Context) error {
	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	done := make(chan error, 1)
	go func() { done <- s.Bot.Run(working) }()
	go shrink(working, s.opts.Machine.GitHub.Sweep)
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	s.front.unready("fsd is stopping")
	if limit := s.opts.Drain; limit > 0 {
		s.Bot.Store().Drain()
		s.log.Info("letting running work finish; a second signal stops at once", "limit", limit)
		select {
		case err := <-done:
			return err
		case <-time.After(limit):
			s.log.Warn("stopping work that has not finished; it will start again")
		}
	}
	stop()
	if err := <-done; !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// shrink gives unused memory back to the system at each interval. fsd rests most
// of the day, and the runtime would keep room for twice the live heap all that time.
func shrink(ctx context.Context, interval time.Duration) {
	for tick := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			debug.FreeOSMemory()
		}
	}
}

// closers holds what has been opened.
type closers []func() error

func (c *closers) onClose(f func() error) { *c = append(*c, f) }

// Close closes all that was opened, the newest first. Let any run return before it.
func (c *closers) Close() (err error) {
	for _, f := range slices.Backward(*c) {
		err = errors.Join(err, f())
	}
	*c = nil
	return err
}
