package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"fsd/bot"
	"fsd/bot/github"
	"fsd/config"
	"fsd/loop/sandbox"
	"fsd/loop/store"
)

// What a server may be waiting for.
const (
	noSandbox  = "there is no working sandbox, so no agent can start"
	noDatabase = "the database does not answer"
	noGitHub   = "GitHub cannot be reached"
)

// longestWait is the most time between two tries at something that is missing.
const longestWait = 30 * time.Second

// await calls try until it succeeds, or fails in a way that will not pass.
func (s *Server) await(ctx context.Context, missing string, passes func(error) bool, try func() error) error {
	said := ""
	for wait := 250 * time.Millisecond; ; wait = min(2*wait, longestWait) {
		err := try()
		if err == nil || !s.opts.Patient || ctx.Err() != nil || !passes(err) {
			return err
		}
		if s.front.unready(missing); err.Error() != said {
			said = err.Error()
			s.log.Error(missing+"; fsd keeps trying", "error", err)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Server) openSandbox(ctx context.Context) error {
	return s.await(ctx, noSandbox, func(error) bool { return true }, func() (err error) {
		s.Sandbox, err = sandbox.Open(ctx, s.opts.Machine.Sandbox)
		if err != nil && s.opts.FrontOnly { // which would need one only for the console's chat
			s.Sandbox, err = sandbox.Unavailable(err), nil
		}
		return err
	})
}

func shared(m config.Machine) bool { return strings.Contains(m.Database(), "://") }

// Claim keeps any other process from serving m's SQLite file until release is
// called. PostgreSQL is for sharing, so there it does nothing.
func Claim(m config.Machine) (release func() error, err error) {
	if shared(m) {
		return func() error { return nil }, nil
	}
	if err := os.MkdirAll(filepath.Dir(m.Database()), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(m.Database() + "-serve.lock")
	if ok, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !ok {
		return nil, fmt.Errorf("another `fsd serve` is using %s: stop it first (`fsd service status` says if it is the service); only PostgreSQL can be shared", m.Database())
	}
	return lock.Close, nil
}

// databaseAway tells a database that is down or starting from one that refuses fsd.
func databaseAway(err error) bool {
	const startingUp = "57P03"
	var refusal interface{ SQLState() string }
	return errors.Is(err, store.ErrUnreachable) && (!errors.As(err, &refusal) || refusal.SQLState() == startingUp)
}

func (s *Server) openBot(ctx context.Context) error {
	var db *store.Store
	err := s.await(ctx, noDatabase, databaseAway, func() (err error) {
		db, err = store.Open(ctx, s.opts.Machine.Database())
		return err
	})
	if err != nil {
		return err
	}
	db.Log = s.log
	s.onClose(db.Close)
	s.metrics.watch(db, s.opts.Machine.Budget)

	m, err := withRoots(s.opts.Machine)
	if err != nil {
		return err
	}
	o := github.Options{Observe: s.observe}
	if db.Shared() {
		o.Pacer = db
	}
	app, err := NewApp(m, o)
	if err != nil {
		return err
	}
	s.onClose(func() error { app.Close(); return nil })
	alerts, err := newAlerter(m, s.log)
	if err != nil {
		return err
	}
	s.onClose(alerts.close)

	err = s.await(ctx, noGitHub, githubAway, func() (err error) {
		s.Bot, err = bot.New(ctx, bot.Options{
			Machine: m, App: app, Store: db, Sandbox: s.Sandbox, Log: s.log,
			NoSteps: s.opts.FrontOnly, NoLooks: s.opts.WorkerOnly,
			Alert: func(message string) { s.metrics.alerts.Inc(); alerts.raise(message) },
		})
		return err
	})
	return ExplainSignIn(m, err)
}

func (s *Server) observe(x github.Exchange) {
	s.metrics.observe(x)
	s.log.Debug("GitHub", "method", x.Method, "path", x.Path, "status", x.Status, "took", x.Took)
}

// withRoots returns m with a CAFile for git, which reads that in place of the system's roots.
func withRoots(m config.Machine) (config.Machine, error) {
	if m.CAFile == "" {
		return m, nil
	}
	roots := sandbox.Roots(m.CAFile)
	m.CAFile = filepath.Join(m.StateDir, "roots.pem")
	return m, os.WriteFile(m.CAFile, roots, 0o600)
}

// NewApp returns a client for m's App, with what o adds to m's settings. It sends nothing.
func NewApp(m config.Machine, o github.Options) (*github.App, error) {
	const fix = "set FSD_PRIVATE_KEY_FILE or github.private_key_file to the .pem file from the App's settings page"
	if m.GitHub.PrivateKeyFile == "" {
		return nil, errors.New("the App has no private key: " + fix)
	}
	var err error
	if o.Key, err = os.ReadFile(m.GitHub.PrivateKeyFile); err != nil {
		return nil, fmt.Errorf("cannot read the App's private key (%w): %s", err, fix)
	}
	if o.URL, err = github.APIURL(m.GitHub.URL); err != nil {
		return nil, err
	}
	var transport *http.Transport
	if transport, err = sandbox.Transport(m.CAFile); err != nil {
		return nil, err
	}
	o.AppID, o.Transport = m.GitHub.AppID, transport
	o.WritesPerMinute, o.WritesPerHour = m.GitHub.WritesPerMinute, m.GitHub.WritesPerHour
	app, err := github.New(o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; %s", m.GitHub.PrivateKeyFile, err, fix)
	}
	return app, nil
}
