package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"fsd/loop/store/storetest"
)

func TestNoPokeIsLostAndNoLaneOverlaps(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		nodes := []*Store{node(t, target), node(t, target)}
		var wanted, seen, inside [5]atomic.Int64
		do := func(_ context.Context, j Job) error {
			k := must(strconv.Atoi(j.Key))
			if inside[k].Add(1) > 1 {
				t.Errorf("lane %d runs twice at once", k)
			}
			defer inside[k].Add(-1)
			seen[k].Store(wanted[k].Load())
			return nodes[0].Put(t.Context(), "p", j.Key, 1)
		}
		work(t, nodes[0], 3, do)
		if nodes[1].Shared() {
			work(t, nodes[1], 3, do)
		}
		var pokers sync.WaitGroup
		for i, s := range nodes {
			pokers.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(i)))
				for range 60 {
					k := random.IntN(len(wanted))
					wanted[k].Add(1)
					if err := s.Poke(t.Context(), Lane{"q", strconv.Itoa(k), random.IntN(4) == 0}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		pokers.Wait()
		settle(t, nodes[0])
		for k := range wanted {
			equal(t, "pokes seen by the last run", seen[k].Load(), wanted[k].Load())
		}
		equal(t, "rows left", countRows(nodes[0], "lanes")+countRows(nodes[0], "river_job"), 0)
	})
}

func TestUrgentLanesGoFirstAndPokesMerge(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s := node(t, target)
		for _, l := range []Lane{lane("a"), lane("b"), lane("c"), lane("a"), {"q", "c", true}} {
			check(t, s.Poke(t.Context(), l))
		}
		equal(t, "loads", must(s.Loads(t.Context())), map[string]Load{"q": {Waiting: 3}})
		var order string
		stop := work(t, s, 1, func(_ context.Context, j Job) error {
			order += j.Key
			return nil
		})
		settle(t, s)
		stop()
		equal(t, "order", order, "cab")
	})
}

func TestPokeAtKeepsTheEarliestTime(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ran := node(t, target), make(chan Job, 9)
		s.Lease = time.Hour // so that only the poke can wake the clock
		work(t, s, 1, report(ran))
		check(t, s.PokeAt(t.Context(), lane("a"), time.Now().Add(time.Hour)))
		equal(t, "idle before its time", must(s.Idle(t.Context())), true)
		other := node(t, target)
		at := time.Now().Add(200 * time.Millisecond)
		check(t, other.PokeAt(t.Context(), lane("a"), at))
		receive(t, ran)
		equal(t, "ran early", time.Now().Before(at), false)
	})
}

func TestErrorsAndPanicsAreTriedAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ran := node(t, target), make(chan Job, 9)
		work(t, s, 1, func(_ context.Context, j Job) error {
			switch ran <- j; j.Failures {
			case 0:
				return errors.New("not yet")
			case 1:
				panic("nor now")
			}
			return nil
		})
		check(t, s.Poke(t.Context(), lane("a")))
		for _, want := range []Job{{"a", 0, 0}, {"a", 0, 1}, {"a", 1, 2}} {
			equal(t, "job", receive(t, ran), want)
		}
		check(t, s.Poke(t.Context(), lane("a")))
		equal(t, "job after a success", receive(t, ran), Job{Key: "a"})
	})
}

func TestShutdownIsNoCrash(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ran := node(t, target), make(chan Job, 9)
		stop := work(t, s, 1, func(ctx context.Context, j Job) error {
			ran <- j
			<-ctx.Done()
			return nil
		})
		check(t, s.Poke(t.Context(), lane("a")))
		receive(t, ran)
		stop()
		work(t, node(t, target), 1, report(ran))
		equal(t, "job", receive(t, ran), Job{Key: "a"})
	})
}

func TestDrainLetsJobsFinishAndStartsNoMore(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s := node(t, target)
		check(t, errors.Join(s.Poke(t.Context(), lane("a")), s.Poke(t.Context(), lane("b"))))
		var ran string
		check(t, s.Work(t.Context(), map[string]Queue{"q": {Workers: 1, Do: func(ctx context.Context, j Job) error {
			s.Drain()
			ran += j.Key
			return s.Ping(ctx)
		}}}))
		equal(t, "ran", ran, "a")
		equal(t, "loads", must(s.Loads(t.Context())), map[string]Load{"q": {Waiting: 1}})
	})
}

