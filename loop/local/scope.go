package local

import (
	"context"

	"fsd/loop"
	"fsd/loop/plan"
	"fsd/loop/store"
)

// A scope is the part of the plan that a run may spend money on.
type scope struct {
	whole bool
	named map[string]bool // the keys of tasks that a person retried, corrected or approved
	added map[string]bool // the ids of tasks that were made from a goal
}

func newScope(whole bool) scope { return scope{whole, map[string]bool{}, map[string]bool{}} }

// hear widens the scope to what a message asks for.
func (s *scope) hear(m store.Message) {
	switch m.Kind {
	case loop.MessageRun:
		s.whole = true
	case loop.MessageRetry, loop.MessageSay, MessageApprove:
		s.named[m.Task] = true
	}
}

// wants reports whether a task is open and in the scope. A correction starts no task: it waits for one that does.
func (s *scope) wants(t *task) bool {
	return t.State == plan.Open && (s.whole || s.added[t.ID] || t.begun() && s.named[t.key])
}

// cancelUnwanted ends the steps of tasks that were ticked, put off or taken out of
// the plan, and those that an earlier run left under way outside this one's scope.
func (r *run) cancelUnwanted(ctx context.Context) error {
	active, err := r.db.ActiveSteps(ctx, r.ID())
	if err != nil {
		return err
	}
	begun := map[string]*task{}
	for _, t := range r.tasks {
		if t.begun() {
			begun[t.key] = t
		}
	}
	for _, s := range active {
		switch t := begun[s.Task]; {
		case r.records[s.Task] == nil: // the planner's, the tester's or a chat's
		case t == nil:
			err = r.runner.Forget(ctx, r.ID(), s.Task)
		case !r.scope.wants(t):
			err = r.db.CancelStep(ctx, s.ID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
