package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

// claude is one turn of Claude Code, over its stream-json protocol.
type claude struct {
	*turn
	send func(any)

	resuming  bool             // the conversation's cost so far is not known yet
	cost      float64          // of the whole conversation, as last reported
	weight    float64          // of the tokens that it is for
	inquiring bool             // it has been asked for its cost, and has yet to answer
	counted   map[string]Usage // by message
	message   string           // the one being streamed
	model     string
	unheard   int    // messages sent that it has not taken up yet
	prompted  bool   // it has taken up the prompt
	errorKind string // of the last message
	reset     time.Time
	allowed   []string // the latest tool uses that the hook let through
}

func driveClaude(ctx context.Context, t *turn) error {
	args, err := claudeArgs(ctx, t)
	if err != nil {
		return err
	}
	p, err := t.dial(ctx, args...)
	if err != nil {
		return err
	}
	defer p.hangUp(grace)
	c := &claude{turn: t, send: p.send, resuming: t.session != "", counted: map[string]Usage{}}
	// The hook shows fsd every use of a tool, also those that Claude would allow by itself.
	c.control("initialize", object{"hooks": object{"PreToolUse": []object{{"hookCallbackIds": []string{"fsd"}, "timeout": 7 * 24 * 3600}}}})
	if c.resuming {
		c.askCost()
	} else {
		c.tell(t.prompt)
	}
	defer func() {
		if c.prompted && c.unheard > 0 {
			t.missed()
		}
	}()
	return p.follow(ctx, t, c, func() { c.control("interrupt", object{}) })
}

// claudeTools leaves out those that wait for a person or a later turn, and those that have the vendor reach the network.
const claudeTools = "Agent,Bash,Edit,Glob,Grep,NotebookEdit,Read,ToolSearch,Write"

func claudeArgs(ctx context.Context, t *turn) ([]string, error) {
	for _, name := range []string{
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY", "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", // or it ends its turn to wait for a sub-agent or a slow command
	} {
		t.setenv(name, "1")
	}
	t.setenv("CLAUDE_CODE_TMPDIR", t.box.Tmp) // on macOS it ignores TMPDIR
	t.setenv("CLAUDE_CODE_MAX_RETRIES", "0")
	t.setenv("MCP_TIMEOUT", fmt.Sprint(serverStart.Milliseconds()))
	args := []string{
		"-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
		"--include-partial-messages", "--replay-user-messages",
		"--permission-prompt-tool=stdio", "--permission-mode=default", "--tools=" + claudeTools,
		"--setting-sources=", "--strict-mcp-config", // nothing in the clone or the home folder configures it
		"--model=" + t.Model,
	}
	if t.System != "" {
		file := path.Join(t.box.Home, ".fsd/system.md")
		if err := put(ctx, t.box, file, t.System); err != nil {
			return nil, err
		}
		args = append(args, "--append-system-prompt-file="+file, "--system-prompt-snapshot=off")
	}
	if len(t.team.servers) > 0 {
		servers := object{}
		for _, s := range t.team.servers {
			servers[s.name] = object{"command": s.Command, "args": s.Args, "env": s.Env}
			if s.URL != "" {
				servers[s.name] = object{"type": "http", "url": t.box.URL(s.route())}
			}
		}
		// In a file, because the host's other users can read a command line.
		file := path.Join(t.box.Home, ".fsd/mcp.json")
		if err := put(ctx, t.box, file, encode(object{"mcpServers": servers})); err != nil {
			return nil, err
		}
		args = append(args, "--mcp-config="+file)
	}
	if t.Effort != "" {
		args = append(args, "--effort="+t.Effort)
	}
	if t.Schema != nil {
		args = append(args, "--json-schema="+encode(t.Schema))
	}
	if t.session != "" {
		args = append(args, "--resume="+t.session)
	}
	if t.MaxCost > 0 && t.enginePrices() {
		args = append(args, fmt.Sprintf("--max-budget-usd=%f", max(t.MaxCost-t.usage().Cost, 1e-6)))
	}
	return args, nil
}

func (c *claude) control(subtype string, request object) {
	request["subtype"] = subtype
	c.send(object{"type": "control_request", "request_id": subtype, "request": request})
}

// askCost asks what the conversation has cost, which Claude otherwise says only when a turn ends.
func (c *claude) askCost() {
	if !c.inquiring && (c.resuming || c.enginePrices()) {
		c.inquiring = true
		c.control("get_usage", object{"skip_behaviors": true})
	}
}

func (c *claude) listening() bool { return c.prompted }

func (c *claude) tell(text string) {
	c.unheard++
	c.send(object{"type": "user", "message": object{"role": "user", "content": notACommand(text)}})
}

func (c *claude) receive(ctx context.Context, line []byte) (done bool, err error) {
	var e claudeEvent
	if !decode(line, &e) {
		return false, nil
	}
	switch e.Type {
	case "system":
		if e.Subtype == "init" {
			c.session, c.model = e.SessionID, e.Model
			for _, s := range e.MCPServers {
				if s.Status == "failed" {
					c.lacks(s.Name)
				}
			}
		}
	case "control_response":
		if e.Response.RequestID == "get_usage" {
			c.hearCost(e.Response.Response.Session.Cost, e.Response.Response.Session.Models)
		}
	case "control_request":
		c.send(object{"type": "control_response", "response": object{"subtype": "success", "request_id": e.RequestID, "response": c.decide(ctx, e)}})
	case "stream_event":
		switch e.Event.Type {
		case "message_start":
			c.message = e.Event.Message.ID
			c.count(c.message, e.Event.Message.Usage, e.Parent == "")
		case "message_delta":
			c.count(c.message, e.Event.Usage, e.Parent == "")
		case "message_stop":
			c.askCost()
		}
	case "assistant":
		if c.errorKind = e.Error; e.Error == "" {
			c.count(e.Message.ID, e.Message.Usage, e.Parent == "")
			c.blocks(e)
		}
	case "user":
		if e.IsReplay && c.unheard > 0 {
			if c.unheard--; c.prompted {
				c.heard()
			}
			c.prompted = true
		} else {
			c.blocks(e)
			c.askCost() // a sub-agent's messages are not streamed
		}
	case "rate_limit_event":
		if e.RateLimit.Status == "rejected" {
			c.reset = time.Unix(e.RateLimit.ResetsAt, 0)
		}
	case "result":
		if c.resuming {
			return true, errNoSession
		}
		err := c.conclude(e)
		return err != nil || c.unheard == 0 || !c.prompted || ctx.Err() != nil, err
	}
	return false, nil
}

