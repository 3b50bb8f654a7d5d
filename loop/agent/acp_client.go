package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/coder/acp-go-sdk"

	"fsd/config"
)

// An acpClient hears an ACP agent's updates and answers its requests for
// permission. It offers no files or terminals: the agent has the box's.
type acpClient struct {
	*turn

	state    sync.Mutex
	live     bool            // false while a loaded session's history is replayed
	text     strings.Builder // of the message being streamed
	tools    map[acp.ToolCallId]*acpTool
	estimate Usage   // of this turn's tokens, which are reported only at its end
	cost     float64 // of the whole session, as last reported
}

// An acpTool is all that has been said of one use of a tool.
type acpTool struct {
	acp.SessionUpdateToolCall
	asked bool
}

func newACPClient(t *turn) *acpClient {
	return &acpClient{turn: t, tools: map[acp.ToolCallId]*acpTool{}}
}

func (c *acpClient) listen() {
	c.state.Lock()
	defer c.state.Unlock()
	c.endMessage()
	c.live, c.estimate = true, Usage{Context: c.estimate.Context}
	c.locked(func() { clear(c.running) })
}

// receive handles line and returns true, unless it is a request or a reply.
func (c *acpClient) receive(line []byte) bool {
	var m struct {
		ID     json.RawMessage
		Method string
		Params json.RawMessage
	}
	if !decode(line, &m) || m.ID != nil {
		return m.ID == nil
	}
	var n acp.SessionNotification
	if m.Method != acp.ClientMethodSessionUpdate || json.Unmarshal(m.Params, &n) != nil {
		return true
	}
	c.state.Lock()
	defer c.state.Unlock()
	switch u := n.Update; {
	case u.UsageUpdate != nil:
		c.used(u.UsageUpdate)
	case !c.live:
	case u.AgentMessageChunk != nil && u.AgentMessageChunk.Content.Text != nil:
		if c.text.WriteString(u.AgentMessageChunk.Content.Text.Text); c.text.Len() > maxText {
			c.endMessage()
		}
	case u.ToolCall != nil:
		c.endMessage()
		tool := &acpTool{SessionUpdateToolCall: *u.ToolCall}
		c.tools[tool.ToolCallId] = tool
		c.started(string(tool.ToolCallId), c.action(tool))
		c.noteEnd(tool)
	case u.ToolCallUpdate != nil:
		v := u.ToolCallUpdate
		c.noteEnd(c.amend(acp.ToolCallUpdate{ToolCallId: v.ToolCallId, Kind: v.Kind, Title: v.Title, Content: v.Content, RawInput: v.RawInput, Status: v.Status}))
	}
	return true
}

func (c *acpClient) endMessage() {
	c.said(c.text.String())
	c.text.Reset()
}

func (c *acpClient) flush() {
	c.state.Lock()
	defer c.state.Unlock()
	c.endMessage()
}

func (c *acpClient) amend(u acp.ToolCallUpdate) *acpTool {
	tool := c.tools[u.ToolCallId]
	if tool == nil {
		tool = &acpTool{SessionUpdateToolCall: acp.SessionUpdateToolCall{ToolCallId: u.ToolCallId}}
		c.tools[u.ToolCallId] = tool
	}
	patch(&tool.Kind, u.Kind)
	patch(&tool.Title, u.Title)
	patch(&tool.Content, u.Content)
	patch(&tool.RawInput, u.RawInput)
	patch(&tool.Status, u.Status)
	return tool
}

func patch[T any](field *T, p acp.Patch[T]) {
	if value, ok := p.Value(); ok {
		*field = value
	}
}

