package standin

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// An AppConfig describes an App to register. The zero value is fsd as app.yml
// has it, with no webhook.
type AppConfig struct {
	Name, Owner string
	Permissions map[string]string // "issues": "write"
	Events      []string
	WebhookURL  string // only loopback is ever called
	Secret      string // the default is random
}

// An App is a registered GitHub App.
type App struct {
	ID     int64
	Slug   string
	Login  string // the author of what it writes: "slug[bot]"
	Key    []byte // private, in PEM
	Secret string // signs its webhooks

	s          *Server
	config     AppConfig
	setupURL   string
	bot, owner *user
	installs   []*Installation
	deliveries []*delivery
}

// appKey is every App's key, as making one takes longer than most tests.
var appKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err) // only for a size that is too small
	}
	return key
})

func appPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())})
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

func slug(name string) string {
	return strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(name), "-"), "-")
}

// AddApp registers an App.
func (s *Server) AddApp(c AppConfig) *App {
	key := appPEM()
	defer s.change()()
	a := s.addApp(c)
	a.Key = key
	s.apps = append(s.apps, a)
	return a
}

// Apps lists the registered Apps, those from the manifest flow too.
func (s *Server) Apps() []*App {
	defer s.read()()
	return slices.Clone(s.apps)
}

func (s *Server) addApp(c AppConfig) *App {
	c.Name = cmp.Or(c.Name, "fsd")
	if c.Permissions == nil {
		c.Permissions = map[string]string{
			"actions": "read", "checks": "write", "contents": "write", "issues": "write",
			"metadata": "read", "pull_requests": "write", "statuses": "read",
		}
	}
	if c.Events == nil {
		c.Events = strings.Fields(`check_run issue_comment issues pull_request pull_request_review
			pull_request_review_comment push repository status`)
	}
	a := &App{ID: s.newID(), Slug: slug(c.Name), Secret: cmp.Or(c.Secret, rand.Text()), s: s, config: c}
	a.Login = a.Slug + "[bot]"
	a.bot, a.owner = s.account(a.Login, "Bot"), s.account(cmp.Or(c.Owner, "app-owner"), "User")
	return a
}

// Config returns the App's settings as they are now.
func (a *App) Config() AppConfig {
	defer a.s.read()()
	c := a.config
	c.Permissions, c.Events, c.Secret = maps.Clone(c.Permissions), slices.Clone(c.Events), a.Secret
	return c
}

// SetWebhookURL says where webhooks go from now on. Empty turns them off.
func (a *App) SetWebhookURL(url string) {
	defer a.s.change()()
	a.config.WebhookURL = url
}

// An Installation is an App's presence on an account. It reaches all of that
// account's repositories, present and future, but for those taken out of it.
type Installation struct {
	ID int64

	app         *App
	account     *user
	permissions map[string]string // replaced, never changed
	excluded    map[*Repo]bool
	suspended   time.Time
	removed     bool
	quota       quota
}

// Install installs the App on an account, unless it is there already.
func (a *App) Install(account string) *Installation {
	defer a.s.change()()
	u := a.s.account(account, "Organization")
	in := first(a.installs, func(in *Installation) bool { return in.account == u })
	if in == nil {
		in = &Installation{ID: a.s.newID(), app: a, account: u, permissions: maps.Clone(a.config.Permissions), excluded: map[*Repo]bool{}}
		a.installs = append(a.installs, in)
		in.announce("installation", "created", obj{"repositories": each(in.repos(), (*Repo).briefJSON)})
	}
	return in
}

// Suspend suspends the installation or, with false, lifts that.
func (in *Installation) Suspend(suspend bool) {
	defer in.app.s.change()()
	action := "unsuspend"
	if in.suspended = (time.Time{}); suspend {
		in.suspended, action = in.app.s.now(), "suspend"
	}
	in.announce("installation", action, obj{})
}

