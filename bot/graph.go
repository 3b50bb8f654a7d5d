package bot

import (
	"context"
	"slices"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/plan"
)

// A drawing is a board's graph, under one answer of the planner's.
type drawing struct {
	*plan.Graph
	order   string // a digest of that answer
	mermaid string
	shown   bool // GitHub has been told of its dependencies
}

// isOpen reports whether an item is still to do. One that has merged or been dropped is not, ticked or not.
func (it *item) isOpen() bool { return it.State == plan.Open && !it.done && !it.dropped }

// nextTasks returns the first of a board's tasks that are still to do, as many as the planner orders.
func (b *board) nextTasks() (tasks []plan.Task) {
	for _, it := range b.items {
		if it.isOpen() && !it.Stopped {
			if tasks = append(tasks, it.Task); len(tasks) == loop.OrderWindow {
				break
			}
		}
	}
	return tasks
}

// draw returns a board's graph under an order of the planner's.
func (l *look) draw(b *board, order map[string][]string) *drawing {
	digest := loop.Digest(order)
	if d := b.kept.drawing; d != nil && d.order == digest {
		return d
	}
	tasks := make([]plan.Task, len(b.items))
	for i, it := range b.items {
		if tasks[i] = it.Task; it.done || it.dropped {
			tasks[i].State = plan.Done
		}
	}
	graph := plan.NewGraph(tasks, order, func(n int) string {
		if it := l.items[n]; it != nil && it.board == b {
			return it.ID
		}
		return ""
	})
	b.kept.drawing = &drawing{Graph: graph, order: digest, mermaid: graph.Mermaid()}
	return b.kept.drawing
}

// graph returns a board's graph under the planner's last answer, and asks for no new one.
func (l *look) graph(ctx context.Context, b *board) (*drawing, error) {
	order, err := l.runner.LastOrder(ctx, l.p.ID, b.path)
	if err != nil {
		return nil, err
	}
	if order.Known == nil {
		order.After = map[string][]string{} // phases and what people wrote are all that is known
	}
	return l.draw(b, order.After), nil
}

// showDependencies tells GitHub which of a board's first open tasks block which.
func (l *look) showDependencies(ctx context.Context, b *board) error {
	const tasks, blockers = 30, 5
	graph, err := l.graph(ctx, b)
	if err != nil || graph.shown {
		return err
	}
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
		for _, id := range graph.Needs(it.ID) {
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
	graph.shown = true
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
