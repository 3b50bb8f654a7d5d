package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"fsd/bot/github"
	"fsd/cmd/fsd/server"
	"fsd/cmd/fsd/setup"
	"fsd/config"
	"fsd/loop"
	"fsd/loop/agent"
)

func init() { register("fsd", setupCommand) }

// settingUp is what the flags of `fsd setup` say.
type settingUp struct {
	org, publicURL, github string
	port                   int
	fresh, paste, noOpen   bool
	ask                    bool // for the organisation and the public URL
}

func overSSH() bool { return os.Getenv("SSH_CONNECTION") != "" }

func setupCommand(a *app) *cobra.Command {
	var how settingUp
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Register a GitHub App of your own, and install it",
		Long: `Register a GitHub App of your own, and install it.

The App is private. With no public URL, fsd polls GitHub.
Run it again to finish installing, or with --url to add a webhook.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			given := cmd.Flags().Changed
			how.ask = !given("org") && !given("url")
			if !given("paste") {
				how.paste = overSSH() && !given("port")
			}
			m, registered, err := a.setUpApp(cmd.Context(), how)
			if err != nil {
				return err
			}
			if registered {
				if now, _ := person().Confirm(cmd.Context(), "Start serving now?", true); now { // with nobody to ask, no
					if m, err = a.withEngine(cmd.Context(), m); err != nil {
						return err
					}
					return a.serve(cmd, m, serving{Options: server.Options{Drain: defaultDrain}})
				}
			}
			person().Say("`fsd serve` runs the App, and `fsd service install` keeps it running.")
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&how.org, "org", "", "the `organisation` that will own the App (default your own account)")
	flags.StringVar(&how.publicURL, "url", "", "the public `URL` at which GitHub can reach this machine")
	flags.StringVar(&how.github, "github", "", "the `URL` of your GitHub Enterprise Server")
	flags.BoolVar(&how.fresh, "new", false, "register a new App, though this machine has one")
	flags.BoolVar(&how.paste, "paste", false, "the browser is on another machine (default over SSH)")
	flags.IntVar(&how.port, "port", 0, "the `port` on loopback that the browser comes to, as for a tunnel")
	flags.BoolVar(&how.noOpen, "no-open", false, "only print the link")
	return cmd
}

// offerSetup registers an App for a person who wants to serve and has none.
func (a *app) offerSetup(cmd *cobra.Command) (config.Machine, error) {
	if yes, _ := person().Confirm(cmd.Context(), "There is no GitHub App yet. Register one now?", true); !yes {
		return config.Machine{}, cmp.Or(cmd.Context().Err(), errNoApp)
	}
	m, _, err := a.setUpApp(cmd.Context(), settingUp{ask: true, paste: overSSH()})
	if err != nil {
		return m, err
	}
	return a.withEngine(cmd.Context(), m)
}

// withEngine asks for an engine if m has none, and returns the settings as they then are.
func (a *app) withEngine(ctx context.Context, m config.Machine) (config.Machine, error) {
	if _, err := agent.NewTeam(m); !errors.Is(err, agent.ErrNoEngine) {
		return m, nil
	}
	if err := a.setUp(ctx, true); err != nil {
		return m, err
	}
	return a.machine()
}

// setUpApp does what is left of setting up, and returns the settings as they then are.
func (a *app) setUpApp(ctx context.Context, how settingUp) (m config.Machine, registered bool, err error) {
	if m, err = a.machine(); err != nil {
		return m, false, err
	}
	registered = how.fresh || m.GitHub.AppID == 0
	if err := how.conflict(m, registered); err != nil {
		return m, false, err
	}
	o, err := how.options(ctx, m, registered)
	if err == nil && registered {
		err = setup.Register(ctx, o)
	}
	if err == nil {
		o.Machine, err = a.machine()
	}
	if err == nil {
		err = finishSetup(ctx, o, registered)
	}
	return o.Machine, registered, err
}

// conflict refuses to save what the environment would overrule, or to ignore a flag.
func (how settingUp) conflict(m config.Machine, registering bool) error {
	if !registering {
		if how.org != "" || how.github != "" {
			return fmt.Errorf("this machine already has App %d; add --new to register another", m.GitHub.AppID)
		}
		return nil
	}
	overruling := []string{"FSD_APP_ID", "FSD_PRIVATE_KEY_FILE"}
	if how.github != "" {
		overruling = append(overruling, "FSD_GITHUB_URL")
	}
	for _, name := range overruling {
		if os.Getenv(name) != "" {
			return errors.New(name + " would overrule the new App's settings: unset it first")
		}
	}
	return nil
}

func (how settingUp) options(ctx context.Context, m config.Machine, registering bool) (o setup.Options, err error) {
	t := person()
	if m.GitHub.URL, err = github.APIURL(cmp.Or(how.github, m.GitHub.URL)); err != nil {
		return o, err
	}
	o = setup.Options{Machine: m, Say: t.Say, Port: how.port}
	if how.paste {
		o.Paste = t.Answer
	} else if !how.noOpen && t.Interactive {
		o.Open = openBrowser
	}
	asking := how.ask && registering && t.Interactive
	// settle parses a flag, or asks until the answer will do.
	settle := func(text, question string, parse func(string) (string, error)) (string, error) {
		for asking {
			text, err := t.Ask(ctx, question)
			if err != nil {
				return "", err
			}
			if text, err = parse(text); err == nil {
				return text, nil
			}
			t.Say("%s", err)
		}
		return parse(text)
	}
	if o.Org, err = settle(how.org, "Which organisation owns the repositories? (Enter for your own account)", setup.ParseOrg); err != nil {
		return o, err
	}
	o.PublicURL, err = settle(how.publicURL, "At which URL can GitHub reach this machine? (Enter for none)", func(text string) (string, error) {
		return setup.ParsePublicURL(text, m.GitHub.URL)
	})
	return o, err
}

// finishSetup sees the App installed, and says what to label.
func finishSetup(ctx context.Context, o setup.Options, registered bool) error {
	m := o.Machine
	client, err := server.NewApp(m, github.Options{})
	if err != nil {
		return err
	}
	defer client.Close()
	self, err := client.Self(ctx)
	if err != nil {
		return server.ExplainSignIn(m, err)
	}
	if !registered && o.PublicURL != "" {
		return setup.AddWebhook(ctx, o, client, self)
	}
	repos, err := setup.AwaitInstall(ctx, o, client, self)
	if err != nil {
		return err
	}
	where := repos[0].Owner + "/" + repos[0].Name
	if len(repos) > 1 {
		where += " and " + loop.Count(len(repos)-1, "other")
	}
	o.Say("%s is installed on %s.", self.Slug, where)
	if !m.GitHub.Webhooks {
		o.Say("fsd polls GitHub every %g s, so it may take that long to answer. To add a webhook later, run `fsd setup --url https://YOUR-HOST`.", m.GitHub.Sweep.Seconds())
	}
	o.Say("Make a label called `fsd` at %s/labels. Give it to an issue, and that becomes a pull request.", repos[0].URL)
	return nil
}
