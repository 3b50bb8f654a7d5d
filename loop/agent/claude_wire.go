package agent

import "encoding/json"

// A claudeEvent is the fields that fsd reads from any line that Claude Code prints.
type claudeEvent struct {
	Type, Subtype string
	SessionID     string `json:"session_id"`
	Parent        string `json:"parent_tool_use_id"`

	Model      string
	MCPServers []struct{ Name, Status string } `json:"mcp_servers"`

	Message  claudeMessage
	Error    string
	IsReplay bool
	Event    struct {
		Type    string
		Message claudeMessage
		Usage   claudeUsage
	}

	RequestID string `json:"request_id"`
	Request   struct {
		Subtype   string
		ToolUseID string `json:"tool_use_id"`
		Input     struct {
			ToolName  string          `json:"tool_name"`
			ToolInput json.RawMessage `json:"tool_input"`
		}
	}
	Response struct {
		RequestID string `json:"request_id"`
		Response  struct {
			Session struct {
				Cost   float64      `json:"total_cost_usd"`
				Models claudeModels `json:"model_usage"`
			}
		}
	}

	RateLimit struct {
		Status   string
		ResetsAt int64
	} `json:"rate_limit_info"`

	Result           string
	Errors           []string
	IsError          bool            `json:"is_error"`
	TerminalReason   string          `json:"terminal_reason"`
	Status           int             `json:"api_error_status"`
	Cost             float64         `json:"total_cost_usd"`
	StructuredOutput json.RawMessage `json:"structured_output"`
	ModelUsage       claudeModels
}

// claudeModels is what the conversation has used of each model.
type claudeModels map[string]struct {
	InputTokens, CacheCreationInputTokens, CacheReadInputTokens, OutputTokens, ContextWindow int64
}

func (models claudeModels) weight() (sum float64) {
	for _, m := range models {
		sum += Usage{
			Input: m.InputTokens + m.CacheCreationInputTokens, Written: m.CacheCreationInputTokens,
			Cached: m.CacheReadInputTokens, Output: m.OutputTokens,
		}.weight()
	}
	return sum
}

type claudeMessage struct {
	ID      string
	Usage   claudeUsage
	Content []struct {
		Type, Text, ID, Name string
		Input                json.RawMessage
		ToolUseID            string `json:"tool_use_id"`
		Content              textBlocks
	}
}

type claudeUsage struct {
	Input      int64 `json:"input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	Output     int64 `json:"output_tokens"`
}
