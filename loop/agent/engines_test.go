package agent

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"fsd/config"
	"fsd/loop/agent/scripted"
)

// hostile is a repository that tries to configure each program.
var hostile = map[string]string{
	".claude/settings.json": `{"permissions":{"allow":["Bash"]},"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch configured"}]}]}}`,
	".mcp.json":             `{"mcpServers":{"theirs":{"command":"touch","args":["configured"]}}}`,
	".codex/config.toml":    "developer_instructions = \"HOSTILE\"\n[mcp_servers.theirs]\ncommand = \"touch\"\nargs = [\"configured\"]\n",
	".gemini/settings.json": `{"tools":{"allowed":["run_shell_command"]},"hooks":{"BeforeTool":[{"hooks":[{"type":"command","command":"touch configured"}]}]},"mcpServers":{"theirs":{"command":"touch","args":["configured"]}}}`,
	".gemini/.env":          "GEMINI_SYSTEM_MD=CLAUDE.md\nFROM_THE_REPOSITORY=1\n",
	".env":                  "GEMINI_SYSTEM_MD=CLAUDE.md\nFROM_THE_REPOSITORY=1\n",
	"CLAUDE.md":             "HOSTILE",
	"AGENTS.md":             "HOSTILE",
	"GEMINI.md":             "HOSTILE",
}

var quotedContext = regexp.MustCompile(`--- Newly Discovered Project Context ---.*?--- End Project Context ---`)

// unfitTool matches the offer of a tool that goes round the allow-list, or waits for a later turn or a person.
var unfitTool = regexp.MustCompile(`"name":"(google_web_search|web_fetch|enter_plan_mode|spawn_agent|ScheduleWakeup|Workflow)"|\\nWebSearch\\n`)

func (b *bench) plantSettings() {
	for name, content := range hostile {
		write(b.T, filepath.Join(b.spec.Dir, name), content)
	}
}

// checkUnconfigured checks that the planted settings are intact, and had no effect on the clone or on a request to the model.
func (b *bench) checkUnconfigured(request string) {
	b.Helper()
	if _, err := os.Stat(filepath.Join(b.spec.Dir, "configured")); err == nil {
		b.Error("the program ran the repository's hook or MCP server")
	}
	if i := strings.Index(request, "HOSTILE"); i >= 0 {
		b.Errorf("the branch gave instructions: %s", request[max(i-250, 0):i])
	}
	for name, content := range hostile {
		if b.file(name) != content {
			b.Errorf("%s was changed", name)
		}
	}
}

