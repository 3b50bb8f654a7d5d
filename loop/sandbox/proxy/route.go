package proxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// A Route lets a box call an API without holding its key.
type Route struct {
	Name     string
	Upstream string      // the API's base URL
	Header   http.Header // set on the way out; the client's own credentials are dropped
	// Allow says which requests pass, given the path below the route's URL. Nil allows all.
	Allow func(method, path string) bool
	// Inspect, if set, is shown each request's body, and refuses it by saying why.
	Inspect func(body []byte) error
}

// maxInspected is the largest body on a route that inspects them. No model's API takes more.
const maxInspected = 64 << 20

// inspect has a request's body judged, and leaves it to be read again.
func (route Route) inspect(w http.ResponseWriter, r *http.Request) error {
	if route.Inspect == nil {
		return nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxInspected))
	if err != nil {
		return err
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	return route.Inspect(body)
}

// Path returns where the proxy serves a route. It holds a secret, because a
// box with no loopback of its own shares the port with the machine's other users.
func (p *Proxy) Path(route string) string { return "/" + p.secret + "/" + url.PathEscape(route) }

// Watch shows see each successful answer on a route, uncompressed, until stop is
// called. see may wrap the answer's body. A request that its client gives up
// before any answer is shown with an empty one. A route has one watcher at a time.
func (p *Proxy) Watch(route string, see func(*http.Response)) (stop func()) {
	p.watchers.Store(route, see)
	return func() { p.watchers.Delete(route) }
}

// watched returns the way to a route's API, past its watcher if it has one.
func (p *Proxy) watched(route string) http.RoundTripper {
	watcher, _ := p.watchers.Load(route)
	see, ok := watcher.(func(*http.Response))
	if !ok {
		return p.gateway.trusted
	}
	return roundTripper(func(out *http.Request) (*http.Response, error) {
		out.Header.Set("Accept-Encoding", "identity")
		resp, err := p.gateway.trusted.RoundTrip(out)
		switch {
		case err == nil && resp.StatusCode == http.StatusOK:
			see(resp)
		case err != nil && out.Context().Err() != nil:
			empty := &http.Response{Request: out, Body: http.NoBody}
			see(empty)
			_ = empty.Body.Close() // only tells see that it has ended
		}
		return resp, err
	})
}

func (p *Proxy) serveRoute(w http.ResponseWriter, r *http.Request) {
	for _, route := range p.rules.Routes {
		rest, ok := strings.CutPrefix(r.URL.EscapedPath(), p.Path(route.Name))
		if !ok || rest != "" && rest[0] != '/' {
			continue
		}
		path, err := url.PathUnescape(rest)
		// Only the path that was judged is sent on, however the client spelled it.
		if err != nil || !plainPath(path) || r.Method == http.MethodTrace || route.Allow != nil && !route.Allow(r.Method, path) {
			http.Error(w, fmt.Sprintf("fsd's sandbox does not allow %s %s on %s", r.Method, rest, route.Name), http.StatusForbidden)
			return
		}
		// Not a 403, which a program would take for a bad key.
		if err := route.inspect(w, r); err != nil {
			http.Error(w, "fsd's sandbox does not allow this request: "+err.Error(), http.StatusBadRequest)
			return
		}
		target, _ := url.Parse(route.Upstream) // checked by New
		if path != "" {
			target.Path, target.RawPath = strings.TrimSuffix(target.Path, "/")+path, ""
		}
		query := r.URL.Query()
		query.Del("key") // Google's APIs take the key here too
		target.RawQuery = strings.Trim(target.RawQuery+"&"+query.Encode(), "&")
		relay(w, r, p.watched(route.Name), target, func(out *http.Request) {
			for _, name := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key", "Cookie", "X-Http-Method-Override"} {
				out.Header.Del(name)
			}
			for name, values := range route.Header {
				out.Header[http.CanonicalHeaderKey(name)] = values
			}
		})
		return
	}
	http.NotFound(w, r)
}

// plainPath reports whether every server reads the decoded path as it stands,
// with nothing to resolve, cut off or decode again.
func plainPath(path string) bool {
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "." || segment == ".." {
			return false
		}
	}
	return !strings.Contains(path, "//") && !strings.ContainsAny(path, `\%;?#`) &&
		!strings.ContainsFunc(path, func(r rune) bool { return r < ' ' })
}
