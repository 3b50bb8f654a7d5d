package local

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"fsd/loop"
	"fsd/loop/plan"
	"fsd/loop/store"
)

// A record is what is stored of a task that has been begun, beside its log of steps.
type record struct {
	Key      string
	Plan, ID string // where it is now; a task that was reopened leaves its record behind, with no id

	Offer    Offer  `json:",omitzero"` // the last thing put to a person
	Agreed   bool   `json:",omitzero"` // a person approved its approach
	Approved string `json:",omitzero"` // the head that a person approved
	By       string `json:",omitzero"`

	Commit string     `json:",omitzero"` // that it is landing as, or has landed as
	Landed bool       `json:",omitzero"`
	Card   store.Card `json:",omitzero"` // as it stood at landing
}

const recordPrefix = "task/"

// A task is one box of the plan, and what this run knows of it.
type task struct {
	plan.Task
	key    string
	record *record // nil until it is begun
	added  bool    // while this run was under way

	state     loop.State
	evidence  loop.Evidence // on the head named by judged
	judged    string
	touches   []string // the files that its work changes
	resolving bool     // it has the turn to resolve conflicts
	told      loop.Decision
	dropped   string // the base and head with which it last left the line

	// What one look finds.
	note    string // where it stands with landing, if it is ready
	blocked bool   // it is ready, and yet cannot land
	offered bool   // it waits for an approval
}

func (t *task) begun() bool { return t.State == plan.Open && t.record != nil && !t.record.Landed }

func (t *task) name() string { return loop.Line(t.Name(), 80) }

func (r *run) save(ctx context.Context, rec *record) error {
	r.records[rec.Key] = rec
	return r.db.Put(ctx, r.ID(), recordPrefix+rec.Key, rec)
}

func (r *run) loadRecords(ctx context.Context) error {
	notes, err := r.db.List(ctx, r.ID(), recordPrefix)
	r.records = map[string]*record{}
	for _, note := range notes {
		rec := new(record)
		if err := json.Unmarshal(note, rec); err != nil {
			return err
		}
		r.records[rec.Key] = rec
	}
	return err
}

func (r *run) recordsByID() map[string]*record {
	byID := map[string]*record{}
	for _, rec := range r.records {
		if rec.Plan == r.file && rec.ID != "" {
			byID[rec.ID] = rec
		}
	}
	return byID
}

// freeKey returns a key for a task that is yet to be begun, so that it inherits no earlier task's log.
func (r *run) freeKey(id string) string {
	key := id
	for n := 2; r.records[key] != nil; n++ {
		key = fmt.Sprint(id, ".", n)
	}
	return key
}

// readPlan brings the run's tasks up to date with the plan in the work tree.
func (r *run) readPlan(ctx context.Context) error {
	o, err := r.outline(r.file)
	if err != nil || o == r.plan {
		return err
	}
	// An editor may have saved only half of it, and a task that seems gone loses its running call.
	for was := (*outline)(nil); o != was && r.misses(o); {
		time.Sleep(100 * time.Millisecond)
		was = o
		if o, err = r.outline(r.file); err != nil {
			return err
		}
	}
	if len(o.Tasks) == 0 {
		return noTasks(r.file)
	}
	if err := r.follow(ctx, o); err != nil {
		return err
	}
	for _, note := range o.Notes {
		r.sayOnce("%s", note)
	}
	r.plan = o
	return r.cancelUnwanted(ctx)
}

func (r *run) misses(o *outline) bool {
	return slices.ContainsFunc(r.tasks, func(t *task) bool {
		return t.begun() && !slices.ContainsFunc(o.Tasks, func(now plan.Task) bool { return now.ID == t.ID })
	})
}

// follow gives each task of a revised plan its key and its record, through rewording and reordering.
func (r *run) follow(ctx context.Context, o *outline) error {
	var before []plan.Task
	if r.plan != nil {
		before = r.plan.Tasks
	} else if _, err := r.db.Get(ctx, r.ID(), "plan/"+r.file, &before); err != nil {
		return err
	}
	byID, pairs := r.recordsByID(), plan.Match(before, o.Tasks)
	tasks, claimed := make([]*task, len(o.Tasks)), map[*record]bool{}
	for i, j := range pairs {
		switch {
		case j < 0:
			tasks[i] = &task{added: r.plan != nil}
		case r.plan != nil:
			tasks[i] = r.tasks[j]
		default:
			tasks[i] = &task{record: byID[before[j].ID]}
		}
		tasks[i].Task, claimed[tasks[i].record] = o.Tasks[i], true
	}
	for _, t := range tasks {
		if rec := byID[t.ID]; t.record == nil && !claimed[rec] {
			t.record = rec // it was cut from the plan, and is back
		}
		if err := r.reconcile(ctx, t); err != nil {
			return err
		}
	}
	r.tasks = tasks
	if slices.EqualFunc(before, o.Tasks, func(a, b plan.Task) bool { return a.ID == b.ID }) {
		return nil
	}
	return r.db.Put(ctx, r.ID(), "plan/"+r.file, o.Tasks)
}

// reconcile squares a task's record with its box.
func (r *run) reconcile(ctx context.Context, t *task) error {
	if t.record == nil {
		t.key = r.freeKey(t.ID)
		return nil
	}
	rec, was := t.record, *t.record
	t.key, rec.ID = rec.Key, t.ID
	switch {
	case rec.Commit != "" && !rec.Landed && t.State == plan.Done: // fsd died while it landed
		return r.markLanded(ctx, t)
	case !rec.Landed:
		rec.Commit = ""
	case t.State != plan.Open:
	case rec.Card.Finished.After(r.began):
		// More likely than a change of mind is an editor that saved what it had read before the tick.
		t.State, r.again = plan.Done, true
		if err := r.tree.edit(t.File, planEdit{Tick: t.ID}.apply); err != nil {
			return err
		}
	default:
		r.say("%s: its box is empty again, so it is reopened.", t.name())
		rec.ID, t.record = "", nil
		if err := r.reconcile(ctx, t); err != nil {
			return err
		}
	}
	if rec.ID == was.ID && rec.Commit == was.Commit {
		return nil
	}
	return r.save(ctx, rec)
}

func (r *run) markLanded(ctx context.Context, t *task) error {
	t.record.Landed, t.resolving, t.State = true, false, plan.Done
	if err := r.save(ctx, t.record); err != nil {
		return err
	}
	if err := r.runner.Forget(ctx, r.ID(), t.key); err != nil {
		return err
	}
	return r.db.DropBundles(ctx, r.ID(), t.key)
}
