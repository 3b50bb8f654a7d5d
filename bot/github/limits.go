package github

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	secondary "github.com/gofri/go-github-ratelimit/v2/github_ratelimit/github_secondary_ratelimit"
)

// maxSleep is the longest that a call waits for a limit to lift.
const maxSleep = 2 * time.Second

// limits turns GitHub's rate limits into [*Limited], and remembers them for one
// installation. go-github-ratelimit recognises them, but its transports are not
// used: they sleep in the call, and miss a limit that names no time.
type limits struct {
	app  *App
	next http.RoundTripper

	mu      sync.Mutex
	until   time.Time
	strikes int // limits in a row that named no time
}

// wait sleeps through what is left of a limit, or refuses if that is long.
func (l *limits) wait(ctx context.Context) error {
	l.mu.Lock()
	until := l.until
	l.mu.Unlock()
	switch d := time.Until(until); {
	case d <= 0:
		return nil
	case d <= maxSleep:
		return sleep(ctx, d)
	}
	return &Limited{Until: until}
}

func (l *limits) hold(until time.Time) *Limited {
	l.mu.Lock()
	defer l.mu.Unlock()
	if until.After(l.until) {
		l.until = until
	}
	return &Limited{Until: l.until}
}

func (l *limits) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := l.next.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return resp, err
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	resp.Body.Close()
	var said secondary.SecondaryRateLimitBody
	_ = json.Unmarshal(body, &said) // a proxy's 403 is no JSON, and no limit
	if resp.StatusCode == http.StatusTooManyRequests || said.IsSecondaryRateLimit() ||
		resp.Header.Get(secondary.HeaderRetryAfter) != "" || resp.Header.Get(secondary.HeaderXRateLimitRemaining) == "0" {
		return nil, l.reached(resp.Header)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// reached holds calls for as long as GitHub's docs ask, given a reply's header.
func (l *limits) reached(h http.Header) *Limited {
	if seconds, err := strconv.Atoi(h.Get(secondary.HeaderRetryAfter)); err == nil {
		return l.hold(time.Now().Add(time.Duration(seconds) * time.Second))
	}
	reset, err := strconv.ParseInt(h.Get(secondary.HeaderXRateLimitReset), 10, 64)
	if err == nil && h.Get(secondary.HeaderXRateLimitRemaining) == "0" {
		return l.hold(time.Now().Add(max(time.Unix(reset, 0).Sub(l.app.now()), time.Second)))
	}
	l.mu.Lock()
	switch since := time.Since(l.until); {
	case since > 10*time.Minute:
		l.strikes = 0
	case since >= 0: // and not just another call caught by the same limit
		l.strikes = min(l.strikes+1, 5)
	}
	pause := time.Minute << l.strikes
	l.mu.Unlock()
	return l.hold(time.Now().Add(pause))
}
