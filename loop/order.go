package loop

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"fsd/config"
	"fsd/loop/plan"
)

// OrderWindow is how many open tasks the planner is shown. It is asked again
// when one of the first half of those is new to it.
const OrderWindow = 200

// An Ordering is the planner's view of a plan's open tasks, by task id.
type Ordering struct {
	// After is nil if the planner gave no valid answer: tasks then run in plan order, one at a time.
	After map[string][]string
	Files map[string][]string // that a task is likely to touch
	Known map[string]bool     // the tasks that it was shown
}

type ordered struct {
	After map[string][]int    `json:"after" jsonschema:"for each task that needs others first: its number, and theirs"`
	Files map[string][]string `json:"files,omitempty" jsonschema:"for each task, by number: the existing files that it will probably change"`
}

var orderedSchema = SchemaOf[ordered](nil)

// Order returns the ordering of a plan's open tasks. It asks the planner only
// when tasks were added or reworded, and returns nil while the planner works.
// The error is a *Failure with a Cause if the call has to wait.
func (r *Runner) Order(ctx context.Context, p Project, path string, open []plan.Task) (*Ordering, error) {
	if _, _, err := r.foundGate(ctx, p); err != nil { // set the tester going beside the planner
		return nil, err
	}
	open = open[:min(len(open), OrderWindow)]
	last, err := r.LastOrder(ctx, p.ID, path)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(open[:min(len(open), OrderWindow/2)], func(t plan.Task) bool { return !last.Known[t.ID] }) {
		return last, nil
	}
	o := &Ordering{Known: map[string]bool{}, After: map[string][]string{}}
	var ids []string
	for _, t := range open {
		o.Known[t.ID], ids = true, append(ids, t.ID)
	}
	if len(open) > 1 {
		_, prompt, err := page{Tasks: open}.render("planner")
		if err != nil {
			return nil, err
		}
		q := Consult{Role: config.Planner, Title: "Order the tasks", Prompt: prompt, Schema: orderedSchema}
		reply, err := r.Consult(ctx, p, "order "+Digest(path, ids), q)
		if failure := new(Failure); errors.As(err, &failure) && failure.Cause == "" {
			reply = &Reply{}
		} else if reply == nil {
			return nil, err
		}
		o.read(reply.JSON, ids)
	}
	return o, r.db.Put(ctx, p.ID, "order/"+path, o)
}

// LastOrder returns the ordering that [Runner.Order] last gave for a plan. If there was none, it knows no task.
func (r *Runner) LastOrder(ctx context.Context, project, path string) (*Ordering, error) {
	last := new(Ordering)
	_, err := r.db.Get(ctx, project, "order/"+path, last)
	return last, err
}

func (o *Ordering) read(reply []byte, ids []string) {
	var answer ordered
	valid := json.Unmarshal(reply, &answer) == nil
	id := func(n int) string {
		if n < 1 || n > len(ids) {
			valid = false
			return ""
		}
		return ids[n-1]
	}
	for number, needs := range answer.After {
		n, _ := strconv.Atoi(number)
		for _, need := range needs {
			o.After[id(n)] = append(o.After[id(n)], id(need))
		}
	}
	if !valid {
		o.After = nil
		return
	}
	o.Files = map[string][]string{}
	for number, files := range answer.Files {
		n, _ := strconv.Atoi(number)
		o.Files[id(n)] = files
	}
}

// Clash reports whether a task is likely to touch the same files as any of the others.
func (o *Ordering) Clash(id string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool {
		return other != id && slices.ContainsFunc(o.Files[id], func(file string) bool { return slices.Contains(o.Files[other], file) })
	})
}
