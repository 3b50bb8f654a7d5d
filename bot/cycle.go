package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"

	"fsd/loop"
	"fsd/loop/plan"
)

// A cycle is the state of a repository's scheduled work, in the store. If the
// store is lost, so is the knowledge that a night was missed.
type cycle struct {
	Schedule string    // that Next was worked out from
	Next     time.Time `json:",omitzero"`
	Began    time.Time `json:",omitzero"` // set while a cycle runs
	Started  []int     `json:",omitzero"` // the issues that it has started
	Paused   bool      `json:",omitzero"` // from the console, which has no issue to label

	saved string
}

func (c cycle) running() bool { return !c.Began.IsZero() }

// readCycle starts a cycle if one is due, however many were missed, and asks for a look when the next is.
func (l *look) readCycle(ctx context.Context) error {
	c := &l.cycle
	if _, err := l.db.Get(ctx, l.p.ID, "cycle", c); err != nil {
		return err
	}
	if c.saved = encode(c); l.problem != "" {
		return nil
	}
	s := l.p.Settings
	if !l.optedIn || s.Schedule == "off" {
		c.Schedule, c.Next = "", time.Time{}
		return l.saveCycle(ctx)
	}
	spec := "CRON_TZ=" + s.Timezone + " " + s.Schedule
	schedule, err := cron.ParseStandard(spec)
	if err != nil {
		return err
	}
	now := time.Now()
	if due := c.Schedule == spec && !now.Before(c.Next); due || c.Schedule != spec {
		if due && !c.running() && !c.Paused && len(l.where(pausesAll)) == 0 {
			c.Began = now
		}
		c.Schedule, c.Next = spec, schedule.Next(now)
	}
	if time.Until(c.Next) < 2*l.opts.Machine.GitHub.Sweep {
		err = l.pokeAt(ctx, c.Next)
	}
	return cmp.Or(l.saveCycle(ctx), err)
}

func (l *look) saveCycle(ctx context.Context) error {
	now := encode(l.cycle)
	if now == l.cycle.saved {
		return nil
	}
	l.cycle.saved = now
	return l.db.Put(ctx, l.p.ID, "cycle", l.cycle)
}

// noCycle says why a cycle can't start now, if it can't.
func (l *look) noCycle() string {
	switch {
	case l.problem != "":
		return l.problem
	case !l.optedIn:
		return "the default branch needs a `.github/fsd.yml`, even an empty one, before I take up its plan"
	case len(l.boards) == 0:
		return "there is no PLAN.md in `docs/` or the root. `/fsd plan` writes one"
	case l.cycle.Paused || len(l.where(pausesAll)) > 0:
		return "the repository is paused. `/fsd resume` lifts that"
	}
	return ""
}

func (l *look) startCycle(ctx context.Context) error {
	if !l.cycle.running() && l.noCycle() == "" {
		l.cycle.Began = time.Now()
	}
	return l.saveCycle(ctx)
}

// admitScheduled starts a running cycle's ready tasks, in plan order, and ends the cycle when nothing more will come of it.
func (l *look) admitScheduled(ctx context.Context) error {
	if !l.cycle.running() {
		return nil
	}
	halt, err := l.halt(ctx)
	if err != nil {
		return err
	}
	waiting := l.filing || len(l.unread) > 0
	for _, b := range l.boards {
		if halt == "" && slices.ContainsFunc(b.items, l.startable) {
			ordered, err := l.admitFrom(ctx, b)
			if waiting = waiting || !ordered; err != nil {
				return err
			}
		}
	}
	if waiting || l.again || slices.ContainsFunc(l.ordered, l.inMotion) {
		return nil
	}
	if err := l.digest(ctx, cmp.Or(halt, l.full())); err != nil {
		return err
	}
	l.cycle.Began, l.cycle.Started = time.Time{}, nil
	return l.saveCycle(ctx)
}

