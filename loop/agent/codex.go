package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"fsd/config"
)

// codex is one turn of Codex, over the JSON-RPC of its app-server. Each
// request's id is its method, so a reply says which step comes next.
//
// Codex takes only strict schemas, which have no maps or optional fields, and
// doesn't check its answer against them. So the schema goes in the prompt.
type codex struct {
	*turn
	send func(any)

	id       string            // of the turn, once it has started
	actions  map[string]action // by item, while it runs
	total    *codexTokens      // of the whole conversation, as last reported
	steering bool              // a correction is on its way
	lenient  bool              // it goes on without the MCP servers that don't start
	reset    time.Time
}

func driveCodex(ctx context.Context, t *turn) error {
	if err := codexSetUp(ctx, t); err != nil {
		return err
	}
	p, err := t.dial(ctx, "app-server", "--disable", "unbounded_connection_retries")
	if err != nil {
		return err
	}
	// It has saved the conversation when a turn ends, and would wait two seconds for its MCP servers.
	defer p.hangUp(200 * time.Millisecond)
	c := &codex{turn: t, send: p.send, actions: map[string]action{}}
	defer func() {
		if c.steering {
			t.missed()
		}
	}()
	c.request("initialize", object{"clientInfo": object{"name": "fsd", "version": "0"}})
	interrupt := func() { c.request("turn/interrupt", object{"threadId": c.session, "turnId": c.id}) }
	return p.follow(ctx, t, c, interrupt)
}

// codexSetUp writes the settings that Codex starts with, in place of any that an earlier call left.
func codexSetUp(ctx context.Context, t *turn) error {
	settings := []string{
		`check_for_update_on_startup = false`,
		`analytics.enabled = false`,
		// It asks before it starts a command, but not before it types into that command's terminal.
		fmt.Sprintf(`features = { plugins = false, apps = false, unified_exec_tty = %t }`, t.Mode == config.ModeYolo),
		`web_search = "disabled"`,
		`agents.enabled = false`,    // its turn can end while they still work
		`allow_login_shell = false`, // which would lose the toolchains' PATH
		// Or it would trust the clone, and start what its .codex folder names.
		fmt.Sprintf(`projects.%s.trust_level = "untrusted"`, encode(t.box.Dir)),
	}
	if t.account == byProxy {
		settings = append(settings, `model_provider = "fsd"`, fmt.Sprintf(
			`model_providers.fsd = { name = "fsd", base_url = %s, env_key = "OPENAI_API_KEY", wire_api = "responses", request_max_retries = 0, stream_max_retries = 0 }`,
			encode(t.box.URL(modelRoute))))
	}
	_, err := shell(ctx, t.box, strings.Join(settings, "\n"),
		`mkdir -p "$1" && cd "$1" && rm -rf config.toml rules hooks.json .env && cat > config.toml`, path.Join(t.box.Home, ".codex"))
	return err
}

func (c *codex) request(method string, params object) {
	c.send(object{"id": method, "method": method, "params": params})
}

func (c *codex) openThread() {
	servers := object{}
	for _, s := range c.team.servers {
		server := object{"command": s.Command, "args": s.Args, "env": s.Env, "env_vars": networkVariables}
		if s.URL != "" {
			server = object{"url": c.box.URL(s.route())}
		}
		// It waits only for a required server.
		server["required"], server["default_tools_approval_mode"], server["startup_timeout_sec"] = !c.lenient, "prompt", serverStart.Seconds()
		servers[s.name] = server
	}
	// It asks about everything, and fsd decides. Its own sandbox can't always nest in fsd's.
	params := object{
		"cwd": c.box.Dir, "approvalPolicy": "untrusted", "approvalsReviewer": "user", "sandbox": "danger-full-access",
		"config": object{"mcp_servers": servers},
	}
	if c.Model != "" {
		params["model"] = c.Model
	}
	if c.session == "" {
		params["developerInstructions"] = c.System
		c.request("thread/start", params)
		return
	}
	params["threadId"], params["excludeTurns"] = c.session, true
	c.request("thread/resume", params)
}

// networkVariables are those that an MCP server needs to use the proxy. Codex passes on only what is named.
var networkVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "NODE_USE_ENV_PROXY", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"}

func codexInput(text string) []object { return []object{{"type": "text", "text": text}} }

func (c *codex) listening() bool { return c.id != "" && !c.steering }

func (c *codex) tell(text string) {
	c.steering = true
	c.request("turn/steer", object{"threadId": c.session, "expectedTurnId": c.id, "input": codexInput(text)})
}

func (c *codex) receive(ctx context.Context, line []byte) (done bool, err error) {
	var m codexMessage
	switch {
	case !decode(line, &m):
	case m.Method == "":
		err = c.replied(m)
		return err != nil, err
	case m.ID != nil:
		c.send(c.decide(ctx, m))
	default:
		return c.notified(m)
	}
	return false, nil
}

