package loop

import (
	"context"
	"fmt"
	"slices"
	"time"

	"fsd/loop/store"
)

const (
	// maxRestarts is how often a moving base may restart one landing.
	maxRestarts = 3
	// quietBase is how long fsd then waits before it tries again by itself.
	quietBase = 15 * time.Minute
)

// A Landing is how far a task has got towards its base.
type Landing struct {
	// Tree is set once the gate is green on it. It is what the merge must make.
	Tree string
	// Dropped means that the task has left the line: it failed on the base as
	// it stands, or the base won't hold still. The next in line may go.
	Dropped bool
	Stuck   bool // it is dropped until a person renews it
	Reason  string
}

// Land tests the very tree that merging a Ready task into t.Base would make.
// The driver calls it for one task at a time on each base, at every look,
// until it returns a tree or drops the task; the merge itself is the driver's.
func (r *Runner) Land(ctx context.Context, p Project, t Task, s State) (Landing, error) {
	found, known, err := r.foundGate(ctx, p)
	if err != nil || !known {
		return Landing{Reason: "the tester is looking for the test command"}, err
	}
	c, trial, err := r.landing(ctx, p, t, Trial{Purpose: TestLanding, Commit: s.Head, Onto: t.Base, Found: found})
	if err != nil {
		return Landing{}, err
	}
	if trial == nil {
		return Landing{Dropped: true, Reason: "it conflicts with the base"}, nil
	}
	verdict, run, err := c.tested(ctx, trial)
	testing := Landing{Reason: "it is being tested on the base as it now stands"}
	switch {
	case err != nil || verdict == Pending:
		return testing, err
	case verdict == Green:
		return Landing{Tree: trial.Tree, Reason: "it passes on the base as it now stands"}, nil
	case verdict == Red:
		return Landing{Dropped: true, Reason: "the tests failed on the base as it now stands"}, c.drop(ctx, run)
	case c.facts.Failed != "":
		return Landing{Dropped: true, Stuck: true, Reason: "the tests could not be run: " + c.facts.Failed}, nil
	}
	if until, restless := c.restless(); restless {
		reason := fmt.Sprintf("the base moved %d times while the merge was being tested, so it waits for a quiet base: %.0f minutes, or until a retry", maxRestarts+1, quietBase.Minutes())
		return Landing{Dropped: true, Reason: reason}, r.db.PokeAt(ctx, LookAt(p.ID), until)
	}
	for _, stale := range c.steps {
		if stale.Active() && stale.Kind == KindTest {
			if err := r.cancel(ctx, stale.ID); err != nil {
				return Landing{}, err
			}
		}
	}
	return testing, c.test(ctx, trial)
}

// drop notes, once, that a landing's run has failed, and asks for the look that acts on that.
func (c *cycle) drop(ctx context.Context, run Step) error {
	if last, ok := c.last(0, ofKind(KindDrop)); ok && last.ID > run.ID && last.In.Head == c.head {
		return nil
	}
	if err := c.note(ctx, KindDrop, Result{}); err != nil {
		return err
	}
	return c.r.db.Poke(ctx, LookAt(c.p.ID))
}

// Foresee starts the landing test for a base that does not exist yet: the one
// that the tasks ahead will make if they all land. It returns the base after
// this task, or "" if it would conflict. A wrong guess costs only the test run,
// as results are kept by tree.
func (r *Runner) Foresee(ctx context.Context, p Project, t Task, s State, base string) (string, error) {
	found, _, err := r.foundGate(ctx, p)
	if err != nil {
		return "", err
	}
	c, trial, err := r.landing(ctx, p, t, Trial{Purpose: TestAhead, Commit: s.Head, Onto: base, Found: found})
	if err != nil || trial == nil {
		return "", err
	}
	verdict, _, err := c.tested(ctx, trial)
	if err == nil && verdict == Unknown && c.facts.Failed == "" {
		err = c.test(ctx, trial)
	}
	if err != nil || verdict == Red {
		return "", err
	}
	return scratch(ctx, p, trial.Tree, base)
}

// landing completes the trial of a task's commit merged onto a base. It is nil if they conflict.
func (r *Runner) landing(ctx context.Context, p Project, t Task, of Trial) (*cycle, *Trial, error) {
	c, err := r.open(ctx, p, t)
	if err != nil {
		return nil, nil, err
	}
	merge := Merge{Ours: of.Commit, Theirs: of.Onto}
	if merged, err := merge.run(ctx, p.Mirror); err != nil || len(merged.Conflicts) > 0 {
		return c, nil, err
	}
	of.Footing = of.Onto
	trial, err := newTrial(ctx, p, of)
	return c, trial, err
}

// restless reports whether this head's landing has restarted too often, and until when.
func (c *cycle) restless() (until time.Time, yes bool) {
	tries := 0
	for _, s := range c.steps[c.renewed:] {
		if s.In.Purpose == TestLanding && s.In.Head == c.head {
			tries, until = tries+1, s.Created.Add(quietBase)
		}
	}
	return until, tries > maxRestarts && time.Now().Before(until)
}

// Test runs the whole gate on a commit, under the log of the given key. Like a
// look, it does not wait: the verdict is Pending until a later call. The result
// is nil where there is no gate.
func (r *Runner) Test(ctx context.Context, p Project, key, commit string) (Verdict, *GateResult, error) {
	found, known, err := r.foundGate(ctx, p)
	if err != nil || !known {
		return Pending, nil, err
	}
	c, err := r.open(ctx, p, Task{Key: key, Title: "The tests"})
	if err != nil {
		return Unknown, nil, err
	}
	trial, err := newTrial(ctx, p, Trial{Purpose: TestWhole, Commit: commit, Found: found})
	if err != nil {
		return Unknown, nil, err
	}
	verdict, step, err := c.tested(ctx, trial)
	switch {
	case err != nil || verdict != Unknown:
		return verdict, step.Out.Gate, err
	case c.facts.Failed != "":
		return Red, &GateResult{Runs: []Run{{Command: "the sandbox", Output: c.facts.Failed}}}, nil
	}
	return Pending, nil, c.test(ctx, trial)
}

// Busy reports whether any step of the project is queued or running.
func (r *Runner) Busy(ctx context.Context, project string) (bool, error) {
	active, err := r.db.ActiveSteps(ctx, project)
	return slices.ContainsFunc(active, func(s store.Step) bool { return s.Project == project }), err
}