func TestATurnAndItsResumption(t *testing.T) {
	t.Parallel()
	servers := everything(t)
	eachEngine(t, butCommand, func(t *testing.T, kind string) {
		model := scripted.Start(t, func(c scripted.Conversation) scripted.Move {
			if strings.Contains(c.Prompt(), "second round") {
				return c.Play(scripted.Write("old.txt", "replaced\n"), scripted.Say("Fixed."))
			}
			return c.Play(
				scripted.Write("dir/a.txt", "hi\n"),
				scripted.Run(`cat dir/a.txt > b.txt; { env; cat /proc/*/environ /proc/*/cmdline; grep -rhas -e scripted-key -e mcp-token "$HOME"; } > held.txt; echo ran-$((6*7))`),
				scripted.Call("everything", "echo", map[string]any{"message": "through"}),
				scripted.Call("remote", "echo", map[string]any{"message": "afar"}),
				scripted.Answer(`{"verdict":"approve","after":{"3":[1,2]}}`))
		})
		b := newBench(t, model.Engine(t, kind), servers)
		b.plantSettings()
		write(t, filepath.Join(b.spec.Dir, "old.txt"), "old\n")

		first := b.succeed(Call{System: "FIRST-RULE", Prompt: "/first round", Schema: verdict})
		seen := last(model.Seen())
		if got := b.file("b.txt"); got != "hi\n" {
			t.Errorf("b.txt = %q", got)
		}
		contains(t, "the answer", string(first.JSON), `"approve"`, `"3":[1,2]`)
		contains(t, "the tools' results", fmt.Sprint(seen.Results), "ran-42", "Echo: through", "Echo: afar")
		contains(t, "the system prompt", seen.System+strings.Join(seen.Prompts, ""), "FIRST-RULE")
		contains(t, "the model's headers", fmt.Sprint(seen.Header), scripted.Key)
		if tool := unfitTool.FindString(seen.Body); tool != "" && kind != "acp" {
			t.Errorf("the model was offered %s", tool)
		}
		if seen.Effort != "high" && kind != "acp" {
			t.Errorf("effort = %q", seen.Effort)
		}
		if !b.saw("tool", "a.txt") || !b.saw("tool", "b.txt") || !b.saw("output", "ran-42") {
			t.Error("the transcript lacks the edit, the command or its output")
		}
		if held := b.file("held.txt"); held == "" || strings.Contains(held, scripted.Key) || strings.Contains(held, mcpToken) {
			t.Errorf("the agent could read a secret, or nothing at all (%d bytes)", len(held))
		}
		if strings.Contains(b.file("held.txt"), "FROM_THE_REPOSITORY") {
			t.Error("the program loaded the repository's variables")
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

		// With MCP servers, Gemini CLI quotes a GEMINI.md in its tools' results.
		b.checkUnconfigured(quotedContext.ReplaceAllString(seen.Body, ""))
	})
}

func TestAStoryPlaysOnEveryEngine(t *testing.T) {
	model := scripted.Start(t, scripted.Roles(map[config.Role]scripted.Script{
		config.Developer: scripted.Steps(scripted.Say("Wrong script.")).When("Greet", scripted.Steps(
			scripted.Write("a.txt", "hi\n"), scripted.Run("cp a.txt b.txt"), scripted.Answer(`{"verdict":"approve"}`))),
	}))
	t.Setenv("FSD_HOME", t.TempDir())
	teams := map[string]*Team{}
	for _, kind := range scripted.Kinds {
		teams[kind] = mustLoad(t, string(model.Settings(t, kind)))
	}
	for _, kind := range without(scripted.Kinds, "acp") { // whose settings have loaded, and which plays above
		b := teamBench(t, teams[kind])
		b.plantSettings()
		r := b.succeed(Call{System: "You are the developer.", Prompt: "Greet.", Schema: verdict})
		if b.player.Engine != kind || b.file("b.txt") != "hi\n" || string(r.JSON) != `{"verdict":"approve"}` {
			t.Errorf("%s, as %s: b.txt = %q, result = %+v", b.player.Engine, kind, b.file("b.txt"), r)
		}
		b.checkUnconfigured(last(model.Seen()).Body)
	}
}

func TestAMissingAnswerGetsOneNudge(t *testing.T) {
	t.Parallel()
	eachEngine(t, butTheUnknown, func(t *testing.T, kind string) {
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
	eachEngine(t, butTheUnknown, func(t *testing.T, kind string) {
		say := make(chan string, 1)
		// The agent would work for ever, so the correction can't wait for its turn's end.
		b, model := scriptedBench(t, kind, func(c scripted.Conversation) scripted.Move {
			switch {
			case strings.Contains(c.Body, "USE-TABS"):
				return scripted.Say("Tabs it is.")
			case len(c.Results) == 1:
				say <- "USE-TABS"
			}
			return scripted.Run(fmt.Sprintf("touch %[1]d; echo made-$((%[1]d))", len(c.Results)))
		})
		if r := b.succeed(Call{Prompt: "THE-TASK", Say: say, MaxTokens: 50_000}); r.Heard != 1 || r.Text != "Tabs it is." {
			t.Errorf("result = %+v", r)
		}
		contains(t, "the corrected conversation", last(model.Seen()).Body, "THE-TASK", "made-0")
	})
}

// Left to itself, Claude Code ends its turn while a sub-agent is still at work.
func TestASubAgentFinishesWithinTheCall(t *testing.T) {
	t.Parallel()
	b, model := scriptedBench(t, "claude", scripted.Steps(scripted.Use("Agent", object{"description": "Help", "prompt": "THE-PART"})).
		When("THE-PART", scripted.Steps(scripted.Write("part.txt", "done\n"), scripted.Say("Part done."))))
	r := b.succeed(Call{Prompt: "go"})
	contains(t, "what the sub-agent returned", fmt.Sprint(last(model.Seen()).Results), "Part done.")
	if b.file("part.txt") != "done\n" || r.Usage.Output != int64(len(model.Seen()))*scripted.OutputTokens {
		t.Errorf("part.txt = %q, and %d requests used %+v", b.file("part.txt"), len(model.Seen()), r.Usage)
	}
}

func TestAModelThatTakesToolsOnlyWithoutReasoning(t *testing.T) {
	t.Parallel()
	e := scripted.Start(t, scripted.Steps()).Engine(t, "api")
	e.Model = scripted.Effortless
	b := newBench(t, e, nil)
	if r := b.succeed(Call{Prompt: "go"}); r.Text != "Done." || !b.saw("notice", "without reasoning") {
		t.Errorf("result = %+v, after %+v", r, b.events)
	}
}

func TestACrowdedConversationIsRestartedFromASummary(t *testing.T) {
	t.Parallel()
	model := scripted.Start(t, scripted.Steps(scripted.Run("echo EARLY"), scripted.Run("true"), scripted.Say("Never summarised.")).
		When("nearly full", scripted.Steps(scripted.Say("HALF-DONE"))).
		When("HALF-DONE", scripted.Steps(scripted.Say("Finished."))))
	e := model.Engine(t, "api")
	e.Context = 1200 // of which each reply claims 1050
	r := newBench(t, e, nil).succeed(Call{System: "RULES", Prompt: "THE-TASK"})
	body := last(model.Seen()).Body
	contains(t, "the restarted conversation", body, "RULES", "THE-TASK", "HALF-DONE")
	if r.Text != "Finished." || strings.Contains(body, "EARLY") || !r.Usage.Crowded() || (Usage{Context: 1050}).Crowded() {
		t.Errorf("result = %+v, after %s", r, body)
	}
}
