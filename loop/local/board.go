package local

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"fsd/loop"
	"fsd/loop/plan"
	"fsd/loop/store"
)

// A board is what the store has been told of the project, so that only changes are written.
type board struct {
	project store.Project
	cards   map[string]store.Card
}

func (r *run) loadBoard(ctx context.Context) error {
	cards, err := r.db.Cards(ctx, r.ID())
	r.board.cards = map[string]store.Card{}
	for _, c := range cards {
		c.Updated = time.Time{}
		r.board.cards[c.Task] = c
	}
	return err
}

// publish brings the project and its cards up to date in the store.
func (r *run) publish(ctx context.Context, problem string) error {
	settings, err := json.Marshal(r.now.Settings)
	if err != nil {
		return err
	}
	project := store.Project{ID: r.ID(), Name: r.place.Name, Dir: r.place.Root, Paused: r.held, Problem: problem, Settings: settings}
	if !reflect.DeepEqual(project, r.board.project) {
		if err := r.db.PutProject(ctx, project); err != nil {
			return err
		}
		r.board.project = project
	}
	if r.plan == nil {
		return nil
	}
	keys := make(map[string]string, len(r.tasks))
	for _, t := range r.tasks {
		keys[t.ID] = t.key
	}
	cards := make(map[string]store.Card, len(r.tasks))
	var changed []store.Card
	for i, t := range r.tasks {
		c := r.card(t)
		c.Title, c.Position, c.Section = t.Title, i, strings.Join(t.Section, " > ")
		for _, id := range r.order.needs[t.ID] {
			c.After = append(c.After, keys[id])
		}
		if cards[t.key] = c; !reflect.DeepEqual(c, r.board.cards[t.key]) {
			changed = append(changed, c)
		}
	}
	gone := slices.DeleteFunc(slices.Collect(maps.Keys(r.board.cards)), func(key string) bool { _, ok := cards[key]; return ok })
	if len(gone) > 0 {
		err = r.db.DeleteCards(ctx, r.ID(), gone...)
	}
	if len(changed) > 0 {
		err = errors.Join(err, r.db.PutCards(ctx, changed...))
	}
	if err == nil {
		r.board.cards = cards
	}
	return err
}

func (r *run) card(t *task) store.Card {
	c := store.Card{Project: r.ID(), Task: t.key, Stage: loop.StageQueued}
	switch {
	case t.record != nil && t.record.Landed:
		return t.record.Card
	case t.State == plan.Done:
		c.Stage, c.Reason = loop.StageDone, "its box is ticked"
	case t.State != plan.Open:
		c.Stage, c.Reason = loop.StagePaused, "the plan holds it back"
	case t.begun() && t.state.Action == "": // no look has reached it yet
		if last, ok := r.board.cards[t.key]; ok {
			c, c.After = last, nil
		}
	case t.begun():
		c = t.state.Card(r.now.Project, loop.Task{Key: t.key})
		switch c.Reason = t.why(); {
		case t.offered:
			c.Needs, c.Offer = store.NeedsApproval, t.record.Offer.ID
		case t.blocked && t.dropped != r.now.base+t.state.Head:
			c.Needs = store.NeedsHelp
		case t.state.Action == loop.Ready:
			c.Stage = loop.StageLanding
		}
	case t.Stopped:
		c.Reason = "it stands below @STOP"
	case len(r.order.needs[t.ID]) > 0:
		c.Reason = "it waits for " + loop.Count(len(r.order.needs[t.ID]), "other task")
	}
	return c
}

// Survey brings the project's cards up to date with its plan, and starts nothing. A run does so by itself.
func (f *Folder) Survey(ctx context.Context) (err error) {
	if f.place.Running() {
		return nil
	}
	r := &run{Folder: f}
	if err := errors.Join(r.loadRecords(ctx), r.loadBoard(ctx)); err != nil {
		return err
	}
	if r.now, err = f.see(ctx); err == nil {
		r.file, err = f.chooseFile("", false)
	}
	if err == nil {
		r.plan, err = f.outline(r.file)
	}
	if err != nil {
		r.plan = nil
		return r.publish(ctx, err.Error())
	}
	byID := r.recordsByID()
	for _, pt := range r.plan.Tasks {
		t := &task{Task: pt, key: r.freeKey(pt.ID)}
		if rec := byID[pt.ID]; rec != nil && (!rec.Landed || pt.State == plan.Done) {
			t.key, t.record = rec.Key, rec
		}
		r.tasks = append(r.tasks, t)
	}
	ordering, err := r.runner.LastOrder(ctx, f.ID(), r.file)
	if err != nil {
		return err
	}
	if ordering.Known != nil {
		r.order = newOrder(r.plan, ordering)
	}
	return r.publish(ctx, "")
}
