package console

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"fsd/config"
	"fsd/loop/agent/scripted"
)

// addFolder adds a repository as a person does, and leaves the tab on its board.
func (t tab) addFolder(files map[string]string) (dir string) {
	t.Helper()
	dir = repository(t, files)
	t.click(`nav [data-open="add-folder"]`)
	t.write("#add-folder input", dir+"\r")
	t.shows("h1", "greeter")
	return dir
}

func reviews(c scripted.Conversation) bool { return strings.Contains(c.Body, "blocking") }

func TestADialogUnblocksARealAgent(t *testing.T) {
	corrected, heard := context.WithCancel(t.Context())
	defer heard()
	s := newSite(t, "claude", func(c scripted.Conversation) scripted.Move {
		if reviews(c) {
			return scripted.Answer(`{"verdict": "approve", "summary": "It greets."}`)
		}
		if !strings.Contains(c.Body, "touch denied.txt") {
			return scripted.Run("touch denied.txt")
		}
		<-corrected.Done() // an agent takes no correction while it waits for a permission
		if !strings.Contains(c.Body, "echo hello") {
			return scripted.Run("echo hello > greeting.txt")
		}
		return c.Play(scripted.Answer(`{"outcome": "changed", "summary": "Added a greeting."}`))
	})
	page := s.tab()
	dir := page.addFolder(map[string]string{"PLAN.md": "- [ ] Add a greeting\n", ".github/fsd.yml": "mode: default\ntest: test ! -e denied.txt\n"})
	other := s.tab()
	page.shows(`[aria-label="Queued"]`, "Add a greeting")
	page.click(`[value="run"]`)

	other.shows("dialog[open]", "touch denied.txt", "Add a greeting")
	page.click("dialog[open] [data-close]")
	page.click(".card")
	page.write(".steer textarea", "Keep it short.\r")
	page.shows(".sent", "Keep it short.")
	other.click(`dialog[open] [value="deny"]`)
	page.shows("#transcript .said", "Keep it short.") // while the same call runs
	heard()
	other.shows("dialog[open]", "echo hello > greeting.txt")
	page.click(`dialog[open] [value="once"]`)
	other.lacks("dialog.request") // one tab's answer closes the other's

	page.shows(".head .pill", "Done")
	if !slices.ContainsFunc(s.model.Seen(), func(c scripted.Conversation) bool { return !reviews(c) && strings.Contains(c.Body, "Keep it short.") }) {
		t.Error("the correction did not reach the developer")
	}
	if got, err := os.ReadFile(filepath.Join(dir, "greeting.txt")); string(got) != "hello\n" {
		t.Errorf("the allowed command left %q, %v", got, err)
	}
	page.shows(".timeline", "passed", "approved")
	page.click(".timeline a")
	page.shows("#transcript", "answered deny", "answered once")
	page.look("real-task")
	page.click(`a[href$="tab=changes"]`)
	page.shows(".file", "greeting.txt", "hello")
}

func TestALocalChangeWaitsForItsApproval(t *testing.T) {
	s := newSite(t, "api", func(c scripted.Conversation) scripted.Move {
		if reviews(c) {
			return scripted.Answer(`{"verdict": "approve"}`)
		}
		return c.Play(scripted.Write("AGENTS.md", "Be kind.\n"), scripted.Answer(`{"outcome": "changed"}`))
	})
	page := s.tab()
	dir := page.addFolder(map[string]string{"PLAN.md": "- [ ] Instruct the agents\n", ".github/fsd.yml": "test: 'true'\n"})
	page.click(`[value="run"]`)
	page.shows("main", "Needs approval", "Start a cycle")
	page.look("real-board")
	page.click(".card")
	page.click(`[value="approve"]`)
	page.shows(".head .pill", "Done")
	if _, err := os.Stat(filepath.Join(dir, "AGENTS.md")); err != nil {
		t.Error(err)
	}
}

