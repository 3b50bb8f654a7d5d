package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/a-h/templ"

	"fsd/loop"
	"fsd/loop/store"
)

// A task is one task's story so far.
type task struct {
	card
	Tab       string
	Steerable bool // it is a driver's open task, and not the planner's or a chat's log
	Steps     []loop.Step
	Shown     loop.Step // whose transcript is open
	Pinned    bool      // a person chose it; otherwise the page follows the work
	Unread    []string  // corrections that have no answer yet
	Changes   loop.Changes
}

func (s *Server) task(r *http.Request, f *frame) (templ.Component, error) {
	ctx, p, key := r.Context(), f.Project, r.PathValue("task")
	steps, err := loop.Log(ctx, p.db(), p.ID, key)
	if err != nil {
		return nil, err
	}
	c, err := p.db().Card(ctx, p.ID, key)
	t := task{Tab: r.URL.Query().Get("tab"), Steps: steps, Steerable: err == nil && c.Stage != loop.StageDone}
	if errors.Is(err, store.ErrNotFound) && len(steps) > 0 {
		c = store.Card{Project: p.ID, Task: key, Title: cmp.Or(steps[0].In.Title, key)}
	} else if err != nil {
		return nil, err
	}
	t.card, f.Title = card{c, p}, c.Title

	id, _ := strconv.ParseInt(r.URL.Query().Get("step"), 10, 64) // no step has the id 0
	if t.Shown, t.Pinned = last(steps, func(s loop.Step) bool { return s.ID == id }); !t.Pinned {
		t.Shown = followed(steps)
	}
	messages, err := p.db().Messages(ctx, p.ID)
	for _, m := range messages {
		if m.Task == key && m.Kind == loop.MessageSay {
			t.Unread = append(t.Unread, m.Text)
		}
	}
	if err == nil && t.Tab == "changes" {
		_, err = p.db().Get(ctx, p.ID, loop.ChangesKey(key), &t.Changes)
	}
	return taskPage(t), err
}

func last(steps []loop.Step, fits func(loop.Step) bool) (loop.Step, bool) {
	for _, s := range slices.Backward(steps) {
		if fits(s) {
			return s, true
		}
	}
	return loop.Step{}, false
}

// followed returns the step most worth watching: an agent at work, else any
// running step, else the last agent to have spoken.
func followed(steps []loop.Step) loop.Step {
	for _, fits := range []func(loop.Step) bool{
		func(s loop.Step) bool { return s.State == store.Running && s.Kind != loop.KindTest },
		func(s loop.Step) bool { return s.State == store.Running },
		func(s loop.Step) bool { return isJob(s) && s.State == store.Done && s.Kind != loop.KindTest },
		isJob,
	} {
		if s, ok := last(steps, fits); ok {
			return s
		}
	}
	return loop.Step{}
}

// isJob reports whether a step has a transcript.
func isJob(s loop.Step) bool {
	return slices.Contains([]string{loop.KindDevelop, loop.KindReview, loop.KindTest, loop.KindConsult}, s.Kind)
}

// lastSummary returns the developer's last word, which is its question if it has one.
func lastSummary(steps []loop.Step) string {
	if s, ok := last(steps, func(s loop.Step) bool { return s.Out.Report != nil }); ok {
		return s.Out.Report.Summary
	}
	return ""
}

// spend sums the steps, which run ahead of the card while an agent works.
func (t task) spend() (sum store.Spend) {
	for _, s := range t.Steps {
		sum = sum.Add(s.Spend)
	}
	if t.Spend.Cost > sum.Cost {
		return t.Spend
	}
	return sum
}

// gauge returns the step whose context is shown.
func (t task) gauge() (loop.Step, bool) {
	if t.Shown.Context > 0 {
		return t.Shown, true
	}
	return last(t.Steps, func(s loop.Step) bool { return s.Context > 0 })
}

func (t task) body() string {
	s, _ := last(t.Steps, func(s loop.Step) bool { return s.In.Body != "" })
	return s.In.Body
}

func (t task) review() *loop.Review {
	s, _ := last(t.Steps, func(s loop.Step) bool { return s.Out.Review != nil })
	return s.Out.Review
}

// gate returns the last test of the change itself.
func (t task) gate() (loop.Step, bool) {
	return last(t.Steps, func(s loop.Step) bool {
		return s.Out.Gate != nil && purposeOf(s) != loop.TestProof && purposeOf(s) != loop.TestBase
	})
}

// version changes whenever a step is added or ends.
func (t task) version() (v string) {
	for _, s := range t.Steps {
		v += fmt.Sprint(s.ID, s.State)
	}
	return v
}

func (t task) stepPath(s loop.Step) string { return fmt.Sprint(t.path(), "?step=", s.ID) }

func purposeOf(s loop.Step) loop.Purpose {
	if s.In.Trial != nil {
		return s.In.Trial.Purpose
	}
	return s.In.Purpose
}

var (
	purposeNames = map[loop.Purpose]string{
		loop.Sketch: "Sketch an approach", loop.Correct: "Revise", loop.Fix: "Fix", loop.Resolve: "Resolve conflicts", loop.Repair: "Fix a check",
		loop.TestBase: "Test the base", loop.TestProof: "Test without the change", loop.TestLanding: "Test the merge", loop.TestAhead: "Test the merge",
	}
	kindNames = map[string]string{
		loop.KindUpdate: "Updated the branch", loop.KindSee: "The branch moved", loop.KindDrop: "Failed on the base",
		loop.KindStop: "Stopped", loop.KindRenew: "Retried", loop.KindRestore: "Restored", loop.KindSecret: "The push was refused",
	}
)

func stepName(s loop.Step) string {
	switch {
	case s.In.Consult != nil:
		return loop.Capital(string(s.In.Consult.Role))
	case s.Kind == loop.KindDevelop, s.Kind == loop.KindTest:
		return cmp.Or(purposeNames[purposeOf(s)], loop.Capital(s.Kind))
	}
	return cmp.Or(kindNames[s.Kind], loop.Capital(s.Kind))
}

// ending says how a step went, and in which colour.
func ending(s loop.Step) (text, tone string) {
	switch out := s.Out; {
	case s.State == store.Running:
		return "running", "busy"
	case s.State != store.Done:
		return string(s.State), "idle"
	case out.Failure != nil:
		return "did not finish", "bad"
	case out.Gate != nil && len(out.Gate.Runs) == 0:
		return "no tests", "warn"
	case out.Gate != nil && purposeOf(s) == loop.TestProof && out.Gate.Passed():
		return "passed all the same", "warn"
	case out.Gate != nil && purposeOf(s) == loop.TestProof:
		return "failed, as it should", "good"
	case out.Gate != nil && out.Gate.Passed():
		return "passed", "good"
	case out.Gate != nil:
		return "failed", "bad"
	case out.Review != nil && out.Review.Approves():
		return "approved", "good"
	case out.Review != nil:
		return "asked for changes", "warn"
	case out.Report != nil && out.Report.Rejected != "":
		return "not committed", "bad"
	case out.Report != nil && (out.Report.Outcome == "question" || out.Report.Outcome == "blocked"):
		return "asked a question", "warn"
	case isJob(s):
		return "done", "good"
	}
	return s.Out.Reason, "idle"
}
