package bot

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"fsd/loop"
	"fsd/loop/plan"
	"fsd/loop/store"
)

// A display is what the store shows of a repository, to the console and `fsd status`.
type display struct {
	project string // a digest of its record
	cards   map[string]store.Card

	// While these stay the same, so do the cards of the boxes that no task is working on.
	graphs []*drawing
	tasks  string
}

// cardKey names an item's card, which for a task that has started is also the name of its log.
func (l *look) cardKey(it *item) string {
	if it.issue == nil {
		return "box-" + loop.Digest(it.board.path, it.ID)
	}
	if t := l.tasks[it.issue.Number]; t != nil {
		return t.key()
	}
	return strconv.Itoa(it.issue.Number)
}

// writeCards tells the console and `fsd status` what has changed.
func (l *look) writeCards(ctx context.Context) error {
	if err := l.writeProject(ctx); err != nil {
		return err
	}
	d := &l.display
	if d.cards == nil {
		cards, err := l.db.Cards(ctx, l.p.ID)
		if err != nil {
			return err
		}
		d.cards = map[string]store.Card{}
		for _, card := range cards {
			card.Updated = time.Time{}
			d.cards[card.Task] = card
		}
	}
	graphs := make([]*drawing, len(l.boards))
	for i, b := range l.boards {
		var err error
		if graphs[i], err = l.graph(ctx, b); err != nil {
			return err
		}
	}
	carded, failed := map[string]bool{}, map[string]bool{}
	for _, t := range l.withRolling() {
		carded[t.key()], failed[t.key()] = l.hasCard(t), t.failed
	}
	tasks := loop.Digest(carded, failed, l.problem)

	now, boxes := map[string]store.Card{}, d.cards
	var gone []string
	if tasks != d.tasks || !slices.Equal(graphs, d.graphs) {
		for i, b := range l.boards {
			l.planCards(b, graphs[i], now)
			b.kept.progress = ""
		}
		boxes = now
		for key, card := range d.cards {
			// Merged work stays on record, whatever becomes of the plan.
			if _, kept := now[key]; !kept && !carded[key] && card.Finished.IsZero() && l.problem == "" {
				gone = append(gone, key)
			}
		}
	}
	for _, t := range l.withRolling() {
		switch old, ok := d.cards[t.key()]; {
		case !carded[t.key()]:
		case !t.failed:
			now[t.key()] = l.taskCard(t, boxes[t.key()])
		case ok:
			now[t.key()] = old
		}
	}
	if err := l.putCards(ctx, now, gone); err != nil {
		return err
	}
	d.graphs, d.tasks = graphs, tasks
	return nil
}

// hasCard reports whether a task has a card of its own, in place of its box's.
func (l *look) hasCard(t *task) bool {
	return t.failed || l.position(t).stage != "" && (t.issue.Open || t.merged() || t.item == nil) && (!t.Merged || !t.issue.Open)
}

// putCards writes those of the cards that have changed, and deletes those that have gone.
func (l *look) putCards(ctx context.Context, cards map[string]store.Card, gone []string) error {
	shown := l.display.cards
	var changed []store.Card
	for key, card := range cards {
		if old, ok := shown[key]; !ok || !sameCard(old, card) {
			changed = append(changed, card)
		}
	}
	if len(changed)+len(gone) == 0 {
		return nil
	}
	if err := cmp.Or(l.db.PutCards(ctx, changed...), l.db.DeleteCards(ctx, l.p.ID, gone...)); err != nil {
		return err
	}
	for _, card := range changed {
		shown[card.Task] = card
	}
	for _, key := range gone {
		delete(shown, key)
	}
	for _, b := range l.boards {
		b.kept.progress = ""
	}
	return nil
}

func sameCard(a, b store.Card) bool {
	return a.Stage == b.Stage && a.Reason == b.Reason && a.Title == b.Title && a.Position == b.Position && a.Section == b.Section &&
		a.Needs == b.Needs && a.URL == b.URL && a.PullURL == b.PullURL && a.Spend == b.Spend && a.Rounds == b.Rounds &&
		a.ApprovedBy == b.ApprovedBy && slices.Equal(a.After, b.After)
}

func (l *look) writeProject(ctx context.Context) error {
	project := store.Project{
		ID: l.p.ID, Name: l.name(), URL: l.info.URL, Paused: l.paused, Problem: l.problem,
		NextRun: l.cycle.Next, Settings: []byte(encode(l.p.Settings)),
	}
	if l.mistake != nil {
		project.Problem = l.mistake.Error()
	}
	if now := loop.Digest(project); now != l.display.project {
		if err := l.db.PutProject(ctx, project); err != nil {
			return err
		}
		l.display.project = now
	}
	return nil
}

// planCards adds a card for each of a board's tasks that is done or to do.
func (l *look) planCards(b *board, graph *drawing, cards map[string]store.Card) {
	keys := make(map[string]string, len(b.items))
	for _, it := range b.items {
		keys[it.ID] = l.cardKey(it)
	}
	for i, it := range b.items {
		key := keys[it.ID]
		card := store.Card{Project: l.p.ID, Task: key, Stage: loop.StageQueued}
		switch {
		case it.State == plan.Done || it.done:
			if card.Stage = loop.StageDone; l.display.cards[key].Stage == loop.StageDone {
				card = l.display.cards[key]
			}
		case it.State != plan.Open || it.dropped:
			continue
		case it.Stopped:
			card.Reason = "it stands below @STOP"
		case i < 500: // a graph of more helps nobody
			for _, id := range graph.Needs(it.ID) {
				card.After = append(card.After, keys[id])
			}
		}
		card.Title, card.Position = it.Name(), len(cards)+1
		if len(it.Section) > 0 {
			card.Section = it.Section[len(it.Section)-1]
		}
		if it.issue != nil {
			card.URL = it.issue.URL
		}
		cards[key] = card
	}
}

// taskCard describes a task that has been asked for, given its box's card if it has one.
func (l *look) taskCard(t *task, box store.Card) store.Card {
	p, card := l.position(t), l.display.cards[t.key()]
	if t.advanced && t != l.rolling {
		card = t.state.Card(l.p, t.work)
	}
	card.Project, card.Task, card.Title = l.p.ID, t.key(), t.issue.Title
	if box.Position != 0 {
		card.Title = box.Title
	}
	card.Position, card.Section, card.After = box.Position, box.Section, box.After
	card.Stage, card.Reason, card.Needs = p.stage, strings.ReplaceAll(p.reason, joiner, ""), p.needs
	card.URL, card.PullURL, card.Spend = t.issue.URL, t.pull().URL, t.Ledger.Spent
	if t.Merged {
		card.ApprovedBy = t.By
		if card.Finished.IsZero() {
			card.Finished = time.Now()
		}
	}
	return card
}
