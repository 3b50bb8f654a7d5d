package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"

	"fsd/config"
	"fsd/loop/agent"
	"fsd/loop/sandbox"
)

func init() { register("fsd config", configSetupCommand) }

func configSetupCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "setup",
		Short: "Choose the engine, and try the sandbox",
		Long: `Finds the coding agents on this machine, saves the one to use, and tries the
sandbox. With no terminal it saves the first one found. --agent-cmd and
--claude-cmd are saved as they are given.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.setUp(cmd.Context(), person().Interactive) },
	}
}

// firstRun sets up a machine that has no settings, and asks only if it finds no engine.
func (a *app) firstRun(ctx context.Context) error {
	m, err := a.machine()
	if err != nil {
		return err
	}
	if _, err := os.Stat(m.File); err == nil || m.Engine != "" { // a flag is for this run alone
		return nil
	}
	_, missing := agent.NewTeam(m)
	return a.setUp(ctx, missing != nil)
}

func (a *app) setUp(ctx context.Context, ask bool) error {
	m, err := a.machine()
	if err != nil {
		return err
	}
	var chosen map[string]any
	switch team, missing := agent.NewTeam(m); {
	case a.flags.AgentCmd != "":
		chosen = map[string]any{"engine": "command", "engines.command.command": a.flags.AgentCmd}
	case a.flags.ClaudeCmd != "":
		chosen, err = map[string]any{"engine": "claude", "engines.claude.command": a.flags.ClaudeCmd}, missing
	case ask:
		if chosen, err = askEngine(ctx, m); errors.Is(err, io.EOF) {
			return cmp.Or(missing, errors.New("the settings are unchanged"))
		}
	case missing != nil:
		return missing
	default:
		chosen = map[string]any{"engine": team.Engines()[0]}
	}
	if err != nil {
		return err
	}
	if err := config.SetAll(m.File, chosen); err != nil {
		return err
	}
	person().Say("Saved %q as the engine, in %s.", chosen["engine"], m.File)
	return a.trySetup(ctx)
}

// trySetup says who pays and what contains the agents, or what is missing.
func (a *app) trySetup(ctx context.Context) error {
	m, err := a.machine()
	if err != nil {
		return err
	}
	team, err := agent.NewTeam(m)
	if err != nil {
		return err
	}
	for _, line := range slices.Concat(team.Accounts(), m.Notes) {
		person().Say("%s", line)
	}
	box, err := sandbox.Open(ctx, m.Sandbox)
	switch {
	case err != nil:
		return err
	case box.Contained():
		person().Say("The sandbox works (%s).", box.Kind())
	default:
		person().Say("There is no sandbox, as the settings say: agents can reach all that you can.")
	}
	return nil
}

// otherEngines are the engines that can't be found, and what to ask for each.
var otherEngines = []struct {
	label, name string
	asks        [][2]string // a setting, and the question for it
}{
	{"Claude Code, started by a command of your own", "claude", [][2]string{{"command", "The command:"}}},
	{"An OpenAI-compatible API, such as OpenRouter or Ollama", "api", [][2]string{
		{"base_url", "Its base URL:"}, {"model", "The model:"}, {"key_env", "The variable that holds its key (Enter for none):"},
	}},
	{"A program that speaks the Agent Client Protocol", "acp", [][2]string{{"command", "The command:"}}},
	{"Any command that takes a prompt on standard input", "command", [][2]string{{"command", "The command:"}}},
}

func askEngine(ctx context.Context, m config.Machine) (map[string]any, error) {
	t, found := person(), foundEngines(m)
	options := slices.Clone(found)
	for _, e := range otherEngines {
		options = append(options, e.label)
	}
	t.Heading("Which engine should do the work?")
	if len(found) == 0 {
		t.Say("None is installed. `npm install -g @anthropic-ai/claude-code` installs one; or name another:")
	}
	i, err := t.Choose(ctx, options)
	if err != nil {
		return nil, err
	}
	chosen := map[string]any{}
	if i < len(found) {
		chosen["engine"] = found[i]
	} else {
		e := otherEngines[i-len(found)]
		chosen["engine"] = e.name
		for _, ask := range e.asks {
			answer, err := t.Ask(ctx, ask[1])
			for err == nil && answer == "" && ask[0] != "key_env" {
				answer, err = t.Ask(ctx, ask[1])
			}
			if err != nil {
				return nil, err
			}
			if answer != "" {
				chosen["engines."+e.name+"."+ask[0]] = answer
			}
		}
	}
	if slices.ContainsFunc(found, func(name string) bool { return name != chosen["engine"] }) {
		chosen["second_vendor"], err = t.Confirm(ctx, "May a second engine review changes and criticise plans? Your code then goes to its vendor too.", m.SecondVendor)
	}
	return chosen, err
}

// foundEngines names the engines that are configured or installed, the one in use first.
func foundEngines(m config.Machine) (found []string) {
	if team, err := agent.NewTeam(m); err == nil {
		found = team.Engines()
	}
	for _, name := range slices.Sorted(maps.Keys(m.Engines)) {
		if _, err := exec.LookPath(name); err == nil && m.Engines[name].Implied && !slices.Contains(found, name) {
			found = append(found, name)
		}
	}
	return found
}
