package standin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// A call is one request to the API, with all that its path names looked up.
type call struct {
	identity
	s      *Server
	req    *http.Request
	base   string // of the API, as the client spelled it
	path   string // escaped, below base
	query  url.Values
	body   []byte
	route  *route
	params map[string]string

	repo    *Repo
	issue   *issue
	comment *comment

	status int
	header http.Header
}

func (s *Server) newCall(req *http.Request, body []byte) *call {
	c := &call{s: s, req: req, base: s.URL, path: req.URL.EscapedPath(), query: req.URL.Query(), body: body, header: http.Header{}}
	if rest, ok := strings.CutPrefix(c.path, apiPrefix); ok {
		c.base, c.path = s.APIURL, rest
	} else if c.path == "/api/graphql" {
		c.path = "/graphql"
	}
	if rest, ok := strings.CutPrefix(c.path, "/repositories/"); ok {
		id, _, _ := strings.Cut(rest, "/")
		if r := first(s.repos, func(r *Repo) bool { return strconv.FormatInt(r.ID, 10) == id }); r != nil {
			c.path = "/repos/" + r.fullName() + rest[len(id):]
		}
	}
	c.route, c.params = findRoute(req.Method, c.path)
	return c
}

// run lets the call in, if it may come in, and carries it out.
func (c *call) run() (any, error) {
	if c.route == nil {
		return nil, errNotFound
	}
	c.status = c.route.status
	if bySignature := c.app != nil && c.install == nil; bySignature != (c.route.permissions == signed) {
		return nil, errCredentials
	}
	if name, ok := c.params["repo"]; ok {
		name = c.params["owner"] + "/" + name
		if c.repo = c.s.names[strings.ToLower(name)]; c.repo == nil {
			return nil, errNotFound
		}
		write := c.req.Method != http.MethodGet
		if err := c.may(c.repo, write, c.route.permissions, c.route.role); err != nil {
			return nil, err
		}
		if !strings.EqualFold(name, c.repo.fullName()) {
			c.header.Set("Location", c.address(c.query))
			if write {
				return nil, refuse(307, "Moved Permanently")
			}
			return nil, refuse(301, "Moved Permanently")
		}
		if !c.lookUp() {
			return nil, errNotFound
		}
	}
	return c.route.handle(c)
}

// lookUp finds the issue, pull request or comment in the path.
func (c *call) lookUp() bool {
	ofPull := strings.Contains(c.route.pattern, "/pulls/")
	if n := cmp.Or(c.params["issue_number"], c.params["pull_number"]); n != "" {
		number, _ := strconv.Atoi(n)
		if c.issue = c.repo.issue(number); c.issue == nil || ofPull && c.issue.pull == nil {
			return false
		}
	}
	if c.params["comment_id"] != "" {
		c.comment = c.repo.comments[c.id("comment_id")]
		return c.comment != nil && ofPull == (c.comment.review != nil) && (c.issue == nil || c.issue == c.comment.issue)
	}
	return true
}

func (c *call) id(param string) int64 {
	id, _ := strconv.ParseInt(c.params[param], 10, 64) // the route matched only a number
	return id
}

func (c *call) decode(into any) error {
	if len(c.body) == 0 {
		return nil
	}
	err := json.Unmarshal(c.body, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid(wrong.Field, "Invalid request: a %s will not do for %q", wrong.Value, wrong.Field)
	} else if err != nil {
		return refuse(400, "Problems parsing JSON")
	}
	return nil
}

// address returns the call's URL with another query. Like GitHub's, it names a
// repository by id.
func (c *call) address(query url.Values) string {
	path := c.path
	if c.repo != nil {
		parts := strings.Split(path, "/")
		path = strings.Join(append([]string{"/repositories", strconv.FormatInt(c.repo.ID, 10)}, parts[4:]...), "/")
	}
	return strings.TrimSuffix(c.base+path+"?"+query.Encode(), "?")
}

// page renders the part of items that the call asks for, and links to the rest.
func page[T, U any](c *call, items []T, render func(T) U) []U {
	number := func(name string, otherwise int) int {
		if n, err := strconv.Atoi(c.query.Get(name)); err == nil && n > 0 {
			return n
		}
		return otherwise
	}
	size := min(number("per_page", 30), 100)
	last := max((len(items)+size-1)/size, 1)
	at := min(number("page", 1), last+1)
	var links []string
	link := func(rel string, n int) {
		query := c.req.URL.Query()
		query.Set("page", strconv.Itoa(n))
		links = append(links, fmt.Sprintf("<%s>; rel=%q", c.address(query), rel))
		c.header.Set("Link", strings.Join(links, ", "))
	}
	if at < last {
		link("next", at+1)
		link("last", last)
	}
	if at > 1 {
		link("prev", at-1)
		link("first", 1)
	}
	return each(items[min((at-1)*size, len(items)):min(at*size, len(items))], render)
}

// verbatim is a reply that is not JSON.
type verbatim string

func (c *call) accepts(format string) bool {
	return strings.Contains(c.req.Header.Get("Accept"), "."+format)
}