func TestJobsOfADeadProcessRunAgain(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ran := node(t, target), make(chan Job, 9)
		// It had fetched two jobs, and begun one.
		check(t, errors.Join(s.Poke(t.Context(), lane("begun")), s.Poke(t.Context(), lane("fetched"))))
		must(s.writer.Exec("UPDATE river_job SET state = 'running'"))
		must(s.writer.Exec("UPDATE lanes SET running = TRUE WHERE key = 'begun'"))
		if s.Lease = time.Hour; s.Shared() { // SQLite must not wait for a lease
			s.Lease = 200 * time.Millisecond
		}
		work(t, s, 1, report(ran))
		crashes := map[string]int{}
		for len(crashes) < 2 { // a run that overstays so short a lease is repeated
			j := receive(t, ran)
			crashes[j.Key] = j.Crashes
		}
		equal(t, "crashes", crashes, map[string]int{"begun": 1, "fetched": 0})
	})
}

func TestAJobThatLostItsLeaseIsCancelledAndCannotFinish(t *testing.T) {
	t.Parallel()
	s := node(t, storetest.Postgres(t))
	started, done := make(chan Job, 9), make(chan bool, 9)
	work(t, s, 1, func(ctx context.Context, j Job) error {
		id := must(strconv.ParseInt(j.Key, 10, 64))
		if j.Crashes == 0 {
			started <- j
			<-ctx.Done()
			equal(t, "cause", context.Cause(ctx), ErrLeaseLost)
			equal(t, "started", must(s.StartStep(context.WithoutCancel(ctx), id)), false)
		}
		done <- must(s.FinishStep(ctx, id, nil, nil, Lane{}))
		return nil
	})
	_, _, err := s.AddStep(t.Context(), Step{Key: "k"}, &Lane{Queue: "q"})
	check(t, err)
	receive(t, started)
	for other := (&worker{Store: s}); must(s.Loads(t.Context()))["q"].Running > 0 && len(done) == 0; {
		check(t, other.reap(t.Context(), 0))
	}
	equal(t, "the stale run finished", receive(t, done), false)
	equal(t, "the next run finished", receive(t, done), true)
}

// A busy machine may miss a renewal, which ends that run and starts another. Without renewals none would last.
func TestALivingJobOutlastsItsLease(t *testing.T) {
	t.Parallel()
	const lease = 2 * time.Second
	target, lasted := storetest.Postgres(t), make(chan Job, 9)
	a, b := node(t, target), node(t, target)
	check(t, a.Poke(t.Context(), lane("a")))
	for _, s := range []*Store{a, b} {
		s.Lease = lease
		work(t, s, 2, func(ctx context.Context, j Job) error {
			if sleep(ctx, 2*lease) {
				lasted <- j
			}
			return nil
		})
	}
	receive(t, lasted)
}

func TestOnSQLiteAJobNeverLosesItsLease(t *testing.T) {
	t.Parallel()
	s, ran := node(t, sqliteFile(t)), make(chan error, 9)
	s.Lease = time.Millisecond // as if a laptop had slept through it
	work(t, s, 2, func(ctx context.Context, _ Job) error {
		sleep(ctx, 100*time.Millisecond)
		ran <- ctx.Err()
		return nil
	})
	check(t, s.Poke(t.Context(), lane("a")))
	settle(t, s)
	check(t, receive(t, ran))
	equal(t, "further runs", len(ran), 0)
}

func TestOneWorkerToASQLiteFile(t *testing.T) {
	t.Parallel()
	file, ran := sqliteFile(t), make(chan Job, 9)
	s := node(t, file)
	work(t, s, 1, report(ran))
	check(t, s.Poke(t.Context(), lane("a")))
	receive(t, ran)
	is(t, node(t, file).Work(t.Context(), map[string]Queue{"q": {Workers: 1, Do: report(ran)}}), ErrBusy)
}
