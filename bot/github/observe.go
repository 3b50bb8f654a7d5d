package github

import (
	"net/http"
	"strconv"
	"time"
)

// An Exchange is one request to the API and its reply, for metrics.
type Exchange struct {
	Installation int64 // 0 for the App's own calls
	Method, Path string
	Write        bool
	Status       int // 0 if nothing answered; a 304 costs no quota
	Remaining    int // of the hour's quota, or -1 if GitHub did not say
	Took         time.Duration
}

// writeKey holds, in a request's context, whether it is a write.
type writeKey struct{}

// An observer reports each exchange, and reads GitHub's clock from it.
type observer struct {
	app          *App
	installation int64
	next         http.RoundTripper
}

func (o observer) RoundTrip(req *http.Request) (*http.Response, error) {
	start := time.Now()
	resp, err := o.next.RoundTrip(req.Clone(req.Context())) // ghinstallation writes to what it is given
	x := Exchange{Installation: o.installation, Method: req.Method, Path: req.URL.Path, Remaining: -1, Took: time.Since(start)}
	x.Write, _ = req.Context().Value(writeKey{}).(bool)
	if err == nil {
		x.Status = resp.StatusCode
		if n, err := strconv.Atoi(resp.Header.Get("X-RateLimit-Remaining")); err == nil {
			x.Remaining = n
		}
		if date, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
			o.app.skew.Store(int64(time.Until(date)))
		}
	}
	if report := o.app.opts.Observe; report != nil {
		report(x)
	}
	return resp, err
}
