package loop

import (
	"context"
	"encoding/json"

	"fsd/config"
	"fsd/loop/agent"
)

// maxReviewed is the most bytes of a diff that go in the reviewer's prompt. It reads the rest in its clone.
const maxReviewed = 120 << 10

// A Review is the reviewer's verdict on one head.
type Review struct {
	Verdict  string    `json:"verdict"`
	Summary  string    `json:"summary,omitempty"`
	Findings []Finding `json:"findings,omitempty"`
}

// A Finding is one thing that the reviewer noticed.
type Finding struct {
	Path     string `json:"path,omitempty"`
	Line     int    `json:"line,omitempty" jsonschema:"in the new file"`
	Blocking *bool  `json:"blocking,omitempty" jsonschema:"true only if the change must not merge as it is"`
	Text     string `json:"text"`
}

var reviewSchema = SchemaOf[Review](map[string][]any{"verdict": {"approve", "revise"}})

// Blocking returns the findings that must be dealt with. One that doesn't say goes with the verdict.
func (r *Review) Blocking() []Finding {
	var blocking []Finding
	for _, f := range r.Findings {
		if f.Blocking != nil && *f.Blocking || f.Blocking == nil && r.Verdict == "revise" {
			blocking = append(blocking, f)
		}
	}
	return blocking
}

// Approves reports whether the change may go on: the reviewer said so, and found nothing that blocks.
func (r *Review) Approves() bool { return r.Verdict == "approve" && len(r.Blocking()) == 0 }

// review asks a fresh agent, which can change nothing, for a verdict on the head.
func (j *job) review(ctx context.Context) (Result, error) {
	page := j.page(ctx)
	var err error
	if page.Diff, page.DiffCut, err = j.p.Mirror.Diff(ctx, j.In.Footing, j.In.Head, maxReviewed); err != nil {
		return Result{}, err
	}
	call := agent.Call{Role: config.Reviewer, Schema: reviewSchema}
	if call.System, call.Prompt, err = page.render("reviewer"); err != nil {
		return Result{}, err
	}
	answer, err := j.read(ctx, j.In.Head, call, false)
	if err != nil {
		return Result{}, err
	}
	review := new(Review)
	if answer.JSON == nil || json.Unmarshal(j.r.scrubJSON(answer.JSON), review) != nil {
		return Result{}, &Failure{Message: "the reviewer gave no verdict: " + answer.Problem}
	}
	return Result{Review: review}, nil
}
