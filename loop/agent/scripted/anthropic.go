package scripted

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// anthropic is a request to the Messages API, as Claude Code makes it.
type anthropic struct {
	Model    string
	System   blocks
	Tools    []struct{ Name string }
	Config   struct{ Effort string } `json:"output_config"`
	Messages []struct {
		Role    string
		Content blocks
	}
}

const structuredOutput = "StructuredOutput"

func (a *anthropic) conversation() Conversation {
	c := Conversation{Model: a.Model, Effort: a.Config.Effort, System: a.System.String()}
	calls := map[string]block{}
	for _, message := range a.Messages {
		for _, b := range message.Content {
			switch {
			case b.Type == "tool_use":
				calls[b.ID] = b
			case b.Type == "tool_result":
				c.toolResult(calls[b.ToolUseID], b)
			case message.Role == "system":
				c.System += "\n" + b.Text
			case message.Role == "user":
				before := len(c.Prompts)
				if c.hear(b.Text); len(c.Prompts) > before {
					c.forced = nil
				}
			}
		}
	}
	return c
}

// toolResult hides two habits of Claude Code from the script: it may go on
// after the answer, and it replaces only a file that it has read.
func (c *Conversation) toolResult(call, result block) {
	text := result.Content.String()
	c.forced = nil
	switch {
	case call.Name == structuredOutput && !result.IsError:
		c.forced = new(Say("Done."))
	case call.Name == "Write" && result.IsError && strings.Contains(text, "not been read"):
		var input struct {
			Path string `json:"file_path"`
		}
		_ = json.Unmarshal(call.Input, &input) // the input is our own
		c.forced = &Move{kind: read, path: input.Path, tool: "aside"}
	case !strings.HasSuffix(call.ID, "aside"):
		c.Results = append(c.Results, text)
	}
}

func (a *anthropic) reply(w http.ResponseWriter, id string, move Move) {
	var name string
	var input any
	switch move.kind {
	case fail:
		a.fail(w, move)
		return
	case read:
		name, input = "Read", object{"file_path": move.path}
		id += move.tool
	case write:
		name, input = "Write", object{"file_path": move.path, "content": move.text}
	case run:
		name, input = "Bash", object{"command": move.text}
	case callTool:
		name, input = "mcp__"+move.server+"__"+move.tool, move.args
	case useTool:
		name, input = move.tool, move.args
	case answer:
		if slices.Contains(a.Tools, struct{ Name string }{structuredOutput}) {
			name, input = structuredOutput, json.RawMessage(move.text)
		}
	}
	start, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": move.text}, "end_turn"
	if name != "" {
		start = object{"type": "tool_use", "id": "toolu_" + id, "name": name, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": encode(input)}, "tool_use"
	}
	stream(w,
		object{"type": "message_start", "message": object{
			"id": "msg_" + id, "type": "message", "role": "assistant", "model": a.Model, "content": []any{},
			"usage": object{"input_tokens": InputTokens, "cache_read_input_tokens": CachedTokens, "output_tokens": 1},
		}},
		object{"type": "content_block_start", "index": 0, "content_block": start},
		object{"type": "content_block_delta", "index": 0, "delta": delta},
		object{"type": "content_block_stop", "index": 0},
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": OutputTokens}},
		object{"type": "message_stop"})
}

func (*anthropic) fail(w http.ResponseWriter, move Move) {
	kind, message := "api_error", "scripted failure"
	if !move.until.IsZero() && !move.byLogin {
		message = "You have reached your specified API usage limits. You will regain access on " + move.until.UTC().Format("2006-01-02 at 15:04 UTC.")
		move = Fail(http.StatusBadRequest)
	}
	switch move.status {
	case http.StatusBadRequest:
		kind = "invalid_request_error"
	case http.StatusUnauthorized:
		kind = "authentication_error"
	case http.StatusTooManyRequests:
		kind = "rate_limit_error"
	}
	if !move.until.IsZero() {
		h := w.Header()
		h.Set("Retry-After", fmt.Sprint(int(time.Until(move.until).Seconds())))
		h.Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		h.Set("Anthropic-Ratelimit-Unified-Reset", fmt.Sprint(move.until.Unix()))
		h.Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
	}
	refuse(w, move.status, object{"type": "error", "error": object{"type": kind, "message": message}})
}
