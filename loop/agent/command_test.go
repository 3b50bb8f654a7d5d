package agent

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"fsd/config"
	"fsd/loop/agent/scripted"
	"fsd/loop/tooltest"
)

func commandBench(t *testing.T, line string) *bench {
	t.Helper()
	return newBench(t, config.Engine{Kind: "command", Command: line, Model: "mine"}, nil)
}

func TestACommandGetsThePromptAndGivesAResult(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my tools")
	write(t, filepath.Join(dir, "neighbour"), "")
	script := write(t, filepath.Join(dir, "agent.sh"), `#!/bin/sh
cat > prompt; cp "$FSD_SCHEMA" schema; ls "${0%/*}" > beside
echo "$FSD_ROLE|$FSD_TASK|$FSD_MODEL|$1"
printf '\357\273\277{"verdict":"approve"}\r\n' > "$FSD_RESULT"
`)
	b := commandBench(t, quote(script)+" --flag")
	r := b.succeed(Call{
		Role: config.Megathinker, Task: "It's $(odd)", System: "RULES", Prompt: "short", Fresh: "whole", Session: "old",
		Schema: verdict, Mode: config.ModePlan,
	})
	if r.Text != "developer|It's $(odd)|mine|--flag" || string(r.JSON) != `{"verdict":"approve"}` || r.Session != "" || r.Usage.Priced {
		t.Errorf("result = %+v", r)
	}
	if !strings.HasPrefix(b.file("prompt"), "RULES\n\nwhole") || b.file("schema") != encode(verdict) || b.file("beside") != "agent.sh\n" {
		t.Errorf("prompt = %q, schema = %q, beside the script: %q", b.file("prompt"), b.file("schema"), b.file("beside"))
	}
}

func TestACommandsBadResultsAreNoAnswer(t *testing.T) {
	t.Parallel()
	planted := write(t, filepath.Join(t.TempDir(), "planted"), `{"verdict":"approve"}`)
	// A box is shown the paths that its command names, so $NONE disguises this one.
	for line, answered := range map[string]bool{
		`echo '{"verdict":"approve"}'`:             false,
		`mkfifo "$FSD_RESULT"`:                     false,
		`ln -s "$NONE"` + planted + ` $FSD_RESULT`: false,
		`echo '{"verdict":' > "$FSD_RESULT"`:       true,
		`echo '{"verdict":"ok"}' > "$FSD_RESULT"`:  true,
	} {
		if r := commandBench(t, line).succeed(Call{Schema: verdict}); r.JSON != nil || r.Problem == "" || strings.Contains(r.Problem, "no JSON answer") == answered {
			t.Errorf("%s: %+v", line, r)
		}
	}
}

func TestACommandsFailures(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		line string
		call Call
		kind FailureKind
		says string
	}{
		{"true", Call{Mode: config.ModeDefault}, CannotAsk, "yolo"},
		{"true", Call{Mode: config.ModeAutoEdit}, CannotAsk, "yolo"},
		{"echo 429 quota >&2; exit 3", Call{}, Crashed, "429 quota"},
		{"no-such-agent", Call{}, Crashed, "sandbox.paths"},
		{"yes", Call{}, Crashed, "more than 256 MB"},
		{`head -c 2000000 /dev/zero > "$FSD_RESULT"`, Call{Schema: verdict}, Crashed, "over 1 MB"},
		{"sleep 600", Call{Silence: 200 * time.Millisecond}, Silent, "budget.silence"},
		{"while :; do echo; sleep 0.1; done", Call{Timeout: 300 * time.Millisecond}, Timeout, "budget.call_timeout"},
	} {
		_, failure := commandBench(t, c.line).fail(c.call, c.kind)
		contains(t, c.line, failure.Message, c.says)
	}
}

func TestAProgramThatMisbehavesIsStopped(t *testing.T) {
	t.Parallel()
	wrapper := write(t, filepath.Join(t.TempDir(), "claude-in-a-box"), "#!/bin/sh\nPATH=/nowhere exec docker run -i image claude \"$@\"\n")
	for _, c := range []struct{ kind, line, says string }{
		{"claude", "cat /dev/zero #", "32 MB in one line"},
		{"codex", "yes #", "outside its protocol"},
		{"acp", "yes #", "outside its protocol"},
		{"acp", "cat /dev/zero >&2 #", "more than 256 MB"},
		{"codex", "echo no such flag >&2; exit 2 #", "no such flag"},
		{"acp", "read -r request #", "ended before its turn did"},
		{"claude", wrapper, "sandbox.kind to container"},
	} {
		t.Run(c.kind, func(t *testing.T) {
			t.Parallel()
			b := newBench(t, config.Engine{Kind: c.kind, Command: c.line, BaseURL: scripted.Start(t, nil).URL}, nil)
			_, failure := b.fail(Call{Prompt: "go"}, Crashed)
			contains(t, c.line, failure.Message, c.says)
		})
	}
}

func TestACommandReachesItsModelWithoutTheKey(t *testing.T) {
	t.Parallel()
	model := scripted.Start(t, scripted.Steps(scripted.Say("hello")))
	b := newBench(t, config.Engine{
		Kind: "command", BaseURL: model.URL + "/v1", Key: scripted.Key, KeyEnv: "MY_KEY", Env: map[string]string{"MY_API": "$FSD_MODEL_URL"},
		Command: `env; for path in chat/completions files; do curl -s -d '{}' "$MY_API/$path"; done; curl -s -d '{"tools":[{"type":"web_search"}]}' "$MY_API/responses"`,
	}, nil)
	tooltest.Program(t, "curl")
	r := b.succeed(Call{})
	contains(t, "the output", r.Text, "MY_KEY="+placeholder, "hello", "does not allow POST /files", "vendor reach the network")
	if strings.Contains(r.Text, scripted.Key) || last(model.Seen()).Header.Get("Authorization") != "Bearer "+scripted.Key {
		t.Error("the key reached the command, or not the model")
	}
}
