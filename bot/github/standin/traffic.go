package standin

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// A Request is a request to the API, or a git push. What an [Actor] does is not one.
type Request struct {
	Method string
	Path   string // below the API's base; for a push, the repository's
	Query  string
	Route  string            // one of [Routes], [GitPush], or empty if there is none
	Params map[string]string // of the route's path
	Body   []byte            // for a push, a line "old new ref" for each ref
	Login  string            // who made it, if anyone
	App    bool              // an App made it
	Write  bool              // it changes something; minting a token and GraphQL queries do not
	Status int               // of the reply, once there is one; 422 for a push that was declined
}

// GitPush is the Route of a push.
const GitPush = "git push"

func (r Request) String() string { return r.Method + " " + r.Path }

func (who identity) describe(r Request) Request {
	if who.user != nil {
		r.Login, r.App = who.user.login, who.app != nil
	}
	return r
}

// A Fault is what goes wrong with a request. The zero value is nothing.
type Fault struct {
	// Delay passes first.
	Delay time.Duration
	// Status answers with an error, such as 502. A 403 or 429 is a secondary
	// rate limit, which names RetryAfter if that is set.
	Status     int
	RetryAfter time.Duration
	// Exhausted makes that limit the primary one, which lifts after RetryAfter.
	Exhausted bool
	// Hangup closes the connection with no answer.
	Hangup bool
	// Stale answers a read as the same read was last answered while a
	// [Server.Before] func was set, if it ever was.
	Stale bool
}

// Counts are totals of requests.
type Counts struct {
	Requests int
	Counted  int // not answered 304, and so counted against a rate limit
	Writes   int // that succeeded, pushes included
}

type traffic struct {
	before, after func(Request) Fault
	watchers      []func(Request, []byte)
	last          map[string]reply // of each read
	counts        Counts
	log           []Request
}

// maxLog bounds the log of requests, so that a long run stays small.
const maxLog = 20000

// Before has f asked ahead of each request. A request that it fails has no
// effect. f may block, and may use the server. Nil asks nothing.
func (s *Server) Before(f func(Request) Fault) {
	defer s.read()()
	s.traffic.before, s.traffic.last = f, map[string]reply{}
}

// After is [Server.Before] for a request that has had its effect, and is yet to
// be answered.
func (s *Server) After(f func(Request) Fault) {
	defer s.read()()
	s.traffic.after = f
}

// Watch shows f each request that was carried out or refused, with its reply's
// body if that is JSON, before any fault replaces it.
func (s *Server) Watch(f func(r Request, reply []byte)) {
	defer s.read()()
	s.traffic.watchers = append(s.traffic.watchers, f)
}

// Counts returns the totals since the start or [Server.ResetCounts].
func (s *Server) Counts() Counts {
	defer s.read()()
	return s.traffic.counts
}

// Requests returns the requests behind [Server.Counts], oldest first: the
// latest 10,000 at least.
func (s *Server) Requests() []Request {
	defer s.read()()
	return slices.Clone(s.traffic.log)
}

// Writes returns those of [Server.Requests] that changed something.
func (s *Server) Writes() []Request { return where(s.Requests(), Request.wrote) }

func (r Request) wrote() bool { return r.Write && r.Status < 300 }

// ResetCounts forgets the requests so far.
func (s *Server) ResetCounts() {
	defer s.change()()
	s.traffic.counts, s.traffic.log = Counts{}, nil
}

// exchange answers r with what act gives, unless a fault comes between.
func (s *Server) exchange(w http.ResponseWriter, req *http.Request, r Request, act func() reply) {
	s.mu.Lock()
	t := s.traffic
	s.mu.Unlock()

	fault := ask(req.Context(), t.before, r)
	var out reply
	if r.Status = cmp.Or(fault.Status, http.StatusBadGateway); fault.Status == 0 && !fault.Hangup {
		out = act()
		r.Status = out.status
		var shown []byte
		if out.header.Get("Content-Type") == "application/json; charset=utf-8" {
			shown = out.body
		}
		for _, watch := range t.watchers {
			watch(r, shown)
		}
		if t.before != nil && r.Method == http.MethodGet {
			out = s.recall(t.last, r, out, fault.Stale)
		}
		if unchanged(req, out) {
			out.status, out.body = http.StatusNotModified, nil
		}
		r.Status = pick(out.declined, http.StatusUnprocessableEntity, out.status)
		s.record(r)
		fault = ask(req.Context(), t.after, r)
	} else {
		s.record(r)
	}
	if fault.Hangup {
		panic(http.ErrAbortHandler)
	}
	if fault.Status != 0 {
		out = s.faultReply(fault)
	}
	maps.Copy(w.Header(), out.header)
	w.WriteHeader(out.status)
	_, _ = w.Write(out.body) // the client may be gone
}

func ask(ctx context.Context, f func(Request) Fault, r Request) (fault Fault) {
	if f != nil {
		fault = f(r)
	}
	if fault.Delay > 0 {
		select {
		case <-time.After(fault.Delay):
		case <-ctx.Done():
		}
	}
	return fault
}

// recall keeps out as the last reply to r or, if stale, returns the one kept.
func (s *Server) recall(last map[string]reply, r Request, out reply, stale bool) reply {
	defer s.read()()
	key := r.Login + " " + r.Path + "?" + r.Query
	if old, ok := last[key]; ok && stale {
		return old
	}
	last[key] = out
	return out
}

func (s *Server) record(r Request) {
	defer s.change()()
	t := &s.traffic
	t.log = append(trimmed(t.log), r)
	t.counts.Requests++
	if r.Status != http.StatusNotModified {
		t.counts.Counted++
	}
	if r.wrote() {
		t.counts.Writes++
	}
}

// trimmed drops the older half of a full log.
func trimmed[T any](log []T) []T {
	if len(log) < maxLog {
		return log
	}
	return slices.Clone(log[maxLog/2:])
}

func (s *Server) faultReply(f Fault) reply {
	if f.Status != http.StatusForbidden && f.Status != http.StatusTooManyRequests {
		return refusalReply(refuse(f.Status, "%s", http.StatusText(f.Status)))
	}
	if f.Exhausted {
		defer s.read()()
		out := refusalReply(refuse(f.Status, "API rate limit exceeded"))
		quota{s.opts.RateLimit, s.now().Add(f.RetryAfter)}.report(out.header, s.opts.RateLimit)
		return out
	}
	out := refusalReply(refuse(f.Status, "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."))
	if f.RetryAfter > 0 {
		out.header.Set("Retry-After", strconv.Itoa(int((f.RetryAfter+time.Second-1)/time.Second)))
	}
	return out
}
