package scripted

import (
	"net/http"
	"strings"
)

// gemini is a request to the Gemini API, as Gemini CLI makes it.
type gemini struct {
	model string

	SystemInstruction struct{ Parts blocks }
	GenerationConfig  struct {
		ThinkingConfig struct{ ThinkingLevel string }
	}
	Contents []struct {
		Role  string
		Parts []struct {
			Text             string
			FunctionResponse *struct {
				Response struct{ Output, Error string }
			}
		}
	}
}

func (g *gemini) conversation() Conversation {
	c := Conversation{
		Model:  g.model,
		Effort: strings.ToLower(g.GenerationConfig.ThinkingConfig.ThinkingLevel),
		System: g.SystemInstruction.Parts.String(),
	}
	for _, content := range g.Contents {
		result := false // text beside a result is more of that result
		for _, part := range content.Parts {
			switch r := part.FunctionResponse; {
			case r != nil:
				c.Results, result = append(c.Results, r.Response.Output+r.Response.Error), true
			case content.Role == "user" && !result:
				c.hear(part.Text)
			}
		}
	}
	return c
}

func (g *gemini) reply(w http.ResponseWriter, _ string, move Move) {
	part := object{"text": move.text}
	function := func(name string, args any) { part = object{"functionCall": object{"name": name, "args": args}} }
	switch move.kind {
	case fail:
		body := object{"code": move.status, "message": "scripted failure"}
		if !move.until.IsZero() {
			body["status"] = "RESOURCE_EXHAUSTED"
			body["details"] = []object{{
				"@type":      "type.googleapis.com/google.rpc.QuotaFailure",
				"violations": []object{{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}},
			}}
		}
		refuse(w, move.status, object{"error": body})
		return
	case read:
		function("read_file", object{"file_path": move.path})
	case write:
		function("write_file", object{"file_path": move.path, "content": move.text})
	case run:
		function("run_shell_command", object{"command": move.text})
	case callTool:
		function("mcp_"+move.server+"_"+move.tool, move.args)
	}
	stream(w, object{
		"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{
			"promptTokenCount": InputTokens + CachedTokens, "cachedContentTokenCount": CachedTokens,
			"candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + CachedTokens + OutputTokens,
		},
	})
}
