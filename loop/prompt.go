package loop

import (
	"context"
	"embed"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	template "github.com/DataDog/datadog-agent/pkg/template/text"
	"go.yaml.in/yaml/v4"

	"fsd/loop/plan"
)

//go:embed prompts
var promptFiles embed.FS

// Each role's file defines "ROLE system", which stays the same from task to
// task so that providers can cache it, and "ROLE prompt".
var prompts = sync.OnceValue(func() *template.Template {
	funcs := template.FuncMap{"fence": Fence, "clip": Clip, "inc": func(i int) int { return i + 1 }}
	return template.Must(template.New("").Funcs(funcs).ParseFS(promptFiles, "prompts/*.md"))
})

// maxDoc is the most bytes of one document or skill that go in a prompt.
const maxDoc = 24 << 10

// A page is what a prompt's template may draw on.
type page struct {
	Input
	Skills []Skill
	Docs   []doc

	Resumed   bool
	Conflicts []string
	Places    []place
	Gate      []string
	House     houseStyle
	Diff      string
	DiffCut   bool
	Tasks     []plan.Task
	Criteria  []string
}

type doc struct{ Name, Text string }

// page starts a prompt with what the default branch tells every agent.
func (j *job) page(ctx context.Context) page {
	p := page{Input: j.In}
	add := func(name, text string) {
		if text != "" && !slices.ContainsFunc(p.Docs, func(d doc) bool { return d.Text == text }) {
			p.Docs = append(p.Docs, doc{name, text})
		}
	}
	for _, name := range []string{"CLAUDE.md", "AGENTS.md", "GEMINI.md"} {
		add(name, Clip(readDoc(ctx, j.p, name, "."), maxDoc))
	}
	for _, name := range []string{"BRIEF.md", "REQUIREMENTS.md", NotesFile} {
		add(name, Clip(readDoc(ctx, j.p, name, j.p.Docs...), maxDoc))
	}
	read := filesAt(ctx, j.p, j.p.Trunk)
	for _, id := range j.p.Settings.Skills {
		if src := read(SkillPath(id)); src != nil && skillID.MatchString(id) {
			skill := ParseSkill(id, src)
			skill.Text = Clip(skill.Text, maxDoc)
			p.Skills = append(p.Skills, skill)
		}
	}
	return p
}

func (p page) render(role string) (system, prompt string, err error) {
	var parts [2]strings.Builder
	for i, name := range []string{role + " system", role + " prompt"} {
		if t := prompts().Lookup(name); t != nil {
			if err := t.Execute(&parts[i], p); err != nil {
				return "", "", err
			}
		}
	}
	return strings.TrimSpace(parts[0].String()), strings.TrimSpace(parts[1].String()) + "\n", nil
}

// NotesFile holds what planners and megathinkers have concluded.
const NotesFile = "CLAUDE-NOTES.md"

// FindDoc returns the path of a document on the trunk, in any letter case, in the first of dirs that has it.
func (p Project) FindDoc(ctx context.Context, name string, dirs ...string) string {
	return plan.Find(name, dirs, func(dir string) []string {
		entries, _ := p.Mirror.List(ctx, p.Trunk, dir) // the folder need not exist
		names := make([]string, len(entries))
		for i, e := range entries {
			names[i] = e.Name
		}
		return names
	})
}

func readDoc(ctx context.Context, p Project, name string, dirs ...string) string {
	file := p.FindDoc(ctx, name, dirs...)
	if file == "" {
		return ""
	}
	return strings.TrimSpace(Plain(string(filesAt(ctx, p, p.Trunk)(file))))
}

// A Skill is a convention of the project's that every agent is told, once it is switched on.
type Skill struct {
	ID          string `json:"id" jsonschema:"short, lower case, with dashes"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Text        string `json:"text" jsonschema:"the rule, as an instruction"`
}

var skillID = regexp.MustCompile(`^\w[\w.-]{0,63}$`)

// SkillPath is where a repository keeps a skill.
func SkillPath(id string) string { return path.Join("skills", id, "SKILL.md") }

// ParseSkill reads a SKILL.md. Front matter that isn't YAML is left in the text.
func ParseSkill(id string, src []byte) Skill {
	skill := Skill{ID: id, Name: id, Text: strings.TrimSpace(Plain(strings.TrimPrefix(string(src), "\ufeff")))}
	if rest, ok := strings.CutPrefix(skill.Text, "---\n"); ok {
		front, text, closed := strings.Cut(rest, "\n---")
		about := struct{ Name, Description string }{Name: id}
		if closed && yaml.Unmarshal([]byte(front), &about) == nil {
			skill.Name, skill.Description, skill.Text = about.Name, about.Description, strings.TrimSpace(text)
		}
	}
	return skill
}

// File returns the skill as a SKILL.md.
func (s Skill) File() []byte {
	return []byte("---\nname: " + s.ID + "\ndescription: " + string(encode(Line(s.Description, 200))) + "\n---\n\n" + strings.TrimSpace(Plain(s.Text)) + "\n")
}
