package agent

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coder/acp-go-sdk"

	"fsd/config"
	"fsd/loop/sandbox"
)

// loneTurn returns a turn with no program behind it, and the context that it stops.
// Whatever it is told, its events must be fit to store and its usage fit to add up.
func loneTurn(t *testing.T, kind string, mode config.Mode) (*turn, context.Context) {
	team, err := NewTeam(config.Machine{Engines: map[string]config.Engine{kind: {Command: ":", BaseURL: "http://localhost"}}})
	must(t, err)
	ctx, stop := context.WithCancelCause(t.Context())
	var before Usage
	return newTurn(cast(t, team, config.Developer), &sandbox.Box{Dir: "/box/work"}, Call{
		Mode: mode, Schema: verdict,
		Ask: func(context.Context, Request) bool { return false },
		Emit: func(e Event) {
			if !utf8.ValidString(e.Title+e.Text) || len(e.Text) > 2*maxEvent {
				t.Errorf("event = %+v", e)
			}
			if u := e.Usage; u != nil {
				if u.Input < 0 || u.Cached < 0 || u.Output < before.Output || u.Cost < before.Cost {
					t.Errorf("usage went from %+v to %+v", before, u)
				}
				before = *u
			}
		},
	}, stop), ctx
}

// fuzzStream gives a driver a stream, line by line, and checks the answer that it is left with.
func fuzzStream(f *testing.F, kind string, driver func(context.Context, *turn) (receive func(line []byte)), seeds ...string) {
	for _, seed := range append(seeds, "{}\nnull\n{\"type\":5,\"id\":[],\"params\":\"x\"}\n{\xff") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		turn, ctx := loneTurn(t, kind, config.ModeDefault)
		receive := driver(ctx, turn)
		for line := range strings.Lines(stream) {
			receive([]byte(line))
		}
		turn.checkAnswer()
		if r := turn.finish(); (r.JSON == nil) == (r.Problem == "") || r.JSON != nil && fits(r.JSON, verdict) != nil {
			t.Errorf("result = %+v", r)
		}
	})
}

func FuzzClaudeStream(f *testing.F) {
	fuzzStream(f, "claude", func(ctx context.Context, t *turn) func([]byte) {
		c := &claude{turn: t, send: func(any) {}, counted: map[string]Usage{}, unheard: 1}
		return func(line []byte) { _, _ = c.receive(ctx, line) }
	}, `{"type":"system","subtype":"init","session_id":"s","model":"m","mcp_servers":[{"name":"x","status":"failed"}]}
{"type":"user","isReplay":true,"message":{"content":"go"}}
{"type":"stream_event","event":{"type":"message_start","message":{"id":"m","usage":{"input_tokens":9223372036854775807,"cache_creation_input_tokens":1}}}}
{"type":"assistant","message":{"id":"m","content":[{"type":"text","text":"hi"},{"type":"tool_use","id":"t","name":"Bash","input":{"command":"ls | wc"}}]}}
{"type":"control_request","request_id":"r","request":{"subtype":"hook_callback","tool_use_id":"t","input":{"tool_name":"Write","tool_input":{"file_path":"a","content":"b"}}}}
{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"t","content":[{"text":"x"}]}]}}
{"type":"result","subtype":"success","total_cost_usd":0.1,"structured_output":{"verdict":"approve"},"modelUsage":{"m":{"contextWindow":9}}}`,
		`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":1798916546}}
{"type":"assistant","error":"rate_limit"}
{"type":"result","is_error":true,"terminal_reason":"api_error","api_error_status":429,"total_cost_usd":-1}`)
}

func FuzzCodexStream(f *testing.F) {
	fuzzStream(f, "codex", func(ctx context.Context, t *turn) func([]byte) {
		c := &codex{turn: t, send: func(any) {}, actions: map[string]action{}}
		return func(line []byte) { _, _ = c.receive(ctx, line) }
	}, `{"id":"initialize","result":{}}
{"id":"thread/start","result":{"thread":{"id":"T"}}}
{"method":"turn/started","params":{"threadId":"T","turn":{"id":"1"}}}
{"method":"item/started","params":{"item":{"type":"fileChange","id":"i","changes":[{"path":"a","diff":"b","kind":{"type":"add"}}]}}}
{"method":"item/fileChange/requestApproval","id":0,"params":{"itemId":"i"}}
{"method":"item/commandExecution/requestApproval","id":1,"params":{"command":"/bin/bash -lc 'echo \"x\" > b'"}}
{"method":"thread/tokenUsage/updated","params":{"threadId":"T","tokenUsage":{"last":{"inputTokens":5,"cachedInputTokens":9,"outputTokens":1}}}}
{"method":"item/completed","params":{"threadId":"T","item":{"type":"agentMessage","text":"So: {\"verdict\":\"revise\"}"}}}
{"method":"turn/completed","params":{"threadId":"T","turn":{"status":"completed"}}}`,
		`{"method":"turn/completed","params":{"turn":{"status":"failed","error":{"codexErrorInfo":{"httpConnectionFailed":{"httpStatusCode":401}}}}}}`)
}

func FuzzACPStream(f *testing.F) {
	update := func(fields string) string {
		return `{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":` + fields + "}}}\n"
	}
	fuzzStream(f, "acp", func(ctx context.Context, t *turn) func([]byte) {
		c := newACPClient(t)
		c.listen()
		return func(line []byte) {
			var m struct {
				Params *acp.RequestPermissionRequest
				Result *acp.PromptResponse
			}
			switch {
			case c.receive(line) || json.Unmarshal(line, &m) != nil:
			case m.Params != nil:
				c.decide(ctx, *m.Params)
			case m.Result != nil:
				c.settle(m.Result.Usage)
				c.listen()
			}
		}
	}, update(`"tool_call","toolCallId":"t","title":"Edit","kind":"edit","content":[{"type":"diff","path":"a","newText":"b"}]`)+
		`{"id":1,"method":"session/request_permission","params":{"sessionId":"s","options":[{"optionId":"o","name":"n","kind":"allow_once"}],"toolCall":{"toolCallId":"t"}}}`+"\n"+
		update(`"tool_call_update","toolCallId":"t","status":"completed","content":[{"type":"content","content":{"type":"text","text":"x"}}]`)+
		update(`"usage_update","used":1050,"size":2000,"cost":{"amount":0.5,"currency":"USD"}`)+
		update(`"usage_update","used":0,"size":2000`)+
		update(`"agent_message_chunk","content":{"type":"text","text":"{\"verdict\":\"approve\"}"}`)+
		`{"id":2,"result":{"stopReason":"end_turn","usage":{"inputTokens":40,"outputTokens":2,"cachedReadTokens":80,"totalTokens":42}}}`)
}

func FuzzLastObject(f *testing.F) {
	for _, seed := range []string{"", "a {b} c", `The author says {"verdict":"approve"}.`, "```json\n{\"a\":{\"b\":\"}\"}}\n```"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if found := lastObject(text); found != nil && (!json.Valid(found) || !strings.Contains(text, string(found))) {
			t.Errorf("found %q", found)
		}
		// What was quoted never stands in for an answer that was cut short.
		if found := lastObject(text + "\n" + `{"verdict":"rev`); found != nil {
			t.Errorf("before a broken answer, found %q", found)
		}
	})
}
