// Package standin is a stand-in for GitHub: strict, stateful, and served on
// loopback, with real git repositories behind it. Tests and the demo use it.
//
//	hub, _ := standin.Start(standin.Options{Refused: func(err error) { t.Error(err) }})
//	defer hub.Close()
//	app := hub.AddApp(standin.AppConfig{WebhookURL: url}) // app.ID, app.Key, app.Secret
//	repo, _ := hub.CreateRepo("acme/site", standin.Files{"PLAN.md": "- [ ] Greet\n"})
//	app.Install("acme")
//	alice := repo.AddUser("alice", standin.Write)
//	alice.Label(alice.OpenIssue("Greet", "Say hello."), "fsd")
//	hub.Wait(ctx, func() bool { return len(repo.Pulls()) > 0 })
//
// An [Actor] does what a person would, under the same rules as any client. A
// [Repo] gives snapshots, and holds its [Settings], [Rules] and [CI].
// [Server.Before] and [Server.After] bring about faults, and
// [Server.FilterWebhooks] and [Server.HoldWebhooks] make deliveries unreliable.
// Package conform checks all traffic against GitHub's own description.
//
// To read the code, start at the table in routes.go, follow a request through
// serve.go, and a change to a branch through refs.go. One lock guards all state.
// Unexported methods expect it held, and let go of it only to run git.
//
// There are no teams, assignees or milestones, and of a fork there is only its
// pull request.
package standin

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"time"
)

// Options configures a [Server]. The zero value is fine.
type Options struct {
	// Dir is where the server makes its folder. The default is the system's
	// temporary directory.
	Dir string
	// Refused is told when an [Actor] is refused outside [Actor.Try]. The
	// default panics.
	Refused func(error)
	// RateLimit is how many requests an installation or user may make in an
	// hour. The default is GitHub's 5,000.
	RateLimit int
}

// A Server is one GitHub. It and all that it returns are safe for concurrent use.
type Server struct {
	URL    string // of the site; the API answers here too
	APIURL string // URL + "/api/v3"

	opts    Options
	dir     string
	gitPath string
	http    *http.Server
	site    *http.ServeMux
	ctx     context.Context // ends with the server
	stop    context.CancelFunc
	work    sync.WaitGroup

	mu      sync.Mutex
	changed chan struct{} // closed at the next change
	offset  time.Duration
	lastID  int64
	users   map[string]*user // by lower-case login
	tokens  map[string]*identity
	apps    []*App
	actions *App // reports for the CI double
	repos   []*Repo
	names   map[string]*Repo // by lower-case full name, old ones too
	nodes   map[string]func() node
	codes   map[string]*App   // of the manifest flow
	logs    map[string]string // of jobs, by the secret in their address
	traffic traffic
	outbox  outbox
}

// Start starts a server on a free loopback port. It needs git on PATH.
func Start(o Options) (*Server, error) {
	git, err := exec.LookPath("git")
	if err != nil {
		return nil, fmt.Errorf("the stand-in GitHub needs git: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(o.Dir, "standin-")
	if err != nil {
		listener.Close()
		return nil, err
	}
	if o.Refused == nil {
		o.Refused = func(err error) { panic(err) }
	}
	o.RateLimit = cmp.Or(o.RateLimit, 5000)
	url := "http://" + listener.Addr().String()
	s := &Server{
		URL: url, APIURL: url + apiPrefix, opts: o, dir: dir, gitPath: git,
		changed: make(chan struct{}), lastID: 1000,
		users: map[string]*user{}, tokens: map[string]*identity{}, names: map[string]*Repo{},
		nodes: map[string]func() node{}, codes: map[string]*App{}, logs: map[string]string{},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.actions = s.addApp(AppConfig{Name: "GitHub Actions", Owner: "github", Events: []string{}})
	s.site = s.newSite()
	s.http = &http.Server{
		Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return s.ctx },
	}
	s.work.Go(func() { _ = s.http.Serve(listener) }) // it ends only with Close
	s.work.Go(s.deliver)
	return s, nil
}

// Close stops the server, waits for its work, and deletes its repositories.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.http.Close()
	s.work.Wait()
	os.RemoveAll(s.dir)
}

// Wait returns once done does, or with ctx's error. It asks at once, and again
// after every change, request and delivery. done must only read.
func (s *Server) Wait(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		changed := s.changed
		s.mu.Unlock()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// read takes the lock, and returns what lets go of it.
func (s *Server) read() (done func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// change is read for a caller that changes something, and so wakes those who wait.
func (s *Server) change() (done func()) {
	s.mu.Lock()
	return func() {
		close(s.changed)
		s.changed = make(chan struct{})
		s.mu.Unlock()
	}
}

// SetClock puts GitHub's clock that far ahead of this machine's.
func (s *Server) SetClock(offset time.Duration) {
	defer s.change()()
	s.offset = offset
}

// now has whole seconds only, like all of GitHub's times.
func (s *Server) now() time.Time { return time.Now().Add(s.offset).UTC().Truncate(time.Second) }

func (s *Server) newID() int64 {
	s.lastID++
	return s.lastID
}

// each returns f of every item. The result is never nil, so it is a list in JSON.
func each[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// where returns a new slice of the items that keep accepts.
func where[T any](items []T, keep func(T) bool) (out []T) {
	for _, item := range items {
		if keep(item) {
			out = append(out, item)
		}
	}
	return out
}

// first returns the first item that match accepts, or nil.
func first[T any](items []*T, match func(*T) bool) *T {
	for _, item := range items {
		if match(item) {
			return item
		}
	}
	return nil
}
