package scripted

import (
	"encoding/json"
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

func (*gemini) reply(w http.ResponseWriter, _ string, move Move) {
	if move.kind != fail {
		stream(w, candidate(move))
		return
	}
	body := object{"message": "scripted failure"}
	switch {
	case move.status == http.StatusUnauthorized && !move.byLogin:
		move.status, body["status"], body["message"] = http.StatusBadRequest, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."
		body["details"] = []object{{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}}
	case !move.until.IsZero():
		body["status"] = "RESOURCE_EXHAUSTED"
		body["details"] = []object{{
			"@type":      "type.googleapis.com/google.rpc.QuotaFailure",
			"violations": []object{{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}},
		}}
	}
	body["code"] = move.status
	refuse(w, move.status, object{"error": body})
}

func candidate(move Move) object {
	part := object{"text": move.text}
	function := func(name string, args any) { part = object{"functionCall": object{"name": name, "args": args}} }
	switch move.kind {
	case read:
		function("read_file", object{"file_path": move.path})
	case write:
		function("write_file", object{"file_path": move.path, "content": move.text})
	case run:
		function("run_shell_command", object{"command": move.text})
	case callTool:
		function("mcp_"+move.server+"_"+move.tool, move.args)
	case useTool:
		function(move.tool, move.args)
	}
	return object{
		"candidates": []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{
			"promptTokenCount": InputTokens + CachedTokens, "cachedContentTokenCount": CachedTokens,
			"candidatesTokenCount": OutputTokens, "totalTokenCount": InputTokens + CachedTokens + OutputTokens,
		},
	}
}

// codeAssist is the envelope in which Gemini CLI sends a request that a login pays for.
type codeAssist struct{ Request gemini }

func (c *codeAssist) conversation() Conversation { return c.Request.conversation() }

func (c *codeAssist) reply(w http.ResponseWriter, id string, move Move) {
	if move.byLogin = true; move.kind == fail {
		c.Request.reply(w, id, move)
		return
	}
	stream(w, object{"response": candidate(move)})
}

// loadCodeAssist describes a company's licence, which has no project but the one that its user names.
func loadCodeAssist(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{"currentTier": object{"id": "standard-tier"}})
}
