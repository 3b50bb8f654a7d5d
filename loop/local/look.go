package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"fsd/loop"
)

// resume picks up where the last run ended, however it did.
func (r *run) resume(ctx context.Context) (err error) {
	for r.lock.unfinished() {
		held, err := r.takeTurn(ctx)
		if err == nil && !held {
			err = sleep(ctx, 20*time.Millisecond)
		}
		if err != nil && r.lock.unfinished() { // one that was given up is the task's to explain
			return err
		}
	}
	r.lock.release()
	if r.now, err = r.see(ctx); err != nil {
		return err
	}
	r.ref = r.now.tip.Ref
	if reason, err := r.mirror.Unsupported(ctx, r.now.base); err != nil || reason != "" {
		return cmp.Or(err, errors.New(reason))
	}
	if err := r.lock.userIsBusy(); err != nil {
		return err
	}
	if err := r.loadRecords(ctx); err != nil {
		return err
	}
	if err := r.loadBoard(ctx); err != nil {
		return err
	}
	for _, id := range r.Approve {
		if ok, err := r.approve(ctx, id, r.user()); err != nil || !ok {
			return cmp.Or(err, fmt.Errorf("nothing called %q is waiting for approval; `fsd status` shows what is", id))
		}
	}
	for _, line := range slices.Concat(r.runner.Team().Accounts(), r.runner.Machine().Notes, r.now.Settings.Notes) {
		r.say("%s", line)
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// look reads what is true now, and acts on it. It waits for no step.
func (r *run) look(ctx context.Context) error {
	if err := r.refresh(ctx); err != nil {
		return err
	}
	if err := r.listen(ctx); err != nil {
		return err
	}
	if planned, err := r.planGoals(ctx); err != nil || !planned {
		return err
	}
	if err := r.readPlan(ctx); err != nil {
		return err
	}
	answers := r.readAnswers()
	for _, t := range r.tasks {
		if t.begun() && r.scope.wants(t) {
			if err := r.advance(ctx, t, answers[t.key]); err != nil {
				return err
			}
		}
	}
	if r.held {
		r.waiting = true
		r.lock.release()
		return nil
	}
	// A slot that a ready task has left is filled after it lands, so that the next starts from its work.
	if err := r.land(ctx); err != nil || r.again {
		return err
	}
	switch {
	case slices.ContainsFunc(r.tasks, r.scope.wants) || r.waiting:
		return r.pick(ctx)
	case r.scope.whole:
		return r.finish(ctx)
	}
	r.complete = true
	return nil
}

// refresh reads the branch and the files that steer the run.
func (r *run) refresh(ctx context.Context) error {
	now, err := r.see(ctx)
	if err != nil {
		return err
	}
	if now.tip.Ref != r.ref {
		return fmt.Errorf("the work tree has left %s; go back to it, or start `fsd dev` again to work on %s", tip{Ref: r.ref}.name(), now.tip.name())
	}
	r.now = now
	return nil
}

// describe is a task as the loop is told of it.
func (r *run) describe(t *task) loop.Task {
	return loop.Task{
		Key: t.key, Title: t.Title, Body: t.Body, Plan: r.file, Base: r.now.base,
		Agreed: t.record.Agreed, Paused: r.held || t.Stopped, Patient: r.patient(t), Feedback: r.feedback,
	}
}

// patient reports whether a conflict of the task's should wait, as work on the same
// files is about to land. Otherwise n tasks on one file would take n² rounds.
func (r *run) patient(t *task) bool {
	return !t.resolving && slices.ContainsFunc(r.tasks, func(u *task) bool {
		return u != t && u.begun() && !u.blocked && (u.resolving || slices.Contains(r.line, u)) &&
			(t.touches == nil || slices.ContainsFunc(t.touches, func(file string) bool { return slices.Contains(u.touches, file) }))
	})
}

func (r *run) advance(ctx context.Context, t *task, answers []loop.Feedback) (err error) {
	described := r.describe(t)
	described.Feedback = slices.Concat(described.Feedback, answers)
	before := t.state.Head
	s, err := r.runner.Advance(ctx, r.now.Project, described)
	// Starting a run is a person's word, and so renews what the last one gave up on.
	if err == nil && t.state.Action == "" && (s.Action == loop.Stuck || s.Action == loop.Stopped || s.Unchanged) {
		if err = r.runner.Renew(ctx, r.now.Project, described, r.began.String()); err == nil {
			s, err = r.runner.Advance(ctx, r.now.Project, described)
		}
	}
	if err != nil {
		return err
	}
	t.state, t.note, t.offered = s, "", false
	t.blocked = t.blocked && s.Action == loop.Ready
	if s.Head != before {
		changes, err := r.mirror.Changes(ctx, s.Footing, s.Head)
		if err != nil {
			return err
		}
		t.touches = make([]string, len(changes))
		for i, c := range changes {
			t.touches[i] = c.Path
		}
	}
	resolving := s.Purpose == loop.Resolve || t.resolving && (t.working() || s.Action == loop.Ready)
	r.again = r.again || t.resolving && !resolving
	t.resolving = resolving
	r.waiting = r.waiting || t.working() || s.Action == loop.Postponed && passes(s.Cause)
	return r.present(ctx, t)
}

// working reports whether the task holds one of the run's slots.
func (t *task) working() bool {
	a := t.state.Action
	return t.begun() && (a == loop.Develop || a == loop.Check || a == loop.CheckBase)
}

// passes reports whether a delay ends by itself, so that a run should wait it out.
func passes(c loop.Cause) bool { return c == loop.CauseQuota || c == loop.CauseAllowance }

// why is the reason for where a task stands, with what the user can do about it.
func (t *task) why() string {
	s := t.state
	reason := s.Reason
	switch {
	case t.note != "":
		reason = t.note
	case s.Action == loop.Paused && t.Stopped:
		reason = "it stands below @STOP"
	case s.Unchanged:
		if said := loop.Line(s.Question, 200); said != "" {
			reason += " (" + said + ")"
		}
		reason += "; tick its box if it is done, or say more in the plan"
	case s.Action == loop.Ask:
		reason += ": " + loop.Line(s.Question, 200) + " (answer in " + questionsFile + ")"
	}
	if len(s.Refused) > 0 && (s.Action == loop.Stuck || s.Action == loop.Ask) {
		reason += fmt.Sprintf("; the sandbox refused %s, which `sandbox.hosts` in the machine's settings would allow", loop.List(s.Refused, 3))
	}
	return reason
}
