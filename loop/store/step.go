package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strconv"
	"time"

	"fsd/loop/store/internal/db"
)

// A State is how far a step has got.
type State string

// A step is queued, then running, then done, unless it is cancelled first.
const (
	Queued    State = "queued"
	Running   State = "running"
	Done      State = "done"
	Cancelled State = "cancelled"
)

// Active reports whether a step in this state has yet to end.
func (s State) Active() bool { return s == Queued || s == Running }

// A Step is one entry in a task's log: an agent's call, a test run, a decision.
type Step struct {
	ID                  int64 // rises in the order of insertion
	Project, Task, Kind string
	Key                 string // what makes it the same work, so that it is done once
	State               State
	Input, Result       []byte // JSON
	Engine, Model       string
	Spend               Spend
	Context, Window     int64 // tokens in the model's context, and how many fit

	Created, Started, Ended time.Time

	// Bundle is read by AddStep alone, and never filled in: see [Store.Bundle].
	Bundle []byte
}

func stepOf(r db.Step) Step {
	return Step{
		ID: r.ID, Project: r.Project, Task: r.Task, Kind: r.Kind, Key: r.Key, State: State(r.State),
		Input: r.Input, Result: r.Result, Engine: r.Engine, Model: r.Model,
		Spend: Spend{r.Cost, r.Tokens, r.Unpriced}, Context: r.ContextUsed, Window: r.ContextWindow,
		Created: moment(r.Created), Started: moment(r.Started), Ended: moment(r.Ended),
	}
}

// AddStep adds step to its task's log and pokes lane, if not nil, in the same
// transaction. A lane with no key gets the step's id. If the task already has
// an uncancelled step with this key, AddStep returns that and does nothing.
//
// Projects take turns: the more steps one has active, the further back in the
// queue its next one starts.
//
// A step with no state is queued. Any spend that it arrives with is the
// task's alone, and is not added to today's.
func (s *Store) AddStep(ctx context.Context, step Step, lane *Lane) (_ Step, added bool, err error) {
	step.State = cmp.Or(step.State, Queued)
	row := db.AddStepParams{
		Project: step.Project, Task: step.Task, Kind: step.Kind, Key: step.Key, State: string(step.State),
		Input: step.Input, Result: step.Result, Engine: step.Engine, Model: step.Model,
		Cost: step.Spend.Cost, Tokens: step.Spend.Tokens, Unpriced: step.Spend.Unpriced,
		ContextUsed: step.Context, ContextWindow: step.Window,
		Created: cmp.Or(millis(step.Created), now()), Started: millis(step.Started),
	}
	write := s.write
	if !step.State.Active() {
		row.Ended = cmp.Or(millis(step.Ended), now())
		write = s.writeDurably
	}
	var stored db.Step
	err = write(ctx, s.ifHeld(ctx, func(t *tx) (err error) {
		// Taking the id first also keeps other nodes from adding the same step.
		if row.ID, err = t.newID(ctx); err != nil {
			return err
		}
		stored, err = t.StepByKey(ctx, db.StepByKeyParams{Project: step.Project, Task: step.Task, Key: step.Key})
		if added = errors.Is(err, sql.ErrNoRows); !added {
			t.quiet = true
			return err
		}
		if stored, err = t.AddStep(ctx, row); err != nil {
			return err
		}
		if err := t.addBundle(ctx, row.ID, step.Bundle); err != nil || lane == nil {
			return err
		}
		active, err := t.CountActiveSteps(ctx, step.Project)
		if err != nil {
			return err
		}
		return t.editLane(ctx, lane.Queue, cmp.Or(lane.Key, strconv.FormatInt(row.ID, 10)), func(l *laneEdit) {
			l.poke(lane.Urgent)
			l.turns = active - 1
		})
	}))
	if err != nil {
		return Step{}, false, err
	}
	return stepOf(stored), added, nil
}

