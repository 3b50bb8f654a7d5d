package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/store"
)

// A Driver is the bot, or one local folder. It keeps its store's projects and cards current.
type Driver interface {
	Store() *store.Store
	Runner() *loop.Runner
	// Project describes one of the store's projects as it is now.
	Project(ctx context.Context, id string) (loop.Project, error)
}

// Options is what a [Server] is made of.
type Options struct {
	// Addr is where to listen. Empty means a free port on loopback.
	Addr string
	// AnyPort takes a free port if Addr's is in use.
	AnyPort bool
	// Token opens the console. Empty means a new, random one.
	Token   string
	Drivers []Driver
	// Machine reads the machine's settings afresh. It must be set.
	Machine func() (config.Machine, error)
	// AddFolder, if set, lets people add a local folder. For a folder that it
	// has opened before, it returns the same driver.
	AddFolder func(ctx context.Context, dir string) (Driver, error)
	// Metrics, if set, is served at /metrics. A scraper sends the token as a bearer token.
	Metrics http.Handler
	Log     *slog.Logger
}

// A Server is a running console.
type Server struct {
	opts Options
	host string // with its port, as the link has it
	http *http.Server

	// open ends when the server closes, and with it the streams and the chats.
	open    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	tickets sync.Map // the tokens that work once

	mu      sync.Mutex
	drivers []Driver
	probes  map[string]probe
	changed chan struct{} // closed when something changes that no store holds
}

// Start serves the console until ctx ends or [Server.Close] is called.
func Start(ctx context.Context, o Options) (*Server, error) {
	o.Addr = cmp.Or(o.Addr, "127.0.0.1:0")
	o.Token = cmp.Or(o.Token, rand.Text())
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	host, _, _ := net.SplitHostPort(o.Addr) // Listen reports a bad address
	listener, err := net.Listen("tcp", o.Addr)
	if o.AnyPort && errors.Is(err, syscall.EADDRINUSE) {
		listener, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot serve the console: %w", err)
	}
	bound := listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		host = "127.0.0.1"
	}

	s := &Server{
		opts: o, host: net.JoinHostPort(host, fmt.Sprint(bound.Port)),
		drivers: slices.Clone(o.Drivers), probes: map[string]probe{}, changed: make(chan struct{}),
	}
	s.open, s.stop = context.WithCancel(ctx)
	s.http = &http.Server{
		Handler:           s.guard(s.routes()),
		BaseContext:       func(net.Listener) context.Context { return s.open },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(o.Log.Handler(), slog.LevelWarn),
	}
	context.AfterFunc(s.open, func() { s.http.Close() })
	s.running.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			o.Log.Error("the console has stopped", "error", err)
		}
	})
	return s, nil
}

// URL returns the link that opens the console. It holds the token.
func (s *Server) URL() string { return s.link(s.opts.Token) }

// OnceURL returns a link that works once. It is for a browser's command line, which other users can read.
func (s *Server) OnceURL() string {
	ticket := rand.Text()
	s.tickets.Store(ticket, true)
	return s.link(ticket)
}

func (s *Server) link(token string) string {
	return "http://" + s.host + "/?token=" + url.QueryEscape(token)
}

// Close stops the server, and ends the chats that it is running.
func (s *Server) Close() error {
	s.change(s.stop)
	err := s.http.Close()
	s.running.Wait()
	return err
}

// change runs f under the server's lock, and wakes the open pages.
func (s *Server) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	close(s.changed)
	s.changed = make(chan struct{})
}

// background runs work that outlasts its request, unless the server has closed.
func (s *Server) background(work func(context.Context)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() == nil {
		s.running.Go(func() { work(s.open) })
	}
}

// allDrivers returns the drivers, which only ever grow in number.
func (s *Server) allDrivers() []Driver {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.drivers)
}
