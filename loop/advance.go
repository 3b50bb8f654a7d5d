package loop

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"fsd/loop/store"
)

// Advance starts whatever the task needs next, and returns where it stands.
// It never waits for a step. Calls for one project must not overlap; a
// repeated call, also after a crash, starts nothing twice.
func (r *Runner) Advance(ctx context.Context, p Project, t Task) (State, error) {
	for {
		c, err := r.open(ctx, p, t)
		if err != nil {
			return State{}, err
		}
		moved, err := c.catchUp(ctx)
		if err != nil {
			return State{}, err
		}
		if moved {
			continue
		}
		if err := c.gather(ctx); err != nil {
			return State{}, err
		}
		d := Next(c.facts)
		if err := c.act(ctx, d); err != nil {
			return State{}, err
		}
		if d.Action != Update {
			return c.state(ctx, d)
		}
	}
}

// open reads a task's log, and makes sure that this machine has its commits.
func (r *Runner) open(ctx context.Context, p Project, t Task) (*cycle, error) {
	steps, err := Log(ctx, r.db, p.ID, t.Key)
	if err != nil {
		return nil, err
	}
	return &cycle{history: fold(steps), r: r, p: p, t: t}, r.unbundle(ctx, p.Mirror, steps)
}

// catchUp writes down what happened outside the log, and reports whether anything had.
func (c *cycle) catchUp(ctx context.Context) (bool, error) {
	if len(c.steps) == 0 && !c.t.Ledger.empty() {
		return true, c.note(ctx, KindRestore, Result{Ledger: &c.t.Ledger, Head: c.t.Published, Seen: c.t.Published})
	}
	if moved, err := c.readMessages(ctx); moved || err != nil {
		return moved, err
	}
	return c.seeBranch(ctx)
}

// Pushed notes that the driver has just moved the task's branch to t.Published.
// Until then, a person who takes that push back can't be told from a push still to make.
func (r *Runner) Pushed(ctx context.Context, p Project, t Task) error {
	c, err := r.open(ctx, p, t)
	if err == nil {
		_, err = c.seeBranch(ctx)
	}
	return err
}

// seeBranch writes down a move of the published branch that needs no merge, and reports whether there was one.
func (c *cycle) seeBranch(ctx context.Context) (bool, error) {
	pushed := c.t.Published
	if s, _ := c.last(0, ofKind(KindDevelop)); pushed == "" || pushed == c.seen || s.Active() {
		return false, nil
	}
	// With nothing unpublished, the branch is the work, whatever a person did to it.
	adopt := c.head == "" || c.head == c.seen || c.head == pushed
	var err error
	if !adopt {
		if adopt, err = c.p.Mirror.IsAncestor(ctx, c.head, pushed); err != nil {
			return false, err
		}
	}
	if adopt {
		return true, c.note(ctx, KindSee, Result{Head: pushed, Seen: pushed})
	}
	// fsd's own push, of a head that it has since built on.
	if i := slices.IndexFunc(c.steps, func(s Step) bool { return s.Out.Head == pushed }); i >= 0 &&
		!slices.ContainsFunc(c.steps[i:], func(s Step) bool { return s.Kind == KindSee }) {
		return true, c.note(ctx, KindSee, Result{Seen: pushed})
	}
	return false, nil
}

func (l Ledger) empty() bool {
	return l.Spent == store.Spend{} && l.Checked == "" && l.Halted == "" && l.Footing == ""
}

func (c *cycle) act(ctx context.Context, d Decision) error {
	for i, s := range c.steps {
		if s.Active() && !c.wants(s, d) {
			if err := c.r.cancel(ctx, s.ID); err != nil {
				return err
			}
			c.steps[i].State = store.Cancelled
		}
	}
	switch d.Action {
	case Develop:
		if c.facts.Working == "" {
			return c.develop(ctx, d.Purpose)
		}
	case Update:
		return c.update(ctx, d)
	case CheckBase:
		if c.facts.Base == Unknown {
			return c.test(ctx, c.baseTrial)
		}
	case Check:
		return c.check(ctx)
	}
	return nil
}

// wants reports whether a step that is under way is still of use.
func (c *cycle) wants(s Step, d Decision) bool {
	switch {
	case d.Action == Stopped:
		return false
	case s.Kind == KindDevelop || s.Kind == KindConsult || d.Action == Paused:
		return true
	case d.Action == Develop:
		return false
	case s.Kind == KindReview || s.In.Purpose == TestProof:
		return c.facts.Gate != Red && slices.Contains(c.same, s.In.Head)
	}
	return s.In.Head == c.head
}

func (c *cycle) check(ctx context.Context) error {
	if c.facts.Gate == Unknown {
		if err := c.test(ctx, c.trial); err != nil {
			return err
		}
	}
	if c.facts.Review == Unknown {
		if err := c.start(ctx, KindReview, "", c.input("")); err != nil {
			return err
		}
	}
	if c.proof != nil {
		return c.test(ctx, c.proof)
	}
	return nil
}

// test starts a run of the gate. The first run of a trial has the trial's own key, by which other tasks find it.
func (c *cycle) test(ctx context.Context, trial *Trial) error {
	in := Input{Project: c.p, Title: c.t.Title, Purpose: trial.Purpose, Head: c.head, Trial: trial}
	if slices.ContainsFunc(c.steps, func(s Step) bool { return s.Key == trial.Key }) {
		return c.start(ctx, KindTest, "", in)
	}
	return c.start(ctx, KindTest, trial.Key, in)
}

