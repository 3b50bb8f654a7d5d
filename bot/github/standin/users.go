package standin

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
)

// A Role is what a user may do in a repository.
type Role int

// The roles, from least to most. In a public repository, None can still read,
// open issues and comment.
const (
	None Role = iota
	Read
	Triage
	Write
	Maintain
	Admin
)

func (r Role) String() string {
	return [...]string{"none", "read", "triage", "write", "maintain", "admin"}[r]
}

// A user is a person, an organisation or an App's bot.
type user struct {
	id    int64
	login string
	kind  string // "User", "Organization" or "Bot"
	token string
	wire  json.RawMessage
	quota quota
}

// account returns the account with a login, making one of that kind if need be.
func (s *Server) account(login, kind string) *user {
	if u := s.users[strings.ToLower(login)]; u != nil {
		return u
	}
	if strings.HasSuffix(login, "[bot]") {
		kind = "Bot"
	}
	u := &user{id: s.newID(), login: login, kind: kind, token: "ghp_" + (rand.Text() + rand.Text())[:36]}
	u.wire = encode(s.userJSON(u))
	s.users[strings.ToLower(login)] = u
	s.tokens[u.token] = &identity{user: u}
	return u
}

// AddUser makes an account, unless it exists, and returns its token for the API
// and git. A login that ends in "[bot]" is a bot's.
func (s *Server) AddUser(login string) (token string) {
	defer s.change()()
	return s.account(login, "User").token
}

func (u *user) email() string { return fmt.Sprintf("%d+%s@users.noreply.github.test", u.id, u.login) }

// json is null for no user.
func (u *user) json() any {
	if u == nil {
		return nil
	}
	return u.wire
}

func (s *Server) userJSON(u *user) obj {
	api := s.APIURL + "/users/" + url.PathEscape(u.login)
	o := obj{
		"id": u.id, "node_id": nodeID("U", u.id), "login": u.login, "type": u.kind, "site_admin": false, "gravatar_id": "",
		"url": api, "html_url": s.URL + "/" + url.PathEscape(u.login), "avatar_url": api + "/avatar", "organizations_url": api + "/orgs",
	}
	return o.links(api, "followers following gists starred subscriptions repos events received_events")
}

func (c *call) profile(u *user) (any, error) {
	if u == nil {
		return nil, errNotFound
	}
	return c.s.userJSON(u).with(obj{
		"name": nil, "bio": nil, "blog": nil, "company": nil, "email": nil, "hireable": nil, "location": nil,
		"followers": 0, "following": 0, "public_gists": 0, "public_repos": 0, "created_at": epoch, "updated_at": epoch,
	}), nil
}

func (c *call) getSelf() (any, error) {
	switch {
	case c.user == nil:
		return nil, errAnonymous
	case c.install != nil:
		return nil, errNotForApps
	}
	return c.profile(c.user)
}

func (c *call) getUser() (any, error) {
	return c.profile(c.s.users[strings.ToLower(c.params["username"])])
}

func (c *call) getPermission() (any, error) {
	u := c.s.users[strings.ToLower(c.params["username"])]
	if u == nil {
		return nil, refuse(404, "%s is not a user", c.params["username"])
	}
	role := c.repo.role(u)
	permission := [...]Role{None, Read, Read, Write, Write, Admin}[role]
	return obj{"permission": permission.String(), "role_name": role.String(), "user": c.s.userJSON(u).with(obj{"role_name": role.String()})}, nil
}

func (r *Repo) role(u *user) Role {
	switch {
	case u == r.owner:
		return Admin
	case r.settings.Private:
		return r.roles[u]
	}
	return max(r.roles[u], Read)
}

func (r *Repo) association(u *user) string {
	switch {
	case u == r.owner:
		return "OWNER"
	case r.roles[u] > None:
		return "COLLABORATOR"
	}
	return "NONE"
}
