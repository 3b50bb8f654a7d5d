package bot

import (
	"encoding/json"
	"strings"

	"fsd/bot/github"
	"fsd/loop/interview"
)

// A mark is the hidden end of everything that the App writes. It says what the
// thing is for, so that it is never written twice. docs/github.md has the format.
type mark struct {
	// On an issue.
	Task     *filing `json:"task,omitzero"`
	Overview string  `json:"overview,omitzero"` // the plan's path
	Problem  string  `json:"problem,omitzero"`  // a digest of the mistake in the settings
	Goal     int64   `json:"goal,omitzero"`     // the console's message that it came from

	// On a pull request.
	Issue   int    `json:"issue,omitzero"`
	Rolling bool   `json:"rolling,omitzero"`
	Shows   string `json:"shows,omitzero"` // a digest of what its text is about
	Wrote   string `json:"wrote,omitzero"` // a digest of that text, which tells a person's edit

	// On a pull request or a comment: the head that /approve is for from here on.
	Presents string `json:"presents,omitzero"`

	// On a comment or a review.
	Status    *record              `json:"status,omitzero"`
	To        []string             `json:"to,omitzero"`        // the remarks that it answers
	Once      string               `json:"once,omitzero"`      // names a thing that is said only once
	Reviews   int64                `json:"reviews,omitzero"`   // answering a cancel, or presenting: reviews with lower ids approve nothing now
	Agreed    string               `json:"agreed,omitzero"`    // answering an approval that is not of a head: what it was for
	Questions []interview.Question `json:"questions,omitzero"` // of an interview's round
	Includes  string               `json:"includes,omitzero"`  // answering an include: the remark, and a digest of its text
}

const markStart, markEnd = "<!-- fsd:", " -->"

// end returns text with the mark after it. JSON writes > as an escape, so nothing in a mark can close it.
func (m mark) end(text string) string {
	return strings.TrimSpace(text) + "\n\n" + markStart + encode(m) + markEnd
}

// markOf returns the mark of a text, if the App wrote it. Only the last counts:
// the text before it may quote anyone.
func (b *Bot) markOf(author github.User, text string) (m mark) {
	if author.Login != b.self.Login {
		return m
	}
	if _, data := cutMark(text); json.Unmarshal([]byte(data), &m) != nil {
		return mark{}
	}
	return m
}

// cutMark returns a text without its last mark, and that mark's JSON.
func cutMark(text string) (rest, data string) {
	i := strings.LastIndex(text, markStart)
	if i < 0 {
		return text, ""
	}
	data, after, _ := strings.Cut(text[i+len(markStart):], markEnd)
	return strings.TrimSpace(strings.ReplaceAll(text[:i]+after, "\r\n", "\n")), data
}

// encode marshals this package's own types, which cannot fail.
func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}
