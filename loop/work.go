package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"fsd/loop/store"
)

const (
	// maxCrashes is how often fsd may die during one step before the step counts as failed.
	maxCrashes = 5
	// watchEvery is how soon a running step hears from another process.
	watchEvery = 250 * time.Millisecond
)

// A job is a step that is running on this machine.
type job struct {
	Step
	r       *Runner
	p       Project
	bundle  []byte // the commits that its result names
	refused []string

	conversing bool           // a person is waiting, and may well say more
	removing   sync.WaitGroup // the workspaces that it has discarded
}

// work runs one step and stores its result. If it is interrupted, nothing is
// stored and the step starts again from a fresh clone.
func (r *Runner) work(ctx context.Context, lane store.Job) error {
	id, err := strconv.ParseInt(lane.Key, 10, 64)
	if err != nil {
		return err
	}
	j := &job{r: r}
	defer j.removing.Wait() // so that the slots bound the clones on disk
	_, err = j.run(ctx, id, lane.Crashes)
	return err
}

func (j *job) run(ctx context.Context, id int64, crashes int) (Result, error) {
	r := j.r
	running, stop := context.WithCancel(ctx)
	defer stop()
	r.running.Store(id, stop)
	defer r.running.Delete(id)

	if ok, err := r.db.StartStep(ctx, id); !ok || err != nil {
		return Result{}, err
	}
	stored, err := r.db.Step(ctx, id)
	if err != nil {
		return Result{}, err
	}
	step, err := Decode(stored)
	if err != nil {
		return Result{}, err
	}
	j.Step, j.p = step, step.In.Project
	go j.watch(running, stop)

	var out Result
	if crashes >= maxCrashes {
		err = fmt.Errorf("fsd died %d times during this step", crashes)
	} else {
		out, err = j.doOnDisk(running)
	}
	if err != nil && running.Err() != nil {
		return Result{}, ctx.Err() // nil if it was the step that was cancelled
	}
	if err != nil && !errors.As(err, &out.Failure) {
		out.Failure = &Failure{Message: err.Error()}
	}
	if out.Failure != nil {
		out.Failure.Message = Clip(r.Scrub(out.Failure.Message), 1000)
		j.say("notice", "failed", out.Failure.Message)
	}
	out.Refused = j.refused
	r.log.Info("step ended", "project", j.Project, "task", j.Task, "kind", j.Kind, "failed", out.Failure != nil)
	return out, j.finish(ctx, out)
}

func (j *job) do(ctx context.Context) (Result, error) {
	if err := j.fetch(ctx); err != nil {
		return Result{}, &Failure{Message: "the repository could not be fetched: " + err.Error(), Cause: CauseNetwork, Until: time.Now().Add(time.Minute)}
	}
	switch j.Kind {
	case KindDevelop:
		return j.develop(ctx)
	case KindReview:
		return j.review(ctx)
	case KindTest:
		return j.test(ctx)
	}
	return j.consult(ctx)
}

// fetch gets the commits that the step needs, which another machine may have made.
func (j *job) fetch(ctx context.Context) (err error) {
	if j.p.Mirror, err = j.r.mirror(ctx, j.Project); err != nil {
		return err
	}
	need := []string{j.p.Trunk, j.In.Head, j.In.Footing}
	switch in := j.In; {
	case in.Work != nil && in.Work.Join != nil:
		need = append(need, in.Work.Start, in.Work.Join.Merge.Theirs)
	case in.Work != nil:
		need = append(need, in.Work.Start)
	case in.Trial != nil:
		need = append(need, in.Trial.Commit, in.Trial.Footing)
	case in.Consult != nil:
		need = append(need, in.Consult.Commit)
	}
	here := func(commit string) bool { return commit == "" || has(ctx, j.p.Mirror, commit) }
	if need = slices.DeleteFunc(need, here); len(need) == 0 {
		return nil
	}
	steps, err := Log(ctx, j.r.db, j.Project, j.Task)
	if err == nil {
		err = j.r.unbundle(ctx, j.p.Mirror, steps)
	}
	if need = slices.DeleteFunc(need, here); len(need) > 0 && err == nil {
		_, err = j.r.mirror(ctx, j.Project, need...)
	}
	return err
}

// finish stores the result. It has been paid for, so it waits out a store that
// is locked, full or unreachable, and a shutdown gives it a moment more.
func (j *job) finish(ctx context.Context, out Result) error {
	for {
		write, done := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
		_, err := j.r.db.FinishStep(write, j.ID, encode(out), j.bundle, LookAt(j.Project))
		done()
		if err == nil {
			return nil
		}
		j.r.log.Error("cannot store a finished step; trying again", "step", j.ID, "error", err)
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Second):
		}
	}
}

// watch stops the job if another process cancels its step.
func (j *job) watch(ctx context.Context, stop func()) {
	every(ctx, 4*watchEvery, func() {
		if s, err := j.r.db.Step(ctx, j.ID); err == nil && s.State == store.Cancelled {
			stop()
		}
	})
}

// every calls f at each interval until ctx ends.
func every(ctx context.Context, interval time.Duration, f func()) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			f()
		}
	}
}

// say adds a line to the step's transcript.
func (j *job) say(kind, title, text string) {
	mask := j.r.masker()
	e := store.Event{Kind: kind, Title: mask.Replace(title), Text: mask.Replace(text), At: time.Now()}
	j.r.db.Append(j.ID, e)
	if j.r.hear != nil {
		j.r.hear(j.Step, e)
	}
}
