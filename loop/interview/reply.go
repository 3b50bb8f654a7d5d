package interview

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"fsd/loop"
)

// wrapped matches a whole answer in a code block, with a few words of chat around it.
var wrapped = regexp.MustCompile("(?s)\\A(?:(?:\\pL[^\n]*)?\n){0,4}`{3,}(?:markdown|md|json)?\n(.*)\n`{3,}(?:\n(?:\\pL[^\n]*)?){0,4}\\z")

// cutShort begins the output of a command that printed more than is kept.
const cutShort = "[…]\n"

// decode reads a reply's JSON into result, even JSON that was only printed.
// If there is none, it returns the reply's text.
func decode(r *loop.Reply, result any) (text string) {
	if r.JSON != nil && json.Unmarshal(r.JSON, result) == nil {
		return ""
	}
	if strings.Contains(r.Text, preamble) || strings.HasPrefix(r.Text, cutShort) {
		return ""
	}
	text = unwrap(r.Text)
	if json.Valid([]byte(text)) {
		_ = json.Unmarshal([]byte(text), result) // fields of the wrong type stay empty
		return ""
	}
	return text
}

// unwrap returns an agent's Markdown, plain and out of its code block.
func unwrap(text string) string {
	text = strings.TrimSpace(loop.Plain(strings.TrimPrefix(text, "\ufeff")))
	if m := wrapped.FindStringSubmatch(text); m != nil {
		return strings.TrimSpace(m[1])
	}
	return text
}

// lacking is the error for a reply that does not hold what was asked for.
func lacking(r *loop.Reply, what string) error {
	said := cmp.Or(string(r.JSON), r.Text)
	if strings.HasPrefix(said, cutShort) {
		return fmt.Errorf("the agent gave no %s: it printed too much to keep, so it must write its answer to $FSD_RESULT", what)
	}
	if said == "" || strings.Contains(said, preamble) {
		return fmt.Errorf("the agent gave no %s (%s)", what, cmp.Or(r.Problem, "it said nothing"))
	}
	return fmt.Errorf("the agent gave no %s; it said: %s", what, loop.Line(said, 200))
}

// A remark is a string, or an object that has one under a likely name.
type remark struct {
	Persona, Text, Body string
}

func (r *remark) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &r.Text) == nil {
		return nil
	}
	var o struct{ Persona, Text, Question, Title, Body string }
	err := json.Unmarshal(data, &o)
	*r = remark{o.Persona, cmp.Or(o.Question, o.Title, o.Text), o.Body}
	return err
}
