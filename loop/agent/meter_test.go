package agent

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"fsd/config"
	"fsd/loop/agent/scripted"
	"fsd/loop/tooltest"
)

func TestEachVendorsAnswersAreMetered(t *testing.T) {
	t.Parallel()
	want := Usage{Input: 80, Cached: 20, Output: 7}
	const google = `{"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":20,"candidatesTokenCount":3,"thoughtsTokenCount":4,"totalTokenCount":107}}`
	for answer, want := range map[string]Usage{
		`event: message_start
data: {"message":{"usage":{"input_tokens":30,"cache_creation_input_tokens":50,"cache_read_input_tokens":20,"output_tokens":1}}}

data: {"usage":{"output_tokens":7}}
`: {Input: 80, Written: 50, Cached: 20, Output: 7},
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

func TestWritingTheCacheHasItsOwnPrice(t *testing.T) {
	t.Parallel()
	for price, want := range map[config.Price]float64{
		{Input: 4}:                2*4 + 1*5,
		{Input: 4, CacheWrite: 8}: 2*4 + 1*8,
	} {
		turn, _ := loneTurn(t, "codex", "")
		turn.engine.Price = price
		if turn.tally(func() { turn.metered = Usage{Input: 3e6, Written: 1e6} }); turn.usage().Cost != want {
			t.Errorf("at %+v it cost $%v, want $%v", price, turn.usage().Cost, want)
		}
	}
}

func TestWhatClaudesShellAsksTheModelCostsMoney(t *testing.T) {
	t.Parallel()
	tooltest.Program(t, "curl")
	const ask = `curl -s -d '{"messages":[{"role":"user","content":"hi"}]}' "$ANTHROPIC_BASE_URL/v1/messages" >/dev/null`
	b, _ := scriptedBench(t, "claude", scripted.Steps(scripted.Say("Done.")).
		When("once", scripted.Steps(scripted.Run(ask), scripted.Say("Done."))).
		When("for ever", scripted.Steps(scripted.Run("while "+ask+"; do :; done"))))

	// Every reply is of one size, so each costs what the first does.
	first := b.succeed(Call{Prompt: "go"})
	each := first.Usage.Cost
	if got := b.succeed(Call{Prompt: "once", Session: first.Session}).Usage.Cost; each == 0 || math.Abs(got-3*each) > 1e-9 {
		t.Errorf("three requests cost $%v, and one $%v", got, each)
	}
	r, failure := b.fail(Call{Prompt: "for ever", MaxCost: 5 * each, MaxTokens: 1e6}, Budget)
	if !strings.Contains(failure.Message, "$") || !r.Usage.Priced || r.Usage.Cost < 5*each-1e-9 {
		t.Errorf("stopped with %+v: %v", r.Usage, failure)
	}
}

func TestARequestThatIsGivenUpIsMetered(t *testing.T) {
	t.Parallel()
	tooltest.Program(t, "curl")
	asked := make(chan struct{})
	model := scripted.Start(t, func(scripted.Conversation) scripted.Move {
		close(asked)
		return scripted.Hang()
	})
	b := newBench(t, config.Engine{
		Kind: "command", BaseURL: model.URL + "/v1", Key: scripted.Key, KeyEnv: "MY_KEY",
		Command: `curl -s -d '{"messages":[]}' "$FSD_MODEL_URL/chat/completions" & until [ -e asked ]; do sleep 0.01; done; kill $!; sleep 600`,
	}, nil)
	go func() {
		<-asked
		write(t, b.spec.Dir+"/asked", "")
	}()
	if r, _ := b.fail(Call{MaxTokens: 1}, Budget); r.Usage.Input != 3 {
		t.Errorf("usage = %+v, want a token for four bytes", r.Usage)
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