func TestChatKnowsTheWorkAndBecomesATask(t *testing.T) {
	s := newSite(t, "api", func(c scripted.Conversation) scripted.Move {
		switch prompt := c.Prompt(); {
		case strings.HasSuffix(strings.TrimSpace(prompt), "Think hard."):
			return scripted.Hang()
		case strings.HasSuffix(strings.TrimSpace(prompt), "And next?"):
			return scripted.Say("Read **OFX 1.x** as SGML, not XML.")
		}
		return c.Play(scripted.Read("skills/errors/SKILL.md"), scripted.Say("Two of ten tasks are done.\n\n- The monthly report waits for your approval.\n- The OFX import is stuck."))
	})
	d := s.shelf()
	d.sample()
	page := s.tab()
	const box = ".work > .composer textarea"
	page.open("/p/1/chat")
	page.write(box, "Where do we stand?\r")
	page.shows(".reply", "Two of ten")
	told := s.model.Seen()[0].Prompt()
	for _, fact := range []string{"2 of 10 tasks are done", "Import OFX statements (Stuck, $4.40", "after 5 fix rounds"} {
		if !strings.Contains(told, fact) {
			t.Errorf("the agent was not told %q:\n%s", fact, told)
		}
	}

	page.open("/p/1/chat")
	page.click(".chats a:not(.button)")
	page.shows(".reply", "Two of ten")
	page.write(box, "And next?\r")
	page.shows(".reply", "SGML")
	if seen := s.model.Seen(); !strings.Contains(seen[len(seen)-1].Body, "Two of ten") {
		t.Error("the second turn did not know of the first")
	}
	page.look("chat")
	page.click(".reply:last-child summary")
	page.click(".reply:last-child button")
	if got := d.sent(); !strings.HasPrefix(got, "goal 1/ And next?") || !strings.Contains(got, "SGML") {
		t.Errorf("the driver got %q", got)
	}

	page.write(box, "Think hard.\r")
	page.click(".working button")
	page.shows("#turns", "Stopped.")
}

func TestSettingsApplyAtOnceAndKeepComments(t *testing.T) {
	s := newSite(t, "api", func(c scripted.Conversation) scripted.Move {
		if c.Model == "missing" {
			return scripted.Fail(http.StatusUnauthorized)
		}
		return scripted.Say("OK")
	})
	d := s.shelf()
	d.oneTask()
	tools := mcp.NewServer(&mcp.Implementation{Name: "docs"}, nil)
	mcp.AddTool(tools, &mcp.Tool{Name: "search_docs"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{}, nil, nil
	})
	docs := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil))
	defer docs.Close()

	page := s.tab(http.StatusUnprocessableEntity)
	saved := func(act func()) config.Machine {
		t.Helper()
		eval[string](page, `document.getElementById("toast").textContent = ""`)
		act()
		page.shows("#toast", "Saved")
		return d.Runner().Machine()
	}
	page.open("/settings")
	if m := saved(func() { page.click(`[value="auto_edit"]`) }); m.Mode != config.ModeAutoEdit {
		t.Errorf("the mode is %q", m.Mode)
	}
	if m := saved(func() { page.click("#skill-errors [role=switch]") }); !slices.Equal(m.Skills, []string{"errors"}) {
		t.Errorf("the skills are %q", m.Skills)
	}
	saved(func() { page.write("#role-reviewer [name=model]", "careful\r") })
	page.click("#role-reviewer button")
	page.shows("#role-reviewer .probe", "Answered in")
	if seen := s.model.Seen()[0]; seen.Model != "careful" || !strings.Contains(seen.System, "Name the cause") {
		t.Errorf("the test called %q with %q", seen.Model, seen.System)
	}
	saved(func() { page.write("#role-tester [name=model]", "missing\r") })
	page.click("#role-tester button")
	page.shows("#role-tester .probe.bad")
	page.click("#role-planner button") // though the failure has paused the engine
	page.shows("#role-planner .probe", "Answered in")

	page.write(".server [name=name]", "my docs")
	page.write(".server [name=values]", "Authorization: Bearer docs-key-0123456789")
	page.write(".server [name=target]", docs.URL+"\r")
	page.shows("#toast", "letters, digits")
	eval[string](page, `document.querySelector(".server [name=name]").value = "docs"`)
	page.click(".server button")
	page.shows("#mcp-docs", "Connected, with 1 tool", "search_docs")
	page.look("settings-tested")
	if html := eval[string](page, "document.documentElement.outerHTML"); strings.Contains(html, "docs-key") {
		t.Error("the page shows a server's key")
	}
	eval[bool](page, "window.confirm = () => true, true")
	if m := saved(func() { page.click("#mcp-docs .danger") }); len(m.MCP) != 0 {
		t.Errorf("the servers are %v", m.MCP)
	}
	if file, err := os.ReadFile(s.file); !strings.Contains(string(file), ownersComment) {
		t.Errorf("the comment is gone: %s, %v", file, err)
	}
}

func TestAllowingForATaskCoversOnlyTheSameCommand(t *testing.T) {
	s := newSite(t, "api", scripted.Steps(scripted.Run("touch a\ntouch b"), scripted.Run("touch a\ntouch b"), scripted.Run("touch a\ntouch c"), scripted.Say("Finished.")))
	s.shelf().oneTask()
	page := s.tab()
	page.open("/p/1/chat")
	eval[string](page, `document.querySelector("[name=mode]").value = "default"`)
	page.write(".composer textarea", "Make some files.\r")
	page.shows("#turns", "Make some files.")
	page.shows("dialog[open]", "touch b")
	page.click(`dialog[open] [value="task"]`)
	page.shows("dialog[open]", "touch c")
	page.click(`dialog[open] [value="deny"]`)
	page.shows(".reply", "Finished.")
}
