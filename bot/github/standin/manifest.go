package standin

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A manifest asks for an App to be registered.
type manifest struct {
	Name, URL string
	Hook      *struct {
		URL    string
		Active *bool
	} `json:"hook_attributes"`
	RedirectURL string            `json:"redirect_url"`
	SetupURL    string            `json:"setup_url"`
	Events      []string          `json:"default_events"`
	Permissions map[string]string `json:"default_permissions"`
}

func readManifest(req *http.Request) (m manifest, err error) {
	m.Events, m.Permissions = []string{}, map[string]string{}
	switch err = json.Unmarshal([]byte(req.PostFormValue("manifest")), &m); {
	case err != nil:
	case m.URL == "", m.Hook != nil && m.Hook.URL == "":
		err = errors.New(`"url" wasn't supplied`)
	case slices.ContainsFunc(m.Events, func(e string) bool { return e == "installation" || e == "installation_repositories" }):
		err = errors.New("an App cannot subscribe to events about installations")
	}
	return m, err
}

// showManifest is the page on which a person names the App and agrees.
func (s *Server) showManifest(w http.ResponseWriter, req *http.Request) {
	m, err := readManifest(req)
	if err != nil {
		http.Error(w, "Invalid GitHub App configuration: "+err.Error(), http.StatusUnprocessableEntity)
		return
	}
	show(w, "register", obj{
		"Title": "Create GitHub App", "App": m, "Manifest": req.PostFormValue("manifest"), "State": req.FormValue("state"), "Org": req.PathValue("org"),
	})
}

func (s *Server) registerManifest(w http.ResponseWriter, req *http.Request) {
	m, err := readManifest(req)
	config := AppConfig{Name: cmp.Or(req.FormValue("name"), m.Name), Owner: req.FormValue("org"), Permissions: m.Permissions, Events: m.Events}
	switch {
	case err != nil:
	case slug(config.Name) == "" || utf8.RuneCountInString(config.Name) > 34:
		err = errors.New("a name must have from 1 to 34 characters")
	case first(s.Apps(), func(a *App) bool { return a.Slug == slug(config.Name) }) != nil:
		err = errors.New("the name is already taken")
	}
	if err != nil {
		http.Error(w, "Invalid GitHub App configuration: "+err.Error(), http.StatusUnprocessableEntity)
		return
	}
	if m.Hook != nil && (m.Hook.Active == nil || *m.Hook.Active) {
		config.WebhookURL = m.Hook.URL
	}
	app, code := s.AddApp(config), rand.Text()
	done := s.change()
	app.setupURL, s.codes[code] = m.SetupURL, app
	done()
	redirect(w, req, cmp.Or(m.RedirectURL, "/apps/"+app.Slug), url.Values{"code": {code}, "state": {req.FormValue("state")}})
}

func redirect(w http.ResponseWriter, req *http.Request, to string, query url.Values) {
	http.Redirect(w, req, to+pick(strings.Contains(to, "?"), "&", "?")+query.Encode(), http.StatusFound)
}

func (c *call) convertManifest() (any, error) {
	app := c.s.codes[c.params["code"]]
	if app == nil {
		return nil, errNotFound
	}
	delete(c.s.codes, c.params["code"])
	return app.fields().with(obj{
		"pem": string(app.Key), "client_id": "Iv1." + app.Slug, "client_secret": rand.Text(),
		"webhook_secret": pick[any](app.config.WebhookURL == "", nil, app.Secret),
	}), nil
}

// serveInstall offers each account that has a repository, and installs on the one chosen.
func (s *Server) serveInstall(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	app := first(s.apps, func(a *App) bool { return a.Slug == req.PathValue("slug") })
	if app == nil {
		s.mu.Unlock()
		http.NotFound(w, req)
		return
	}
	accounts, setupURL := each(s.repos, func(r *Repo) string { return r.owner.login }), app.setupURL
	s.mu.Unlock()
	if accounts = slices.Compact(slices.Sorted(slices.Values(accounts))); len(accounts) == 0 {
		accounts = []string{app.owner.login}
	}
	account := req.PostFormValue("account")
	if !slices.Contains(accounts, account) {
		show(w, "install", obj{"Title": "Install " + app.Slug, "Accounts": accounts})
		return
	}
	in := app.Install(account)
	if setupURL == "" {
		show(w, "installed", obj{"Title": app.Slug + " is installed on " + account})
		return
	}
	query := url.Values{"installation_id": {strconv.FormatInt(in.ID, 10)}, "setup_action": {"install"}}
	if state := req.FormValue("state"); state != "" {
		query.Set("state", state)
	}
	redirect(w, req, setupURL, query)
}
