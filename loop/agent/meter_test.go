package agent

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
)

func TestEachVendorsAnswersAreMetered(t *testing.T) {
	t.Parallel()
	want := Usage{Input: 80, Cached: 20, Output: 7}
	const google = `{"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":20,"candidatesTokenCount":3,"thoughtsTokenCount":4,"totalTokenCount":107}}`
	for answer, want := range map[string]Usage{
		`event: message_start
data: {"message":{"usage":{"input_tokens":30,"cache_creation_input_tokens":50,"cache_read_input_tokens":20,"output_tokens":1}}}

data: {"usage":{"output_tokens":7}}
`: want,
		`data: {"response":{"usage":null}}
data: {"response":{"usage":{"input_tokens":100,"input_tokens_details":{"cached_tokens":20},"output_tokens":7}}}
`: want,
		`{
  "usage": {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 20}, "completion_tokens": 7}
}`: want,
		// Google names the cache only in its last part.
		`data: {"usageMetadata":{"promptTokenCount":100,"totalTokenCount":100}}` + "\r\n\r\ndata: " + google + "\r\n": want,
		"[{},\n" + google + "]": want,
		`data: {"delta":"cut short, with no \"usage\":{}"}` + "\n": {Input: 100, Output: 1},
	} {
		turn, _ := loneTurn(t, "codex", "")
		r := &http.Response{
			Request: httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", 400))),
			Body:    io.NopCloser(iotest.OneByteReader(strings.NewReader(answer))),
		}
		turn.meter(r)
		passed, err := io.ReadAll(r.Body)
		if r.Body.Close(); err != nil || string(passed) != answer || turn.usage() != want {
			t.Errorf("%s\ncounted %+v, want %+v (%v)", answer, turn.usage(), want, err)
		}
	}
}

func TestWhatAnEngineDoesNotPriceIsCappedInTokens(t *testing.T) {
	t.Parallel()
	turn, ctx := loneTurn(t, "claude", "")
	turn.MaxTokens = 1000
	turn.tally(func() { turn.metered.Input, turn.reported.Input = 5900, 5000 })
	if ctx.Err() != nil {
		t.Fatal("it was stopped for tokens that the engine prices")
	}
	if turn.tally(func() { turn.metered.Input = 6000 }); ctx.Err() == nil {
		t.Error("it was not stopped")
	}
}
