package scripted

import (
	"fmt"
	"net/http"
	"strings"
)

// responses is a request to OpenAI's Responses API, as Codex makes it.
type responses struct {
	Model, Instructions string
	Reasoning           struct{ Effort string }
	Input               []struct {
		Type, Role      string
		Content, Output blocks
	}
}

func (r *responses) conversation() Conversation {
	c := Conversation{Model: r.Model, Effort: r.Reasoning.Effort, System: r.Instructions}
	for _, item := range r.Input {
		switch {
		case strings.HasSuffix(item.Type, "_call_output"):
			c.Results = append(c.Results, item.Output.String())
		case item.Role == "developer" || item.Role == "system":
			c.System += "\n" + item.Content.String()
		case item.Role == "user":
			c.hear(item.Content.String())
		}
	}
	return c
}

func (r *responses) reply(w http.ResponseWriter, id string, move Move) {
	function := func(name string, args any) object {
		return object{"type": "function_call", "call_id": "call_" + id, "name": name, "arguments": encode(args)}
	}
	item := object{"type": "message", "id": "msg_" + id, "role": "assistant", "content": []object{{"type": "output_text", "text": move.text}}}
	switch move.kind {
	case fail:
		failOpenAI(w, move)
		return
	case read:
		item = function("exec_command", object{"cmd": "cat " + move.path})
	case run:
		item = function("exec_command", object{"cmd": move.text, "yield_time_ms": 30000})
	case useTool:
		item = function(move.tool, move.args)
	case write:
		lines := strings.ReplaceAll(strings.TrimSuffix(move.text, "\n"), "\n", "\n+")
		patch := fmt.Sprintf("*** Begin Patch\n*** Add File: %s\n+%s\n*** End Patch\n", move.path, lines)
		item = object{"type": "custom_tool_call", "call_id": "call_" + id, "name": "apply_patch", "input": patch}
	case callTool:
		item = function(strings.ReplaceAll(move.tool, "-", "_"), move.args)
		item["namespace"] = "mcp__" + strings.ReplaceAll(move.server, "-", "_")
	}
	stream(w,
		object{"type": "response.created", "response": object{"id": "resp_" + id}},
		object{"type": "response.output_item.done", "item": item},
		object{"type": "response.completed", "response": object{"id": "resp_" + id, "usage": object{
			"input_tokens": InputTokens + CachedTokens, "input_tokens_details": object{"cached_tokens": CachedTokens},
			"output_tokens": OutputTokens, "total_tokens": InputTokens + CachedTokens + OutputTokens,
		}}})
}

// chat is a request to OpenAI's Chat Completions API, as fsd's own agent makes it.
type chat struct {
	Model    string
	Effort   string `json:"reasoning_effort"`
	Messages []struct {
		Role      string
		Content   blocks
		Reasoning string `json:"reasoning_content"`
		ToolCalls []struct {
			Extra object `json:"extra_content"`
		} `json:"tool_calls"`
	}
}

// Effortless is a model that, like OpenAI's from GPT-5.6, takes tools in a chat only if told not to reason.
const Effortless = "effortless"

// fault returns why one of the APIs that speak this protocol would refuse the request.
func (r *chat) fault() string {
	if r.Model == Effortless && r.Effort != "none" {
		return "Function tools with reasoning_effort are not supported: use /v1/responses or set reasoning_effort to 'none'."
	}
	for _, message := range r.Messages {
		switch {
		case len(message.ToolCalls) == 0:
		case message.Reasoning == "": // DeepSeek
			return "The reasoning_content must be passed back."
		case message.ToolCalls[0].Extra == nil: // Gemini
			return "Function call is missing a thought_signature."
		}
	}
	return ""
}

func (r *chat) conversation() Conversation {
	c := Conversation{Model: r.Model, Effort: r.Effort}
	for _, message := range r.Messages {
		switch text := message.Content.String(); message.Role {
		case "system":
			c.System += text
		case "user":
			c.hear(text)
		case "tool":
			c.Results = append(c.Results, text)
		}
	}
	return c
}

func (r *chat) reply(w http.ResponseWriter, id string, move Move) {
	delta, finish := object{"role": "assistant", "content": move.text}, "stop"
	function := func(name string, args any) {
		delta, finish = object{"role": "assistant", "reasoning_content": "Hm.", "tool_calls": []object{{
			"index": 0, "id": "call_" + id, "type": "function", "function": object{"name": name, "arguments": encode(args)},
			"extra_content": object{"google": object{"thought_signature": id}},
		}}}, "tool_calls"
	}
	switch move.kind {
	case fail:
		failOpenAI(w, move)
		return
	case read:
		function("read", object{"path": move.path})
	case run:
		function("shell", object{"command": move.text})
	case write:
		function("edit", object{"path": move.path, "new": move.text})
	case callTool:
		function("mcp__"+move.server+"__"+move.tool, move.args)
	}
	stream(w,
		object{"id": id, "choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}},
		object{"id": id, "choices": []object{}, "usage": object{
			"prompt_tokens": InputTokens + CachedTokens, "prompt_tokens_details": object{"cached_tokens": CachedTokens},
			"completion_tokens": OutputTokens, "total_tokens": InputTokens + CachedTokens + OutputTokens,
		}})
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func failOpenAI(w http.ResponseWriter, move Move) {
	body := object{"type": "error", "message": "scripted failure"}
	switch {
	case move.until.IsZero():
	case move.byLogin:
		body["type"], body["resets_at"] = "usage_limit_reached", move.until.Unix()
		w.Header().Set("X-Codex-Primary-Used-Percent", "100")
		w.Header().Set("X-Codex-Primary-Reset-At", fmt.Sprint(move.until.Unix()))
	default:
		body["type"], body["code"] = "insufficient_quota", "insufficient_quota"
	}
	refuse(w, move.status, object{"error": body})
}
