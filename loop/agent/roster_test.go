package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fsd/config"
)

// newMachine gives a test a home of its own, and a PATH that holds only empty programs of these names.
func newMachine(t *testing.T, programs ...string) (home string) {
	home = t.TempDir()
	for _, name := range programs {
		write(t, filepath.Join(home, "bin", name), "#!/bin/sh\n")
	}
	t.Setenv("HOME", home)
	t.Setenv("FSD_HOME", filepath.Join(home, "fsd"))
	t.Setenv("PATH", filepath.Join(home, "bin"))
	return home
}

func load(t *testing.T, settings string, flags config.Flags) (*Team, error) {
	t.Helper()
	write(t, filepath.Join(os.Getenv("FSD_HOME"), "config.yml"), settings)
	m, err := config.Load(flags)
	if err != nil {
		return nil, err
	}
	return NewTeam(m)
}

func mustLoad(t *testing.T, settings string) *Team {
	t.Helper()
	team, err := load(t, settings, config.Flags{})
	must(t, err)
	return team
}

func cast(t *testing.T, team *Team, role config.Role) Player {
	t.Helper()
	p, err := team.Cast(role, nil)
	must(t, err)
	return p
}

func describe(p Player) string {
	return strings.Join(strings.Fields(p.Engine+" "+p.Model+" "+p.Effort), " ")
}

const localEngine = "engines: {local: {kind: api, base_url: 'http://localhost:11434/v1', model: small}}\n"

func TestEnginesAreFound(t *testing.T) {
	for _, c := range []struct{ name, installed, keys, settings, want string }{
		{"the only one", "gemini", "", "", "gemini"},
		{"the preferred one", "gemini codex claude", "", "", "claude"},
		{"one that can pay", "claude codex", "OPENAI_API_KEY", "", "codex"},
		{"a key is no program", "codex", "ANTHROPIC_API_KEY", "", "codex"},
		{"the owner's choice", "claude", "", "engine: codex", "codex"},
		{"the one written down", "claude", "", localEngine, "local"},
		{"a reviewer takes no other role", "claude", "", localEngine + "roles: {reviewer: {engine: local}}", "claude local"},
		{"unless there is nobody else", "", "", localEngine + "roles: {reviewer: {engine: local}}", "local"},
		{"a fallback comes second", "claude", "", "engines: {gemini: {fallback: claude}}", "gemini claude"},
		{"the developer's", "claude", "", "roles: {developer: {engine: codex}}", "codex"},
		{"one for some repositories", "claude", "", "repos: [{match: 'a/*', overrides: {roles: {developer: {engine: codex}}}}]", "claude codex"},
		{"no second vendor unasked", "claude codex", "ANTHROPIC_API_KEY OPENAI_API_KEY", "", "claude"},
		{"a second vendor", "claude codex gemini", "ANTHROPIC_API_KEY GEMINI_API_KEY", "second_vendor: true", "claude gemini"},
	} {
		t.Run(c.name, func(t *testing.T) {
			newMachine(t, strings.Fields(c.installed)...)
			for name := range strings.FieldsSeq(c.keys) {
				t.Setenv(name, "dummy-key")
			}
			if got := mustLoad(t, c.settings).Engines(); !slices.Equal(got, strings.Fields(c.want)) {
				t.Errorf("engines = %q, want %s", got, c.want)
			}
		})
	}
}

func TestMistakesInEnginesNameTheFix(t *testing.T) {
	newMachine(t)
	for settings, want := range map[string]string{
		"":                          "npm install -g",
		"engines: {x: {kind: api}}": "engines.x.model",
		"engines: {x: {kind: acp, command: x, key: k}}":                     "engines.x.base_url",
		`engines: {claude: {command: "claude 'open"}}`:                      "not valid shell",
		"engines: {claude: {command: docker run --rm -i img claude}}":       "sandbox.kind to container",
		"engines: {claude: {command: sudo podman exec -i box claude}}":      "sandbox.kind to container",
		localEngine + "mcp: {'my server': {url: 'http://localhost:1/mcp'}}": "letters, digits",
	} {
		_, err := load(t, settings, config.Flags{})
		contains(t, settings, fmt.Sprint(err), want)
	}
}

func TestRolesAreCast(t *testing.T) {
	newMachine(t, "claude", "gemini")
	t.Setenv("ANTHROPIC_API_KEY", "dummy-key")
	t.Setenv("GEMINI_API_KEY", "dummy-key")
	for settings, want := range map[string]map[config.Role]string{
		"": {
			config.Developer: "claude sonnet", config.Reviewer: "claude sonnet high", config.Tester: "claude sonnet",
			config.Planner: "claude opus", config.Interviewer: "claude opus", config.Megathinker: "claude opus high",
		},
		"second_vendor: true": {config.Developer: "claude sonnet", config.Reviewer: "gemini flash high"},
		"engine: claude\nroles: {developer: {engine: gemini, effort: low}, planner: {model: haiku}}": {
			config.Developer: "gemini flash low", config.Megathinker: "gemini pro high", config.Planner: "claude haiku",
		},
		"engines: {claude: {base_url: 'http://localhost:4000', model: mine}}": {config.Planner: "claude mine"},
	} {
		team := mustLoad(t, settings)
		for role, want := range want {
			if got := describe(cast(t, team, role)); got != want {
				t.Errorf("with %q, the %s is %q, want %q", settings, role, got, want)
			}
		}
	}

	team := mustLoad(t, "engines: {claude: {fallback: gemini}}\nroles: {developer: {model: opus}}")
	if p, err := team.Cast(config.Developer, map[config.Role]config.Choice{config.Developer: {Engine: "gemini"}}); err != nil || describe(p) != "gemini flash" {
		t.Errorf("a repository's choice = %q, %v", describe(p), err)
	}
	_, err := team.Cast(config.Developer, map[config.Role]config.Choice{config.Developer: {Engine: "codex"}})
	contains(t, "the error for an engine that the owner lacks", fmt.Sprint(err), "choose from claude, gemini")

	thinker := cast(t, team, config.Megathinker)
	next, ok := team.Fallback(thinker)
	if _, again := team.Fallback(next); !ok || again || describe(next) != "gemini pro high" {
		t.Errorf("the fallback is %q, which has one: %v", describe(next), again)
	}
	if _, ok := team.Critic(thinker); ok {
		t.Error("a second vendor criticises without the owner's consent")
	}
	team = mustLoad(t, "second_vendor: true")
	if critic, _ := team.Critic(cast(t, team, config.Planner)); describe(critic) != "gemini pro" {
		t.Errorf("the critic is %q", describe(critic))
	}
}

func TestTheClaudeCommandCanBeReplaced(t *testing.T) {
	home := newMachine(t, "codex", "mine", "flagged")
	t.Setenv("CLAUDE_CMD", "mine --flag")
	for flag, want := range map[string]string{"": "/bin/mine' --flag", "~/bin/flagged": "/bin/flagged'"} {
		team, err := load(t, "", config.Flags{ClaudeCmd: flag})
		must(t, err)
		p := cast(t, team, config.Developer)
		if p.Engine != "claude" {
			t.Errorf("the developer is %s", p.Engine)
		}
		contains(t, "the command", p.engine.line, filepath.Base(home)+want)
	}
}
