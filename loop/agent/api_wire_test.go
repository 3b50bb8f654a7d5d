package agent

import (
	"strings"
	"testing"
)

const twoCalls = `: a gateway's keep-alive

data: {"choices":[{"delta":{"role":"assistant","content":"Let me "}}]}

data:{"choices":[{"delta":{"content":"look.","tool_calls":[{"index":0,"id":"a","function":{"name":"read","arguments":"{\"pa"}}]}}]}

data: {"choices":[{"delta":{"content":null,"tool_calls":[{"index":1,"id":"b","function":{"name":"shell","arguments":"{}"}},{"index":0,"function":{"arguments":"th\":1}"}}]}}],"usage":null}

data: {"choices":[{"delta":{},"finish_reason":"tool_calls"}]}

data: {"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4},"cost":0.5}}

data: [DONE]
`

func TestAStreamedReplyIsPutTogether(t *testing.T) {
	reply, err := readCompletion(strings.NewReader(strings.ReplaceAll(twoCalls, "\n", "\r\n")), func() {})
	const want = `{"role":"assistant","content":"Let me look.","tool_calls":[` +
		`{"id":"a","type":"function","function":{"name":"read","arguments":"{\"path\":1}"}},` +
		`{"id":"b","type":"function","function":{"name":"shell","arguments":"{}"}}]}`
	if got := strings.TrimSpace(encode(reply.chatMessage)); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
	if u := reply.usage; !reply.finished || u != (Usage{Input: 5, Cached: 4, Output: 2, Cost: 0.5}) {
		t.Errorf("finished: %v, with %+v", reply.finished, u)
	}
	if _, err := readCompletion(strings.NewReader(`data: {"error":{"code":502,"message":"upstream"}}`), func() {}); err == nil {
		t.Error("an error in the stream was passed over")
	}
}

func TestCallsThatShareAnIndexStayApart(t *testing.T) {
	reply, err := readCompletion(strings.NewReader(`
data: {"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","text":"Hm"},{"type":"reasoning.encrypted","data":"x"}]}}]}
data: {"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"read","arguments":"{}"}}]}}]}
data: {"choices":[{"delta":{"tool_calls":[{"id":"b","function":{"name":"read","arguments":"{"}},{"function":{"arguments":"}"}}]}}]}
`), func() {})
	const want = `{"role":"assistant","content":"","tool_calls":[` +
		`{"id":"a","type":"function","function":{"name":"read","arguments":"{}"}},` +
		`{"id":"b","type":"function","function":{"name":"read","arguments":"{}"}}],` +
		`"reasoning_details":[{"type":"reasoning.encrypted","data":"x"}]}`
	if got := encode(reply.chatMessage); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzCompletionStream(f *testing.F) {
	f.Add(twoCalls)
	f.Fuzz(func(t *testing.T, stream string) {
		if reply, _ := readCompletion(strings.NewReader(stream), func() {}); reply.finished && !strings.Contains(stream, "data:") {
			t.Error("a reply finished with no event")
		}
	})
}
