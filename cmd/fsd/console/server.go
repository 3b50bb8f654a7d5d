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
	// Machine reads the machine's settings afresh.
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

	mu      sync.Mutex
	drivers []Driver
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

	s := &Server{opts: o, host: net.JoinHostPort(host, fmt.Sprint(bound.Port)), drivers: slices.Clone(o.Drivers)}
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
func (s *Server) URL() string { return "http://" + s.host + "/?token=" + url.QueryEscape(s.opts.Token) }

// Close stops the server, and ends the chats that it is running.
func (s *Server) Close() error {
	s.stop()
	err := s.http.Close()
	s.running.Wait()
	return err
}
