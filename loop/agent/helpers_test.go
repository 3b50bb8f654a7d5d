package agent

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"fsd/config"
	"fsd/loop/agent/scripted"
	"fsd/loop/sandbox"
	"fsd/loop/sandbox/sandboxtest"
)

// TestMain keeps the tests away from the keys and logins of whoever runs them.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, vendor := range []string{"ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_", "GEMINI_", "GOOGLE_", "FSD_SANDBOX"} {
			if strings.HasPrefix(name, vendor) {
				os.Unsetenv(name)
			}
		}
	}
	home, err := os.MkdirTemp("", "fsd-home")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	os.Setenv("HOME", home)
	m.Run()
}

// eachEngine runs a test over every kind of engine but those left out. The "acp" kind
// shares its driver with "gemini" and is as slow to start, so it plays only where they differ.
func eachEngine(t *testing.T, leftOut []string, test func(t *testing.T, kind string)) {
	for _, kind := range without(scripted.Kinds, leftOut...) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

var (
	butCommand    = []string{"command"}
	butACP        = []string{"acp"}
	butTheUnknown = []string{"acp", "command"}
)

// A bench is one engine, with a clone and a home that last from call to call.
type bench struct {
	*testing.T
	team    *Team
	player  Player
	sandbox *sandbox.Sandbox
	spec    sandbox.Spec
	events  []Event // of the last call
}

func newBench(t *testing.T, e config.Engine, servers map[string]config.MCPServer) *bench {
	t.Helper()
	team, err := NewTeam(config.Machine{Engines: map[string]config.Engine{e.Kind: e}, MCP: servers})
	must(t, err)
	return teamBench(t, team)
}

func teamBench(t *testing.T, team *Team) *bench {
	t.Helper()
	team.backoff = make([]time.Duration, len(team.backoff))
	b := &bench{
		T: t, team: team, player: cast(t, team, config.Reviewer),
		sandbox: sandboxtest.Open(t), spec: sandbox.Spec{Dir: sandboxtest.Dir(t), Home: sandboxtest.Dir(t)},
	}
	must(t, b.player.Prepare(&b.spec))
	b.spec.Hosts = nil // a login's, which are the vendor's real ones
	must(t, exec.Command("git", "init", "-q", b.spec.Dir).Run())
	return b
}

func scriptedBench(t *testing.T, kind string, script scripted.Script) (*bench, *scripted.Model) {
	t.Helper()
	model := scripted.Start(t, script)
	return newBench(t, model.Engine(t, kind), nil), model
}

func (b *bench) start() *sandbox.Box { return sandboxtest.Start(b.T, b.sandbox, b.spec) }

// run makes a call in a new box, in yolo mode unless c names another.
func (b *bench) run(ctx context.Context, c Call) (Result, error) {
	b.Helper()
	box := b.start()
	defer box.Close()
	return b.runIn(ctx, box, c)
}

func (b *bench) runIn(ctx context.Context, box *sandbox.Box, c Call) (Result, error) {
	if c.Mode == "" {
		c.Mode = config.ModeYolo
	}
	if c.Timeout == 0 {
		c.Timeout = 5 * time.Minute
	}
	emit := c.Emit
	b.events = nil
	c.Emit = func(e Event) {
		if b.events = append(b.events, e); e.Kind != "usage" {
			b.Logf("%s: %s %.300s", e.Kind, e.Title, e.Text)
		}
		if emit != nil {
			emit(e)
		}
	}
	return b.player.Run(ctx, box, c)
}

func (b *bench) succeed(c Call) Result {
	b.Helper()
	r, err := b.run(b.Context(), c)
	must(b.T, err)
	return r
}

func (b *bench) fail(c Call, kind FailureKind) (Result, *Failure) {
	b.Helper()
	r, err := b.run(b.Context(), c)
	var failure *Failure
	if !errors.As(err, &failure) || failure.Kind != kind {
		b.Fatalf("error = %#v, want a %s failure", err, kind)
	}
	return r, failure
}

// file returns the text of a file in the clone, or "" if there is none.
func (b *bench) file(name string) string {
	data, _ := os.ReadFile(filepath.Join(b.spec.Dir, name))
	return string(data)
}

func (b *bench) saw(kind, text string) bool {
	for _, e := range b.events {
		if e.Kind == kind && strings.Contains(e.Title+e.Text, text) {
			return true
		}
	}
	return false
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, what, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q:\n%s", what, want, clip(text, 2000))
		}
	}
}

func last[T any](list []T) T { return list[len(list)-1] }

// verdict has a map and an optional field, which no strict schema can express.
var verdict = &jsonschema.Schema{
	Type: "object", Required: []string{"verdict"},
	Properties: map[string]*jsonschema.Schema{
		"verdict": {Type: "string", Enum: []any{"approve", "revise"}},
		"after":   {Type: "object", AdditionalProperties: &jsonschema.Schema{Type: "array"}},
	},
}
