package interview

import (
	"regexp"
	"slices"
	"strings"

	"fsd/config"
	"fsd/loop"
)

// MaxQuestions is the length at which an interview ends, whatever the agent wants.
const MaxQuestions = 25

// A Persona is an expert in whose name questions are asked.
type Persona struct {
	ID    string // as the files spell it
	Name  string
	Cares string
}

// Personas lists the seven experts.
var Personas = []Persona{
	{"TECHNICAL_ARCHITECT", "Technical architect", "scope, the parts of the system, language and platform, outside services, scale"},
	{"UX_EXPERT", "UX expert", "who uses it, what they do first and most, what they see when something fails"},
	{"DBA", "Database administrator", "what is stored, how it relates, how much there is, what must never be lost"},
	{"SOFTWARE_ENGINEER", "Software engineer", "rules and edge cases, interfaces, how to tell that it works"},
	{"FRONTEND_DEVELOPER", "Frontend developer", "screens or output, devices, accessibility, look"},
	{"DEVOPS_ENGINEER", "DevOps engineer", "where it runs, how it is installed, configured, watched and updated"},
	{"SECURITY_EXPERT", "Security expert", "who may do what, secrets, personal data, hostile input"},
}

// personaOf returns the persona that goes by an id or a name.
func personaOf(name string) (Persona, bool) {
	name = strings.TrimSpace(name)
	i := slices.IndexFunc(Personas, func(p Persona) bool {
		return strings.EqualFold(p.ID, name) || strings.EqualFold(p.Name, name)
	})
	if i < 0 {
		return Persona{"SOFTWARE_ENGINEER", "Software engineer", ""}, false
	}
	return Personas[i], true
}

// A Question is one line, asked in a persona's name.
type Question struct {
	Persona string `json:"persona,omitempty" jsonschema:"the id of the expert who asks"`
	Text    string `json:"question,omitempty" jsonschema:"one short question, on one line"`
}

// Asker returns the name of the question's persona, as people read it.
func (q Question) Asker() string {
	p, _ := personaOf(q.Persona)
	return p.Name
}

type questionsAnswer struct {
	Questions []Question `json:"questions,omitempty"`
	Done      bool       `json:"done,omitempty" jsonschema:"true, with no questions, when the interview is over"`
}

// Questions asks for the next n questions, given the answers so far.
func Questions(m Material, n int) loop.Consult {
	p := page{Material: m, Want: n, Experts: Personas}
	p.Asked, p.Voices = Tally(m.Answers)
	return consult[questionsAnswer](config.Interviewer, "Ask questions", "questions", p)
}

var (
	spoken   = regexp.MustCompile(`(?i)^[-*#\s]*(?:Q?\d+[.:)]? +)?(?:[*\[]*([a-z_ ]+)[*\]]*:[* ]*|\[([a-z_ ]+)\] +)?(.*)`)
	finished = regexp.MustCompile(`(?i)^\W*(?:done|(?:interview[ _])?complete)\W*$`)
)

// ReadQuestions returns the questions to ask, or none if the interview is over.
func ReadQuestions(r *loop.Reply) ([]Question, error) {
	var result struct {
		Questions         []remark
		Persona, Question string
		Done              bool
	}
	text := decode(r, &result)
	var questions []Question
	for _, q := range slices.Concat(result.Questions, []remark{{Persona: result.Persona, Text: result.Question}}, spokenIn(text)) {
		if line := loop.Line(q.Text, 1000); line != "" {
			p, _ := personaOf(q.Persona)
			questions = append(questions, Question{p.ID, line})
		}
	}
	if len(questions) == 0 && !result.Done && result.Questions == nil && !finished.MatchString(text) {
		return nil, lacking(r, "question")
	}
	return questions, nil
}

// spokenIn returns the lines of plain text that ask something.
func spokenIn(text string) (questions []remark) {
	for line := range strings.Lines(text) {
		if !strings.ContainsAny(line, "?？") {
			continue
		}
		m := spoken.FindStringSubmatch(line)
		if _, known := personaOf(m[1] + m[2]); known {
			line = m[3]
		}
		questions = append(questions, remark{Persona: m[1] + m[2], Text: line})
	}
	return questions
}
