package local

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"fsd/loop"
	"fsd/loop/store"
)

// RunOptions says how to run a plan.
type RunOptions struct {
	Goal    string        // do this in place of the plan
	MaxTime time.Duration // stop after this long; zero is no limit
	Approve []string      // the ids of offers that the user accepts
	// OnlyAsked keeps the run to the tasks and goals that messages ask for, until one asks for the whole plan.
	OnlyAsked bool

	// Say, if set, is told the run's news.
	Say func(text string)
	// Offer, if set, is told of each thing that needs an approval, and the run
	// then waits for one rather than end. It must not block.
	Offer func(Offer)
	// PermitWait, if set, is how soon an agent's unanswered request is denied.
	PermitWait time.Duration
}

const (
	// lookEvery is how soon a run notices an edit in the work tree.
	lookEvery = 500 * time.Millisecond
	// patience is how long an idle run waits for a fault to be put right, such as a half-saved file.
	patience = 2 * time.Second
	// lockPatience is the same for a lock that the user's own git holds.
	lockPatience = 30 * time.Second
)

// A run is one call of [Folder.Run]. Only its looks touch it, one at a time.
type run struct {
	*Folder
	journal *journal
	RunOptions
	began   time.Time
	ref     string // the branch that it works on
	file    string // the plan, or the goal's
	goalKey string // of the planner's log for the goal
	lock    *landingLock
	scope   scope

	plan    *outline
	tasks   []*task            // in plan order
	records map[string]*record // of every task that was ever begun, by key
	order   order
	line    []*task // ready and approved, first to land first
	board   board

	looks, landed, repairs int
	said                   map[string]bool     // the news that is told only once
	shown                  map[string]bool     // the ids of the offers that it has made
	renewed                map[string]bool     // the logs, other than tasks', that it has given another try
	asked                  map[int64]time.Time // when each open request was first seen
	paused                 bool                // by a message

	// What one look finds.
	now      sight
	held     bool // paused, by a message or the PAUSE file
	feedback []loop.Feedback
	waiting  bool // for something that will happen without the user
	again    bool // this look changed what the next will find
	complete bool
}

// Run works through the plan on the current branch, until nothing more can be
// done. It returns nil only if every task is done and the gate is green or, with
// [RunOptions.OnlyAsked], if those that were asked for are done. After
// any end, even a crash, another call goes on from the last finished step.
func (f *Folder) Run(ctx context.Context, o RunOptions) (err error) {
	r := &run{
		Folder: f, RunOptions: o, began: time.Now(), scope: newScope(!o.OnlyAsked),
		said: map[string]bool{}, shown: map[string]bool{}, renewed: map[string]bool{}, asked: map[int64]time.Time{},
	}
	release, err := r.begin(ctx)
	if err != nil {
		return err
	}
	defer release()
	defer f.collectGarbage(ctx)
	defer func() { r.end(context.WithoutCancel(ctx), err) }()
	if o.MaxTime > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, o.MaxTime, fmt.Errorf("the time limit of %s is up; `fsd dev` goes on from the last finished step", o.MaxTime))
		defer cancel()
	}
	if err = r.work(ctx); err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Check says why a project cannot be run, and what to do next, without opening it.
func (p Place) Check(goal string) error {
	f := &Folder{place: p, tree: workTree{root: p.Root}, outlines: map[string]*outline{}}
	_, err := f.chooseFile(goal, false)
	return err
}

// chooseFile returns the plan that a run works through. If a goal is filling it, it need not exist yet.
func (f *Folder) chooseFile(goal string, filling bool) (string, error) {
	if !f.tree.isRepository() {
		return "", errors.New("this folder is not in a git repository; `fsd init` starts one")
	}
	if goal != "" {
		return path.Join(goalsDir, loop.Digest(f.ID()+goal)+".md"), nil
	}
	file, err := f.planFile()
	switch {
	case err != nil || file != "" && filling:
		return file, err
	case filling:
		return f.companion("PLAN.md"), nil
	case file == "" && f.place.Dirs[0] == "docs":
		return "", errors.New("there is no PLAN.md in docs or the root; `fsd create-plan` writes one")
	case file == "":
		return "", fmt.Errorf("there is no PLAN.md in %s; `fsd create-plan` writes one", f.place.Dirs[0])
	}
	o, err := f.outline(file)
	if err == nil && len(o.Tasks) == 0 {
		err = noTasks(file)
	}
	return file, err
}

