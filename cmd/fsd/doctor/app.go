package doctor

import (
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"fsd/bot/github"
	"fsd/cmd/fsd/server"
	"fsd/cmd/fsd/setup"
	"fsd/config"
	"fsd/loop"
	"fsd/loop/agent"
)

func (d *doctor) app() {
	m := d.Machine
	if m.GitHub.AppID == 0 {
		d.tell(Note, "App", "there is none, and `fsd dev` needs none\n`fsd setup` registers one")
		return
	}
	if _, err := agent.NewTeam(m); err != nil { // which has been said, and need not hide the rest
		m.Engine, m.Roles, m.MCP = "command", nil, nil
		m.Engines = maps.Clone(m.Engines)
		m.Engines["command"] = config.Engine{Kind: "command", Command: "false"}
	}
	r, err := server.Rehearse(d.ctx, m, d.box, nil, func(string) {})
	if err != nil {
		d.tell(Failure, "App", "%v", err)
		return
	}
	defer r.Close()
	self := r.Bot.Self()
	d.tell(OK, "App", "signed in as %s, which %s owns", self.Slug, self.Owner)
	if info, err := os.Stat(m.GitHub.PrivateKeyFile); err == nil && info.Mode()&0o004 != 0 {
		d.tell(Note, "App", "every user of this machine can read its key\nrun `chmod 600 %s`", m.GitHub.PrivateKeyFile)
	}
	d.clock(r.App)
	d.permissions(self)
	d.webhooks(r.App, self)
	if d.installations(r.App, self) {
		d.repositories(r.Bot, self)
	}
}

// mostSkew is how far the clock may be out. Signing in follows GitHub's, but schedules and budgets don't.
const mostSkew = time.Minute

func (d *doctor) clock(app *github.App) {
	if skew := app.Skew().Abs(); skew > mostSkew {
		d.tell(Failure, "clock", "it is %v away from GitHub's\nturn on time synchronisation, as with `sudo timedatectl set-ntp true`", skew.Round(time.Second))
	} else {
		d.tell(OK, "clock", "it agrees with GitHub's")
	}
}

// lacking returns those of the wanted permissions that granted does not cover.
func lacking(wanted, granted map[string]string) (names []string) {
	rank := map[string]int{"read": 1, "write": 2, "admin": 3}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if rank[granted[name]] < rank[wanted[name]] {
			names = append(names, name+": "+wanted[name])
		}
	}
	return names
}

func (d *doctor) permissions(self github.Self) {
	needs := setup.Needs().Permissions
	missing, extra := lacking(needs, self.Permissions), lacking(self.Permissions, needs)
	if len(missing) > 0 {
		d.tell(Failure, "permissions", "the App lacks %s\nadd that at %s, in Permissions & events", strings.Join(missing, ", "), setup.WhereToSet(self))
	} else {
		d.tell(OK, "permissions", "the App has all that app.yml asks for")
	}
	if len(extra) > 0 {
		d.tell(Note, "permissions", "the App has more than it needs: %s\ntake that away at %s", strings.Join(extra, ", "), setup.WhereToSet(self))
	}
}

func (d *doctor) webhooks(app *github.App, self github.Self) {
	const subject, point = "webhooks", "`fsd setup --url https://YOUR-HOST`"
	settings := d.Machine.GitHub
	if !settings.Webhooks {
		d.tell(OK, subject, "they are off, so fsd polls every %g s; %s adds them", settings.Sweep.Seconds(), point)
		return
	}
	missing := setup.MissingEvents(self)
	if len(missing) > 0 {
		d.tell(Failure, "events", "the App does not subscribe to %s\ntick that at %s, in Permissions & events", strings.Join(missing, ", "), setup.WhereToSet(self))
	} else {
		d.tell(OK, "events", "the App subscribes to all that app.yml lists")
	}
	hook, err := app.Hook(d.ctx)
	var deliveries []github.Delivery
	if err == nil {
		deliveries, err = app.Deliveries(d.ctx)
	}
	switch {
	case err != nil:
		d.tell(Failure, subject, "%v", server.ExplainSignIn(d.Machine, err))
	case hook.URL == "":
		d.tell(Failure, subject, "the App has none\nrun %s, or `fsd config set github.webhooks false` to poll", point)
	case settings.WebhookSecret == "" || !hook.HasSecret:
		d.tell(Failure, subject, "they need a secret, both here and on GitHub\n`fsd setup --url %s` sets one", hook.URL)
	case len(deliveries) == 0:
		d.tell(Note, subject, "GitHub has sent none to %s lately\nsee that Active is ticked at %s", hook.URL, setup.WhereToSet(self))
	default:
		d.deliveries(hook.URL, deliveries)
	}
}

// deliveries judges by the latest, since a restart fails a few.
func (d *doctor) deliveries(address string, all []github.Delivery) {
	failed := func(x github.Delivery) bool { return x.StatusCode/100 != 2 }
	last := all[0]
	if !failed(last) {
		d.tell(OK, "webhooks", "the latest reached %s, as did %d of the last %d", address, len(slices.DeleteFunc(slices.Clone(all), failed)), len(all))
		return
	}
	fix := "see that `fsd serve` is running, and that this URL leads to /webhook on " + d.Machine.Listen
	if last.StatusCode == http.StatusUnauthorized {
		fix = "the secrets differ: `fsd setup --url " + address + "` gives GitHub this machine's"
	}
	d.tell(Failure, "webhooks", "the latest, at %s, did not reach %s: %s\n%s", last.At.Local().Format(time.DateTime), address, last.Status, fix)
}

// installations reports whether there are any.
func (d *doctor) installations(app *github.App, self github.Self) bool {
	const subject = "installation"
	all, err := app.Installations(d.ctx)
	if err != nil {
		d.tell(Failure, subject, "%v", server.ExplainSignIn(d.Machine, err))
	} else if len(all) == 0 {
		d.tell(Failure, subject, "the App is not installed anywhere\ninstall it at %s", self.InstallationsURL)
	}
	for _, in := range all {
		switch missing := lacking(setup.Needs().Permissions, in.Permissions); {
		case in.Suspended:
			d.tell(Failure, subject, "the App is suspended on %s\nlift that at %s", in.Account, in.URL)
		case len(missing) > 0:
			d.tell(Failure, subject, "%s has not granted %s\naccept the App's permissions at %s", in.Account, strings.Join(missing, ", "), in.URL)
		default:
			d.tell(OK, subject, "%s has granted %s", in.Account, loop.Count(len(in.Permissions), "permission"))
		}
	}
	return len(all) > 0
}
