package agent

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"fsd/config"
	"fsd/loop/agent/scripted"
	"fsd/loop/tooltest"
)

const mcpToken = "mcp-token-0123456789"

// everything returns server-everything twice: as a program, and as an HTTP server that wants a token.
func everything(t *testing.T) map[string]config.MCPServer {
	program := tooltest.Pinned(t, ".bin/mcp-server-everything")
	// A socket, since on a port it would listen to the whole network.
	server := exec.CommandContext(t.Context(), tooltest.Program(t, "node"), program, "streamableHttp")
	server.Dir, server.Env = t.TempDir(), []string{"PORT=s"}
	socket := filepath.Join(server.Dir, "s")
	log, err := server.StderrPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it is killed
	for lines := bufio.NewScanner(log); !strings.Contains(lines.Text(), "listening"); {
		if !lines.Scan() {
			t.Fatal("server-everything did not start")
		}
	}
	relay := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "localhost" },
		Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }},
	}
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+mcpToken {
			http.Error(w, "no token", http.StatusForbidden)
			return
		}
		relay.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		remote.CloseClientConnections()
		remote.Close()
	})
	return map[string]config.MCPServer{
		"everything": {Command: program},
		"remote":     {URL: remote.URL + "/mcp", Headers: map[string]string{"Authorization": "Bearer " + mcpToken}},
	}
}

func TestAServersToolsAreListed(t *testing.T) {
	t.Parallel()
	servers := everything(t)
	servers["broken"] = config.MCPServer{Command: "sh", Args: []string{"-c", "echo no licence in $PWD >&2"}}
	b := newBench(t, config.Engine{Kind: "command", Command: "true"}, servers)
	for _, name := range []string{"everything", "remote"} {
		tools, err := b.team.Tools(t.Context(), b.sandbox, name)
		if !slices.ContainsFunc(tools, func(tool Tool) bool { return tool.Name == "echo" && tool.Description != "" }) {
			t.Errorf("%s has %v (%v)", name, tools, err)
		}
	}
	for name, want := range map[string]string{"broken": "no licence in /box/work", "missing": "add it under `mcp`"} {
		_, err := b.team.Tools(t.Context(), b.sandbox, name)
		contains(t, name, fmt.Sprint(err), want)
	}
}

func TestABrokenServerDoesNotStopTheWork(t *testing.T) {
	t.Parallel()
	eachEngine(t, []string{"gemini", "acp", "command"}, func(t *testing.T, kind string) {
		// Codex starts its turn without waiting for the server, so the model waits for the notice.
		waiting, stopWaiting := context.WithTimeout(t.Context(), 2*time.Minute)
		defer stopWaiting()
		model := scripted.Start(t, func(scripted.Conversation) scripted.Move {
			<-waiting.Done()
			return scripted.Say("Done.")
		})
		b := newBench(t, model.Engine(t, kind), map[string]config.MCPServer{"broken": {Command: "false"}})
		b.succeed(Call{Prompt: "go", Emit: func(e Event) {
			if e.Kind == "notice" {
				stopWaiting()
			}
		}})
		if !b.saw("notice", "MCP server broken did not start") {
			t.Error("the transcript doesn't name the server")
		}
	})
}

func TestABrowserInspectsAPageThatTheAgentServes(t *testing.T) {
	t.Parallel()
	const serve = `require("http").createServer((_, w) => w.setHeader("Content-Type", "text/html").end("<h1></h1><script>document.querySelector('h1').append('Answer ' + 6*7)</script>"))
		.listen(8080, "127.0.0.1", () => require("fs").writeFileSync("up", ""))`
	const heading = `heading "Answer 42"`
	open := scripted.Call("browser", "new_page", map[string]any{"url": "http://127.0.0.1:8080/", "timeout": 120_000})
	look := scripted.Call("browser", "take_snapshot", nil)
	model := scripted.Start(t, func(c scripted.Conversation) scripted.Move {
		if len(c.Results) > 0 && strings.Contains(last(c.Results), heading) {
			return scripted.Say("Done.")
		}
		return c.Play(
			scripted.Write("serve.js", serve),
			scripted.Run("node serve.js >/dev/null 2>&1 & until [ -f up ]; do sleep 0.05; done"),
			open, look, open, look) // on a busy machine the browser may start too slowly for the first try
	})
	tooltest.Program(t, "node")
	b := newBench(t, model.Engine(t, "claude"), map[string]config.MCPServer{"browser": {
		Command: tooltest.Pinned(t, ".bin/chrome-devtools-mcp"),
		Args: []string{
			"--headless", "--isolated", "--no-usage-statistics", "--no-page-id-routing",
			"--executable-path=" + tooltest.Program(t, "chromium"), "--chrome-arg=--no-sandbox",
		},
	}})
	b.succeed(Call{Prompt: "go"})
	contains(t, "the snapshot", last(last(model.Seen()).Results), heading)
}
