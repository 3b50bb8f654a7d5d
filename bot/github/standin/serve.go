package standin

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
)

const (
	apiPrefix  = "/api/v3"
	maxRequest = 32 << 20
)

// A reply is an answer that is yet to be sent.
type reply struct {
	status int
	header http.Header
	body   []byte

	declined bool // a push that moved nothing, which git answers with a 200
}

func refusalReply(err error) reply {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		r = refuse(500, "%v", err)
	}
	header := http.Header{"Content-Type": {"application/json; charset=utf-8"}}
	if r.needs != "" {
		header.Set("X-Accepted-GitHub-Permissions", r.needs)
	}
	return reply{status: r.status, header: header, body: encode(r.json())}
}

func (s *Server) serve(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	if s.ctx.Err() != nil {
		s.mu.Unlock()
		return
	}
	s.work.Add(1)
	defer s.work.Done()
	w.Header().Set("Date", s.now().Format(http.TimeFormat))
	s.mu.Unlock()

	switch top, _, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/"); top {
	case "api", "app", "app-manifests", "graphql", "installation", "repos", "repositories", "user", "users":
		s.serveAPI(w, req)
	default:
		if m := gitPath.FindStringSubmatch(req.URL.Path); m != nil {
			s.serveGit(w, req, m[1], m[2])
		} else {
			s.site.ServeHTTP(w, req)
		}
	}
}

func (s *Server) serveAPI(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, maxRequest))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	s.mu.Lock()
	c := s.newCall(req, body)
	c.identity, err = s.identify(credential(req))
	s.mu.Unlock()

	r := c.describe(Request{Method: req.Method, Path: c.path, Query: req.URL.RawQuery, Params: c.params, Body: body})
	if c.route != nil {
		r.Route = c.route.pattern
		r.Write = req.Method != http.MethodGet && c.route.permissions != signed && (c.path != "/graphql" || isMutation(body))
	}
	s.exchange(w, req, r, func() reply {
		if err != nil {
			return refusalReply(err)
		}
		return c.answer()
	})
}

// answer carries out a call that came over HTTP.
func (c *call) answer() reply {
	s := c.s
	value, err := c.admit()
	out := reply{status: c.status, header: http.Header{}}
	switch text, plain := value.(verbatim); {
	case err != nil:
		out = refusalReply(err)
	case plain:
		out.body = []byte(text)
		out.header.Set("Content-Type", "text/plain; charset=utf-8")
	case value != nil:
		out.body = encode(value)
		out.header.Set("Content-Type", "application/json; charset=utf-8")
	}
	maps.Copy(out.header, c.header)
	if c.req.Method == http.MethodGet && out.status == http.StatusOK {
		// An ETag holds for one token, and says nothing of the Link header.
		sum := sha256.New()
		sum.Write([]byte(credential(c.req)))
		sum.Write(out.body)
		out.header.Set("ETag", fmt.Sprintf(`W/"%x"`, sum.Sum(nil)))
	}
	defer s.read()()
	if q := s.quota(c.identity); q != nil {
		if !unchanged(c.req, out) {
			q.used++
		}
		q.report(out.header, s.opts.RateLimit)
	}
	return out
}

// admit runs the call, if it passes what GitHub asks of every request.
func (c *call) admit() (any, error) {
	defer c.s.read()()
	switch version, q := c.req.Header.Get("X-GitHub-Api-Version"), c.s.quota(c.identity); {
	case c.req.UserAgent() == "":
		return nil, refuse(403, "Please make sure your request has a User-Agent header.")
	case version != "" && version != "2022-11-28":
		return nil, refuse(400, "API version %s is not supported.", version)
	case q != nil && q.used >= c.s.opts.RateLimit:
		return nil, refuse(403, "API rate limit exceeded")
	}
	return c.run()
}

// unchanged reports whether the client has out already.
func unchanged(req *http.Request, out reply) bool {
	etag := out.header.Get("ETag")
	return etag != "" && strings.TrimPrefix(req.Header.Get("If-None-Match"), "W/") == strings.TrimPrefix(etag, "W/")
}
