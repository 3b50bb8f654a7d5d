package proxy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	"golang.org/x/net/netutil"
)

// What a box can cost the host.
const (
	maxConnections = 512
	maxRecorded    = 256
)

// quiet drops net/http's complaints about clients that went away, as agents' do.
var quiet = log.New(io.Discard, "", 0)

// Rules are what one box may reach beside what the owner allows.
type Rules struct {
	Hosts  []string // at public addresses only
	Open   bool     // any public host
	Routes []Route
}

// A Proxy serves one box.
type Proxy struct {
	gateway *Gateway
	rules   Rules
	secret  string
	ctx     context.Context // ends every connection
	cancel  context.CancelFunc

	watchers sync.Map // by route

	mu               sync.Mutex
	reached, refused []string
}

// New returns a proxy for one box.
func (g *Gateway) New(rules Rules) (*Proxy, error) {
	for _, route := range rules.Routes {
		if u, err := url.Parse(route.Upstream); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("the URL of %s must start with https:// or http://", route.Name)
		}
	}
	p := &Proxy{gateway: g, rules: rules, secret: rand.Text()}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p, nil
}

// Serve answers on l, in the background, until Close.
func (p *Proxy) Serve(l net.Listener) {
	p.serve(netutil.LimitListener(l, maxConnections), func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodConnect:
			p.serveTunnel(w, r)
		case r.URL.Host == "" || r.URL.Host == l.Addr().String(): // some clients ignore NO_PROXY
			p.serveRoute(w, r)
		case r.URL.Scheme == "http" || r.URL.Scheme == "https":
			p.serveURL(w, r, r.URL)
		default:
			http.Error(w, "fsd's proxy speaks only HTTP", http.StatusBadRequest)
		}
	})
}

func (p *Proxy) serve(l net.Listener, handler http.HandlerFunc) {
	server := &http.Server{Handler: handler, ErrorLog: quiet, BaseContext: func(net.Listener) context.Context { return p.ctx }}
	stop := context.AfterFunc(p.ctx, func() { server.Close() })
	go func() {
		if err := server.Serve(l); errors.Is(err, errServed) {
			stop()
		}
	}()
}

// Close ends the listeners and every connection.
func (p *Proxy) Close() { p.cancel() }

// Reached returns the hosts that the box reached, sorted, as entries for an allow-list.
func (p *Proxy) Reached() []string { return p.read(&p.reached) }

// Refused returns the hosts that the box was refused, in the same form.
func (p *Proxy) Refused() []string { return p.read(&p.refused) }

func (p *Proxy) read(list *[]string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(slices.Values(*list))
}

func (p *Proxy) record(list *[]string, a address) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a.wellFormed() && len(*list) < maxRecorded && !slices.Contains(*list, a.String()) {
		*list = append(*list, a.String())
	}
}

var errUnlisted = errors.New("not on the list")

// reach calls try if the rules allow a. A name that they don't is never even resolved.
func (p *Proxy) reach(a address, try func(trusted bool) error) error {
	err := errUnlisted
	if a.wellFormed() && (p.rules.Open || listed(p.rules.Hosts, a)) {
		err = try(false)
	}
	if refusal(err) && a.wellFormed() && p.gateway.owners(a) {
		err = try(true)
	}
	if err == nil {
		p.record(&p.reached, a)
	} else if refusal(err) {
		p.record(&p.refused, a)
		return fmt.Errorf("fsd's sandbox refused %s: %w. The machine's owner can add it to sandbox.hosts", a, err)
	}
	return err
}

func refusal(err error) bool { return errors.Is(err, errUnlisted) || errors.Is(err, errPrivate) }

func badGateway(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if refusal(err) {
		status = http.StatusForbidden
	}
	http.Error(w, err.Error(), status)
}

// serveURL fetches target for the box.
func (p *Proxy) serveURL(w http.ResponseWriter, r *http.Request, target *url.URL) {
	relay(w, r, roundTripper(func(out *http.Request) (resp *http.Response, err error) {
		a := addressOf(out.URL)
		if out.Body != nil {
			out.Body = io.NopCloser(out.Body) // a refused first try must not close it
		}
		err = p.reach(a, func(trusted bool) error {
			t, err := p.gateway.transport(out.Context(), out.URL.Scheme, a, trusted)
			if err == nil {
				resp, err = t.RoundTrip(out) //nolint:bodyclose // returned
			}
			return err
		})
		return resp, err
	}), target, p.gateway.authorize)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// relay sends r to target and streams the answer back. It follows no redirect, so a key goes nowhere else.
func relay(w http.ResponseWriter, r *http.Request, via http.RoundTripper, target *url.URL, edit func(out *http.Request)) {
	// Without this, an answer that starts early cuts off the request's body.
	_ = http.NewResponseController(w).EnableFullDuplex()
	(&httputil.ReverseProxy{
		Rewrite: func(pr *httputil.ProxyRequest) {
			pr.Out.URL, pr.Out.Host = target, ""
			edit(pr.Out)
		},
		Transport:     via,
		FlushInterval: -1,
		ErrorLog:      quiet,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { badGateway(w, err) },
	}).ServeHTTP(w, r)
}
