package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"fsd/loop"
	"fsd/loop/plan"
	"fsd/loop/store"
)

// maxRepairs is how often in one run what fails at the end may become tasks.
const maxRepairs = 2

// heardKey is the note that names the last FEEDBACK.md that a task landed with.
const heardKey = "feedback"

// unfinished is why a run has ended short of its plan's end.
type unfinished string

func (u unfinished) Error() string { return string(u) }

// finish runs the gate on the branch and has the tester check the acceptance criteria. What fails becomes tasks.
func (r *run) finish(ctx context.Context) error {
	for _, fb := range r.feedback {
		var heard string
		if _, err := r.db.Get(ctx, r.ID(), heardKey, &heard); err != nil {
			return err
		}
		if heard != fb.ID { // it came too late for every task
			task := plan.Task{Title: "Act on the feedback: " + loop.Line(fb.Text, 100)}
			return cmp.Or(r.addTasks(ctx, task), r.db.Put(ctx, r.ID(), heardKey, fb.ID))
		}
	}
	const key = "the whole gate"
	if err := r.renewOnce(ctx, key); err != nil {
		return err
	}
	verdict, gate, err := r.runner.Test(ctx, r.now.Project, key, r.now.base)
	switch {
	case err != nil || verdict == loop.Pending:
		return r.await("Running the tests on "+r.now.tip.name()+".", err)
	case verdict == loop.Red:
		failed := gate.Failed()
		return r.repair(ctx, "the tests fail on "+r.now.tip.name()+": "+loop.Code(failed.Command), plan.Task{
			Title: "Make the tests pass", Body: loop.Code(failed.Command) + " printed:\n\n" + loop.Fence(loop.Clip(failed.Output, 2000)),
		})
	}
	if met, err := r.accept(ctx); err != nil || !met {
		return err
	}
	r.complete = true
	if gate == nil {
		r.say("Every task is done, but untested: the project has no test command. `test` in .github/fsd.yml names one.")
	} else {
		r.say("Every task is done, and the tests pass.")
	}
	if r.Goal != "" {
		return os.Remove(r.tree.abs(r.file))
	}
	return nil
}

// renewOnce gives a log that the last run gave up on another try.
func (r *run) renewOnce(ctx context.Context, key string) error {
	if r.renewed[key] {
		return nil
	}
	r.renewed[key] = true
	steps, err := loop.Log(ctx, r.db, r.ID(), key)
	if n := len(steps); err != nil || n == 0 || steps[n-1].Active() || steps[n-1].Out.Reply != nil && steps[n-1].Out.Reply.JSON != nil {
		return err
	}
	return r.runner.Renew(ctx, r.now.Project, loop.Task{Key: key}, r.began.String())
}

// accept reports whether the plan's acceptance criteria are met.
func (r *run) accept(ctx context.Context) (bool, error) {
	var criteria []string
	for _, c := range r.plan.Criteria {
		criteria = append(criteria, c.Title)
	}
	if len(criteria) == 0 {
		return true, nil
	}
	key := "accept " + loop.Digest(r.now.base+strings.Join(criteria, "\n"))
	if err := r.renewOnce(ctx, key); err != nil {
		return false, err
	}
	a, err := r.runner.Accept(ctx, r.now.Project, key, r.now.base, criteria)
	switch {
	case a == nil:
		return false, r.await("Checking the acceptance criteria.", err)
	case a.Passed:
		r.say("The acceptance criteria are met.")
		return true, nil
	}
	var tasks []plan.Task
	for _, title := range a.Tasks[:min(len(a.Tasks), 20)] {
		if title = loop.Line(title, 200); title != "" {
			tasks = append(tasks, plan.Task{Title: title})
		}
	}
	if len(tasks) == 0 {
		tasks = []plan.Task{{Title: "Meet the acceptance criteria", Body: "The tester found:\n\n" + loop.Fence(loop.Clip(loop.Plain(a.Summary), 2000))}}
	}
	return false, r.repair(ctx, "the acceptance criteria are not met: "+loop.Line(a.Summary, 300), tasks...)
}

func (r *run) repair(ctx context.Context, problem string, tasks ...plan.Task) error {
	if r.repairs == maxRepairs {
		return unfinished(fmt.Sprintf("after %s of added tasks, %s", loop.Count(maxRepairs, "round"), problem))
	}
	r.repairs++
	r.say("Every task is ticked, but %s", problem)
	return r.addTasks(ctx, tasks...)
}

// shortfall says what is left when nothing more can be done without the user.
func (r *run) shortfall() error {
	var lines []string
	open, stopped := 0, 0
	for _, t := range r.tasks {
		if !r.scope.wants(t) {
			continue
		}
		if open++; t.Stopped {
			stopped++
		} else if t.begun() && len(lines) < 20 {
			lines = append(lines, fmt.Sprintf("  %s: %s", t.name(), t.why()))
		}
	}
	if open == stopped {
		return unfinished(fmt.Sprintf("stopped at @STOP, with %s below it; remove that line and run `fsd dev` to go on", loop.Count(open, "open task")))
	}
	err := error(unfinished(strings.Join(slices.Insert(lines, 0, loop.Count(open, "task")+" not done; `fsd dev` goes on from here"), "\n")))
	if r.order.graph != nil {
		err = errors.Join(err, r.order.graph.Err())
	}
	return err
}

// end sums the run up.
func (r *run) end(ctx context.Context, err error) {
	var spent store.Spend
	aside := 0
	for _, t := range r.tasks {
		if t.record != nil && t.record.Card.Finished.After(r.began) {
			spent = spent.Add(t.record.Card.Spend)
		}
		if t.State == plan.Held || t.State == plan.Later {
			aside++
		}
	}
	if r.landed > 0 {
		r.say("Landed %s on %s (%s).", loop.Count(r.landed, "task"), r.now.tip.name(), took(store.Card{Spend: spent, Started: r.began, Finished: time.Now()}))
	}
	if aside > 0 {
		r.say("The plan holds back %s; `fsd tasks` shows which.", loop.Count(aside, "task"))
	}
	if err != nil {
		r.journal.write(loop.Entry(time.Now(), "The run ended: "+loop.Line(err.Error(), 2000), ""))
	}
	if r.board.cards != nil {
		r.held = false
		if err := r.publish(ctx, ""); err != nil {
			r.log.Warn("cannot store the board", "error", err)
		}
	}
}

// took says how long a task took and what it cost.
func took(c store.Card) string {
	return fmt.Sprintf("%s, %s", c.Finished.Sub(c.Started).Round(100*time.Millisecond), loop.Cost(c.Spend))
}
