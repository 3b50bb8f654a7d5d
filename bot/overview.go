package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/plan"
	"fsd/loop/store"
)

// sumUp writes each plan's overview, and answers /fsd status.
func (l *look) sumUp(ctx context.Context) error {
	var errs []error
	for _, r := range l.asking {
		text := l.summary()
		if t := l.taskOn(r.on); t != nil && l.position(t).stage != "" {
			text = l.statusText(t, l.position(t), true)
		}
		errs = append(errs, l.answer(ctx, r, text, mark{}))
	}
	if l.again {
		return errors.Join(errs...)
	}
	ctx = github.Bulk(ctx)
	for _, b := range l.boards {
		if b.overview == nil && l.filing && len(l.errs) > 0 {
			continue // it comes after the tasks' issues, also when filing them is cut short
		}
		errs = append(errs, l.writeOverview(ctx, b))
		if b.plan != nil && !l.paused && !l.filing {
			errs = append(errs, l.showDependencies(ctx, b), l.accept(ctx, b))
		}
	}
	for _, is := range l.spare { // it doubles another, or its plan has gone
		if l.held == "" {
			text, _ := cutMark(is.Body)
			errs = append(errs, l.editIssue(ctx, is, github.IssueEdit{Body: mark{Overview: boxTwin}.end(text), State: "closed", Reason: github.NotPlanned}))
		}
	}
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, github.ErrDryRun) })...)
}

// overviewThread returns the thread for what concerns the whole repository.
func (l *look) overviewThread(ctx context.Context) (*thread, error) {
	if len(l.boards) == 0 && len(l.spare) > 0 {
		return l.thread(ctx, l.spare[0].Number)
	}
	if len(l.boards) == 0 {
		return nil, nil
	}
	return l.boardThread(ctx, l.boards[0])
}

func (l *look) boardThread(ctx context.Context, b *board) (*thread, error) {
	if b.overview == nil {
		if err := l.writeOverview(ctx, b); err != nil {
			return nil, err
		}
	}
	return l.thread(ctx, b.overview.Number)
}

// writeOverview edits a plan's overview in place. One that a person has closed is left alone.
func (l *look) writeOverview(ctx context.Context, b *board) (err error) {
	text, err := l.overviewText(ctx, b)
	if err != nil {
		return err
	}
	m, title := mark{Overview: b.path, Shows: loop.Digest(text)}, "Overview of "+b.path
	switch is := b.overview; {
	case is == nil:
		b.overview, err = l.indexed(l.api.CreateIssue(ctx, title, m.end(text), labelOverview))
	case is.Open && is.mark.Shows != m.Shows:
		if is.mark.Overview == b.path {
			title = ""
		}
		err = l.editIssue(ctx, is, github.IssueEdit{Title: title, Body: m.end(text)})
	}
	return err
}

func (l *look) overviewText(ctx context.Context, b *board) (string, error) {
	if b.plan == nil {
		return "**I can't read " + l.link(b.path) + ":** " + inline(b.err.Error(), 500) + ". Its issues are left as they are.", nil
	}
	graph, err := l.graph(ctx, b)
	if err != nil {
		return "", err
	}
	if b.kept.progress == "" {
		b.kept.progress = l.progress(b)
	}
	drawn := ""
	if graph.mermaid != "" {
		drawn = "```mermaid\n" + strings.TrimSpace(graph.mermaid) + "\n```"
	}
	var notes []string
	for _, note := range slices.Concat(b.plan.Notes, b.notes, b.news, l.p.Settings.Notes) {
		notes = append(notes, inline(note, 500))
	}
	if err := graph.Err(); err != nil {
		notes = append(notes, loop.Sentence(inline(err.Error(), 500)))
	}
	return paragraphs(b.kept.progress, l.held, section("Waiting for you, in this order", l.waitingList(b)), section("Open tasks", drawn),
		section("Notes", bullets(notes, 30)), l.timetable()+" `/fsd help` lists the commands."), nil
}

// timetable says when the plan is worked through. It names no date, which would cost a write every night.
func (l *look) timetable() string {
	s := l.p.Settings
	when := fmt.Sprintf("on the schedule `%s` (%s)", s.Schedule, s.Timezone)
	switch daily, err := time.Parse("4 15 * * *", s.Schedule); {
	case l.paused:
		return "**The repository is paused.** `/fsd resume` lifts that."
	case s.Schedule == "off":
		return "There is no schedule. `/fsd run` works through the plan now."
	case err == nil:
		when = "every day at " + daily.Format("15:04") + " " + s.Timezone
	}
	return "I work through the plan " + when + ", or now on `/fsd run`."
}