func (c *claude) blocks(e claudeEvent) {
	for _, b := range e.Message.Content {
		switch {
		case b.Type == "tool_use" && b.Name != "StructuredOutput":
			c.started(b.ID, claudeAction(b.Name, b.Input))
		case b.Type == "tool_result":
			c.ended(b.ToolUseID, b.Content.String())
		case b.Type == "text" && e.Type == "assistant" && e.Parent == "":
			c.said(b.Text)
		}
	}
}

// decide answers the hook with fsd's decision. Claude's own question, if it
// still has one, comes only after the hook has allowed the tool.
func (c *claude) decide(ctx context.Context, e claudeEvent) object {
	switch r := e.Request; r.Subtype {
	case "hook_callback":
		output := object{"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": refusal}
		if c.permit(ctx, claudeAction(r.Input.ToolName, r.Input.ToolInput)) {
			c.allowed = append(c.allowed[max(len(c.allowed)-100, 0):], r.ToolUseID)
			output["permissionDecision"], output["permissionDecisionReason"] = "allow", ""
		}
		return object{"hookSpecificOutput": output}
	case "can_use_tool":
		if slices.Contains(c.allowed, r.ToolUseID) {
			return object{"behavior": "allow"}
		}
		return object{"behavior": "deny", "message": refusal}
	}
	return object{}
}

// count spends what a message has used beyond what was known of it.
func (c *claude) count(id string, u claudeUsage, main bool) {
	was := c.counted[id]
	now := Usage{Input: max(was.Input, u.Input+u.CacheWrite), Cached: max(was.Cached, u.CacheRead), Output: max(was.Output, u.Output)}
	if now.Written = max(was.Written, u.CacheWrite); now == was {
		return
	}
	c.counted[id] = now
	more := Usage{Input: now.Input - was.Input, Cached: now.Cached - was.Cached, Written: now.Written - was.Written, Output: now.Output - was.Output}
	if main {
		more.Context = now.Tokens()
	}
	c.spend(more)
}

func (c *claude) hearCost(cost float64, models claudeModels) {
	switch c.inquiring = false; {
	case c.resuming: // earlier calls paid for that
		c.resuming, c.cost, c.weight = false, cost, models.weight()
		c.tell(c.prompt)
	case cost > c.cost:
		c.bill(cost, models)
	}
}

// bill spends what the conversation has cost beyond what was known of it.
func (c *claude) bill(cost float64, models claudeModels) {
	weight := max(c.weight, models.weight())
	c.locked(func() { // together, as the proxy's count may be priced by their ratio at any moment
		c.reported.Cost += max(cost-c.cost, 0)
		c.billed += weight - c.weight
	})
	c.cost, c.weight = cost, weight
	c.spend(Usage{Priced: true, Window: models[c.model].ContextWindow})
}

func (c *claude) conclude(e claudeEvent) error {
	c.bill(e.Cost, e.ModelUsage)
	c.answer = e.StructuredOutput
	switch {
	case e.Subtype == "error_max_budget_usd":
		return c.overCost()
	case e.Subtype == "error_max_structured_output_retries", !e.IsError:
		return nil
	// A subscription past its limit may work on at extra cost, so a reset alone is no spent quota.
	case !c.reset.IsZero() && e.Status == http.StatusTooManyRequests, c.errorKind == "billing_error":
		return c.engine.quotaFailure(c.reset)
	case c.errorKind == "authentication_failed":
		return c.engine.statusFailure(cmp.Or(e.Status, http.StatusUnauthorized), e.Result)
	case e.TerminalReason == "api_error" && (e.Status != 0 || c.errorKind != "invalid_request"):
		return c.engine.statusFailure(e.Status, e.Result)
	}
	return errors.New(cmp.Or(clip(e.Result+strings.Join(e.Errors, "; "), 500), e.TerminalReason, e.Subtype))
}

// claudeReaders are the tools that change nothing. A sub-agent's own tools come through the hook.
var claudeReaders = []string{"Read", "Grep", "Glob", "StructuredOutput", "ToolSearch", "Agent", "Task"}

func claudeAction(tool string, input json.RawMessage) action {
	var in struct {
		Command, Content, Pattern string
		Path                      string `json:"file_path"`
		Old                       string `json:"old_string"`
		New                       string `json:"new_string"`
	}
	decode(input, &in)
	switch {
	case tool == "Bash":
		return commandAction(in.Command)
	case tool == "Write", tool == "Edit":
		return editAction(replacement(in.Path, in.Old, in.New+in.Content), in.Path)
	case slices.Contains(claudeReaders, tool):
		return readAction(strings.TrimSpace(tool + " " + cmp.Or(in.Path, in.Pattern)))
	}
	return toolAction(tool, string(input))
}