func (c *codex) replied(m codexMessage) error {
	var method string
	decode(m.ID, &method)
	switch {
	case method == "turn/steer":
		if c.steering = false; m.Error != nil {
			c.missed()
		} else {
			c.heard()
		}
	case m.Error != nil && strings.HasPrefix(method, "thread/") && len(c.team.servers) > 0 && !c.lenient:
		c.lenient = true
		c.openThread()
	case m.Error != nil && method == "thread/resume":
		return errNoSession
	case m.Error != nil:
		return fmt.Errorf("%s: %s", method, clip(m.Error.Message, 500))
	case method == "initialize":
		c.send(object{"method": "initialized"})
		c.openThread()
	case method == "thread/start", method == "thread/resume":
		if c.session = m.Result.Thread.ID; method == "thread/resume" {
			c.prompt = c.withSystem(c.prompt) // a resumed thread ignores new instructions
		}
		params := object{"threadId": c.session, "input": codexInput(c.prompt)}
		if c.Effort != "" {
			params["effort"] = c.Effort
		}
		c.request("turn/start", params)
	}
	return nil
}

func (c *codex) notified(m codexMessage) (done bool, err error) {
	p, item := m.Params, m.Params.Item
	ours := p.ThreadID == c.session // and not a sub-agent's
	switch m.Method {
	case "turn/started":
		if ours {
			c.id = p.Turn.ID
		}
	case "item/started":
		if a, ok := item.action(); ok {
			c.actions[item.ID] = a
			c.started(item.ID, a)
		}
	case "item/completed":
		if item.Type == "agentMessage" && ours {
			c.said(item.Text)
		}
		delete(c.actions, item.ID)
		c.ended(item.ID, item.AggregatedOutput+item.Result.Content.String()+item.Error.Message)
	case "thread/tokenUsage/updated":
		c.count(p.TokenUsage, ours)
	case "mcpServer/startupStatus/updated":
		if p.Status == "failed" && c.lenient {
			c.lacks(p.Name)
		}
	case "account/rateLimits/updated":
		for _, window := range []codexWindow{p.RateLimits.Primary, p.RateLimits.Secondary} {
			if reset := time.Unix(window.ResetsAt, 0); window.UsedPercent >= 100 && reset.After(c.reset) {
				c.reset = reset
			}
		}
	case "turn/completed":
		return ours, c.conclude(p.Turn)
	}
	return false, nil
}

// count spends the last request. Codex repeats itself, and on resuming repeats the call before.
func (c *codex) count(u codexUsage, ours bool) {
	if c.id == "" || c.total != nil && *c.total == u.Total {
		return
	}
	c.total = &u.Total
	more := Usage{Input: u.Last.InputTokens - u.Last.CachedInputTokens, Cached: u.Last.CachedInputTokens, Output: u.Last.OutputTokens}
	if ours {
		more.Context, more.Window = u.Last.TotalTokens, u.ModelContextWindow
	}
	c.spend(more)
}

func (c *codex) decide(ctx context.Context, m codexMessage) object {
	p := m.Params
	decision := func(a action) string {
		if c.permit(ctx, a) {
			return "accept"
		}
		return "decline"
	}
	var result object
	switch m.Method {
	case "item/commandExecution/requestApproval":
		result = object{"decision": decision(commandAction(unwrapShell(p.Command)))}
	case "item/fileChange/requestApproval":
		a, ok := c.actions[p.ItemID]
		if !ok {
			a = editAction("Codex did not show the change.")
		}
		result = object{"decision": decision(a)}
	case "mcpServer/elicitation/request":
		result = object{"action": "decline"} // a server's own question, which nobody is here to answer
		if p.Meta.Kind == "mcp_tool_call" {
			result = object{"action": decision(toolAction(p.ServerName, p.Message+"\n"+string(p.Meta.Arguments))), "content": object{}}
		}
	default:
		return object{"id": m.ID, "error": object{"code": -32601, "message": refusal}}
	}
	return object{"id": m.ID, "result": result}
}

// unwrapShell returns the script in `/bin/bash -c 'script'`, or else command.
func unwrapShell(command string) string {
	words := simpleCommand(command)
	if len(words) == 3 && (words[1] == "-c" || words[1] == "-lc") &&
		slices.Contains([]string{"/bin/sh", "/bin/bash", "/bin/zsh"}, strings.TrimPrefix(words[0], "/usr")) {
		return words[2]
	}
	return command
}

func (c *codex) conclude(turn codexTurn) error {
	if turn.Status == "completed" {
		return nil
	}
	// The cause is a name, or an object that holds an HTTP status under one.
	var name string
	var http map[string]struct{ HTTPStatusCode int }
	_, _ = json.Unmarshal(turn.Error.Info, &name), json.Unmarshal(turn.Error.Info, &http)
	for _, cause := range http {
		return c.engine.statusFailure(cause.HTTPStatusCode, turn.Error.Message)
	}
	if name == "usageLimitExceeded" || strings.HasSuffix(name, "SpendLimitExceeded") {
		return c.engine.quotaFailure(c.reset)
	}
	// It has no name for a reply that was cut short, or for a login that it could not renew.
	switch message := turn.Error.Message; {
	case strings.HasPrefix(message, "stream disconnected"), strings.HasPrefix(message, "request timed out"):
		return c.engine.statusFailure(0, message)
	case strings.Contains(message, "/oauth/token"):
		name = "unauthorized"
	}
	statuses := map[string]int{"unauthorized": 401, "rateLimitExceeded": 429, "internalServerError": 500, "serverOverloaded": 503}
	if status, ok := statuses[name]; ok {
		return c.engine.statusFailure(status, turn.Error.Message)
	}
	return errors.New(cmp.Or(clip(turn.Error.Message, 500), name, "its turn was "+turn.Status))
}
