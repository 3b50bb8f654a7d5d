package store

import (
	"context"
	"errors"
	"time"

	"fsd/loop/store/internal/db"
)

// tend makes timed pokes and reaps lost jobs until ctx ends. Every node does so.
func (w *worker) tend(ctx context.Context) {
	var reaped time.Time
	for ctx.Err() == nil {
		every := w.Lease / 5
		next, err := w.pokeDue(ctx, every)
		if time.Since(reaped) >= every {
			reaped = time.Now()
			err = errors.Join(err, w.reap(ctx, w.Lease))
		}
		if err != nil && ctx.Err() == nil {
			w.Log.Error("cannot check for jobs that are due or lost", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-w.clock:
		case <-time.After(next):
		}
	}
}

// pokeDue pokes lanes whose time has come, and returns how long to wait for the next, up to most.
func (w *worker) pokeDue(ctx context.Context, most time.Duration) (time.Duration, error) {
	lanes, err := w.read.TimedLanes(ctx)
	if err != nil || len(lanes) == 0 {
		return most, w.explain(err)
	}
	for _, lane := range lanes {
		if wait := time.Until(moment(lane.Due)); wait > 0 {
			return min(wait, most), nil
		}
		err := w.write(ctx, func(t *tx) error {
			return t.editLane(ctx, lane.Queue, lane.Key, func(l *laneEdit) {
				if l.Due == lane.Due {
					l.Due = 0
					l.poke(false)
				}
			})
		})
		if err != nil {
			return most, err
		}
	}
	return 0, nil
}

// A beat is one sign of life from a job.
type beat struct {
	job, n  int64
	running bool
}

func beatOf(l db.Lane) beat { return beat{l.Job, l.Beat, l.Running} }

// reap gives a new job to each lane whose own has been silent for patience.
func (w *worker) reap(ctx context.Context, patience time.Duration) error {
	lanes, err := w.read.TakenLanes(ctx)
	if err != nil {
		w.seen = nil // the others may have been cut off too
		return w.explain(err)
	}
	before := w.seen
	w.seen = map[beat]time.Time{}
	for _, lane := range lanes {
		if _, ours := w.running.Load(lane.Job); ours {
			continue
		}
		last := beatOf(lane)
		since, ok := before[last]
		if !ok {
			since = time.Now()
		}
		if w.seen[last] = since; time.Since(since) < patience {
			continue
		}
		err = errors.Join(err, w.write(ctx, func(t *tx) error {
			return t.editLane(ctx, lane.Queue, lane.Key, func(l *laneEdit) {
				if beatOf(l.Lane) != last {
					return
				}
				if l.Running {
					l.Crashes++
				}
				l.release(true)
			})
		}))
	}
	return err
}
