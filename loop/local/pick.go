package local

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"fsd/loop"
	"fsd/loop/plan"
)

// An order is which tasks wait for which, for one revision of the plan.
type order struct {
	*loop.Ordering
	of    *outline
	graph *plan.Graph
	needs map[string][]string // by task id
	chain map[string]int      // how many tasks, one after another, wait for each
}

func newOrder(o *outline, ordering *loop.Ordering) order {
	d := order{ordering, o, plan.NewGraph(o.Tasks, ordering.After, nil), map[string][]string{}, map[string]int{}}
	behind := map[string][]string{}
	for _, t := range o.Tasks {
		if t.State == plan.Open {
			d.needs[t.ID] = d.graph.Needs(t.ID)
			for _, need := range d.needs[t.ID] {
				behind[need] = append(behind[need], t.ID)
			}
		}
	}
	var measure func(id string) int
	measure = func(id string) int {
		if _, seen := d.chain[id]; !seen {
			d.chain[id] = 0 // ends a cycle
			for _, next := range behind[id] {
				d.chain[id] = max(d.chain[id], measure(next)+1)
			}
		}
		return d.chain[id]
	}
	for id := range d.needs {
		measure(id)
	}
	return d
}

// pick starts as many tasks as there are free slots.
func (r *run) pick(ctx context.Context) error {
	var open []plan.Task
	var moving []string
	free, unbegun := 0, false
	for _, t := range r.tasks {
		if t.State != plan.Open || t.Stopped {
			continue
		}
		open, unbegun = append(open, t.Task), unbegun || !t.begun() && r.scope.wants(t)
		switch s := t.state; {
		case !t.begun():
		case s.Action == loop.Stuck && s.RedBase:
			r.sayOnce("The tests fail on %s itself, so no more tasks start until it changes.", r.now.tip.name())
			return nil
		case t.working() || s.Action == loop.Postponed:
			free, moving = free-1, append(moving, t.ID)
		case slices.Contains(r.line, t) && !t.blocked:
			moving = append(moving, t.ID)
		}
	}
	if !unbegun {
		return nil
	}
	ordering, err := r.runner.Order(ctx, r.now.Project, r.file, open)
	if ordering == nil {
		return r.await("Ordering "+loop.Count(len(open), "task")+".", err)
	}
	if r.order.of != r.plan || !reflect.DeepEqual(r.order.Ordering, ordering) {
		r.order = newOrder(r.plan, ordering)
	}
	slots := max(1, r.now.Settings.Parallel)
	if ordering.After == nil {
		r.sayOnce("The planner gave no order, so the tasks run in plan order, one at a time.")
		slots, free = 1, -len(moving)
	}
	for _, t := range r.candidates(slots) {
		if free+slots <= 0 {
			break
		}
		if ordering.Clash(t.ID, moving) {
			continue
		}
		if err := r.start(ctx, t); err != nil {
			return err
		}
		free, moving = free-1, append(moving, t.ID)
	}
	return nil
}

func (r *run) start(ctx context.Context, t *task) error {
	t.record = &record{Key: t.key, Plan: r.file, ID: t.ID}
	if err := r.save(ctx, t.record); err != nil {
		return err
	}
	return r.advance(ctx, t, nil)
}

// candidates returns the tasks that could start, best first. The top of the plan
// comes first, as that is how people steer. Then, where tasks run side by side,
// come those with the longest chain behind them, which would otherwise end the run alone.
func (r *run) candidates(slots int) []*task {
	var top, rest []*task
	atTop, first := true, true
	for _, t := range r.tasks {
		if t.State != plan.Open {
			continue
		}
		atTop, first = first || atTop && t.added, false
		switch {
		case t.begun() || t.Stopped || !r.scope.wants(t) || !r.order.Known[t.ID] || !r.order.graph.Ready(t.ID):
		case atTop || slots == 1:
			top = append(top, t)
		default:
			rest = append(rest, t)
		}
	}
	slices.SortStableFunc(rest, func(a, b *task) int { return cmp.Compare(r.order.chain[b.ID], r.order.chain[a.ID]) })
	return append(top, rest...)
}

// await deals with a consultation that has no reply yet. Doing says what it is for.
func (r *run) await(doing string, err error) error {
	failure, failed := errors.AsType[*loop.Failure](err)
	switch {
	case err == nil:
		r.sayOnce("%s", doing)
	case !failed:
		return err
	case passes(failure.Cause):
		r.sayOnce("Waiting: %s", failure.Message)
	case !r.waiting:
		return unfinished(failure.Message)
	}
	r.waiting = true
	return nil
}
