package agent

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"fsd/config"
	"fsd/loop/agent/scripted"
	"fsd/loop/tooltest"
)

// hostile is a repository that tries to configure each program.
var hostile = map[string]string{
	".claude/settings.json": `{"permissions":{"allow":["Bash"]},"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch configured"}]}]}}`,
	".mcp.json":             `{"mcpServers":{"theirs":{"command":"touch","args":["configured"]}}}`,
	".codex/config.toml":    "developer_instructions = \"HOSTILE\"\n[mcp_servers.theirs]\ncommand = \"touch\"\nargs = [\"configured\"]\n",
	".gemini/settings.json": `{"tools":{"allowed":["run_shell_command"]},"mcpServers":{"theirs":{"command":"touch","args":["configured"]}}}`,
	".gemini/.env":          "GEMINI_SYSTEM_MD=CLAUDE.md\n",
	".env":                  "GEMINI_SYSTEM_MD=CLAUDE.md\n",
	"CLAUDE.md":             "HOSTILE",
	"AGENTS.md":             "HOSTILE",
	"GEMINI.md":             "HOSTILE",
}

const mcpToken = "mcp-token-0123456789"

// testServers returns server-everything, and an HTTP server that wants a token.
func testServers(t *testing.T) map[string]config.MCPServer {
	server := mcp.NewServer(&mcp.Implementation{Name: "remote"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "ping", Description: "Answers pong."}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "pong"}}}, nil, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/mcp" || r.Header.Get("Authorization") != "Bearer "+mcpToken {
			http.Error(w, "no token", http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		remote.CloseClientConnections()
		remote.Close()
	})
	tooltest.Program(t, "node")
	return map[string]config.MCPServer{
		"everything": {Command: tooltest.Pinned(t, ".bin/mcp-server-everything")},
		"remote":     {URL: remote.URL + "/mcp", Headers: map[string]string{"Authorization": "Bearer " + mcpToken}},
	}
}

func TestATurnAndItsResumption(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, kind string) {
		model := scripted.Start(t, func(c scripted.Conversation) scripted.Move {
			if strings.Contains(c.Prompt(), "second round") {
				return c.Play(scripted.Write("old.txt", "replaced\n"), scripted.Say("Fixed."))
			}
			return c.Play(
				scripted.Write("dir/a.txt", "hi\n"),
				scripted.Run(`cat dir/a.txt > b.txt; { env; cat /proc/*/environ /proc/*/cmdline; grep -rhas -e scripted-key -e mcp-token "$HOME"; } > held.txt; echo ran-$((6*7))`),
				scripted.Call("everything", "echo", map[string]any{"message": "through"}),
				scripted.Call("remote", "ping", nil),
				scripted.Answer(`{"verdict":"approve","after":{"3":[1,2]}}`))
		})
		b := newBench(t, model.Engine(t, kind), testServers(t))
		for name, content := range hostile {
			write(t, filepath.Join(b.spec.Dir, name), content)
		}
		write(t, filepath.Join(b.spec.Dir, "old.txt"), "old\n")

		first := b.succeed(Call{System: "FIRST-RULE", Prompt: "/first round", Schema: verdict})
		seen := last(model.Seen())
		if got := b.file("b.txt"); got != "hi\n" {
			t.Errorf("b.txt = %q", got)
		}
		contains(t, "the answer", string(first.JSON), `"approve"`, `"3":[1,2]`)
		contains(t, "the tools' results", fmt.Sprint(seen.Results), "ran-42", "Echo: through", "pong")
		contains(t, "the system prompt", seen.System, "FIRST-RULE")
		contains(t, "the model's headers", fmt.Sprint(seen.Header), scripted.Key)
		if seen.Effort != "high" {
			t.Errorf("effort = %q", seen.Effort)
		}
		if !b.saw("tool", "a.txt") || !b.saw("tool", "b.txt") || !b.saw("output", "ran-42") {
			t.Error("the transcript lacks the edit, the command or its output")
		}
		if held := b.file("held.txt"); held == "" || strings.Contains(held, scripted.Key) || strings.Contains(held, mcpToken) {
			t.Errorf("the agent could read a secret, or nothing at all (%d bytes)", len(held))
		}
		u, requests := first.Usage, int64(5)
		if u.Input != requests*scripted.InputTokens || u.Cached != requests*scripted.CachedTokens || u.Output != requests*scripted.OutputTokens ||
			u.Context != 1050 || u.Priced != (kind == "claude") || (u.Window == 0) != (kind == "api") {
			t.Errorf("usage of %d requests = %+v", requests, u)
		}

		// The budget is this call's alone: it is less than the conversation has cost.
		second := b.succeed(Call{System: "SECOND-RULE", Prompt: "second round", Fresh: "FRESH", Session: first.Session, MaxCost: u.Cost * 0.99})
		seen = last(model.Seen())
		contains(t, "the resumed conversation", fmt.Sprint(seen.Prompts), "first round", "second round")
		contains(t, "the resumed request", seen.Body, "SECOND-RULE")
		if second.Text != "Fixed." || b.file("old.txt") != "replaced\n" {
			t.Errorf("text = %q, old.txt = %q", second.Text, b.file("old.txt"))
		}
		share := float64(second.Usage.Tokens()) / float64(u.Tokens())
		if share < 0.4 || share > 0.8 || math.Abs(second.Usage.Cost-share*u.Cost) > 1e-6 {
			t.Errorf("usage when resumed = %+v, after %+v", second.Usage, u)
		}

		if _, err := filepath.EvalSymlinks(filepath.Join(b.spec.Dir, "configured")); err == nil || strings.Contains(seen.Body, "HOSTILE") {
			t.Error("the repository configured the program")
		}
		for name, content := range hostile {
			if b.file(name) != content {
				t.Errorf("%s was changed", name)
			}
		}
	})
}

