package interview

import (
	"regexp"

	"fsd/config"
	"fsd/loop"
)

type requirementsAnswer struct {
	Requirements string `json:"requirements,omitempty" jsonschema:"the whole of REQUIREMENTS.md, in Markdown"`
}

// Requirements asks for REQUIREMENTS.md, from the brief and the answers.
func Requirements(m Material) loop.Consult {
	return consult[requirementsAnswer](config.Interviewer, "Write the requirements", "requirements", page{Material: m})
}

var headingOrItem = regexp.MustCompile(`(?m)^(?:#+|[-*]|\d+\.) `)

// ReadRequirements returns the text of REQUIREMENTS.md.
func ReadRequirements(r *loop.Reply) (string, error) {
	var result requirementsAnswer
	text := decode(r, &result)
	if !headingOrItem.MatchString(text) { // a bare sentence is an apology, not a document
		text = unwrap(result.Requirements)
	}
	if text == "" {
		return "", lacking(r, "requirements")
	}
	return text + "\n", nil
}
