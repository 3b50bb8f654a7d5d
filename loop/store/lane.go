package store

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"fsd/loop/store/internal/db"
)

// A Lane is a line of work that runs when poked, and never twice at once.
// Pokes that arrive before a run starts merge into it. Those that arrive
// during a run merge into one more.
type Lane struct {
	Queue  string // lower-case letters, digits, - and _
	Key    string
	Urgent bool // the next run goes ahead of the queue's others
}

// Poke asks for a run of lane that starts after now. It cuts short a back-off.
func (s *Store) Poke(ctx context.Context, lane Lane) error {
	return s.write(ctx, func(t *tx) error { return t.poke(ctx, lane) })
}

// PokeAt pokes lane at a later time. A lane keeps only its earliest such time,
// so a run should ask again for whatever it still waits for.
func (s *Store) PokeAt(ctx context.Context, lane Lane, at time.Time) error {
	if !at.After(time.Now()) {
		return s.Poke(ctx, lane)
	}
	return s.write(ctx, func(t *tx) error {
		return t.editLane(ctx, lane.Queue, lane.Key, func(l *laneEdit) {
			l.Urgent = l.Urgent || lane.Urgent && l.Job == 0
			l.pokeAt(at)
		})
	})
}

// Idle reports whether no lane is due or running, on any node.
// A lane that waits for a later time, or for a back-off to end, is not due.
func (s *Store) Idle(ctx context.Context) (bool, error) {
	n, err := s.read.CountBusyLanes(ctx, now())
	return n == 0 && err == nil, s.explain(err)
}

// Load counts the lanes of a queue.
type Load struct {
	Waiting, Running int
	Failing          int // those whose last run returned an error
}

// Loads returns the load of each queue that has any lanes.
func (s *Store) Loads(ctx context.Context) (map[string]Load, error) {
	rows, err := s.read.CountLanes(ctx)
	loads := map[string]Load{}
	for _, r := range rows {
		loads[r.Queue] = Load{int(r.Waiting), int(r.Running), int(r.Failing)}
	}
	return loads, s.explain(err)
}

func (t *tx) poke(ctx context.Context, lane Lane) error {
	return t.editLane(ctx, lane.Queue, lane.Key, func(l *laneEdit) { l.poke(lane.Urgent) })
}

// A laneEdit is a lane's row, being changed under its lock.
type laneEdit struct {
	db.Lane
	enqueue bool  // it needs a new job, in place of any that it has
	turns   int64 // how many turns that job lets others have first
}

func (l *laneEdit) poke(urgent bool) {
	switch {
	case l.Running:
		l.Again = true
	case l.Job == 0, urgent && !l.Urgent:
		l.enqueue = true
	}
	l.Urgent = l.Urgent || urgent
}

func (l *laneEdit) pokeAt(at time.Time) {
	if due := at.UnixMilli() + 1; l.Due == 0 || due < l.Due { // rounded up, so never early
		l.Due = due
	}
}

// release ends the lane's run, and starts another if it was poked meanwhile or again is set.
func (l *laneEdit) release(again bool) {
	l.enqueue = again || l.Again
	l.Job, l.Running, l.Again = 0, false, false
}

// editLane changes a lane and keeps River in step: a lane has at most one job,
// a job lasts only while its lane names it, and a lane with nothing to wait for
// is deleted. A job's id is never used again, so it also fences off stale runs.
func (t *tx) editLane(ctx context.Context, queue, key string, edit func(*laneEdit)) error {
	was, err := t.LockLane(ctx, queue, key)
	if err != nil {
		return err
	}
	l := laneEdit{Lane: was}
	edit(&l)

	if l.enqueue {
		opts := &river.InsertOpts{Queue: queue, MaxAttempts: 1, Priority: 2, ScheduledAt: placeInLine(l.turns)}
		if l.Urgent {
			opts.Priority = 1
		}
		inserted, err := t.jobs.InsertTx(ctx, t.sql, laneJob{l.Key}, opts)
		if err != nil {
			return err
		}
		l.Job = inserted.Job.ID
		t.wake = append(t.wake, queue)
	}
	if was.Job != 0 && was.Job != l.Job {
		if err := t.DeleteJob(ctx, was.Job); err != nil {
			return err
		}
	}
	if l.Due != 0 && l.Due != was.Due {
		t.wake = append(t.wake, wakeClock)
	}
	switch {
	case l.Job == 0 && l.Due == 0:
		return t.DeleteLane(ctx, queue, key)
	case l.Lane == was:
		return nil
	}
	return t.SaveLane(ctx, db.SaveLaneParams{
		Queue: queue, Key: key, Job: l.Job, Running: l.Running, Again: l.Again,
		Urgent: l.Urgent, Due: l.Due, Crashes: l.Crashes, Failures: l.Failures,
	})
}