// halt says why no scheduled task may start, whatever the plan says.
func (l *look) halt(ctx context.Context) (string, error) {
	if i := slices.IndexFunc(l.ordered, func(t *task) bool { return t.state.RedBase && len(t.below) == 0 }); i >= 0 {
		return fmt.Sprintf("the tests fail on the default branch, as #%d found", l.ordered[i].issue.Number), nil
	}
	here, err := l.db.SpentToday(ctx, l.p.ID)
	if err != nil {
		return "", err
	}
	all, err := l.db.SpentToday(ctx, "")
	if err != nil {
		return "", err
	}
	unsupported, err := l.p.Mirror.Unsupported(ctx, l.p.Trunk)
	return cmp.Or(loop.DaySpent(l.p.Settings.Budget, here), loop.DaySpent(l.runner.Machine().Budget, all), unsupported), err
}

// startable reports whether a schedule may start an item. It never restarts one that was capped, stopped or rejected.
func (l *look) startable(it *item) bool {
	if it.State != plan.Open || it.Stopped || it.issue == nil || !it.issue.Open || it.issue.HasLabel(labelPaused) {
		return false
	}
	if t := l.tasks[it.issue.Number]; t != nil {
		return !t.failed && (!t.Asked || t.Merged && it.issue.StateReason == "reopened")
	}
	return it.issue.Comments == 0 // else its thread could not be read
}

// inMotion reports whether more will come of a task with no person's help.
func (l *look) inMotion(t *task) bool {
	awaitsCI := t.state.Action == loop.Ready && t.checks.unsettled() && time.Since(time.Unix(t.Pushed, 0)) < 2*time.Hour
	return t.state.Busy || t.landing.soon || awaitsCI || t.failed && t.started() && !t.merged() ||
		t.state.Action == loop.Postponed && t.state.Cause != loop.CauseBudget
}

// admitFrom starts what is ready on one board. It reports false while the planner is still ordering it.
func (l *look) admitFrom(ctx context.Context, b *board) (ordered bool, err error) {
	if l.full() != "" {
		return true, nil
	}
	tasks := b.nextTasks()
	order, err := l.runner.Order(ctx, l.projectFor(b), b.path, tasks)
	if failure, ok := errors.AsType[*loop.Failure](err); ok {
		b.news = append(b.news, "The planner is waiting: "+inert(failure.Message)+".")
		return failure.Cause == loop.CauseBudget, nil
	}
	if order == nil {
		return false, err
	}
	graph := l.draw(b, order.After)
	for _, t := range tasks {
		it := b.byID[t.ID]
		if l.full() != "" {
			break
		}
		if !l.startable(it) || !order.Known[it.ID] {
			continue
		}
		after, ok := l.prerequisites(it, graph.Graph)
		if !ok || order.Clash(it.ID, l.running(b)) {
			continue
		}
		if err := l.admitItem(ctx, it, after); err != nil {
			return true, err
		}
	}
	return true, nil
}

func (l *look) admitItem(ctx context.Context, it *item, after []int) error {
	t, err := l.task(ctx, it.issue.Number)
	if t == nil {
		return err
	}
	if t.Merged { // a list that lags could make a finished task look reopened
		if is, err := l.indexed(l.api.Issue(ctx, t.issue.Number)); err != nil || !is.Open {
			return err
		}
	}
	wait, err := l.admit(ctx, t, after)
	if l.fail(t, err); wait != "" {
		it.board.news = append(it.board.news, fmt.Sprintf("#%d was not started: %s.", t.issue.Number, wait))
	}
	return nil
}

// prerequisites returns the issues that an item must be built on, if every one of them can be built on now.
func (l *look) prerequisites(it *item, graph *plan.Graph) (after []int, ok bool) {
	needs := graph.Needs(it.ID)
	for _, id := range needs {
		need := it.board.byID[id]
		if need.issue == nil || l.tasks[need.issue.Number] == nil || !l.tasks[need.issue.Number].offers() {
			return nil, false
		}
		after = append(after, need.issue.Number)
	}
	for _, n := range it.After { // those outside this plan
		if other := l.items[n]; other == nil || other.board != it.board {
			after = append(after, n)
		}
	}
	return after, len(needs) > 0 || graph.Ready(it.ID)
}

// running returns the ids of a board's tasks that agents are working on.
func (l *look) running(b *board) (ids []string) {
	for _, t := range l.ordered {
		if t.item != nil && t.item.board == b && t.state.Busy && t.state.Action != loop.Ready {
			ids = append(ids, t.item.ID)
		}
	}
	return ids
}
