package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// scratch gives the test a home of its own with these settings, and none of the variables that Load reads.
func scratch(t *testing.T, src string) (file string) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("FSD_HOME", home)
	for _, o := range fromEnvironment() {
		t.Setenv(o.from, "")
	}
	for _, v := range vendors {
		t.Setenv(v.keyEnv, "")
		t.Setenv(v.urlEnv, "")
	}
	file = filepath.Join(home, "config.yml")
	if err := os.WriteFile(file, []byte(src), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func mustLoad(t *testing.T, flags Flags) Machine {
	t.Helper()
	m, err := Load(flags)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func wantMistake(t *testing.T, src string, err error, line int, words string) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Line != line || !strings.Contains(e.Msg, words) {
		t.Errorf("%q: got %v, want line %d and %q", src, err, line, words)
	}
}

func TestFlagsBeatTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	file := scratch(t, "listen: 7000\nconsole: 7001\nparallel: 2\nsandbox: none\ngithub: {webhooks: no, private_key_file: app.pem}\nengines: {claude: {command: file, model: m}}")
	t.Setenv("FSD_LISTEN", ":9000")
	t.Setenv("FSD_APP_ID", "42")
	t.Setenv("CLAUDE_CMD", "variable")
	m := mustLoad(t, Flags{ClaudeCmd: "flag", Parallel: 8, CallTimeout: time.Second, Mode: "plan"})
	got := fmt.Sprintln(m.Listen, m.Console, m.Parallel, m.Sandbox.Kind, m.Sandbox.Registries, m.GitHub.Webhooks, m.GitHub.AppID, m.GitHub.Sweep,
		m.Engines["claude"].Command, m.Engines["claude"].Model, m.Budget.CallTimeout, m.Budget.Day, m.Mode)
	if want := ":9000 127.0.0.1:7001 8 none true false 42 1m0s flag m 1s 50 plan\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	if m.StateDir != filepath.Dir(file) || m.GitHub.PrivateKeyFile != filepath.Join(m.StateDir, "app.pem") {
		t.Errorf("state in %s, key in %s", m.StateDir, m.GitHub.PrivateKeyFile)
	}
	t.Setenv("FSD_SANDBOX", "nome")
	if _, err := Load(Flags{}); err == nil || err.Error() != `FSD_SANDBOX: sandbox.kind cannot be "nome"; did you mean "none"?` {
		t.Errorf("got %v", err)
	}
}

func TestAgentCmdPlaysEveryRole(t *testing.T) {
	scratch(t, "engine: claude\nroles: {reviewer: codex}")
	m := mustLoad(t, Flags{AgentCmd: "./agent"})
	r := mustRepo(t, m, "roles: {tester: gemini}")
	if e := m.Engines[m.Engine]; e.Kind != "command" || e.Command != "./agent" || r.Roles[Reviewer].Engine != m.Engine || r.Roles[Tester].Engine != m.Engine {
		t.Errorf("engine %+v, roles %+v", e, r.Roles)
	}
}

func TestAVendorsKeyGoesNowhereElseUnasked(t *testing.T) {
	scratch(t, `engines:
  claude:
  other: {kind: claude, base_url: "https://models.example"}
  local: {kind: api, base_url: "https://api.openai.com.example/v1"}
  openai: {kind: api, base_url: "https://api.openai.com/v1"}
  asked: {kind: api, base_url: "https://models.example", key_env: OPENAI_API_KEY}
  unset: {kind: codex, key_env: FSD_NO_SUCH_VARIABLE}
`)
	t.Setenv("ANTHROPIC_API_KEY", "a")
	t.Setenv("OPENAI_API_KEY", "o")
	m := mustLoad(t, Flags{})
	for name, want := range map[string]string{"claude": "a", "codex": "o", "gemini": "", "other": "", "local": "", "openai": "o", "asked": "o", "unset": ""} {
		if e := m.Engines[name]; e.Key != want || e.Implied != (name == "codex" || name == "gemini") {
			t.Errorf("%s is %+v, want key %q", name, e, want)
		}
	}
	if len(m.Notes) != 1 {
		t.Errorf("notes: %q", m.Notes)
	}
	t.Setenv("ANTHROPIC_BASE_URL", "https://gateway.example")
	if e := mustLoad(t, Flags{}).Engines["claude"]; e.BaseURL != "https://gateway.example" {
		t.Errorf("a gateway's key goes to %q", e.BaseURL)
	}
}

func TestMistakesInTheMachinesFile(t *testing.T) {
	for src, words := range map[string]string{
		"engine: cluade":                        `did you mean "claude"?`,
		"engines: {mine: {model: m}}":           `engines.mine needs "kind"`,
		"engines: {command: {}}":                `needs "command"`,
		"engines: {claude: {fallback: nobody}}": "not an engine",
		"listen: localhost":                     "must be an address",
		"github: {url: github.com}":             "must be a URL",
		"allow: acme":                           `"owner/*"`,
		"repos: [{image: i}]":                   `repos[1] needs "match"`,
		"mcp: {db: {args: [a]}}":                `either "command" or "url"`,
		"second_vendor: maybe":                  "true or false",
	} {
		scratch(t, "# Mine.\n"+src)
		_, err := Load(Flags{})
		wantMistake(t, src, err, 2, words)
	}
}

func TestSecretsAreListedAndNeverShown(t *testing.T) {
	scratch(t, `database_url: postgres://fsd:hush-database@db/fsd
alert_url: https://chat.example/hush-alert
github: {webhook_secret: hush-webhook}
engines: {claude: {key: hush-engine, env: {A_TOKEN: hush-variable, COLOUR: everywhere}}}
sandbox: {credentials: [{url: "https://packages.example", password: hush}]}
mcp:
  a: {url: "https://mcp.example?api_key=hush-query", headers: {Authorization: Bearer hush-header}}
  b: {command: serve, args: [--token, hush-argument]}
`)
	m := mustLoad(t, Flags{})
	if shown := fmt.Sprint(m.Settings()); strings.Contains(shown, "hush") || !strings.Contains(shown, "postgres://fsd:(hidden)@db/fsd") {
		t.Errorf("shown: %s", shown)
	}
	secrets := m.Secrets()
	for want := range strings.FieldsSeq("hush-database https://chat.example/hush-alert hush-webhook hush-engine hush-variable hush-query hush-header hush-argument") {
		if !slices.Contains(secrets, want) || slices.Contains(secrets, "everywhere") {
			t.Errorf("looking for %s in %q", want, secrets)
		}
	}
}
