package setup

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	template "github.com/DataDog/datadog-agent/pkg/template/html"
	"go.yaml.in/yaml/v4"

	"fsd/bot/github"
)

// appFile is a copy of the repository's app.yml, which a package cannot embed from above it.
//
//go:embed app.yml
var appFile []byte

// A Manifest describes an App for GitHub to register.
type Manifest struct {
	Name        string            `yaml:"name" json:"name"`
	Description string            `yaml:"description" json:"description"`
	Public      bool              `yaml:"public" json:"public"`
	Permissions map[string]string `yaml:"default_permissions" json:"default_permissions"`
	Events      []string          `yaml:"default_events" json:"default_events"`

	URL         string `yaml:"-" json:"url"`
	RedirectURL string `yaml:"-" json:"redirect_url"`
	Hook        struct {
		URL    string `json:"url"`
		Active bool   `json:"active"`
	} `yaml:"-" json:"hook_attributes"`
}

// Needs returns what app.yml says.
func Needs() (m Manifest) {
	if err := yaml.Unmarshal(appFile, &m); err != nil {
		panic(err) // it is compiled in
	}
	return m
}

// noHook stands where GitHub demands an address even of a webhook that is off.
const noHook = "https://example.com/webhook"

// form is the page that hands the manifest to GitHub, which takes it only from a browser.
const form = `<!doctype html><meta charset="utf-8"><title>Set up fsd</title>` +
	`<form method="post" action="{{.Action}}"><input type="hidden" name="manifest" value="{{.Manifest}}">` +
	`<button>Register fsd on GitHub</button></form><script>document.forms[0].submit()</script>`

// page returns that page. GitHub sends the browser on to back, with the state and a code.
func (o Options) page(state, back string) (string, error) {
	site, m := github.WebURL(o.Machine.GitHub.URL), Needs()
	// A name must be unique on all of GitHub. Its page lets people change it.
	m.Name += "-" + strings.ToLower(rand.Text()[:6])
	m.URL, m.RedirectURL = site+"/"+o.Org, back
	m.Hook.URL, m.Hook.Active = cmp.Or(o.PublicURL, noHook), o.PublicURL != ""
	if !m.Hook.Active {
		m.Events = []string{} // GitHub is not known to take events for a webhook that is off
	}
	manifest, err := json.Marshal(m)
	if err != nil {
		return "", err
	}
	var page strings.Builder
	err = template.Must(template.New("").Parse(form)).Execute(&page, map[string]string{
		"Action": appsPage(site, o.Org) + "/new?state=" + state, "Manifest": string(manifest),
	})
	return page.String(), err
}

// appsPage returns where an organisation's Apps are kept or, with none, the user's own.
func appsPage(site, org string) string {
	if org == "" {
		return site + "/settings/apps"
	}
	return site + "/organizations/" + org + "/settings/apps"
}

// ParseOrg returns the login of an organisation, given as that or as the address of its page.
func ParseOrg(text string) (string, error) {
	if u, err := url.Parse(text); err == nil && u.Host != "" {
		text = strings.TrimPrefix(strings.Trim(u.Path, "/"), "orgs/")
	}
	text = strings.TrimPrefix(text, "@")
	if !regexp.MustCompile(`^[\w-]{0,39}$`).MatchString(text) {
		return "", fmt.Errorf("%.60q is not an organisation's login, such as acme", text)
	}
	return text, nil
}

// ParsePublicURL returns the webhook's address on a machine that the GitHub at api reaches by text.
func ParsePublicURL(text, api string) (string, error) {
	if text == "" {
		return "", nil
	}
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return "", errors.New("the public URL must look like https://fsd.example.com")
	}
	if hub, err := url.Parse(api); err == nil && loopback(u) && !loopback(hub) {
		return "", fmt.Errorf("GitHub cannot reach %s; with no public URL, fsd polls", u.Host)
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/webhook") + "/webhook"
	return u.String(), nil
}

func loopback(u *url.URL) bool {
	return strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback()
}
