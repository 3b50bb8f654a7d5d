// Package interview leads from a brief to a plan: questions, requirements, a
// draft, its criticism and its revisions.
//
// Each step is a pure pair. One function builds a [loop.Consult] from the
// [Material], and another reads the [loop.Reply]:
//
//	[Questions]     [ReadQuestions]
//	[Requirements]  [ReadRequirements]
//	[Plan]          [ReadPlan]
//	[Criticism]     [ReadCriticism]
//	[Mending]       [ReadRevision]
//	[Revision]      [ReadRevision]
//	[Goal]          [ReadGoal]
//
// So the bot can run them in an issue, and package desk in a terminal. The
// readers take a loose answer wherever its meaning is clear (reply.go), and
// [Draft.Settle] keeps the promises that a prompt can only ask for.
// docs/planning.md lists the shapes.
package interview

import (
	"embed"
	"strings"
	"sync"

	template "github.com/DataDog/datadog-agent/pkg/template/text"

	"fsd/config"
	"fsd/loop"
)

// The documents' names. Each is looked for in any letter case.
const (
	BriefFile        = "BRIEF.md"
	QuestionsFile    = "QUESTIONS.md"
	SessionFile      = "INTERVIEW-SESSION.json"
	RequirementsFile = "REQUIREMENTS.md"
	PlanFile         = "PLAN.md"
)

// Material is what is known of a project so far. Any of it may be empty.
type Material struct {
	Brief        string
	Answers      string // in the form of QUESTIONS.md: see [AddAnswer]
	Requirements string
	Plan         string // the plan that is in force
	Prose        string // a plan of the owner's, to be rewritten as a checklist

	Dir       string   // the plan's folder, from the repository's root
	Gate      []string // the commands that test the project: see [loop.Project.Gate]
	Installed []string // see [Installed]
}

//go:embed prompts
var promptFiles embed.FS

var prompts = sync.OnceValue(func() *template.Template {
	funcs := template.FuncMap{"fence": loop.Fence, "code": loop.Code, "join": strings.Join, "script": Material.script}
	return template.Must(template.New("").Funcs(funcs).ParseFS(promptFiles, "prompts/*.md"))
})

// A page is what a template may draw on.
type page struct {
	Material
	Text    string // the goal, or the changes that are asked for
	Draft   Draft
	Want    int // questions
	Asked   int
	Voices  map[string]int
	Experts []Persona
}

// render panics on failure: the templates are embedded, and the tests render each.
func render(name string, data any) string {
	var b strings.Builder
	if err := prompts().ExecuteTemplate(&b, name, data); err != nil {
		panic(err)
	}
	return strings.TrimSpace(b.String()) + "\n"
}

// preamble opens every prompt. An agent that prints it is only echoing.
const preamble = "You are working for fsd, which builds software from a plan with coding agents. " +
	"The current folder is a throwaway clone of the project: read what you need, and change nothing, since only your answer is kept."

// consult asks for an answer of the shape T. No field of a shape is required,
// or a loose answer would be thrown away before it could be read.
func consult[T any](role config.Role, title, prompt string, p page) loop.Consult {
	return loop.Consult{Role: role, Title: title, System: preamble, Prompt: render(prompt, p), Schema: loop.SchemaOf[T](nil)}
}

// Continue makes q a turn of a conversation, so that the agent need not read
// the code again. Session is that of the last reply, if any, and news is what
// has been said since. Where it can't be resumed, q is put in full.
func Continue(q loop.Consult, session, news string) loop.Consult {
	q.Fresh = q.Prompt
	if session != "" {
		q.Session, q.Prompt = session, news
	}
	return q
}
