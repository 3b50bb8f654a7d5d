package agent

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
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
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// A completion is the model's reply, put together from its chunks.
type completion struct {
	chatMessage
	finished bool
	usage    completionUsage
}

type completionUsage struct {
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
	Details    struct {
		Cached int64 `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	Cost float64 // OpenRouter's
}

type apiError struct {
	Code    any // a word at OpenAI, and a number at some others
	Message string
}

type completionChunk struct {
	Choices []struct {
		Finish string `json:"finish_reason"`
		Delta  struct {
			Content   string
			ToolCalls []struct {
				toolCall
				Index int
			} `json:"tool_calls"`
		}
	}
	Usage completionUsage
	Error *apiError
}

// readCompletion reads a stream of server-sent events, calling alive for each.
func readCompletion(stream io.Reader, alive func()) (completion, error) {
	reply := completion{chatMessage: chatMessage{Role: "assistant"}}
	var text []byte
	var indexes []int
	var arguments [][]byte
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
		if alive(); chunk.Usage.Prompt > 0 {
			reply.usage = chunk.Usage
		}
		for _, choice := range chunk.Choices {
			text, reply.finished = append(text, choice.Delta.Content...), reply.finished || choice.Finish != ""
			for _, part := range choice.Delta.ToolCalls {
				if !slices.Contains(indexes, part.Index) {
					indexes, arguments = append(indexes, part.Index), append(arguments, nil)
					part.Type = "function"
					reply.ToolCalls = append(reply.ToolCalls, part.toolCall)
				}
				i := slices.Index(indexes, part.Index)
				arguments[i] = append(arguments[i], part.Function.Arguments...)
			}
		}
	}
	for i := range reply.ToolCalls {
		reply.ToolCalls[i].Function.Arguments = string(arguments[i])
	}
	reply.Content = string(text)
	return reply, lines.Err()
}
