package loop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"fsd/config"
	"fsd/loop/store"
)

// A cycle is one look at one task: its facts, and what acting on them takes.
type cycle struct {
	*history
	r     *Runner
	p     Project
	t     Task
	facts Facts

	same     []string
	feedback []Feedback // not yet acted on
	join     *join      // the merge that the branch needs
	hold     Failure    // what it is postponed by

	trial, baseTrial, proof *Trial
	gate, review            Step
}

// A join is a merge that a branch needs, and what making it settles.
type join struct {
	Merge   Merge
	Footing string `json:",omitzero"` // set when it takes in the base
	Seen    string `json:",omitzero"` // set when it takes in a person's push
}

// gather finds out what is true of the task. It reads no more than [Next] will ask about.
func (c *cycle) gather(ctx context.Context) error {
	f := &c.facts
	f.Stopped, f.Paused = cmp.Or(c.t.Withdraw, c.stopped), c.t.Paused
	f.Rounds, f.MaxRounds = c.rounds, c.p.Settings.Budget.Rounds
	f.Capped = capped(c.p.Settings.Budget, c.used)
	c.gatherDeveloper()
	if c.head == "" || f.Stopped != "" {
		return nil
	}
	var err error
	if c.same, err = same(ctx, c.p.Mirror, c.head, c.updates); err != nil {
		return err
	}
	if f.Working != "" || f.Paused {
		return nil
	}
	if err := c.gatherBase(ctx); err != nil || f.Behind != "" || f.Empty || f.Barred != "" {
		return err
	}
	if err := c.gatherChecks(ctx); err != nil {
		return err
	}
	c.gatherCI()
	return nil
}

func (c *cycle) gatherDeveloper() {
	f := &c.facts
	attempt, tried := c.last(0, ofKind(KindDevelop))
	if attempt.Active() {
		f.Working = attempt.In.Purpose
	}
	for _, fb := range c.t.Feedback {
		if _, done := c.answer(fb.ID); !done {
			c.feedback = append(c.feedback, fb)
			f.NewFeedback = f.NewFeedback || !tried || !attempt.In.Work.has(fb.ID)
		}
	}
	last, ok := c.last(0, reported)
	if ok && (last.In.Title != c.t.Title || last.In.Body != c.t.Body) {
		c.feedback = append(c.feedback, Feedback{ID: "reworded", Author: "a maintainer",
			Text: "The task was reworded. It now reads:\n\n" + c.t.Title + "\n\n" + c.t.Body})
	}
	f.Feedback = len(c.feedback)
	f.Failed, f.Redo = c.halted, c.leak
	c.suffer(ofKind(KindDevelop))

	sketched := ok && last.In.Purpose == Sketch
	f.Unagreed = c.p.Settings.Mode == config.ModePlan && !c.t.Agreed && c.head == ""
	f.Proposed = sketched
	recent, ok := c.last(c.renewed, reported)
	f.Asked = ok && !sketched && recent.Out.Report.asks()
	f.Empty = ok && !sketched && c.head == ""
	f.Started = c.head != "" || f.Empty
	if f.Unagreed || !tried || attempt.Active() {
		return
	}
	if last.Out.Report != nil {
		f.Redo = cmp.Or(last.Out.Report.Rejected, f.Redo)
		// An answer by `retry` is "go on as you think best".
		f.Unfinished = last.Out.Report.asks()
	}
	_, partial := c.last(c.worked, func(s Step) bool { return s.Kind == KindDevelop && s.Out.Head != "" })
	f.Unfinished = f.Unfinished || partial || attempt.Out.Failure != nil && attempt.Out.Head != ""
}

// suffer notes what the failures among the steps that ok accepts mean for the task.
func (c *cycle) suffer(ok func(Step) bool) {
	s, spent := c.trouble(ok)
	switch {
	case spent:
		c.facts.Failed = s.Out.Failure.Message
	case c.r.holds(s):
		c.hold, c.facts.Postponed = *s.Out.Failure, s.Out.Failure.Message
	}
}