// noteEnd notes the end of a tool's work. The protocol lets an agent act
// without asking, and only this shows that it does.
func (c *acpClient) noteEnd(tool *acpTool) {
	if tool.Status != acp.ToolCallStatusCompleted && tool.Status != acp.ToolCallStatusFailed {
		return
	}
	var output strings.Builder
	for _, content := range tool.Content {
		if content.Content != nil && content.Content.Content.Text != nil {
			output.WriteString(content.Content.Content.Text.Text)
		}
	}
	delete(c.tools, tool.ToolCallId)
	c.ended(string(tool.ToolCallId), output.String())

	a := c.action(tool)
	acted := tool.Status == acp.ToolCallStatusCompleted && (a.Kind == "edit" || a.Kind == "command")
	// Agents run what only reads unasked, and some show a command only as a title.
	if acted && !tool.asked && !onlyReads(a.Detail) && c.Mode != config.ModePlan && !c.free(a) {
		c.stop(c.engine.cannotAskFailure(c.Mode))
	}
}

func (c *acpClient) action(tool *acpTool) action {
	switch tool.Kind {
	case acp.ToolKindEdit, acp.ToolKindDelete, acp.ToolKindMove:
		var diff strings.Builder
		var paths []string
		for _, content := range tool.Content {
			if d := content.Diff; d != nil {
				diff.WriteString(replacement(d.Path, *cmp.Or(d.OldText, new("")), d.NewText))
				paths = append(paths, d.Path)
			}
		}
		if paths == nil {
			for _, location := range tool.Locations {
				paths = append(paths, location.Path)
			}
		}
		return editAction(cmp.Or(diff.String(), tool.Title+"\n"+string(tool.RawInput)), paths...)
	case acp.ToolKindExecute:
		var input struct{ Command string }
		decode(tool.RawInput, &input)
		a := commandAction(cmp.Or(input.Command, tool.Title))
		if input.Command == "" && c.engine.Kind != "gemini" {
			a.Kind = "command" // only Gemini's title is known to be the whole command
		}
		return a
	}
	return toolAction(tool.Title, string(tool.RawInput))
}

func (c *acpClient) decide(ctx context.Context, r acp.RequestPermissionRequest) acp.RequestPermissionOutcome {
	c.state.Lock()
	tool := c.amend(r.ToolCall)
	tool.asked = true
	a := c.action(tool)
	c.state.Unlock()

	want := acp.PermissionOptionKindRejectOnce
	if c.permit(ctx, a) {
		want = acp.PermissionOptionKindAllowOnce
	}
	for _, option := range r.Options {
		if option.Kind == want {
			return acp.NewRequestPermissionOutcomeSelected(option.OptionId)
		}
	}
	return acp.NewRequestPermissionOutcomeCancelled()
}

// used takes each new size of the conversation for one request of that size,
// so that the budget holds while the turn runs.
func (c *acpClient) used(u *acp.SessionUsageUpdate) {
	more := Usage{Context: u.Used, Window: u.Size}
	if u.Cost != nil && u.Cost.Currency == "USD" {
		more.Cost, c.cost = u.Cost.Amount-c.cost, u.Cost.Amount
	}
	if !c.live {
		return
	}
	if u.Used != c.estimate.Context || c.engine.Kind == "gemini" { // which reports once a request
		more.Cached = plausible(min(c.estimate.Context, u.Used))
		more.Input = plausible(u.Used) - more.Cached
	}
	c.estimate = Usage{Input: c.estimate.Input + more.Input, Cached: c.estimate.Cached + more.Cached, Context: u.Used}
	more.Priced = c.cost > 0
	c.spend(more)
}

// settle replaces the estimate with the agent's own count.
func (c *acpClient) settle(u *acp.Usage) {
	if u == nil {
		return
	}
	c.state.Lock()
	defer c.state.Unlock()
	count := func(n *int64) int64 { return *cmp.Or(n, new(int64)) }
	more := Usage{Input: u.InputTokens + count(u.CachedWriteTokens), Cached: count(u.CachedReadTokens), Output: u.OutputTokens + count(u.ThoughtTokens), Priced: c.cost > 0}
	more.Written = count(u.CachedWriteTokens)
	if u.InputTokens+u.OutputTokens == u.TotalTokens {
		more.Input -= more.Cached // this agent's input includes what was cached
	}
	c.locked(func() {
		c.reported.Input -= c.estimate.Input
		c.reported.Cached -= c.estimate.Cached
	})
	c.spend(more)
}
