package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"
)

// Flags holds the settings given on the command line. A zero value is one not given.
type Flags struct {
	AgentCmd    string // defines the command engine, and gives it every role
	ClaudeCmd   string
	Mode        string
	Parallel    int
	CallTimeout time.Duration
}

// Default returns the settings of a machine whose owner has set nothing. It
// reads neither a file nor the environment, so File and StateDir are empty.
func Default() Machine {
	m := Machine{
		Listen:  ":8080",
		Console: "127.0.0.1:8033",
		Lease:   15 * time.Second,
		GitHub: GitHub{
			URL: "https://api.github.com", Webhooks: true, Sweep: time.Minute,
			WritesPerMinute: 80, WritesPerHour: 500,
		},
		Engines:  map[string]Engine{},
		Roles:    map[Role]Choice{},
		Sandbox:  Sandbox{Kind: "auto", Registries: true, MemoryMB: 8192, Processes: 4096},
		Parallel: 4,
		Budget: Budget{
			Task: 10, Day: 50, TaskTokens: 20_000_000, DayTokens: 100_000_000, Rounds: 5, Pulls: 10,
			CallTimeout: time.Hour, Silence: 10 * time.Minute, TestTimeout: 30 * time.Minute,
		},
		DiskGB:  20,
		sources: map[string]source{},
	}
	for kind := range vendors {
		m.Engines[kind] = Engine{Kind: kind, Implied: true}
	}
	return m
}

// Paths returns where this machine keeps its settings and its state. Neither need exist.
func Paths() (file, stateDir string, err error) {
	if home := os.Getenv("FSD_HOME"); home != "" {
		home, err = filepath.Abs(home)
		return filepath.Join(home, "config.yml"), home, err
	}
	settings, err1 := os.UserConfigDir()
	home, err2 := os.UserHomeDir()
	if err := cmp.Or(err1, err2); err != nil {
		return "", "", fmt.Errorf("there is no folder for fsd's settings (%w); set FSD_HOME", err)
	}
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(settings, "fsd", "config.yml"), filepath.Join(state, "fsd"), nil
}

// Database returns where `fsd serve` keeps its store: a PostgreSQL URL, or a SQLite file.
func (m Machine) Database() string { return cmp.Or(m.DatabaseURL, filepath.Join(m.StateDir, "fsd.db")) }

// An override is a setting's value from a variable or a flag, or "" if that was not given.
type override struct{ from, path, value string }

func fromEnvironment() []override {
	env := func(name, path string) override { return override{name, path, os.Getenv(name)} }
	return []override{
		env("FSD_LISTEN", "listen"),
		env("FSD_CONSOLE", "console"),
		env("FSD_DATABASE_URL", "database_url"),
		env("FSD_GITHUB_URL", "github.url"),
		env("FSD_APP_ID", "github.app_id"),
		env("FSD_PRIVATE_KEY_FILE", "github.private_key_file"),
		env("FSD_WEBHOOK_SECRET", "github.webhook_secret"),
		env("FSD_SANDBOX", "sandbox.kind"),
		env("CLAUDE_CMD", "engines.claude.command"),
	}
}

func fromFlags(f Flags) []override {
	all := []override{
		{"--claude-cmd", "engines.claude.command", f.ClaudeCmd},
		{"--agent-cmd", "engines.command.command", f.AgentCmd},
		{"--mode", "mode", f.Mode},
	}
	if f.Parallel != 0 {
		all = append(all, override{"--parallel", "parallel", strconv.Itoa(f.Parallel)})
	}
	if f.CallTimeout != 0 {
		all = append(all, override{"--call-timeout", "budget.call_timeout", f.CallTimeout.String()})
	}
	return all
}

// Load returns the machine's settings. Flags beat the environment, which beats
// the file, which need not exist. A mistake in any of them is an [*Error].
func Load(flags Flags) (Machine, error) {
	file, stateDir, err := Paths()
	if err != nil {
		return Machine{}, err
	}
	src, err := readIfAny(file)
	if err != nil {
		return Machine{}, err
	}
	m, err := parseMachine(file, src)
	if err != nil {
		return Machine{}, err
	}
	m.StateDir = stateDir
	for _, o := range slices.Concat(fromEnvironment(), fromFlags(flags)) {
		if err := m.apply(o); err != nil {
			return Machine{}, err
		}
	}
	switch {
	case flags.AgentCmd != "":
		m.Engine, m.agentCmd, m.sources["engine"] = "command", true, source{file: "--agent-cmd"}
		for role, choice := range m.Roles {
			choice.Engine, m.sources["roles."+string(role)+".engine"] = "command", m.sources["engine"]
			m.Roles[role] = choice
		}
	case flags.ClaudeCmd != "":
		m.Engine, m.sources["engine"] = "claude", source{file: "--claude-cmd"}
	}
	if err := m.checkEngines(); err != nil {
		return Machine{}, err
	}
	m.findKeys()
	m.makeAbsolute(&m.GitHub.PrivateKeyFile, "github.private_key_file")
	m.makeAbsolute(&m.CAFile, "ca_file")
	m.Sandbox.CAFile = m.CAFile
	for i := range m.Sandbox.Paths {
		m.makeAbsolute(&m.Sandbox.Paths[i], "sandbox.paths")
	}
	return m, nil
}

func readIfAny(file string) ([]byte, error) {
	src, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the settings: %w", err)
	}
	return src, nil
}

func parseMachine(file string, src []byte) (Machine, error) {
	m := Default()
	m.File = file
	d := decoder{file: file, sources: m.sources}
	if err := d.read(src, &m); err != nil {
		return Machine{}, err
	}
	return m, m.checkEngines()
}

// apply sets one value, with the file's own checks.
func (m *Machine) apply(o override) error {
	if o.value == "" {
		return nil
	}
	n := scalar(o.value)
	for _, key := range slices.Backward(strings.Split(o.path, ".")) {
		n = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar(key), n}}
	}
	d := decoder{file: o.from, sources: m.sources}
	return d.decode(n, reflect.ValueOf(m).Elem(), "", nil)
}

// makeAbsolute takes a path that the file gives to be relative to the file.
func (m *Machine) makeAbsolute(name *string, setting string) {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(*name, "~/") {
		*name = filepath.Join(home, (*name)[2:])
	}
	if *name == "" || filepath.IsAbs(*name) {
		return
	}
	if m.sources[setting].file == m.File {
		*name = filepath.Join(filepath.Dir(m.File), *name)
	} else if abs, err := filepath.Abs(*name); err == nil {
		*name = abs
	}
}
