package store

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
)

func ids(steps []Step) []int64 { return each(steps, func(s Step) int64 { return s.ID }) }

func TestAStepsLife(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ctx := node(t, target), t.Context()
		step, added, err := s.AddStep(ctx, Step{Project: "p", Task: "t", Kind: "develop", Key: "k", Input: []byte(`1`)}, &Lane{Queue: "q"})
		equal(t, "added", []any{added, err, step.State}, []any{true, nil, Queued})
		equal(t, "active", must(s.ActiveSteps(ctx, "")), []Step{step})
		equal(t, "active elsewhere", must(s.ActiveSteps(ctx, "other")), nil)
		for range 2 { // the second time is after a crash
			equal(t, "started", must(s.StartStep(ctx, step.ID)), true)
		}

		s.Append(step.ID, Event{Text: "last words"})
		stopped, stop := context.WithCancel(ctx)
		stop()
		equal(t, "finished", must(s.FinishStep(stopped, step.ID, []byte(`2`), []byte("\x00pack"), lane("look"))), true)
		equal(t, "finished twice", must(s.FinishStep(ctx, step.ID, []byte(`3`), nil, lane("twice"))), false)
		equal(t, "started when done", must(s.StartStep(ctx, step.ID)), false)
		check(t, s.CancelStep(ctx, step.ID))
		done := must(s.Step(ctx, step.ID))
		equal(t, "done", []any{done.State, string(done.Result), done.Ended.IsZero()}, []any{Done, "2", false})
		equal(t, "events", len(must(s.Events(ctx, step.ID, 0, 0))), 1)
		equal(t, "bundle", string(must(s.Bundle(ctx, step.ID))), "\x00pack")

		ran := make(chan Job, 9)
		work(t, s, 1, report(ran))
		settle(t, s)
		equal(t, "lanes", []any{receive(t, ran).Key, receive(t, ran).Key, len(ran)}, []any{strconv.FormatInt(step.ID, 10), "look", 0})

		other := addStep(t, s, Step{Project: "p", Task: "u", Kind: "develop", Key: "k", State: Done, Bundle: []byte("other")})
		equal(t, "done steps", ids(must(s.DoneSteps(ctx, "p", "k"))), []int64{step.ID, other.ID})
		check(t, s.DropBundles(ctx, "p", "t"))
		equal(t, "bundles", [][]byte{must(s.Bundle(ctx, step.ID)), must(s.Bundle(ctx, other.ID))}, [][]byte{nil, []byte("other")})
		_, err = s.Step(ctx, 1)
		equal(t, "error", err, ErrNotFound)
	})
}

func TestAStepIsAddedOnceUntilItIsCancelled(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ctx, step := node(t, target), t.Context(), Step{Project: "p", Task: "t", Key: "k"}
		must(s.writer.Exec("INSERT INTO counters VALUES ('id', $1)", 2*now())) // left by a node whose clock is ahead
		var adds atomic.Int64
		atOnce(t, target, 8, func(s *Store, _ int) {
			if _, added, err := s.AddStep(ctx, step, nil); must(added, err) {
				adds.Add(1)
			}
		})
		equal(t, "adds", adds.Load(), 1)

		first := addStep(t, s, step)
		check(t, s.Meter(ctx, first.ID, Meter{Delta: Spend{Cost: 1}}))
		check(t, s.CancelStep(ctx, first.ID))
		equal(t, "finished when cancelled", must(s.FinishStep(ctx, first.ID, nil, nil, Lane{})), false)
		second := addStep(t, s, step)
		log := must(s.Steps(ctx, "p", "t"))
		equal(t, "log", ids(log), []int64{first.ID, second.ID})
		equal(t, "cancelled", []any{log[0].State, log[0].Spend}, []any{Cancelled, Spend{Cost: 1}})
	})
}

func TestRunningCallsCountAgainstTheBudget(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ctx := node(t, target), t.Context()
		granted := make(chan int64, 9)
		atOnce(t, target, 8, func(s *Store, i int) {
			id := addStep(t, s, Step{Project: "p", Key: strconv.Itoa(i)}).ID
			must(s.StartStep(ctx, id))
			got := must(s.Reserve(ctx, id, func(machine, _ Day) Spend {
				return Spend{Cost: min(10, 30-machine.Spent.Cost-machine.Reserved.Cost)}
			}))
			if got.Cost > 0 {
				granted <- id
			}
		})
		if len(granted) != 3 {
			t.Fatalf("%d calls got a grant, want 3", len(granted))
		}

		within, over, ended := <-granted, <-granted, <-granted
		check(t, s.Meter(ctx, within, Meter{"claude", "big", Spend{1.5, 100, 0}, 7, 9}))
		check(t, s.Meter(ctx, within, Meter{Delta: Spend{0.5, 5e9, 5e9}, Context: 8}))
		check(t, s.Meter(ctx, over, Meter{Delta: Spend{Cost: 11}}))
		check(t, s.CancelStep(ctx, ended))
		step := must(s.Step(ctx, within))
		equal(t, "step", Meter{step.Engine, step.Model, step.Spend, step.Context, step.Window}, Meter{"claude", "big", Spend{2, 5e9 + 100, 5e9}, 8, 9})

		spent := Spend{13, 5e9 + 100, 5e9}
		must(s.Reserve(ctx, addStep(t, s, Step{Project: "other"}).ID, func(machine, project Day) Spend {
			equal(t, "days", []Day{machine, project}, []Day{{spent, Spend{Cost: 8}, 2}, {}})
			return Spend{}
		}))
		must(s.writer.Exec("INSERT INTO spend VALUES ('2020-01-01', 'p', 99, 0, 0)"))
		equal(t, "today", must(s.SpentToday(ctx, "p")), spent)
	})
}
