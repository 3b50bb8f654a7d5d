package loop

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"slices"
	"strings"

	"fsd/config"
)

// tested is the tester's result, on a whole plan or on how to test a project.
type tested struct {
	Verdict  string   `json:"verdict"`
	Summary  string   `json:"summary,omitempty"`
	Commands []string `json:"commands,omitempty" jsonschema:"the shell commands that build and test the project, if you were asked for them"`
	Tasks    []string `json:"tasks,omitempty" jsonschema:"for each criterion that fails, the title of a task that would meet it"`
}

var testedSchema = SchemaOf[tested](map[string][]any{"verdict": {"pass", "fail"}})

// foundGate returns the commands that the tester found for a project that has
// no other gate, and asks for them if it hasn't. Known is false while it works.
func (r *Runner) foundGate(ctx context.Context, p Project) (commands []string, known bool, err error) {
	if p.Settings.Test.CI || len(gateAt(ctx, p, p.Trunk, p.Settings.Test, nil).commands) > 0 {
		return nil, true, nil
	}
	if ok, err := r.db.Get(ctx, p.ID, "gate", &commands); ok || err != nil {
		return commands, ok, err
	}
	// An answer of "none" holds until the project gains something that looks like tests.
	signs := testSigns(ctx, p)
	if len(signs) == 0 {
		return nil, true, nil
	}
	_, prompt, err := page{}.render("tester")
	if err != nil {
		return nil, false, err
	}
	q := Consult{Role: config.Tester, Title: "Find the test command", Prompt: prompt, Schema: testedSchema}
	reply, err := r.Consult(ctx, p, "gate "+Digest(signs), q)
	if failure := new(Failure); errors.As(err, &failure) {
		return nil, failure.Cause == "", nil
	}
	if reply == nil {
		return nil, false, err
	}
	var answer tested
	if json.Unmarshal(reply.JSON, &answer) != nil || len(answer.Commands) == 0 {
		return nil, true, nil
	}
	return answer.Commands, true, r.db.Put(ctx, p.ID, "gate", answer.Commands)
}

// testSigns lists the kinds of thing in a project's top folder from which a
// tester might work out a command. Where there is only prose, it isn't asked.
func testSigns(ctx context.Context, p Project) []string {
	entries, _ := p.Mirror.List(ctx, p.Trunk, "") // an unreadable tree fails the step that needs it
	var signs []string
	for _, e := range entries {
		switch ext := path.Ext(e.Name); {
		case e.Name[0] == '.' || e.Name == "docs" || e.Name == "LICENSE" || ext == ".md" || ext == ".txt":
		case e.Mode.IsDir() || isTest(e.Name) || ext == "" && (e.Mode&0o111 != 0 || strings.HasSuffix(e.Name, "file")):
			signs = append(signs, e.Name)
		default:
			signs = append(signs, ext)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(signs)))
}

// Acceptance is the tester's verdict on a finished plan.
type Acceptance struct {
	Passed  bool
	Summary string
	Tasks   []string // what would meet the criteria that fail
}

// Accept has the tester check a plan's acceptance criteria on a commit, once
// for each key. It returns nil while the tester works; errors are as for [Runner.Consult].
func (r *Runner) Accept(ctx context.Context, p Project, key, commit string, criteria []string) (*Acceptance, error) {
	_, prompt, err := page{Criteria: criteria}.render("tester")
	if err != nil {
		return nil, err
	}
	q := Consult{Role: config.Tester, Title: "Check the acceptance criteria", Commit: commit, Prompt: prompt, Schema: testedSchema, Runs: true}
	reply, err := r.Consult(ctx, p, key, q)
	if reply == nil {
		return nil, err
	}
	var answer tested
	if json.Unmarshal(reply.JSON, &answer) != nil {
		return nil, &Failure{Message: "the tester gave no verdict: " + reply.Problem}
	}
	return &Acceptance{Passed: answer.Verdict == "pass", Summary: answer.Summary, Tasks: answer.Tasks}, nil
}
