// Package github is all that fsd knows of GitHub's API.
//
// An [App] holds the key and speaks for the App itself. [App.Repo] gives a
// [Repo], whose methods read and write issues, comments, pull requests,
// reviews and checks as small plain structs.
//
// Every call takes one road, in session.go:
//
//   - Reads are conditional, so an unchanged one costs no quota, and are never
//     stale. They are tried again after a server error.
//   - Writes are paced, and are sent once. One that fails without an answer may
//     still have happened, so look for its mark before sending it again.
//   - No call waits long. When GitHub or the pacer says to stop, it returns
//     [*Limited] with the time to come back.
//   - Tokens are renewed as needed, and go to the API's host alone.
//
// Each other file is one subject, such as issues.go or merge.go. What GitHub
// does not document, and fsd relies on, is listed in docs/github.md.
//
// Replies are decoded into types of our own because go-github v62's fail on
// fields that GitHub has since changed, such as custom properties and rules.
package github

import (
	"cmp"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
)

// Options configures an [App]. Only AppID and Key are required.
type Options struct {
	// URL is the API's base URL, as [APIURL] reads it.
	URL   string
	AppID int64
	// Key is the App's private key, in PEM.
	Key []byte
	// Transport carries every request. The default is [http.DefaultTransport].
	Transport http.RoundTripper

	// WritesPerMinute and WritesPerHour cap each installation's writes. They
	// default to GitHub's limits on creating content, 80 and 500.
	WritesPerMinute, WritesPerHour int
	// Pacer counts those writes. The default is a [MemoryPacer].
	Pacer Pacer
	// CacheBytes bounds the replies kept, compressed, for conditional reads.
	// The default is 24 MB.
	CacheBytes int

	// DryRun, if set, is told of each write in words. The write is not sent,
	// and fails with [ErrDryRun].
	DryRun func(what string)
	// Observe, if set, is told of each exchange with the API, from many
	// goroutines at once.
	Observe func(Exchange)
}

// An App is a GitHub App's client. It is safe for concurrent use.
type App struct {
	opts  Options
	api   *url.URL // ends in a slash
	cache *cache
	own   *session     // signs in as the App itself
	skew  atomic.Int64 // how far GitHub's clock is ahead of ours

	mu       sync.Mutex
	sessions map[int64]*session // by installation
}

// New checks the URL and the key. It sends nothing.
func New(o Options) (*App, error) {
	a, err := newApp(o)
	if err != nil {
		return nil, err
	}
	signer, err := newSigner(o.Key, a.now)
	if err != nil {
		return nil, err
	}
	signed, err := ghinstallation.NewAppsTransportWithOptions(a.opts.Transport, o.AppID, ghinstallation.WithSigner(signer))
	if err != nil {
		return nil, err
	}
	a.own = a.newSession(0, signed)
	return a, nil
}

// newApp returns an App that has yet to be given credentials.
func newApp(o Options) (*App, error) {
	api, err := parseAPI(o.URL)
	if err != nil {
		return nil, err
	}
	if o.Transport == nil {
		o.Transport = http.DefaultTransport
	}
	if t, ok := o.Transport.(*http.Transport); ok && t.MaxIdleConnsPerHost < maxParallel {
		t = t.Clone()
		t.MaxIdleConnsPerHost = maxParallel
		o.Transport = t
	}
	if o.Pacer == nil {
		o.Pacer = new(MemoryPacer)
	}
	o.WritesPerMinute = cmp.Or(o.WritesPerMinute, 80)
	o.WritesPerHour = cmp.Or(o.WritesPerHour, 500)
	return &App{opts: o, api: api, cache: newCache(cmp.Or(o.CacheBytes, 24<<20)), sessions: map[int64]*session{}}, nil
}

// Close drops idle connections.
func (a *App) Close() {
	(&http.Client{Transport: a.opts.Transport}).CloseIdleConnections()
}

// now is the time on GitHub's clock, to within a few seconds.
func (a *App) now() time.Time { return time.Now().Add(a.Skew()) }

// Skew is how far GitHub's clock was ahead of this machine's at its last answer, to a second or so.
func (a *App) Skew() time.Duration { return time.Duration(a.skew.Load()) }

func (a *App) installation(id int64) *session {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sessions[id] == nil {
		a.sessions[id] = a.newSession(id, a.opts.Transport)
	}
	return a.sessions[id]
}
