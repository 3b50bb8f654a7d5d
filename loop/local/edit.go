package local

import (
	"context"
	"fmt"
	"slices"

	"fsd/loop"
	"fsd/loop/plan"
)

// addedSection is the heading for the tasks that fsd adds to a plan.
const addedSection = "Added by fsd"

// addTasks adds tasks to the plan in the work tree. They are fsd's own words, so the next landing commits them.
func (r *run) addTasks(ctx context.Context, tasks ...plan.Task) error {
	var ours []plan.Task
	key := "added/" + r.file
	if _, err := r.db.Get(ctx, r.ID(), key, &ours); err != nil {
		return err
	}
	var added []plan.Task
	err := r.tree.edit(r.file, func(src []byte) ([]byte, error) {
		out, err := plan.Add(src, addedSection, tasks...)
		if err != nil {
			return nil, err
		}
		after, err := plan.Parse(out)
		if err != nil {
			return nil, err
		}
		added = lacking(src, after.Tasks)
		return out, nil
	})
	if err != nil {
		return fmt.Errorf("cannot add to %s: %w", r.file, err)
	}
	for _, t := range added {
		r.say("Added a task: %s", loop.Line(t.Title, 200))
		r.scope.added[t.ID] = true
		ours = append(ours, plan.Task{ID: t.ID, Title: t.Markdown, Body: t.Body})
	}
	r.again = true
	return r.db.Put(ctx, r.ID(), key, ours)
}

// lacking returns those of tasks that a plan file does not hold.
func lacking(src []byte, tasks []plan.Task) []plan.Task {
	if len(tasks) == 0 {
		return nil
	}
	held := map[string]bool{}
	if p, err := plan.Parse(src); err == nil {
		for _, t := range p.Tasks {
			held[t.ID] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(tasks), func(t plan.Task) bool { return held[t.ID] })
}

// A planEdit is what a landing does to one file of the plan. It is safe to repeat.
type planEdit struct {
	Tick string
	Add  []plan.Task `json:",omitzero"` // where they are missing
}

func (e planEdit) apply(src []byte) ([]byte, error) {
	if src == nil {
		return nil, nil
	}
	if added, err := plan.Add(src, addedSection, lacking(src, e.Add)...); err == nil {
		src = added
	}
	// An older version of the plan need not be readable, and then it has no box to tick.
	if ticked, err := plan.Tick(src, e.Tick); err == nil {
		src = ticked
	}
	return src, nil
}