// Remove uninstalls the App. Installing it again gives a new id.
func (in *Installation) Remove() {
	defer in.app.s.change()()
	in.removed = true
	in.app.installs = where(in.app.installs, func(other *Installation) bool { return other != in })
	in.announce("installation", "deleted", obj{})
}

// SetPermission grants a permission at "read" or "write", or with "" takes it away.
func (in *Installation) SetPermission(name, level string) {
	defer in.app.s.change()()
	in.permissions = maps.Clone(in.permissions)
	if in.permissions[name] = level; level == "" {
		delete(in.permissions, name)
	}
	in.announce("installation", "new_permissions_accepted", obj{})
}

// Select takes a repository out of the installation or, with true, puts it back.
func (in *Installation) Select(r *Repo, selected bool) {
	defer in.app.s.change()()
	in.excluded[r] = !selected
	in.announceRepo(r, selected)
}

func (in *Installation) announceRepo(r *Repo, added bool) {
	action := "removed"
	if added {
		action = "added"
	}
	o := obj{"repository_selection": in.selection(), "requester": nil, "repositories_added": []obj{}, "repositories_removed": []obj{}}
	o["repositories_"+action] = []obj{r.briefJSON()}
	in.announce("installation_repositories", action, o)
}

func (in *Installation) announce(event, action string, o obj) {
	in.app.s.post(in, nil, event, action, o.with(obj{"installation": in.json(), "sender": in.account.json()}))
}

func (in *Installation) reaches(r *Repo) bool { return r.owner == in.account && !in.excluded[r] }

func (in *Installation) repos() []*Repo { return where(in.app.s.repos, in.reaches) }

// installations returns those of any App that reach r and are not suspended.
func (r *Repo) installations() (all []*Installation) {
	for _, a := range r.s.apps {
		all = append(all, where(a.installs, func(in *Installation) bool { return in.reaches(r) && in.suspended.IsZero() })...)
	}
	return all
}

func (in *Installation) selection() string {
	if len(in.excluded) > 0 {
		return "selected"
	}
	return "all"
}

// json is null for no App.
func (a *App) json() any {
	if a == nil {
		return nil
	}
	return a.fields()
}

func (a *App) fields() obj {
	return obj{
		"id": a.ID, "node_id": nodeID("A", a.ID), "slug": a.Slug, "name": a.config.Name, "description": "", "owner": a.owner.json(),
		"external_url": a.s.URL, "html_url": a.s.URL + "/apps/" + a.Slug, "created_at": epoch, "updated_at": epoch,
		"permissions": a.config.Permissions, "events": a.config.Events,
	}
}

func (in *Installation) json() obj {
	s := in.app.s
	return obj{
		"id": in.ID, "app_id": in.app.ID, "app_slug": in.app.Slug, "account": in.account.json(),
		"target_id": in.account.id, "target_type": in.account.kind, "repository_selection": in.selection(),
		"permissions": in.permissions, "events": in.app.config.Events, "single_file_name": nil,
		"created_at": epoch, "updated_at": epoch, "suspended_at": orNull(in.suspended), "suspended_by": nil,
		"access_tokens_url": fmt.Sprintf("%s/app/installations/%d/access_tokens", s.APIURL, in.ID),
		"repositories_url":  s.APIURL + "/installation/repositories",
		"html_url":          fmt.Sprintf("%s/settings/installations/%d", s.URL, in.ID),
	}
}

func (c *call) getApp() (any, error) { return c.app.json(), nil }

func (c *call) listInstallations() (any, error) {
	return page(c, c.app.installs, (*Installation).json), nil
}

func (c *call) listInstalledRepos() (any, error) {
	if c.install == nil {
		return nil, refuse(403, "You must authenticate with an installation access token in order to list repositories for an installation.")
	}
	repos := where(c.s.repos, c.reaches)
	return obj{"total_count": len(repos), "repositories": page(c, repos, (*Repo).json)}, nil
}
