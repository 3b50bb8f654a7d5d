package scripted

import (
	_ "embed"
	"os"
	"path/filepath"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"fsd/config"
	"fsd/loop/tooltest"
)

// Kinds are the kinds of engine that can play a script. The "acp" one is Gemini
// CLI, driven as fsd drives an agent that it doesn't know. The "command" one is
// a small program that can neither ask, resume nor call MCP servers.
var Kinds = []string{"claude", "codex", "gemini", "acp", "api", "command"}

//go:embed command.mjs
var commandAgent []byte

const geminiAsACP = `mkdir -p "$HOME/.gemini" && echo '{
	"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false},
	"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 1}
}' > "$HOME/.gemini/settings.json" && GEMINI_CLI_NO_RELAUNCH=true `

// Engine returns the settings that point an engine of one of the [Kinds] at m.
func (m *Model) Engine(tb testing.TB, kind string) config.Engine {
	tb.Helper()
	quote := func(path string) string {
		quoted, err := syntax.Quote(path, syntax.LangPOSIX)
		if err != nil {
			tb.Fatal(err)
		}
		return quoted
	}
	pinned := func(name string) string { return quote(tooltest.Pinned(tb, ".bin/"+name)) }
	if kind != "claude" && kind != "api" {
		tooltest.Program(tb, "node")
	}
	e := config.Engine{Kind: kind, BaseURL: m.URL, Key: Key}
	switch kind {
	case "claude", "gemini":
		e.Command = pinned(kind)
	case "codex":
		e.Command, e.BaseURL = pinned(kind), m.URL+"/v1"
	case "acp":
		e.Command, e.KeyEnv = geminiAsACP+pinned("gemini")+" --acp --skip-trust --model=flash", "GEMINI_API_KEY"
	case "api":
		e.Model, e.StrongModel, e.BaseURL = "everyday", "strong", m.URL+"/v1"
	case "command":
		file := filepath.Join(tb.TempDir(), "command.mjs")
		if err := os.WriteFile(file, commandAgent, 0o644); err != nil {
			tb.Fatal(err)
		}
		e.Command, e.Model, e.StrongModel, e.BaseURL = "node "+quote(file), "everyday", "strong", m.URL+"/v1"
	default:
		tb.Fatalf("there is no engine of the kind %q", kind)
	}
	return e
}

// Settings returns a machine's config.yml in which [Model.Engine] plays every
// role and no package registry can be reached. More settings may be appended.
func (m *Model) Settings(tb testing.TB, kind string) []byte {
	tb.Helper()
	e := m.Engine(tb, kind)
	engine := object{}
	for name, value := range map[string]string{
		"command": e.Command, "base_url": e.BaseURL, "key": e.Key, "key_env": e.KeyEnv, "model": e.Model, "strong_model": e.StrongModel,
	} {
		if value != "" {
			engine[name] = value
		}
	}
	return []byte("engine: " + kind + "\nengines: " + encode(object{kind: engine}) + "\nsandbox: {registries: false}\n")
}