func TestModesMeanTheSameOnEveryEngine(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, kind string) {
		model := scripted.Start(t, func(c scripted.Conversation) scripted.Move {
			mode := strings.Fields(c.Prompt())[0]
			return c.Play(
				scripted.Read("readme.txt"),
				scripted.Run("git status --short | head -n 50"),
				scripted.Write(mode+".edit", "EDITED\n"),
				scripted.Run("touch "+mode+".refused"),
				scripted.Run("echo ran > "+mode+".command"),
				scripted.Call("remote", "ping", nil))
		})
		servers := testServers(t)
		delete(servers, "everything")
		b := newBench(t, model.Engine(t, kind), servers)
		write(t, filepath.Join(b.spec.Dir, "readme.txt"), "READABLE\n")
		for mode, want := range map[config.Mode][]string{
			config.ModePlan:     nil,
			config.ModeDefault:  {"edit", "command", "command", "tool"},
			config.ModeAutoEdit: {"command", "command", "tool"},
		} {
			var asked []string
			// The session is unknown, so the fresh prompt is used.
			b.succeed(Call{Mode: mode, Session: "0198c0de-0000-7000-8000-000000000000", Prompt: "unused", Fresh: string(mode), Ask: func(_ context.Context, r Request) bool {
				asked = append(asked, r.Kind)
				contains(t, "the request", r.Title+r.Detail, map[string]string{"edit": "+EDITED", "command": string(mode), "tool": "ping"}[r.Kind])
				return !strings.Contains(r.Detail, ".refused")
			}})
			results := last(model.Seen()).Results
			if !slices.Equal(asked, want) || len(results) != 6 {
				t.Fatalf("%s: asked about %q, want %q; results: %q", mode, asked, want, results)
			}
			contains(t, "what was read", results[0]+results[1], "READABLE", "?? readme.txt")
			done := []bool{b.file(string(mode)+".edit") != "", b.file(string(mode)+".command") != "", strings.Contains(results[5], "pong")}
			if slices.Contains(done, mode == config.ModePlan) {
				t.Errorf("%s: the edit, command and tool took effect: %v", mode, done)
			}
		}
		if refused, _ := filepath.Glob(filepath.Join(b.spec.Dir, "*.refused")); refused != nil {
			t.Errorf("refused commands ran: %q", refused)
		}
	})
}

func TestAMissingAnswerGetsOneNudge(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, kind string) {
		b, _ := scriptedBench(t, kind, func(c scripted.Conversation) scripted.Move {
			if strings.Contains(c.Prompt(), "could not be used") && strings.Contains(c.Prompts[0], "willing") {
				return scripted.Answer(`{"verdict":"revise"}`)
			}
			return scripted.Say(`Looks good: {"verdict":"sure"}`)
		})
		if r := b.succeed(Call{Prompt: "willing", Schema: verdict}); string(r.JSON) != `{"verdict":"revise"}` || r.Problem != "" {
			t.Errorf("after a nudge: %+v", r)
		}
		if kind == "gemini" {
			return // the rest is common to all engines, and Gemini is slow to start
		}
		if r := b.succeed(Call{Prompt: "stubborn", Schema: verdict}); r.JSON != nil || !strings.Contains(r.Problem, "schema") {
			t.Errorf("with no valid answer: %+v", r)
		}
	})
}

func TestCorrectionsReachARunningAgent(t *testing.T) {
	t.Parallel()
	eachEngine(t, func(t *testing.T, kind string) {
		say := make(chan string, 1)
		b, _ := scriptedBench(t, kind, func(c scripted.Conversation) scripted.Move {
			switch {
			case strings.Contains(c.Body, "USE-TABS"):
				return scripted.Say("Tabs it is.")
			case len(c.Results) == 0:
				say <- "USE-TABS"
			}
			return c.Play(scripted.Run("touch a"))
		})
		if r := b.succeed(Call{Prompt: "go", Say: say}); r.Heard != 1 || r.Text != "Tabs it is." {
			t.Errorf("result = %+v", r)
		}
	})
}
