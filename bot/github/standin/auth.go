package standin

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

// An identity is who makes a request. The zero value is nobody.
type identity struct {
	user    *user
	app     *App          // for its own signature and for its installations' tokens
	install *Installation // nil for the App's own signature

	// An installation's token ends, and may be narrower than the installation.
	expires     time.Time
	repoIDs     []int64
	permissions map[string]string
}

var (
	errAnonymous   = refuse(401, "Requires authentication")
	errCredentials = refuse(401, "Bad credentials")
	errNotForApps  = refuse(403, "Resource not accessible by integration")
	errSuspended   = refuse(403, "This installation has been suspended")
)

func credential(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return token
}

func (s *Server) identify(token string) (identity, error) {
	who := s.tokens[token]
	switch {
	case token == "":
		return identity{}, nil
	case who == nil && strings.HasPrefix(token, "eyJ"):
		return s.identifyApp(token)
	case who == nil, who.install != nil && (who.install.removed || !s.now().Before(who.expires)):
		return identity{}, errCredentials
	case who.install != nil && !who.install.suspended.IsZero():
		return *who, errSuspended
	}
	return *who, nil
}

func (s *Server) identifyApp(token string) (identity, error) {
	var claims struct {
		jwt.RegisteredClaims
		Issuer json.Number `json:"iss"` // a number, or one in quotes
	}
	parser := jwt.NewParser(jwt.WithValidMethods([]string{"RS256"}), jwt.WithoutClaimsValidation())
	_, err := parser.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return &appKey().PublicKey, nil })
	app := first(s.apps, func(a *App) bool { return strconv.FormatInt(a.ID, 10) == claims.Issuer.String() })
	switch now := s.now(); {
	case err != nil || app == nil:
		return identity{}, refuse(401, "A JSON web token could not be decoded")
	case !claims.VerifyIssuedAt(now, true):
		return identity{}, refuse(401, "'Issued at' claim ('iat') must be an Integer representing a time in the past")
	case !claims.VerifyExpiresAt(now, true):
		return identity{}, refuse(401, "'Expiration time' claim ('exp') must be a numeric value representing a future time")
	case claims.ExpiresAt.After(now.Add(10 * time.Minute)):
		return identity{}, refuse(401, "'Expiration time' claim ('exp') is too far in the future")
	}
	return identity{user: app.bot, app: app}, nil
}

// ExpireTokens ends every installation token given so far.
func (s *Server) ExpireTokens() {
	defer s.change()()
	for token, who := range s.tokens {
		if who.install != nil {
			delete(s.tokens, token)
		}
	}
}

func (c *call) createToken() (any, error) {
	var want struct {
		Repositories []string
		IDs          []int64 `json:"repository_ids"`
		Permissions  map[string]string
	}
	in := first(c.app.installs, func(in *Installation) bool { return in.ID == c.id("installation_id") })
	switch err := c.decode(&want); {
	case err != nil:
		return nil, err
	case in == nil:
		return nil, errNotFound
	case !in.suspended.IsZero():
		return nil, errSuspended
	}
	for name, level := range want.Permissions {
		if !covers(in.permissions[name], level) {
			return nil, refuse(422, "The permissions requested are not granted to this installation.")
		}
	}
	named := where(in.repos(), func(r *Repo) bool {
		return slices.Contains(want.Repositories, r.name) || slices.Contains(want.IDs, r.ID)
	})
	if len(named) < len(want.Repositories)+len(want.IDs) {
		return nil, refuse(422, "There is at least one repository that does not exist or is not accessible to the parent installation.")
	}
	who := &identity{
		user: c.user, app: c.app, install: in, expires: c.s.now().Add(time.Hour),
		repoIDs: each(named, func(r *Repo) int64 { return r.ID }), permissions: want.Permissions,
	}
	token := fmt.Sprintf("ghs_%d_eyJ%s.%s-_.%s", c.app.ID, rand.Text(), strings.Repeat(rand.Text(), 17), rand.Text())
	c.s.tokens[token] = who
	return obj{"token": token, "expires_at": who.expires, "permissions": in.permissions, "repository_selection": in.selection()}, nil
}

func (c *call) revokeToken() (any, error) {
	if c.install == nil {
		return nil, errCredentials
	}
	delete(c.s.tokens, credential(c.req))
	return nil, nil
}

func covers(granted, level string) bool { return granted == level || granted == "write" }

// holds reports whether an installation's token has a permission.
func (who identity) holds(name, level string) bool {
	return name == "metadata" || covers(who.install.permissions[name], level) && (who.permissions == nil || covers(who.permissions[name], level))
}

// reaches reports whether an installation's token is for r.
func (who identity) reaches(r *Repo) bool {
	return who.install.reaches(r) && (len(who.repoIDs) == 0 || slices.Contains(who.repoIDs, r.ID))
}

// is reports whether who has a role in r. An App has permissions in its place.
func (who identity) is(role Role, r *Repo) bool {
	return who.install != nil || r.role(who.user) >= role
}

// may says why who cannot read r or write to it, if so. An App needs any one of
// the permissions, and a user the role.
func (who identity) may(r *Repo, write bool, permissions string, role Role) error {
	level := "read"
	if write {
		level = "write"
	}
	names := strings.Fields(permissions)
	switch {
	case who.install != nil && !who.reaches(r), !who.is(Read, r):
		return errNotFound
	case who.user == nil && (write || role > Read):
		return errAnonymous
	case who.install != nil && !slices.ContainsFunc(names, func(name string) bool { return who.holds(name, level) }):
		needs := strings.Join(each(names, func(name string) string { return name + "=" + level }), "; ")
		return &refusal{status: 403, message: errNotForApps.message, needs: needs}
	case !who.is(role, r):
		return refuse(403, "Must have %s access to the repository.", role)
	case write && r.settings.Archived:
		return refuse(403, "Repository was archived so is read-only.")
	}
	return nil
}

// A quota counts the requests of one hour.
type quota struct {
	used  int
	reset time.Time
}

// quota returns who's count, or nil if who has no limit.
func (s *Server) quota(who identity) *quota {
	var q *quota
	switch {
	case who.install != nil:
		q = &who.install.quota
	case who.user != nil && who.app == nil:
		q = &who.user.quota
	default:
		return nil
	}
	if now := s.now(); !now.Before(q.reset) {
		*q = quota{reset: now.Add(time.Hour)}
	}
	return q
}

func (q quota) report(h http.Header, limit int) {
	h.Set("X-RateLimit-Limit", strconv.Itoa(limit))
	h.Set("X-RateLimit-Used", strconv.Itoa(q.used))
	h.Set("X-RateLimit-Remaining", strconv.Itoa(max(limit-q.used, 0)))
	h.Set("X-RateLimit-Reset", strconv.FormatInt(q.reset.Unix(), 10))
	h.Set("X-RateLimit-Resource", "core")
}
