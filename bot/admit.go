package bot

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"fsd/bot/github"
	"fsd/loop"
)

// admitAsked starts the tasks that people have asked for, as far as the limits allow.
func (l *look) admitAsked(ctx context.Context) {
	l.each(ctx, func(ctx context.Context, t *task) (err error) {
		if !t.Asked || t.started() || t.withdrawal() != "" || t.Ledger.Stopped {
			return nil
		}
		if t.wait = l.hold(t); t.wait != "" {
			return nil
		}
		// A person's label goes ahead of the planner's order, but not of what a person wrote.
		var after []int
		if t.item != nil {
			after = t.item.After
		}
		t.wait, err = l.admit(ctx, t, after)
		return err
	})
}

// admit starts a task that needs the given issues done first, or says why it must wait.
func (l *look) admit(ctx context.Context, t *task, after []int) (wait string, err error) {
	if wait = l.full(); wait != "" {
		return wait, nil
	}
	if wait, err = l.p.Mirror.Unsupported(ctx, l.p.Trunk); wait != "" || err != nil {
		return wait, err
	}
	footing, wait, err := l.footingFor(ctx, after)
	if wait != "" || err != nil {
		return wait, err
	}
	var g errgroup.Group
	g.Go(func() error { return l.checkTrunk(ctx) })
	g.Go(func() (err error) { wait, err = l.taken(ctx, t); return err })
	if err := g.Wait(); wait != "" || err != nil {
		return wait, err
	}

	if scheduled := !t.Asked || t.Merged; scheduled && !slices.Contains(l.cycle.Started, t.issue.Number) {
		l.cycle.Started = append(l.cycle.Started, t.issue.Number)
		if err := l.saveCycle(ctx); err != nil {
			return "", err
		}
	}
	t.ask()
	t.Parents, t.Joined = footing.parents, footing.joined
	title, _ := t.text()
	name := fmt.Sprintf("%s%d-%s", branchPrefix, t.issue.Number, slug(title))
	t.Branch = name
	for n := 2; l.heads[t.Branch] != "" || t.Branch == t.baseBranch(); n++ {
		t.Branch = fmt.Sprintf("%s-%d", name, n)
	}
	for _, r := range t.talk.remarks {
		t.Since = max(t.Since, r.ID)
	}
	if err := l.save(ctx, t); err != nil {
		return "", err
	}
	l.log.Info("task started", "repository", l.name(), "issue", t.issue.Number)
	return "", l.advance(ctx, t)
}

// taken says which pull request of someone else's already does a task, if one does.
func (l *look) taken(ctx context.Context, t *task) (string, error) {
	if t.Insist {
		return "", nil
	}
	linked, err := l.api.LinkedPulls(ctx, t.issue.Number)
	if i := slices.IndexFunc(linked, func(p github.LinkedPull) bool { return p.Closes && p.Author.Login != l.self.Login }); i >= 0 {
		return fmt.Sprintf("#%d is already open for this; `/fsd retry` starts it all the same", linked[i].Number), err
	}
	return "", err
}

// full says which of the repository's limits leaves no room for another task, if any does.
func (l *look) full() string {
	busy, open := len(l.unread), len(l.unread)
	for _, t := range l.ordered {
		working := t.failed && t.started() && !t.merged() || t.state.Busy || t.state.Action == loop.Postponed
		if working {
			busy++
		}
		if working || t.pull().Open {
			open++
		}
	}
	switch s := l.p.Settings; {
	case open >= s.Budget.Pulls:
		return l.pullsCap()
	case busy >= s.Parallel:
		return fmt.Sprintf("fsd works on %s at a time here", loop.Count(s.Parallel, "task"))
	}
	return ""
}

// noRoomFor says why a task can't have its pull request yet, if it can't. One that
// was paused, stopped or waiting for an answer has had no place kept for it.
func (l *look) noRoomFor(t *task) string {
	open := len(l.unread)
	for _, other := range l.ordered {
		if other.pull().Open {
			open++
		}
	}
	return either(t.pr == nil && open >= l.p.Settings.Budget.Pulls, l.pullsCap(), "")
}

func (l *look) pullsCap() string {
	return fmt.Sprintf("fsd keeps at most %s open or under way here", loop.Count(l.p.Settings.Budget.Pulls, "pull request"))
}