// Step returns one step, or [ErrNotFound].
func (s *Store) Step(ctx context.Context, id int64) (Step, error) {
	row, err := s.read.Step(ctx, id)
	return stepOf(row), s.explain(err)
}

// Steps returns a task's log, oldest first, with its cancelled steps.
func (s *Store) Steps(ctx context.Context, project, task string) ([]Step, error) {
	rows, err := s.read.Steps(ctx, project, task)
	return each(rows, stepOf), s.explain(err)
}

// ActiveSteps returns the queued and running steps of a project, or of all if it is "".
func (s *Store) ActiveSteps(ctx context.Context, project string) ([]Step, error) {
	rows, err := s.read.ActiveSteps(ctx, project)
	return each(rows, stepOf), s.explain(err)
}

// DoneSteps returns the finished steps with this key in any of a project's tasks, oldest first.
func (s *Store) DoneSteps(ctx context.Context, project, key string) ([]Step, error) {
	rows, err := s.read.DoneSteps(ctx, project, key)
	return each(rows, stepOf), s.explain(err)
}

// StartStep marks a step as running, even one that a crash left so. It refuses
// if the step has ended, or if the job that ctx belongs to has lost its lease.
func (s *Store) StartStep(ctx context.Context, id int64) (ok bool, err error) {
	err = s.write(ctx, func(t *tx) error {
		if held, err := s.fence(ctx, t); !held {
			return err
		}
		n, err := t.StartStep(ctx, id, now())
		if ok = n > 0; !ok {
			return err
		}
		return t.DropOpenRequests(ctx, id) // whoever asked is gone
	})
	return ok && err == nil, err
}

// FinishStep records a step's result and commits, and pokes then unless it has
// no queue, all or nothing. It refuses as StartStep does. The work has been paid
// for, so it is recorded even if ctx has ended or the database is briefly away.
func (s *Store) FinishStep(ctx context.Context, id int64, result, bundle []byte, then Lane) (ok bool, err error) {
	s.flushOrLog(ctx)
	err = s.insist(ctx, s.writeDurably, func(ctx context.Context, t *tx) error {
		ok = false
		if held, err := s.fence(ctx, t); !held {
			return err
		}
		n, err := t.EndStep(ctx, db.EndStepParams{ID: id, State: string(Done), Ended: now(), Result: result})
		if ok = n > 0; !ok {
			return err
		}
		if err := t.addBundle(ctx, id, bundle); err != nil {
			return err
		}
		if err := t.letGo(ctx, id); err != nil || then.Queue == "" {
			return err
		}
		return t.poke(ctx, then)
	})
	return ok && err == nil, err
}

// CancelStep ends a step that has not finished, which frees its key. What it spent stays spent.
func (s *Store) CancelStep(ctx context.Context, id int64) error {
	return s.writeHeld(ctx, func(t *tx) error {
		if _, err := t.EndStep(ctx, db.EndStepParams{ID: id, State: string(Cancelled), Ended: now()}); err != nil {
			return err
		}
		return t.letGo(ctx, id)
	})
}

// letGo drops what a step holds only while it runs.
func (t *tx) letGo(ctx context.Context, id int64) error {
	if err := t.DropReservation(ctx, id); err != nil {
		return err
	}
	return t.DropOpenRequests(ctx, id)
}

func (t *tx) addBundle(ctx context.Context, id int64, bundle []byte) error {
	if len(bundle) == 0 {
		return nil
	}
	return t.AddBundle(ctx, id, bundle)
}

// Bundle returns the commits that a step finished with, or nil if none are kept.
func (s *Store) Bundle(ctx context.Context, id int64) ([]byte, error) {
	bundle, err := s.read.Bundle(ctx, id)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return bundle, s.explain(err)
}

// DropBundles deletes the bundles of a task whose commits are safe elsewhere.
func (s *Store) DropBundles(ctx context.Context, project, task string) error {
	return s.writeHeld(ctx, func(t *tx) error { return t.DropBundles(ctx, project, task) })
}
