package agent

import (
	"encoding/json"
	"strings"
)

// A codexMessage is the fields that fsd reads from any line that Codex prints.
// `codex app-server generate-ts` describes them all.
type codexMessage struct {
	ID     json.RawMessage
	Method string
	Error  *struct{ Message string }
	Result struct{ Thread struct{ ID string } }
	Params struct {
		ThreadID, ItemID string
		Turn             codexTurn
		Item             codexItem
		TokenUsage       codexUsage
		RateLimits       struct{ Primary, Secondary codexWindow }

		Name, Status string // of an MCP server

		Command, ServerName, Message string
		Meta                         struct {
			Kind      string          `json:"codex_approval_kind"`
			Arguments json.RawMessage `json:"tool_params"`
		} `json:"_meta"`
	}
}

type codexTurn struct {
	ID, Status string
	Error      struct {
		Message string
		Info    json.RawMessage `json:"codexErrorInfo"`
	}
}

type codexUsage struct {
	Total, Last        codexTokens
	ModelContextWindow int64
}

type codexTokens struct{ TotalTokens, InputTokens, CachedInputTokens, OutputTokens int64 }

type codexWindow struct {
	UsedPercent float64
	ResetsAt    int64
}

type codexItem struct {
	Type, ID, Text            string
	Command, AggregatedOutput string
	Changes                   []struct {
		Path, Diff string
		Kind       struct {
			Type string
			To   string `json:"move_path"`
		}
	}
	Server, Tool string
	Arguments    json.RawMessage
	Result       struct{ Content textBlocks }
	Error        struct{ Message string }
}

// action returns what the item does, if it is the use of a tool.
func (item codexItem) action() (action, bool) {
	switch item.Type {
	case "commandExecution":
		return commandAction(unwrapShell(item.Command)), true
	case "mcpToolCall":
		return toolAction(item.Server+" "+item.Tool, string(item.Arguments)), true
	case "fileChange":
		var diff strings.Builder
		var paths []string
		for _, change := range item.Changes {
			switch paths = append(paths, change.Path); change.Kind.Type {
			case "add":
				diff.WriteString(replacement(change.Path, "", change.Diff))
			case "delete":
				diff.WriteString(replacement(change.Path, change.Diff, ""))
			default:
				diff.WriteString(replacement(change.Path, "", "") + change.Diff)
			}
			if change.Kind.To != "" {
				paths = append(paths, change.Kind.To)
			}
		}
		return editAction(diff.String(), paths...), true
	}
	return action{}, false
}
