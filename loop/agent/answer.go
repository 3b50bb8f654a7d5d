package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

const (
	answerInMessage = "\n\nEnd your last message with your answer: one JSON object that fits this schema.\n\n%s\n"
	nudge           = "Your answer could not be used: %s. Change nothing more, and give your answer now."
)

// checkAnswer puts the last turn's answer in the result, or why there is none.
func (t *turn) checkAnswer() {
	if t.Schema == nil {
		return
	}
	t.locked(func() {
		r := &t.result
		answer := bytes.TrimSpace(bytes.TrimPrefix(t.answer, []byte("\uFEFF")))
		// A command's output is no answer: it may only be echoing its prompt.
		if len(answer) == 0 && t.engine.Kind != "command" {
			answer = lastObject(r.Text)
		}
		r.JSON, r.Problem = answer, ""
		if err := fits(answer, t.Schema); err != nil {
			r.JSON, r.Problem = nil, clip(err.Error(), 500)
		}
	})
}

func fits(answer []byte, schema *jsonschema.Schema) error {
	if len(answer) == 0 {
		return errors.New("the agent gave no JSON answer")
	}
	var value any
	if err := json.Unmarshal(answer, &value); err != nil {
		return fmt.Errorf("the answer is not JSON: %w", err)
	}
	resolved, err := schema.Resolve(nil)
	if err == nil {
		err = resolved.Validate(value)
	}
	if err != nil {
		return fmt.Errorf("the answer does not fit its schema: %w", err)
	}
	return nil
}

// lastObject returns the last outermost JSON object in text, or nil. Only the
// last counts, since an agent may quote a verdict before it gives its own.
func lastObject(text string) (last json.RawMessage) {
	for {
		start := strings.IndexByte(text, '{')
		if start < 0 {
			return last
		}
		text = text[start:]
		var found json.RawMessage
		var broken *json.SyntaxError
		switch err := json.NewDecoder(strings.NewReader(text)).Decode(&found); {
		case err == nil:
			last, text = found, text[len(found):]
		case errors.As(err, &broken):
			if strings.Contains(text[:min(int(broken.Offset), len(text))], `":`) {
				last = nil // a later answer, though a broken one
			}
			text = text[max(broken.Offset-1, 1):]
		default: // cut short
			return nil
		}
	}
}