// progress says how much of a plan is done, and at what cost.
func (l *look) progress(b *board) string {
	done, total := 0, 0
	var spent store.Spend
	for _, it := range b.items {
		if it.State == plan.Done || it.State == plan.Open && !it.dropped {
			total++
		}
		if it.State == plan.Done || it.done {
			done++
		}
		// What running tasks have spent so far is not worth a write each.
		if card := l.display.cards[l.cardKey(it)]; card.Needs != "" || card.Stage == loop.StageDone || card.Stage == loop.StageStopped {
			spent = spent.Add(card.Spend)
		}
	}
	bar := strings.Repeat("█", 20*done/max(1, total)) + strings.Repeat("░", 20-20*done/max(1, total))
	text := fmt.Sprintf("`%s` **%d of %s done** in %s", bar, done, loop.Count(total, "task"), l.link(b.path))
	if spent != (store.Spend{}) {
		text += " · " + loop.Cost(spent)
	}
	return text
}

// waitingList lists what needs a person: on one board or, given nil, anywhere. Parents come before their children.
func (l *look) waitingList(b *board) string {
	waiting := slices.DeleteFunc(slices.Clone(l.withRolling()), func(t *task) bool {
		elsewhere := b != nil && (t.item != nil && t.item.board != b || t.item == nil && b != l.boards[0])
		return elsewhere || l.position(t).needs == ""
	})
	slices.SortStableFunc(waiting, func(a, b *task) int { return a.Pull - b.Pull })
	var lines []string
	for i, t := range waiting[:min(len(waiting), 30)] {
		p := l.position(t)
		what := loop.Sentence(p.reason)
		if p.stage == loop.StageReady {
			what = "Ready for `/approve`."
			if len(t.below) > 0 {
				what = "Ready, on top of " + refs(pullsOf(t.below)...) + "."
			}
		}
		lines = append(lines, fmt.Sprintf("%d. #%d %s: %s", i+1, t.front().number, inline(t.issue.Title, 80), what))
	}
	return strings.Join(lines, "\n")
}

// summary says where the whole repository stands.
func (l *look) summary() string {
	var running []string
	for _, t := range l.ordered {
		if p := l.position(t); p.needs == "" && p.stage != "" && p.stage != loop.StageDone && p.stage != loop.StageStopped {
			running = append(running, fmt.Sprintf("#%d: %s", t.issue.Number, loop.Sentence(cmp.Or(p.reason, p.stage))))
		}
	}
	next := loop.Sentence(l.problem)
	if l.paused {
		next = "The repository is paused."
	} else if !l.cycle.Next.IsZero() && next == "" {
		next = "The next cycle starts at " + l.cycle.Next.UTC().Format("2006-01-02 15:04 MST") + "."
	}
	news := paragraphs(section("Waiting for you", l.waitingList(nil)), section("Under way", bullets(running, 20)))
	return paragraphs(cmp.Or(news, "Nothing is under way, and nothing is waiting for you."), next)
}

// digest tells of a cycle that has ended, if it started anything. Halt says what kept it from going further.
func (l *look) digest(ctx context.Context, halt string) error {
	for _, b := range l.boards {
		var merged []int
		var spent store.Spend
		started := 0
		for _, n := range l.cycle.Started {
			if it := l.items[n]; it != nil && it.board == b {
				started++
				if it.done || it.State == plan.Done {
					merged = append(merged, n)
				}
				if t := l.tasks[n]; t != nil {
					spent = spent.Add(t.Ledger.Spent)
				} else {
					spent = spent.Add(l.display.cards[l.cardKey(it)].Spend)
				}
			}
		}
		if started == 0 {
			continue
		}
		th, err := l.boardThread(ctx, b)
		if th == nil {
			return err
		}
		text := fmt.Sprintf("**The cycle took up %s** (%s).", loop.Count(started, "task"), loop.Cost(spent))
		if len(merged) > 0 {
			text += " Merged: " + refs(merged...) + "."
		}
		if halt != "" && slices.ContainsFunc(b.items, l.startable) {
			text += " It went no further, as " + halt + "."
		}
		text = paragraphs(text, section("Waiting for you, in this order", l.waitingList(b)))
		if err := l.say(ctx, th, text, mark{Once: fmt.Sprint("digest ", l.cycle.Began.UnixMilli())}); err != nil {
			return err
		}
	}
	return nil
}
