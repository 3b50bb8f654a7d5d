package store

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"fsd/loop/store/storetest"
)

func TestProjectsTakeTurnsBehindUrgentSteps(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ran := node(t, target), make(chan Job, 9)
		for _, name := range []string{"a1", "a2", "a3", "b1", "b2", "c1", "a!"} {
			_, _, err := s.AddStep(t.Context(), Step{Project: name[:1], Task: name}, &Lane{Queue: "q", Urgent: name == "a!"})
			check(t, err)
		}
		work(t, s, 1, report(ran))
		var order []string
		for range 7 {
			order = append(order, must(s.Step(t.Context(), must(strconv.ParseInt(receive(t, ran).Key, 10, 64)))).Task)
		}
		equal(t, "order", fmt.Sprint(order), "[a! a1 b1 c1 a2 b2 a3]")
	})
}

func TestAJobThatLostItsLaneWritesNothing(t *testing.T) {
	t.Parallel()
	s, over := node(t, storetest.Postgres(t)), make(chan Job, 1)
	s.Lease = time.Hour // so that it has not noticed
	step := addStep(t, s, Step{})
	work(t, s, 1, func(ctx context.Context, j Job) error {
		is(t, s.Put(ctx, "p", "k", 1), nil)
		must(s.writer.Exec("UPDATE lanes SET job = job + 1"))
		_, _, adding := s.AddStep(ctx, Step{Key: "late"}, nil)
		for _, err := range []error{
			adding, s.Put(ctx, "p", "k", 2), s.Delete(ctx, "p", "k"), s.CancelStep(ctx, step.ID),
			s.PutCards(ctx, Card{}), errOf(s.Take(ctx, "writes", 9, time.Hour, 0)),
		} {
			is(t, err, ErrLeaseLost)
		}
		return report(over)(ctx, j)
	})
	check(t, s.Poke(t.Context(), lane("a")))
	receive(t, over)
	equal(t, "the note", string(must(s.List(t.Context(), "p", ""))["k"]), "1")
}

func TestANodeThatStallsInATransactionLetsGoOfItsLocks(t *testing.T) {
	t.Parallel()
	target := storetest.Postgres(t)
	frozen, other := node(t, target), node(t, target)
	frozen.Lease = time.Second
	err := frozen.write(t.Context(), func(stalled *tx) error {
		_, err := stalled.newID(t.Context()) // which takes the lock that every new step needs
		addStep(t, other, Step{})
		return err
	})
	if err == nil {
		t.Error("the stalled transaction was committed")
	}
}

func TestOnlyTasksLongLeftAloneAreAbandoned(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, long := node(t, target), time.Now().Add(-48*time.Hour)
		for _, task := range []string{"left", "recent", "running"} {
			addStep(t, s, Step{Task: task, State: Done, Ended: long, Bundle: []byte{1}})
		}
		addStep(t, s, Step{Task: "landed", State: Done, Ended: long})
		addStep(t, s, Step{Task: "recent", Key: "2", State: Done})
		addStep(t, s, Step{Task: "running", Key: "2"})
		check(t, s.Abandon(t.Context(), time.Now().Add(-time.Hour)))
		equal(t, "bundles, steps and those of the task that was left",
			[]int{countRows(s, "bundles"), countRows(s, "steps"), len(must(s.Steps(t.Context(), "", "left")))}, []int{2, 5, 0})
	})
}
