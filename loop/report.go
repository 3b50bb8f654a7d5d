package loop

import (
	"cmp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// A Report is what the developer said at the end of a call, and what fsd made of its work.
type Report struct {
	said
	Session string   `json:",omitzero"`
	Heard   []string `json:",omitzero"` // the console messages that reached it while it ran
	// Rejected says why its work was not committed to the branch. Scrap is that work.
	Rejected string `json:",omitzero"`
	Scrap    string `json:",omitzero"`
}

// said is the developer's result. Nothing in it is evidence.
type said struct {
	Outcome string `json:"outcome" jsonschema:"changed, no_change, question (you need a decision) or blocked"`
	Summary string `json:"summary,omitempty" jsonschema:"what changed and why, over the whole task; or your question, or what blocks you"`
	Title   string `json:"title,omitempty" jsonschema:"a title for the whole change, in the style of the repository's history"`
	Commit  string `json:"commit,omitempty" jsonschema:"a commit message for this round's changes"`
	Replies []struct {
		ID   string `json:"id"`
		Text string `json:"text"`
	} `json:"replies,omitempty" jsonschema:"a short reply to each comment, by its id"`
	Split     []string `json:"split,omitempty" jsonschema:"if the task is too big for one change: the tasks to split it into"`
	FollowUps []string `json:"follow_ups,omitempty" jsonschema:"work that you found and left, as task titles"`
	Ideas     []string `json:"ideas,omitempty"`
	Notes     string   `json:"notes,omitempty" jsonschema:"conclusions about the architecture, only if you were asked for them"`
	Skill     *Skill   `json:"skill,omitempty" jsonschema:"only if a comment repeats a correction from another task"`
}

var reportSchema = SchemaOf[said](map[string][]any{"outcome": {"changed", "no_change", "question", "blocked"}})

// SchemaOf returns the schema of an agent's result, with the given fields held
// to their values. Further fields are allowed, as every engine's results may have some.
func SchemaOf[T any](enums map[string][]any) *jsonschema.Schema {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		panic(err)
	}
	var loosen func(*jsonschema.Schema)
	loosen = func(s *jsonschema.Schema) {
		if s.Properties != nil {
			s.AdditionalProperties = nil
		}
		for _, p := range s.Properties {
			loosen(p)
		}
		if s.Items != nil {
			loosen(s.Items)
		}
	}
	loosen(schema)
	for field, values := range enums {
		schema.Properties[field].Enum = values
	}
	return schema
}

func (r *Report) asks() bool { return r.Outcome == "question" || r.Outcome == "blocked" }

// question is the text to put to a person.
func (r *Report) question() string {
	if len(r.Split) == 0 {
		return r.Summary
	}
	return r.Summary + "\n\nA way to split it:\n\n- [ ] " + strings.Join(r.Split, "\n- [ ] ")
}

func (r *Report) replyTo(feedbackID string) string {
	for _, reply := range r.Replies {
		if reply.ID == feedbackID {
			return cmp.Or(reply.Text, r.Summary)
		}
	}
	return r.Summary
}
