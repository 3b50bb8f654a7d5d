package bot

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"fsd/loop"
	"fsd/loop/plan"
	"fsd/loop/store"
)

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
	if l.cards == nil {
		cards, err := l.db.Cards(ctx, l.p.ID)
		if err != nil {
			return err
		}
		l.cards = map[string]store.Card{}
		for _, card := range cards {
			card.Updated = time.Time{}
			l.cards[card.Task] = card
		}
	}
	now := map[string]store.Card{}
	for _, b := range l.boards {
		if err := l.drawGraph(ctx, b); err != nil {
			return err
		}
		l.planCards(b, now)
	}
	for _, t := range l.withRolling() {
		if p := l.position(t); p.stage != "" && !t.failed && (t.issue.Open || t.merged() || t.item == nil) && (!t.Merged || !t.issue.Open) {
			now[t.key()] = l.taskCard(t, p, now[t.key()])
		} else if old, ok := l.cards[t.key()]; ok && t.failed {
			now[t.key()] = old
		}
	}
	var changed []store.Card
	for key, card := range now {
		if old, ok := l.cards[key]; !ok || !sameCard(old, card) {
			changed = append(changed, card)
		}
	}
	// Merged work stays on record, whatever becomes of the plan.
	gone := slices.DeleteFunc(slices.Collect(maps.Keys(l.cards)), func(key string) bool {
		_, kept := now[key]
		return kept || !l.cards[key].Finished.IsZero() || l.problem != ""
	})
	if len(changed)+len(gone) == 0 {
		return nil
	}
	if err := cmp.Or(l.db.PutCards(ctx, changed...), l.db.DeleteCards(ctx, l.p.ID, gone...)); err != nil {
		return err
	}
	for _, card := range changed {
		l.cards[card.Task] = card
	}
	for _, key := range gone {
		delete(l.cards, key)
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
	if now := loop.Digest(project); now != l.project {
		if err := l.db.PutProject(ctx, project); err != nil {
			return err
		}
		l.project = now
	}
	return nil
}

// planCards adds a card for each of a board's tasks that is done or to do.
func (l *look) planCards(b *board, cards map[string]store.Card) {
	keys := make(map[string]string, len(b.items))
	for _, it := range b.items {
		keys[it.ID] = l.cardKey(it)
	}
	for i, it := range b.items {
		key := keys[it.ID]
		card := store.Card{Project: l.p.ID, Task: key, Stage: loop.StageQueued}
		switch {
		case it.State == plan.Done || it.done:
			if card.Stage = loop.StageDone; l.cards[key].Stage == loop.StageDone {
				card = l.cards[key]
			}
		case it.State != plan.Open || it.dropped:
			continue
		case it.Stopped:
			card.Reason = "it stands below @STOP"
		case i < 500: // a graph of more helps nobody
			for _, id := range b.graph.Needs(it.ID) {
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
func (l *look) taskCard(t *task, p position, box store.Card) store.Card {
	card := l.cards[t.key()]
	if t.advanced && t != l.rolling {
		card = t.state.Card(l.p, t.work)
	}
	card.Project, card.Task, card.Title = l.p.ID, t.key(), cmp.Or(box.Title, t.issue.Title)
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
