package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"fsd/bot"
	"fsd/webhook"
)

// pingTimeout is how long the database has to answer a readiness check.
const pingTimeout = 3 * time.Second

// A front is what the public listener knows of the server behind it.
type front struct {
	bot atomic.Pointer[bot.Bot] // nil until there is one
	why atomic.Pointer[string]  // it is not ready, or ""
}

// unready sets what /readyz says. Anyone can read that, so details belong in the log.
func (f *front) unready(why string) { f.why.Store(&why) }

func (f *front) ready(ctx context.Context) error {
	if why := *f.why.Load(); why != "" {
		return errors.New(why)
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if f.bot.Load().Store().Ping(ctx) != nil {
		return errors.New(noDatabase)
	}
	return nil
}

// deliver drops a webhook that comes before the bot does: its first sweep looks at everything.
func (s *Server) deliver(d webhook.Delivery) {
	s.metrics.webhooks.Inc()
	s.log.Debug("webhook", "event", d.Event, "action", d.Action, "repository", d.Repo)
	if b := s.front.bot.Load(); b != nil {
		b.Deliver(d)
	}
}

func (s *Server) listen(context.Context) error {
	m := s.opts.Machine
	s.front.unready("fsd is starting")
	o := webhook.Options{Secret: m.GitHub.WebhookSecret, Ready: s.front.ready}
	if s.opts.takesWebhooks() {
		o.Deliver = s.deliver
	}
	handler, err := webhook.New(o)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", m.Listen)
	if err != nil {
		return fmt.Errorf("%w; FSD_LISTEN sets another address", err)
	}
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	go server.Serve(listener) //nolint:errcheck // it ends only when it is closed
	s.onClose(server.Close)
	s.URL = "http://" + listener.Addr().String()
	s.log.Info("listening", "url", s.URL, "webhooks", o.Deliver != nil)
	return nil
}
