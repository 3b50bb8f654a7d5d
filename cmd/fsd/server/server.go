// Package server puts `fsd serve` together: the store, the sandbox, the bot,
// the listener for webhooks and health checks, and the console.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"fsd/bot"
	"fsd/bot/github"
	"fsd/cmd/fsd/console"
	"fsd/config"
	"fsd/loop/sandbox"
	"fsd/loop/store"
	"fsd/webhook"
)

// Options is what a [Server] is made of.
type Options struct {
	Machine config.Machine
	// Reload reads the machine's settings afresh, for the console.
	Reload func() (config.Machine, error)
	Log    *slog.Logger
}

// A Server is a running fsd.
type Server struct {
	Bot     *bot.Bot
	Sandbox *sandbox.Sandbox
	// URL is where webhooks and health checks are served, and ConsoleURL the console's link.
	URL, ConsoleURL string

	closers []func() error
}

// Start opens everything and begins to listen. The bot does nothing until [Server.Run].
func Start(ctx context.Context, o Options) (_ *Server, err error) {
	s, m := new(Server), o.Machine
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if m.GitHub.Webhooks && m.GitHub.WebhookSecret == "" {
		return nil, errors.New("fsd listens for no webhook without a secret: set FSD_WEBHOOK_SECRET, or set github.webhooks to false and the sweep alone runs the bot")
	}
	if s.Sandbox, err = sandbox.Open(ctx, m.Sandbox); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(m.StateDir, 0o700); err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, cmp.Or(m.DatabaseURL, filepath.Join(m.StateDir, "fsd.db")))
	if err != nil {
		return nil, err
	}
	db.Log, s.closers = o.Log, append(s.closers, db.Close)
	app, err := newApp(m, db)
	if err != nil {
		return nil, err
	}
	if s.Bot, err = bot.New(ctx, bot.Options{Machine: m, App: app, Store: db, Sandbox: s.Sandbox, Log: o.Log}); err != nil {
		return nil, err
	}
	if err := s.listen(m, db); err != nil {
		return nil, err
	}
	web, err := console.Start(ctx, console.Options{Addr: m.Console, AnyPort: true, Drivers: []console.Driver{s.Bot}, Machine: o.Reload, Log: o.Log})
	if err != nil {
		return nil, err
	}
	s.ConsoleURL, s.closers = web.URL(), append(s.closers, web.Close)
	return s, nil
}

func newApp(m config.Machine, db *store.Store) (*github.App, error) {
	key, err := os.ReadFile(m.GitHub.PrivateKeyFile)
	if err != nil {
		return nil, fmt.Errorf("read the App's private key: %w", err)
	}
	o := github.Options{
		URL: m.GitHub.URL, AppID: m.GitHub.AppID, Key: key,
		WritesPerMinute: m.GitHub.WritesPerMinute, WritesPerHour: m.GitHub.WritesPerHour,
	}
	if db.Shared() {
		o.Pacer = db
	}
	return github.New(o)
}

func (s *Server) listen(m config.Machine, db *store.Store) error {
	o := webhook.Options{Secret: m.GitHub.WebhookSecret, Ready: db.Ping}
	if m.GitHub.Webhooks {
		o.Deliver = s.Bot.Deliver
	}
	handler, err := webhook.New(o)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", m.Listen)
	if err != nil {
		return fmt.Errorf("%w; FSD_LISTEN sets another address", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	go server.Serve(listener) //nolint:errcheck // it ends only when it is closed
	s.URL, s.closers = "http://"+listener.Addr().String(), append(s.closers, server.Close)
	return nil
}

// Run runs the bot until ctx ends.
func (s *Server) Run(ctx context.Context) error { return s.Bot.Run(ctx) }

// Close closes all that Start opened. Let Run return first.
func (s *Server) Close() (err error) {
	for i := len(s.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, s.closers[i]())
	}
	return err
}
