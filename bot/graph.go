package bot

import (
	"context"
	"slices"

	"fsd/bot/github"
	"fsd/loop/plan"
)

// current returns a board's tasks with those that have merged or been dropped marked as done, ticked or not.
func (l *look) current(b *board) []plan.Task {
	tasks := make([]plan.Task, len(b.items))
	for i, it := range b.items {
		if tasks[i] = it.Task; it.done || it.dropped {
			tasks[i].State = plan.Done
		}
	}
	return tasks
}

func (l *look) openTasks(b *board) []plan.Task {
	return slices.DeleteFunc(l.current(b), func(t plan.Task) bool { return t.State != plan.Open || t.Stopped })
}

func (l *look) graphOf(b *board, order map[string][]string) *plan.Graph {
	return plan.NewGraph(l.current(b), order, func(n int) string {
		if it := l.items[n]; it != nil && it.board == b {
			return it.ID
		}
		return ""
	})
}

// showDependencies tells GitHub which of a board's first open tasks block which.
func (l *look) showDependencies(ctx context.Context, b *board) error {
	const tasks, blockers = 30, 5
	shown := map[int][]int64{}
	key := "blocked/" + b.path
	if _, err := l.db.Get(ctx, l.p.ID, key, &shown); err != nil {
		return err
	}
	byID, open := map[string]*issue{}, map[int64]bool{}
	var first []*item
	for _, it := range b.items {
		if it.issue != nil && it.issue.Open {
			byID[it.ID], open[it.issue.ID] = it.issue, true
			if len(first) < tasks && !it.linked {
				first = append(first, it)
			}
		}
	}
	for _, it := range first {
		var want []int64
		for _, id := range b.graph.Needs(it.ID) {
			if is := byID[id]; is != nil {
				want = append(want, is.ID)
			}
		}
		n := it.issue.Number
		have := slices.DeleteFunc(slices.Clone(shown[n]), func(id int64) bool { return !open[id] })
		if len(want) > blockers || slices.Equal(want, have) {
			continue
		}
		if err := l.block(ctx, n, want, have); err != nil {
			return err
		}
		shown[n] = want
		if err := l.db.Put(ctx, l.p.ID, key, shown); err != nil {
			return err
		}
	}
	return nil
}

// block makes want the blockers of issue n, in place of those that fsd had added.
func (l *look) block(ctx context.Context, n int, want, added []int64) error {
	now, err := l.api.BlockedBy(ctx, n)
	for _, id := range want {
		if err == nil && !slices.ContainsFunc(now, func(is github.Issue) bool { return is.ID == id }) {
			err = l.api.AddBlockedBy(ctx, n, id)
		}
	}
	for _, is := range now {
		if err == nil && slices.Contains(added, is.ID) && !slices.Contains(want, is.ID) {
			err = l.api.RemoveBlockedBy(ctx, n, is.ID)
		}
	}
	return err
}
