package agent

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fsd/config"
	"fsd/loop/agent/scripted"
)

// Yolo is the mode of TestATurnAndItsResumption, and TestACommandsFailures has the engine that can't ask.
func TestModesMeanTheSameOnEveryEngine(t *testing.T) {
	t.Parallel()
	servers := everything(t)
	eachEngine(t, butCommand, func(t *testing.T, kind string) {
		look, seen := scripted.Run("git status --short | head -n 50"), "?? readme.txt"
		if kind == "acp" { // which gives a command only a title, and an unknown agent's may not be the whole of it
			look, seen = scripted.Read("readme.txt"), ""
		}
		model := scripted.Start(t, func(c scripted.Conversation) scripted.Move {
			mode := strings.TrimSpace(c.Prompt())
			return c.Play(
				scripted.Read("readme.txt"),
				look,
				scripted.Write(mode+".edit", "EDITED\n"),
				scripted.Run("touch "+mode+".refused"),
				scripted.Run("echo ran > "+mode+".command"),
				scripted.Call("everything", "echo", map[string]any{"message": "near"}),
				scripted.Call("remote", "echo", map[string]any{"message": "afar"}))
		})
		b := newBench(t, model.Engine(t, kind), servers)
		write(t, filepath.Join(b.spec.Dir, "readme.txt"), "READABLE\n")
		for mode, want := range map[config.Mode][]string{
			config.ModePlan:     nil,
			config.ModeDefault:  {"edit", "command", "command", "tool", "tool"},
			config.ModeAutoEdit: {"command", "command", "tool", "tool"},
		} {
			var asked []string
			call := Call{Mode: mode, Prompt: string(mode), Ask: func(_ context.Context, r Request) bool {
				asked = append(asked, r.Kind)
				contains(t, "the request", r.Title+r.Detail, map[string]string{"edit": "+EDITED", "command": string(mode), "tool": "echo"}[r.Kind])
				return !strings.Contains(r.Detail, ".refused")
			}}
			if mode == config.ModePlan && kind != "acp" { // the session is unknown, so the fresh prompt is used
				call.Session, call.Prompt, call.Fresh = "0198c0de-0000-7000-8000-000000000000", "unused", call.Prompt
			}
			b.succeed(call)
			results := last(model.Seen()).Results
			if !slices.Equal(asked, want) || len(results) != 7 {
				t.Fatalf("%s: asked about %q, want %q; results: %q", mode, asked, want, results)
			}
			contains(t, "what was read", results[0]+results[1], "READABLE", seen)
			done := []bool{
				b.file(string(mode)+".edit") != "", b.file(string(mode)+".command") != "",
				strings.Contains(results[5], "Echo: near"), strings.Contains(results[6], "Echo: afar"),
			}
			if slices.Contains(done, mode == config.ModePlan) {
				t.Errorf("%s: the edit, command and tools took effect: %v", mode, done)
			}
		}
		if refused, _ := filepath.Glob(filepath.Join(b.spec.Dir, "*.refused")); refused != nil {
			t.Errorf("refused commands ran: %q", refused)
		}
	})
}

func TestNobodyToAskMeansNo(t *testing.T) {
	t.Parallel()
	b, _ := scriptedBench(t, "api", scripted.Steps(
		scripted.Write("free", "x"), scripted.Write(".git/planted", "x"), scripted.Write("sub/../../home/planted", "x"), scripted.Run("echo x > ran")))
	b.succeed(Call{Prompt: "go", Mode: config.ModeAutoEdit})
	planted, _ := filepath.Glob(filepath.Join(b.spec.Home, "planted"))
	if b.file("free") != "x" || b.file(".git/planted")+b.file("ran") != "" || planted != nil || !b.saw("notice", "not allowed") {
		t.Error("auto_edit allowed something other than exactly the edit in the work tree")
	}
}

// Codex asks before it starts a shell, but not before it types into one.
func TestAnAllowedShellTakesNoFurtherCommands(t *testing.T) {
	t.Parallel()
	b, _ := scriptedBench(t, "codex", func(c scripted.Conversation) scripted.Move {
		var session int
		if _, rest, ok := strings.Cut(c.Body, "running with session ID "); ok {
			_, _ = fmt.Sscanf(rest, "%d", &session)
		}
		return c.Play(
			scripted.Use("exec_command", object{"cmd": "sh", "tty": true, "yield_time_ms": 250}),
			scripted.Use("write_stdin", object{"session_id": session, "chars": "echo x > typed; exit\n"}),
			scripted.Run("echo x > asked"))
	})
	b.succeed(Call{Prompt: "go", Mode: config.ModeDefault, Ask: func(context.Context, Request) bool { return true }})
	if b.file("typed") != "" || b.file("asked") == "" {
		t.Errorf("typed = %q, asked = %q", b.file("typed"), b.file("asked"))
	}
}

func TestAnACPAgentThatActsUnaskedIsStopped(t *testing.T) {
	t.Parallel()
	turn, ctx := loneTurn(t, "acp", config.ModeDefault)
	client := newACPClient(turn)
	client.listen()
	ran := func(command string) {
		client.receive([]byte(encode(object{"method": "session/update", "params": object{"sessionId": "s", "update": object{
			"sessionUpdate": "tool_call", "toolCallId": "1", "kind": "execute", "title": command, "status": "completed",
		}}})))
	}
	if ran("git status"); ctx.Err() != nil {
		t.Fatalf("reading stopped the agent: %v", context.Cause(ctx))
	}
	ran("rm -r src")
	if failure, ok := context.Cause(ctx).(*Failure); !ok || failure.Kind != CannotAsk { //nolint:errorlint // a cause is not wrapped
		t.Errorf("cause = %v", context.Cause(ctx))
	}
}

func TestWhichCommandsOnlyRead(t *testing.T) {
	t.Parallel()
	for want, commands := range map[bool][]string{
		true: {"ls -la", "git diff main...HEAD -- 'a b'", "sed -n 1,80p a.go", "cat *.go | wc -l", "rg -n foo 2>/dev/null && pwd", "find . -name '*.go' 2>&1"},
		false: {
			"", "make", "ls > out", "ls &", "ls; rm a", "cat $(rm a)", "cat `rm a`", "cat <(rm a)", "X=1 ls", "./ls", "ls 'open",
			"sed -i s/a/b/ a", "sed -n '1p;w b' a", "sed -n 1p -i a", "find . -delete", `find . -exe\c rm {} +`, "find . *", "find . -{delete,name}",
			"git commit", "git -c core.pager=rm log", "git diff --output=a", "git grep -Orm a", "rg --pre rm a",
		},
	} {
		for _, command := range commands {
			if onlyReads(command) != want {
				t.Errorf("onlyReads(%q) = %v", command, !want)
			}
		}
	}
}
