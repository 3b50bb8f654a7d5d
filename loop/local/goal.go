package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"fsd/loop"
	"fsd/loop/interview"
	"fsd/loop/plan"
	"fsd/loop/store"
)

func (f *Folder) goalMessages(ctx context.Context) ([]store.Message, error) {
	messages, err := f.db.Messages(ctx, f.ID())
	return slices.DeleteFunc(messages, func(m store.Message) bool { return m.Kind != loop.MessageGoal }), err
}

// planGoals turns goals into tasks, and reports whether there is a plan to work on yet.
// The run's own goal gets a plan that git ignores. One sent in a message joins the run's plan.
func (r *run) planGoals(ctx context.Context) (bool, error) {
	if _, err := r.tree.read(r.file); r.Goal != "" && errors.Is(err, fs.ErrNotExist) {
		if err := r.tree.makeOwn(goalsDir); err != nil {
			return false, err
		}
		if r.goalKey == "" {
			r.goalKey = "goal " + loop.Digest(r.Goal+r.now.base)
		}
		_, err := r.planGoal(ctx, r.goalKey, r.Goal)
		return false, err
	}
	goals, err := r.goalMessages(ctx)
	if err != nil {
		return false, err
	}
	for _, m := range goals {
		planned, err := r.planGoal(ctx, fmt.Sprint("goal ", m.ID, " ", loop.Digest(m.Text)), m.Text)
		if planned {
			err = errors.Join(err, r.db.DeleteMessage(ctx, m.ID))
		}
		if err != nil {
			return false, err
		}
	}
	if len(goals) == 0 {
		return true, nil
	}
	o, err := r.outline(r.file)
	return err == nil && len(o.Tasks) > 0, nil
}

// planGoal adds a goal's tasks to the run's plan, once the planner has named them.
func (r *run) planGoal(ctx context.Context, key, goal string) (planned bool, err error) {
	reply, err := r.runner.Consult(ctx, r.now.Project, key, interview.Goal(goal))
	if failure, ok := errors.AsType[*loop.Failure](err); ok && failure.Cause == "" {
		reply = &loop.Reply{}
	} else if reply == nil {
		return false, r.await("Planning: "+loop.Line(goal, 200), err)
	}
	tasks, err := interview.ReadGoal(reply)
	if err != nil { // the goal is then one task
		title, body, _ := strings.Cut(strings.TrimSpace(loop.Plain(goal)), "\n")
		tasks = []plan.Task{{Title: title}}
		if body != "" {
			tasks[0].Body = loop.Fence(body)
		}
	}
	return true, r.addTasks(ctx, tasks...)
}
