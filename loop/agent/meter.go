package agent

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// A meter counts the tokens in one answer of a model's API, as it passes through the proxy.
// That takes in what no engine reports: its side requests, and those of the agent's own commands.
type meter struct {
	io.ReadCloser
	turn    *turn
	asked   int64 // the request's size in bytes
	events  int64
	pending []byte // an unfinished line, or all of an answer that is not streamed
	counted Usage
}

func (t *turn) meter(r *http.Response) {
	if path := r.Request.URL.Path; !strings.HasSuffix(path, "/count_tokens") && !strings.HasSuffix(path, ":countTokens") {
		r.Body = &meter{ReadCloser: r.Body, turn: t, asked: r.Request.ContentLength}
	}
}

// Read counts before it returns, so the engine never knows of a token that the call doesn't.
func (m *meter) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	for piece := range bytes.Lines(p[:n]) {
		m.pending = append(m.pending, piece...)
		if !bytes.HasSuffix(piece, []byte("\n")) || m.pending[0] == '{' || m.pending[0] == '[' {
			continue
		}
		if data, ok := bytes.CutPrefix(m.pending, []byte("data:")); ok {
			m.events++
			m.count(data)
		}
		m.pending = m.pending[:0]
	}
	if err != nil {
		m.count(m.pending)
	}
	return n, err
}

// Close guesses at an answer that was cut short or gave no count, as it is paid for all the same.
func (m *meter) Close() error {
	if m.counted.Tokens() == 0 {
		m.note(Usage{Input: m.asked / bytesInAToken, Output: m.events})
	}
	return m.ReadCloser.Close()
}

const bytesInAToken = 4

func (m *meter) count(answer []byte) {
	if !bytes.Contains(answer, []byte(`"usage`)) {
		return
	}
	for _, part := range gjson.ParseBytes(answer).Array() { // one, unless Google sends a list
		m.note(tokensIn(part.Get("[usage,message.usage,response.usage,usageMetadata].0")))
	}
}

// note takes the answer's count so far, which an API may repeat or give in parts.
func (m *meter) note(to Usage) {
	was := m.counted
	if to.Input+to.Cached > 0 { // a later part may say that some of the input was cached
		m.counted.Input, m.counted.Cached, m.counted.Written = plausible(to.Input), to.Cached, to.Written
	}
	if m.counted.Output = max(was.Output, to.Output); m.counted == was {
		return
	}
	m.turn.tally(func() {
		all := &m.turn.metered
		all.Input += m.counted.Input - was.Input
		all.Cached += m.counted.Cached - was.Cached
		all.Written += m.counted.Written - was.Written
		all.Output += m.counted.Output - was.Output
	})
}

// tokensIn reads any vendor's count of one request.
func tokensIn(usage gjson.Result) Usage {
	// Some gateways give a count under two vendors' names.
	count := func(names ...string) (n int64) {
		for _, name := range names {
			n = max(n, plausible(usage.Get(name).Int()))
		}
		return n
	}
	output := count("output_tokens", "completion_tokens", "candidatesTokenCount")
	written := count("cache_creation_input_tokens", "input_tokens_details.cache_write_tokens", "prompt_tokens_details.cache_write_tokens")
	prompt := count("prompt_tokens", "promptTokenCount")
	if prompt == 0 { // Anthropic's input leaves out the cache, and OpenAI's doesn't
		prompt = count("input_tokens") + count("cache_creation_input_tokens") + count("cache_read_input_tokens")
	}
	cached := count("cache_read_input_tokens", "input_tokens_details.cached_tokens", "prompt_tokens_details.cached_tokens", "cachedContentTokenCount")
	// Google's output leaves out the model's thoughts, which are paid for as output.
	return Usage{Input: prompt - cached, Cached: cached, Written: written, Output: max(output, count("total_tokens", "totalTokenCount")-prompt)}
}