func (c *cycle) update(ctx context.Context, d Decision) error {
	j, message := join{Merge: Merge{Ours: c.head}}, "Run the checks a second time"
	if d.Purpose != Repair {
		j, message = *c.join, "Merge the base branch"
	}
	out := Result{Footing: j.Footing, Seen: j.Seen, Merge: &j.Merge}
	if j.Seen != "" {
		out.Merge, message = nil, "Build on what was pushed to the branch" // new code: no approval survives it
	}
	merged, err := j.Merge.run(ctx, c.p.Mirror)
	if err != nil {
		return err
	}
	message = c.p.SignOff(ctx, message)
	if out.Head, err = c.p.Mirror.CommitTree(ctx, merged.Tree, message, c.p.Author, time.Time{}, j.Merge.parents()...); err != nil {
		return err
	}
	bundle, err := c.p.Mirror.Bundle(ctx, out.Head, j.Merge.parents()...)
	if err != nil {
		return err
	}
	return c.r.record(ctx, c.p.ID, c.t.Key, KindUpdate, c.nextKey(), Input{Head: c.head, Purpose: d.Purpose}, out, bundle)
}

func (c *cycle) input(why Purpose) Input {
	b := c.p.Settings.Budget
	return Input{
		Project: c.p, Title: c.t.Title, Body: c.t.Body, Purpose: why,
		Head: c.head, Footing: c.footing, Earlier: c.earlier(),
		Allowance: store.Spend{Cost: b.Task - c.used.Cost, Unpriced: b.TaskTokens - c.used.Unpriced},
	}
}

// nextKey names a step by its place in the log, so that two looks at the same log add it once.
func (c *cycle) nextKey() string { return fmt.Sprint(len(c.steps)) }

func (c *cycle) start(ctx context.Context, kind, key string, in Input) error {
	lane := store.Lane{Queue: queueOf(kind), Urgent: c.t.Urgent || len(c.feedback) > 0}
	step := store.Step{Project: c.p.ID, Task: c.t.Key, Kind: kind, Key: cmp.Or(key, c.nextKey()), State: store.Queued, Input: encode(in)}
	step, _, err := c.r.db.AddStep(ctx, step, &lane)
	c.steps = append(c.steps, Step{Step: step, In: in})
	return err
}

func (c *cycle) note(ctx context.Context, kind string, out Result) error {
	return c.r.record(ctx, c.p.ID, c.t.Key, kind, c.nextKey(), Input{Head: c.head}, out, nil)
}

// record adds a step that is already done, unless the log has one with that key.
func (r *Runner) record(ctx context.Context, project, task, kind, key string, in Input, out Result, bundle []byte) error {
	_, _, err := r.db.AddStep(ctx, store.Step{
		Project: project, Task: task, Kind: kind, Key: key, State: store.Done,
		Input: encode(in), Result: encode(out), Bundle: bundle,
	}, nil)
	return err
}

func (c *cycle) state(ctx context.Context, d Decision) (State, error) {
	s := State{
		Decision: d, Head: c.head, Footing: c.footing, Same: c.same, history: c.history,
		Busy:    slices.ContainsFunc(c.steps, Step.Active),
		RedBase: c.facts.Base == Red, Barred: c.facts.Barred != "", Leaked: c.leaked,
		Ledger: Ledger{
			Spent: c.spent, Used: c.used, Rounds: c.rounds, Seconds: int(c.elapsed.Seconds()),
			Footing: c.footing, Checked: c.checked, Updates: newest(c.updates, 50), Stopped: c.stopped != "",
		},
	}
	if step, ok := c.last(0, func(s Step) bool { return s.State == store.Done && s.In.Project.ID != "" }); ok {
		s.Refused = step.Out.Refused
	}
	switch d.Action {
	case Ready:
		s.Ledger.Checked = c.head
	case Stuck:
		s.Ledger.Halted = d.Reason
	case Stopped:
		s.Ledger.Halted = c.stopped
	case Ask, Propose:
		s.Ledger.Halted, s.Unchanged = d.Reason, d.Action == Ask && !c.facts.Asked
		if last, ok := c.last(0, reported); ok {
			s.Question, s.QuestionID = last.Out.Report.question(), fmt.Sprint(last.ID)
		}
	case Postponed:
		s.Until, s.Cause = c.hold.Until, c.hold.Cause
		if err := c.r.db.PokeAt(ctx, LookAt(c.p.ID), s.Until); err != nil {
			return s, err
		}
	}
	s.Answers = c.answers(d)
	return s, nil
}

// answers returns the replies that are due. One that came with a commit waits
// until the commit has been checked, or is as good as it will get.
func (c *cycle) answers(d Decision) []Answer {
	var due []Answer
	settled := d.Action == Ready || d.Action == Stuck || d.Action == Ask
	for _, fb := range c.t.Feedback {
		s, ok := c.answer(fb.ID)
		if !ok || isMessage(fb.ID) {
			continue
		}
		if changed := s.Out.Head != "" || s.Out.Report.Rejected != ""; settled || !changed {
			due = append(due, Answer{To: fb, Text: s.Out.Report.replyTo(fb.ID), Changed: changed})
		}
	}
	return due
}
