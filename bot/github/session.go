package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	gh "github.com/google/go-github/v62/github"
	"golang.org/x/sync/semaphore"
)

const (
	maxParallel = 32 // requests at once for an installation; GitHub allows 100
	maxTries    = 3
	maxReply    = 64 << 20
	timeout     = 30 * time.Second // GitHub itself gives up after 10
)

// A session makes the calls of one installation or, with id 0, of the App.
type session struct {
	app     *App
	id      int64
	client  *gh.Client
	limits  *limits
	slots   *semaphore.Weighted
	minting *semaphore.Weighted
	current atomic.Pointer[token]
}

func (a *App) newSession(id int64, base http.RoundTripper) *session {
	s := &session{app: a, id: id, slots: semaphore.NewWeighted(maxParallel), minting: semaphore.NewWeighted(1)}
	s.limits = &limits{app: a, next: observer{a, id, base}}
	s.client = gh.NewClient(&http.Client{
		Transport: conditional{a.cache, id, s.limits},
		// net/http would repeat a redirected write as a GET, and call it done.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	s.client.BaseURL = a.api
	s.client.UserAgent = "fsd"
	return s
}

// fields is a JSON object in a request.
type fields map[string]any

// given returns f without its empty strings.
func given(f fields) fields {
	maps.DeleteFunc(f, func(_ string, v any) bool { return v == "" })
	return f
}

type request struct {
	method string
	path   string // from the API's base, or a whole URL that GitHub gave
	body   any
	what   string // a write, in words; empty for what is safe to repeat
	repo   int64  // the repository that a redirect must stay in
	fresh  bool   // ask without an ETag
	stay   bool   // return a redirect rather than follow it

	// For lists:
	field       string // where a page holds its items, if it is an object
	newestFirst bool   // so no page stays the same when the list grows
}

func (q request) String() string {
	path, _, _ := strings.Cut(q.path, "?")
	return cmp.Or(q.what, q.method+" "+path)
}

func (s *session) get(ctx context.Context, path string, out any) error {
	_, err := s.do(ctx, request{method: http.MethodGet, path: path}, out)
	return err
}

// do carries out q and decodes the reply into out, unless that is nil.
func (s *session) do(ctx context.Context, q request, out any) (http.Header, error) {
	write := q.what != ""
	if report := s.app.opts.DryRun; write && report != nil {
		report(q.what)
		return nil, ErrDryRun
	}
	if err := s.limits.wait(ctx); err != nil {
		return nil, err
	}
	if write {
		if err := s.pace(ctx); err != nil {
			return nil, err
		}
	}
	for try := 1; ; try++ {
		header, body, err := s.follow(ctx, q)
		if err == nil {
			return header, decode(q, body, out)
		}
		_, limited := errors.AsType[*Limited](err)
		_, lost := errors.AsType[*url.Error](err)
		switch {
		case try == maxTries:
		case limited: // GitHub did nothing, so even a write may go again
			err = s.limits.wait(ctx)
		case answered(err, http.StatusUnauthorized) && try == 1:
			err = nil // with a new token, or a signature by GitHub's clock
		case !write && (lost || answer(err) != nil && answer(err).Status >= 500):
			err = sleep(ctx, time.Duration(try*try)*100*time.Millisecond)
		}
		if err != nil {
			return nil, err
		}
	}
}

func decode(q request, body []byte, out any) error {
	if out == nil {
		return nil
	}
	if err := json.Unmarshal(body, out); err != nil {
		return fmt.Errorf("%s: unreadable reply from GitHub: %w", q, err)
	}
	return nil
}

// follow sends q, and sends it again, method and body alike, to wherever a
// renamed repository now is.
func (s *session) follow(ctx context.Context, q request) (http.Header, []byte, error) {
	for range 5 {
		header, body, err := s.send(ctx, q)
		if !answered(err, http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect) {
			return header, body, err
		}
		if q.stay {
			return header, nil, nil
		}
		to := header.Get("Location")
		if _, rest, ok := strings.Cut(to, "/repositories/"); ok && q.repo != 0 {
			id := rest[:strings.IndexAny(rest+"/", "/?")]
			if n, err := strconv.ParseInt(id, 10, 64); err == nil && n != q.repo {
				return nil, nil, &Error{q.String(), http.StatusGone, "it has moved to another repository", ErrNotFound}
			}
		}
		q.path = to
	}
	return nil, nil, fmt.Errorf("%s: too many redirects", q)
}

// send makes one exchange.
func (s *session) send(ctx context.Context, q request) (http.Header, []byte, error) {
	req, err := s.client.NewRequest(q.method, q.path, q.body)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", q, err)
	}
	if api := s.app.api; req.URL.Scheme != api.Scheme || !strings.EqualFold(req.URL.Host, api.Host) {
		return nil, nil, fmt.Errorf("%s: GitHub pointed to %s://%s, which is not the API", q, req.URL.Scheme, req.URL.Host)
	}
	if q.fresh {
		req.Header.Set("Cache-Control", "no-cache")
	}
	var t *token
	if s.id != 0 {
		if t, err = s.token(ctx, time.Minute); err != nil {
			return nil, nil, err
		}
		req.Header.Set("Authorization", "Bearer "+t.Token)
	}
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	defer s.slots.Release(1)

	timed, cancel := context.WithTimeout(context.WithValue(ctx, writeKey{}, q.what != ""), timeout)
	defer cancel()
	resp, err := s.client.BareDo(timed, req)
	if accepted, ok := errors.AsType[*gh.AcceptedError](err); ok {
		return resp.Header, accepted.Raw, nil
	}
	if refusal, ok := errors.AsType[*gh.ErrorResponse](err); ok {
		if resp.StatusCode == http.StatusUnauthorized {
			s.current.CompareAndSwap(t, nil)
		}
		return resp.Header, nil, newError(q.String(), refusal)
	}
	if spent, ok := errors.AsType[*gh.RateLimitError](err); ok {
		// go-github saw the last of the quota go, and sent nothing.
		return nil, nil, s.limits.hold(spent.Rate.Reset.Time)
	}
	if limited, ok := errors.AsType[*Limited](err); ok {
		return nil, nil, limited
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = &url.Error{Op: q.method, URL: req.URL.String(), Err: errors.New("GitHub did not answer in time")}
	}
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReply))
	if err != nil {
		return nil, nil, &url.Error{Op: q.method, URL: req.URL.String(), Err: err}
	}
	return resp.Header, body, nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
