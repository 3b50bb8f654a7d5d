package interview

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/plan"
)

// A Draft is a plan as the planner wrote it. [Draft.Settle] makes it fit to save.
type Draft struct {
	Plan    string   `json:"plan,omitempty" jsonschema:"the whole of PLAN.md, in Markdown"`
	Notes   string   `json:"notes,omitempty" jsonschema:"what to add to CLAUDE-NOTES.md, in Markdown"`
	Tools   []string `json:"tools,omitempty" jsonschema:"the programs that must be installed to build and test the project, as typed in a shell, such as go or npm"`
	Summary string   `json:"summary,omitempty" jsonschema:"a few plain sentences for the project's owner"`
}

// Plan asks for a plan and its notes or, given [Material.Prose], for that as a checklist.
func Plan(m Material) loop.Consult {
	if m.Prose != "" {
		return consult[Draft](config.Planner, "Rewrite as a checklist", "checklist", page{Material: m})
	}
	return consult[Draft](config.Planner, "Write the plan", "plan", page{Material: m})
}

// ReadPlan returns a draft that has at least one task.
func ReadPlan(r *loop.Reply) (Draft, error) {
	d, err := ReadRevision(r, Draft{})
	if err == nil && d.Plan == "" {
		err = lacking(r, "plan with a task in it")
	}
	return d, err
}

// Revision asks for a person's changes to a draft. The planner may answer without changing anything.
func Revision(m Material, d Draft, request string) loop.Consult {
	return consult[Draft](config.Planner, "Revise the plan", "revision", page{Material: m, Draft: d, Text: request})
}

// Mending is [Revision] for the faults that [ReadCriticism] returned.
func Mending(m Material, d Draft, faults string) loop.Consult {
	return Revision(m, d, render("mending", faults))
}

// ReadRevision returns d with whatever the reply gives anew, and the reply's own summary.
func ReadRevision(r *loop.Reply, d Draft) (Draft, error) {
	var result struct {
		Draft
		Tasks []remark
	}
	text := decode(r, &result)
	if p, err := plan.Parse([]byte(text)); err == nil && len(p.Tasks) == 0 {
		result.Summary, text = cmp.Or(result.Summary, text), ""
	}
	text = cmp.Or(unwrap(result.Plan), text)
	if text == "" && len(result.Tasks) > 0 {
		var tasks []plan.Task
		for _, t := range result.Tasks {
			tasks = append(tasks, plan.Task{Title: loop.Plain(t.Text), Body: loop.Plain(t.Body)})
		}
		listed, err := plan.Add([]byte("# Plan\n"), "", tasks...)
		if err != nil {
			return d, fmt.Errorf("the agent's plan cannot be read: %w", err)
		}
		text = strings.TrimSpace(string(listed))
	}
	switch p, err := plan.Parse([]byte(text)); {
	case err != nil:
		return d, fmt.Errorf("the agent's plan cannot be read: %w", err)
	case len(p.Tasks) > 0:
		d.Plan = text + "\n"
	case text != "" || result.Summary == "":
		return d, lacking(r, "plan with a task in it")
	}
	if len(result.Tools) > 0 {
		d.Tools = result.Tools
	}
	d.Notes, d.Summary = cmp.Or(unwrap(result.Notes), d.Notes), strings.TrimSpace(loop.Plain(result.Summary))
	return d, nil
}

type criticismAnswer struct {
	Verdict  string `json:"verdict,omitempty" jsonschema:"approve or revise"`
	Findings []struct {
		Text string `json:"text" jsonschema:"the fault, and the change that mends it"`
	} `json:"findings,omitempty"`
}

// Criticism asks for a draft's faults, at high effort. Engine names who is
// asked, as [Critic] does; empty means the planner's own, starting fresh.
func Criticism(m Material, d Draft, engine string) loop.Consult {
	q := consult[criticismAnswer](config.Planner, "Criticise the plan", "criticism", page{Material: m, Draft: d})
	q.Engine, q.Effort = engine, "high"
	return q
}

var noFault = regexp.MustCompile(`(?i)^\W*(?:approved?|ok|lgtm|none|no (?:findings|faults))\W*$`)

// ReadCriticism returns the faults, for [Mending], or "" if there are none.
func ReadCriticism(r *loop.Reply) (string, error) {
	var result struct {
		Verdict, Summary string
		Findings         []remark
	}
	text := decode(r, &result)
	var faults []string
	for _, f := range result.Findings {
		if line := loop.Line(f.Text, 2000); line != "" {
			faults = append(faults, "- "+line)
		}
	}
	switch {
	case len(faults) > 0:
		return strings.Join(faults, "\n"), nil
	case result.Verdict == "revise" && result.Summary != "":
		return loop.Plain(result.Summary), nil
	case noFault.MatchString(cmp.Or(result.Verdict, text)), result.Findings != nil:
		return "", nil
	case text == "":
		return "", lacking(r, "verdict on the plan")
	}
	return text, nil
}

type goalAnswer struct {
	Tasks []struct {
		Title string `json:"title" jsonschema:"one line, in the imperative"`
		Body  string `json:"body,omitempty" jsonschema:"the files concerned, the behaviour, and the test that shows it, in Markdown with no checkbox"`
	} `json:"tasks,omitempty"`
}

// Goal asks for the tasks that reach one goal in an existing codebase.
func Goal(goal string) loop.Consult {
	return consult[goalAnswer](config.Planner, "Plan a goal", "goal", page{Text: goal})
}

// ReadGoal returns at least one open task, fit for [plan.Add].
func ReadGoal(r *loop.Reply) ([]plan.Task, error) {
	d, err := ReadPlan(r)
	if err != nil {
		return nil, err
	}
	p, err := plan.Parse([]byte(d.Plan))
	if err != nil {
		return nil, err
	}
	tasks := slices.DeleteFunc(p.Tasks, func(t plan.Task) bool { return t.State != plan.Open })
	if len(tasks) == 0 {
		return nil, lacking(r, "open task")
	}
	for i, t := range tasks {
		tasks[i].Title = t.Markdown // plan.Add writes a title as it stands
	}
	return tasks, nil
}
