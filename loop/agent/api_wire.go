package agent

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/tidwall/gjson"
)

// The chat completions protocol, as far as fsd speaks it. OpenAI's own library
// would be a quarter of the program, and of the time that it takes to build.

type completionRequest struct {
	Model         string         `json:"model"`
	Effort        string         `json:"reasoning_effort,omitempty"`
	Messages      []chatMessage  `json:"messages"`
	Tools         []object       `json:"tools,omitempty"`
	Stream        bool           `json:"stream"`
	StreamOptions map[string]any `json:"stream_options"`
}

type chatMessage struct {
	Role      string     `json:"role"`
	Content   string     `json:"content"`
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
	Answers   string     `json:"tool_call_id,omitempty"`

	// A model's reasoning goes back as it came. DeepSeek, and Gemini behind OpenRouter, refuse to go on without it.
	Reasoning *string           `json:"reasoning_content,omitempty"`
	Sealed    []json.RawMessage `json:"reasoning_details,omitempty"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Signature json.RawMessage `json:"extra_content,omitempty"` // Gemini's, which must go back too
}

// A completion is the model's reply, put together from its chunks.
type completion struct {
	chatMessage
	finished bool
	usage    Usage
}

type apiError struct {
	Code, Type any // words at OpenAI, and numbers at some others
	Message    string
}

type completionChunk struct {
	Choices []struct {
		Finish string `json:"finish_reason"`
		Delta  struct {
			Content   string
			Reasoning *string           `json:"reasoning_content"`
			Details   []json.RawMessage `json:"reasoning_details"`
			ToolCalls []struct {
				toolCall
				Index int
			} `json:"tool_calls"`
		}
	}
	Usage json.RawMessage
	Error *apiError
}

// readCompletion reads a stream of server-sent events, calling alive for each.
func readCompletion(stream io.Reader, alive func()) (completion, error) {
	reply := completion{chatMessage: chatMessage{Role: "assistant"}}
	var text, reasoning []byte
	var arguments [][]byte
	latest := map[int]int{} // the place in ToolCalls that each index stands for
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:"))
		if data = bytes.TrimSpace(data); !ok || len(data) == 0 {
			continue
		}
		if string(data) == "[DONE]" {
			break
		}
		var chunk completionChunk
		if err := json.Unmarshal(data, &chunk); err != nil {
			return reply, err
		}
		if chunk.Error != nil {
			return reply, errors.New(chunk.Error.Message)
		}
		alive()
		if usage := gjson.ParseBytes(chunk.Usage); tokensIn(usage).Tokens() > 0 {
			reply.usage = tokensIn(usage)
			reply.usage.Cost = usage.Get("cost").Float() // OpenRouter's
		}
		for _, choice := range chunk.Choices {
			text, reply.finished = append(text, choice.Delta.Content...), reply.finished || choice.Finish != ""
			if part := choice.Delta.Reasoning; part != nil {
				reasoning, reply.Reasoning = append(reasoning, *part...), part
			}
			for _, detail := range choice.Delta.Details {
				if gjson.GetBytes(detail, "type").Str == "reasoning.encrypted" {
					reply.Sealed = append(reply.Sealed, detail)
				}
			}
			for _, part := range choice.Delta.ToolCalls {
				i, ok := latest[part.Index]
				// Gemini gives every call the index 0, so a new id is a new call too.
				if !ok || part.Function.Name != "" && part.ID != "" && part.ID != reply.ToolCalls[i].ID {
					i = len(arguments)
					latest[part.Index], arguments = i, append(arguments, nil)
					part.Type = "function"
					reply.ToolCalls = append(reply.ToolCalls, part.toolCall)
				}
				arguments[i] = append(arguments[i], part.Function.Arguments...)
			}
		}
	}
	for i := range reply.ToolCalls {
		reply.ToolCalls[i].Function.Arguments = string(arguments[i])
	}
	if reply.Content = string(text); reply.Reasoning != nil {
		reply.Reasoning = new(string(reasoning))
	}
	return reply, lines.Err()
}
