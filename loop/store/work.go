package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/riverqueue/river"
)

// A Queue says how to run its lanes.
type Queue struct {
	Workers int // how many at once in this process; with none, it is left to others
	// Do runs a lane once. After an error it is run again, at growing intervals.
	Do func(context.Context, Job) error
	// Stubborn runs are too dear to drop when the database is out of reach. They
	// go on until another node is known to have their lane, and so may overlap its run.
	Stubborn bool
}

// A Job is one run of a lane.
type Job struct {
	Key      string
	Crashes  int // runs that died or panicked since the last that succeeded
	Failures int // runs that returned an error or panicked since then
}

// Work runs poked lanes until ctx ends or [Store.Drain] is called, and returns
// when its jobs have. Ending ctx cancels them; they run again at the next start,
// or on another node, and that counts as no crash. Only one process can work on
// a SQLite file: the second gets [ErrBusy].
func (s *Store) Work(ctx context.Context, queues map[string]Queue) error {
	if !s.Shared() {
		lock := flock.New(s.path + "-work.lock")
		if ok, err := lock.TryLock(); err != nil {
			return s.explain(err)
		} else if !ok {
			return s.explain(ErrBusy)
		}
		defer lock.Close()
	}
	w := &worker{Store: s, queues: queues, bell: newBell(), clock: make(chan struct{}, 1)}
	client, err := w.client(ctx)
	if err != nil {
		return err
	}
	s.onWake(w.wake)
	defer s.onWake(nil)

	// River and the leases must outlast ctx, to see the last jobs out.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	var tending sync.WaitGroup
	defer tending.Wait()
	defer stop()
	if !s.Shared() {
		// We hold the lock, so whoever took these lanes is gone.
		if err := w.reap(lasting, 0); err != nil {
			return err
		}
	}
	if err := client.Start(lasting); err != nil {
		return s.explain(err)
	}
	tending.Go(func() { w.tend(lasting) })
	select {
	case <-ctx.Done():
	case <-s.drained.Done():
	}
	return client.Stop(lasting)
}

// Drain makes Work start no more jobs, and return once the running ones have finished.
func (s *Store) Drain() { s.drain() }

// A worker is one call of Work.
type worker struct {
	*Store
	queues  map[string]Queue
	bell    *bell
	clock   chan struct{}      // a timed poke was set
	running sync.Map           // the ids of this process's jobs
	seen    map[beat]time.Time // when each of the others' jobs last showed life
}

// client returns a River client whose jobs run under ctx. Lanes do their own
// timing, retrying, rescuing and tidying, so River needs no leader for those.
func (w *worker) client(ctx context.Context) (*river.Client[*sql.Tx], error) {
	config := &river.Config{
		FetchCooldown:          river.FetchCooldownMin,
		FetchPollInterval:      10 * time.Second,
		JobTimeout:             -1,
		LeaderElectionDisabled: true,
		Logger:                 riverLog(w.Log),
		Queues:                 map[string]river.QueueConfig{},
		Workers:                river.NewWorkers(),
	}
	for name, q := range w.queues {
		if q.Workers > 0 {
			config.Queues[name] = river.QueueConfig{MaxWorkers: min(q.Workers, river.QueueNumWorkersMax)}
		}
	}
	river.AddWorker(config.Workers, river.WorkFunc(func(_ context.Context, j *river.Job[laneJob]) error {
		w.run(ctx, lease{w.Store, j.Queue, j.Args.Key, j.ID})
		return nil
	}))
	return river.NewClient(riverDriver{w.driver, w.bell}, config)
}

func (w *worker) wake(what string) {
	if what == wakeClock || what == wakeAll {
		nudge(w.clock)
	}
	for name := range w.queues {
		if what == name || what == wakeAll {
			w.bell.ring(name)
		}
	}
}

// run claims a lane, does its work and releases it. If the database fails on
// the way, the lane stays taken until it is reaped.
func (w *worker) run(ctx context.Context, held lease) {
	w.running.Store(held.job, true)
	defer w.running.Delete(held.job)

	var job Job
	var urgent bool
	claimed := w.edit(ctx, held, func(l *laneEdit) {
		job, urgent = Job{l.Key, int(l.Crashes), int(l.Failures)}, l.Urgent
		l.Running, l.Urgent = true, false
	})
	if !claimed {
		return
	}
	var err error
	stopped := ctx.Err() != nil || w.drained.Err() != nil
	if !stopped {
		jobCtx, release := held.keep(ctx, w.queues[held.queue].Stubborn)
		err = attempt(jobCtx, w.queues[held.queue], job)
		stopped = jobCtx.Err() != nil
		release()
	}
	wait := backOff(job.Failures)
	if err != nil && !stopped {
		w.Log.Warn("a job failed and will be tried again", "queue", held.queue, "key", held.key, "in", wait, "error", err)
	}
	w.edit(ctx, held, func(l *laneEdit) {
		l.release(stopped)
		if err == nil && !stopped {
			l.Crashes, l.Failures = 0, 0
			return
		}
		l.Urgent = l.Urgent || urgent
		if errors.Is(err, errPanic) {
			l.Crashes++
		}
		if !stopped {
			l.Failures++
			l.pokeAt(time.Now().Add(wait))
		}
	})
}

// edit changes a lane if it still belongs to held, and reports whether it did.
func (w *worker) edit(ctx context.Context, held lease, edit func(*laneEdit)) (ok bool) {
	err := w.insist(ctx, w.write, func(ctx context.Context, t *tx) error {
		return t.editLane(ctx, held.queue, held.key, func(l *laneEdit) {
			if ok = l.Job == held.job; ok {
				edit(l)
			}
		})
	})
	if err != nil {
		w.Log.Error("cannot record a job", "queue", held.queue, "key", held.key, "error", err)
	}
	return ok && err == nil
}

var errPanic = errors.New("panic")

func attempt(ctx context.Context, q Queue, job Job) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanic, p, debug.Stack())
		}
	}()
	return q.Do(ctx, job)
}

// backOff doubles from a quarter of a second to about four minutes.
func backOff(failures int) time.Duration {
	return 250 * time.Millisecond << min(failures, 10)
}