// gatherBase finds what the work stands on, and whether it must take anything in.
func (c *cycle) gatherBase(ctx context.Context) error {
	update, err := c.findFooting(ctx)
	if err != nil {
		return err
	}
	if c.t.Published != "" && c.t.Published != c.seen {
		return c.joinPush(ctx)
	}
	changes, err := c.p.Mirror.Changes(ctx, c.footing, c.head)
	if err != nil {
		return err
	}
	c.facts.Empty, c.facts.Barred = len(changes) == 0, c.barred(ctx, changes)
	if c.footing == c.t.Base {
		return nil
	}
	merged, err := update.run(ctx, c.p.Mirror)
	if err != nil {
		return err
	}
	drop, dropped := c.last(0, ofKind(KindDrop))
	switch conflict := len(merged.Conflicts) > 0; {
	case conflict && c.t.Patient:
	case conflict || update.From != "" || c.t.Follow:
		return c.mustJoin(ctx, join{Merge: update, Footing: c.t.Base}, "its base has moved")
	case dropped && drop.In.Head == c.head:
		return c.mustJoin(ctx, join{Merge: update, Footing: c.t.Base}, "the tests failed on the base as it now stands")
	}
	return nil
}

// findFooting settles c.footing, and returns the merge that would take in the base.
func (c *cycle) findFooting(ctx context.Context) (Merge, error) {
	mirror, update := c.p.Mirror, Merge{Ours: c.head, Theirs: c.t.Base}
	if c.footing == c.t.Base && c.footing != "" {
		if in, err := mirror.IsAncestor(ctx, c.footing, c.head); in || err != nil {
			return update, err
		}
	}
	if c.footing != "" && has(ctx, mirror, c.footing) {
		inBase, err := mirror.IsAncestor(ctx, c.footing, c.t.Base)
		if err != nil {
			return update, err
		}
		if !inBase {
			if inHead, err := mirror.IsAncestor(ctx, c.footing, c.head); inHead || err != nil {
				update.From = c.footing
				return update, err
			}
		}
	}
	var err error
	c.footing, err = mirror.MergeBase(ctx, c.head, c.t.Base)
	return update, err
}

// joinPush brings together what a person pushed and work that they had not seen.
func (c *cycle) joinPush(ctx context.Context) error {
	merge := Merge{Ours: c.head, Theirs: c.t.Published}
	if c.seen != "" {
		added, err := c.p.Mirror.IsAncestor(ctx, c.seen, c.t.Published)
		if err != nil {
			return err
		}
		if !added {
			merge.From, merge.Replay = c.seen, true
		}
	}
	return c.mustJoin(ctx, join{Merge: merge, Seen: c.t.Published}, "someone pushed to the branch")
}

func (c *cycle) mustJoin(ctx context.Context, j join, why string) error {
	merged, err := j.Merge.run(ctx, c.p.Mirror)
	c.join, c.facts.Behind, c.facts.Conflicts = &j, why, merged.Conflicts
	return err
}

func (c *cycle) gatherChecks(ctx context.Context) (err error) {
	f := &c.facts
	isReview := func(s Step) bool { return s.Kind == KindReview && slices.Contains(c.same, s.In.Head) }
	f.Review, c.review = c.verdict(isReview)
	if slices.Contains(c.same, c.checked) && f.Review == Unknown {
		f.Review = Green
	}
	c.suffer(isReview)

	found, known, err := c.r.foundGate(ctx, c.p)
	if err != nil || !known {
		f.Gate = Pending
		return err
	}
	if c.trial, err = newTrial(ctx, c.p, Trial{Purpose: TestHead, Commit: c.head, Footing: c.footing, Found: found}); err != nil {
		return err
	}
	if f.Gate, c.gate, err = c.tested(ctx, c.trial); err != nil {
		return err
	}
	if f.Gate == Unknown && c.head == c.checked {
		f.Gate = Green
	}
	if f.Gate == Red {
		return c.gatherRedBase(ctx)
	}
	return c.gatherProof(ctx)
}