func noTasks(file string) error {
	return fmt.Errorf("%s has no tasks, which are lines like \"- [ ] Add a greeting\"; `fsd create-plan --from %[1]s` makes them from prose", file)
}

// begin takes the locks, and finishes what a crash left undone.
func (r *run) begin(ctx context.Context) (release func(), err error) {
	goals, err := r.goalMessages(ctx)
	if err != nil {
		return nil, err
	}
	if r.file, err = r.chooseFile(r.Goal, len(goals) > 0); err != nil {
		return nil, err
	}
	unlock, err := r.claim(ctx)
	if err != nil {
		return nil, err
	}
	r.journal = r.place.newJournal(r.Say)
	r.listener.Store(r.journal)
	return func() {
		r.listener.Store(nil)
		r.lock.release()
		unlock()
	}, nil
}

// work looks at the project until the run is over, while the store runs its steps.
func (r *run) work(ctx context.Context) error {
	if err := r.resume(ctx); err != nil {
		return err
	}
	// The first look comes before any step runs, so that it can cancel those that are no longer wanted.
	if over, err := r.settle(ctx); over {
		return err
	}
	poked := make(chan struct{}, 1)
	queues := r.runner.Queues()
	queues[loop.Looks] = store.Queue{Workers: 1, Do: func(context.Context, store.Job) error {
		select {
		case poked <- struct{}{}:
		default:
		}
		return nil
	}}
	ctx, stop := context.WithCancel(ctx)
	var failed error
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		failed = r.db.Work(ctx, queues)
	}()
	defer func() { stop(); <-stopped }()

	tick := time.NewTicker(lookEvery)
	defer tick.Stop()
	var faultSeen time.Time
	for {
		select {
		case <-poked:
		case <-tick.C:
		case <-stopped:
			return errors.Join(failed, ctx.Err())
		}
		over, err := r.settle(ctx)
		if over || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		// Running steps have been paid for, so no fault ends the run before they do.
		if busy, _ := r.runner.Busy(ctx, r.ID()); err == nil || busy {
			faultSeen = time.Time{}
		} else if faultSeen.IsZero() {
			faultSeen = time.Now()
		}
		switch {
		case err == nil:
		case !faultSeen.IsZero() && time.Since(faultSeen) > patienceFor(err):
			return err
		default:
			r.sayOnce("Waiting: %v", err)
		}
	}
}

func patienceFor(err error) time.Duration {
	if isLocked(err) {
		return lockPatience
	}
	return patience
}

// settle looks until the project comes to rest. If the run is over, the error is its result.
func (r *run) settle(ctx context.Context) (over bool, err error) {
	for r.again = true; r.again; r.looks++ {
		r.again, r.waiting = false, false
		err = r.look(ctx)
		if _, ends := errors.AsType[unfinished](err); ends {
			return true, errors.Join(err, r.publish(ctx, ""))
		}
		if err != nil {
			if r.looks == 0 && !isLocked(err) {
				return true, err
			}
			r.lock.release()
			_ = r.publish(ctx, err.Error()) // the error may be the store's own
			return false, err
		}
	}
	if err := r.publish(ctx, ""); err != nil || r.waiting {
		return false, err
	}
	if r.complete {
		return true, nil
	}
	return true, r.shortfall()
}

// say tells the user something.
func (r *run) say(format string, args ...any) { r.journal.say(fmt.Sprintf(format, args...)) }

// sayOnce tells the user something that every look would find again.
func (r *run) sayOnce(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !r.said[text] {
		r.said[text] = true
		r.say("%s", text)
	}
}
