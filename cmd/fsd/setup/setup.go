// Package setup registers the GitHub App by GitHub's manifest flow.
//
// A browser hands GitHub the manifest (manifest.go) and comes back with a code
// (browser.go). [Register] trades that for the App's id and key and keeps them,
// and [AwaitInstall] waits until the App has repositories.
package setup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fsd/bot/github"
	"fsd/cmd/fsd/server"
	"fsd/config"
	"fsd/loop/sandbox"
)

// Options says which App to register, and how to reach the person who does it.
type Options struct {
	Machine   config.Machine
	Org       string // as [ParseOrg] returns it; empty for the user's own account
	PublicURL string // as [ParsePublicURL] returns it; empty for polling

	Say func(format string, args ...any)
	// Paste, if set, reads a line from a person whose browser cannot reach this machine.
	Paste func(context.Context) (string, error)
	// Otherwise the browser comes to Port on loopback, or to any if it is 0. Open, if set, sends it there.
	Port int
	Open func(url string)
}

// Register registers a private App, and saves it in the machine's settings.
func Register(ctx context.Context, o Options) error {
	m := o.Machine
	transport, err := sandbox.Transport(m.CAFile)
	if err != nil {
		return err
	}
	// GitHub gives the key once, so learn now whether anything can be kept.
	if err := config.SetAll(m.File, nil); err != nil {
		return err
	}
	finish := func(code string) (string, error) {
		app, err := github.ConvertManifest(ctx, m.GitHub.URL, code, transport)
		if err != nil {
			return "", fmt.Errorf("%w\ndelete the unfinished App at %s, and run `fsd setup` again", err, appsPage(github.WebURL(m.GitHub.URL), o.Org))
		}
		return app.URL + "/installations/new", o.keep(ctx, app)
	}
	if o.Paste != nil {
		return o.byPasting(ctx, finish)
	}
	return o.byListening(ctx, finish)
}

// keep saves a new App.
func (o Options) keep(ctx context.Context, app github.Credentials) error {
	m := o.Machine
	m.GitHub.AppID = app.AppID
	m.GitHub.PrivateKeyFile = filepath.Join(filepath.Dir(m.File), fmt.Sprintf("app-%d-%s.pem", app.AppID, filepath.Base(app.Slug)))
	if err := os.WriteFile(m.GitHub.PrivateKeyFile, []byte(app.Key), 0o600); err != nil {
		return err
	}
	// A secret that the owner has set may come from the environment, which beats the file.
	secret := cmp.Or(m.GitHub.WebhookSecret, app.WebhookSecret, rand.Text())
	values := map[string]any{
		"github.url": m.GitHub.URL, "github.app_id": app.AppID,
		"github.private_key_file": m.GitHub.PrivateKeyFile, "github.webhooks": o.PublicURL != "",
	}
	if m.GitHub.WebhookSecret == "" {
		values["github.webhook_secret"] = secret
	}
	if err := config.SetAll(m.File, values); err != nil {
		return err
	}
	o.Say("Registered %s. Its key is in %s, which only you can read.", app.Slug, m.GitHub.PrivateKeyFile)
	if o.PublicURL == "" || secret == app.WebhookSecret {
		return nil
	}
	client, err := server.NewApp(m, github.Options{})
	if err != nil {
		return err
	}
	defer client.Close()
	return client.SetHook(ctx, o.PublicURL, secret)
}

// WhereToSet says how to reach an App's settings, whose address depends on what kind of account owns it.
func WhereToSet(self github.Self) string { return self.URL + " under App settings" }

// MissingEvents returns the events of app.yml that an App does not subscribe to.
func MissingEvents(self github.Self) []string {
	return slices.DeleteFunc(Needs().Events, func(event string) bool { return slices.Contains(self.Events, event) })
}

// AddWebhook points the webhook of an App that exists at o's public URL.
func AddWebhook(ctx context.Context, o Options, app *github.App, self github.Self) error {
	m := o.Machine
	secret, values := m.GitHub.WebhookSecret, map[string]any{"github.webhooks": true}
	if secret == "" {
		secret = rand.Text()
		values["github.webhook_secret"] = secret
	}
	if err := app.SetHook(ctx, o.PublicURL, secret); errors.Is(err, github.ErrNotFound) {
		return fmt.Errorf("the App's webhook is off: tick Active at %s, and run this again", WhereToSet(self))
	} else if err != nil {
		return err
	}
	if err := config.SetAll(m.File, values); err != nil {
		return err
	}
	o.Say("Webhooks now go to %s. See that Active is ticked at %s, and restart fsd.", o.PublicURL, WhereToSet(self))
	if missing := MissingEvents(self); len(missing) > 0 {
		o.Say("Tick these there too, in Permissions & events: %s.", strings.Join(missing, ", "))
	}
	return nil
}

// installPoll is how often GitHub is asked whether the App has been installed.
const installPoll = time.Second

// AwaitInstall returns the repositories that the App is installed on, once there are some.
func AwaitInstall(ctx context.Context, o Options, app *github.App, self github.Self) ([]github.RepoInfo, error) {
	for asked := false; ; asked = true {
		repos, err := reachable(ctx, app)
		if len(repos) > 0 {
			return repos, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w\nthe App is saved; `fsd setup` goes on from here", err)
		}
		if !asked {
			o.Say("Now install it on the repositories that it should work in:\n\n  %s\n", self.InstallationsURL)
		}
		select {
		case <-time.After(installPoll):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func reachable(ctx context.Context, app *github.App) (all []github.RepoInfo, err error) {
	installations, err := app.Installations(ctx)
	for _, in := range installations {
		if !in.Suspended {
			repos, failure := app.Repos(ctx, in.ID)
			all, err = append(all, repos...), errors.Join(err, failure)
		}
	}
	return all, err
}