func (c *cycle) gatherRedBase(ctx context.Context) (err error) {
	f := &c.facts
	base := *c.trial
	base.Purpose = TestBase
	if c.baseTrial, err = newTrial(ctx, c.p, base); err != nil {
		return err
	}
	if f.Base, _, err = c.tested(ctx, c.baseTrial); err != nil || f.Base != Red {
		return err
	}
	if c.footing != c.t.Base {
		update := join{Merge: Merge{Ours: c.head, Theirs: c.t.Base}, Footing: c.t.Base}
		return c.mustJoin(ctx, update, "the tests failed on its base, which has since moved")
	}
	_, f.TriedOnRed = c.last(c.renewed, func(s Step) bool { return reported(s) && s.In.Work.RedBase })
	return nil
}

// gatherProof starts from the answer for an equivalent head, as a clean update changes no test.
func (c *cycle) gatherProof(ctx context.Context) error {
	if !c.t.Prove || slices.Contains(c.same, c.checked) {
		return nil
	}
	if s, ok := c.last(0, c.isProof); ok {
		c.facts.Proving = s.Active()
		return nil
	}
	proof := *c.trial
	proof.Purpose = TestProof
	trial, err := newTrial(ctx, c.p, proof)
	if err == nil && !trial.Empty {
		c.proof, c.facts.Proving = trial, true
	}
	return err
}

func (c *cycle) isProof(s Step) bool {
	return s.In.Purpose == TestProof && slices.Contains(c.same, s.In.Head)
}

// tested returns the gate's verdict on a trial, from this task's log or, if green, from any task's.
func (c *cycle) tested(ctx context.Context, trial *Trial) (Verdict, Step, error) {
	if trial.Empty {
		return Green, Step{}, nil
	}
	matches := func(s Step) bool { return s.Kind == KindTest && s.In.Trial.Key == trial.Key }
	c.suffer(matches)
	verdict, step := c.verdict(matches)
	if verdict != Unknown {
		return verdict, step, nil
	}
	// The developer's answer says nothing about the base, so that verdict does not lapse.
	if s, ok := c.last(c.renewed, matches); ok && s.finished() && trial.Purpose == TestBase {
		return Red, s, nil
	}
	others, err := c.r.db.DoneSteps(ctx, c.p.ID, trial.Key)
	for _, other := range others {
		if s, err := Decode(other); err == nil && s.passed() {
			return Green, s, nil
		}
	}
	return Unknown, Step{}, err
}

func (c *cycle) gatherCI() {
	if c.t.CI == nil || c.t.Published != c.head {
		return
	}
	f := &c.facts
	f.CI = c.t.CI.Name
	f.CIRerun = slices.ContainsFunc(c.updates, func(m Merge) bool { return m.Theirs == "" })
	_, f.CIDisputed = c.last(c.renewed, func(s Step) bool {
		return reported(s) && s.In.Purpose == Repair && s.In.Head == c.head
	})
}

// capped names the cap that a task has reached, if any.
func capped(b config.Budget, used store.Spend) string {
	switch {
	case b.Task-used.Cost < leastCost:
		return fmt.Sprintf("it has reached its budget of %s", Dollars(b.Task))
	case used.Unpriced >= b.TaskTokens:
		return fmt.Sprintf("it has reached its budget of %s tokens", Tokens(b.TaskTokens))
	}
	return ""
}

// holds reports whether a step's failure still bars another try. A restart
// lifts it, since the owner may have mended the login or raised the budget.
func (r *Runner) holds(s Step) bool {
	return s.Out.Failure != nil && time.Now().Before(s.Out.Failure.Until) && !s.Ended.Before(r.started)
}
