package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"fsd/loop"
	"fsd/loop/store"
)

// compose returns the panel: a line for each task under way, and the progress.
func (v *View) compose(ctx context.Context, width, height int) ([]string, error) {
	cards, err := v.db.Cards(ctx, v.project)
	if err != nil {
		return nil, err
	}
	active, err := v.db.ActiveSteps(ctx, v.project)
	if err != nil {
		return nil, err
	}
	today, err := v.db.SpentToday(ctx, v.project)
	if err != nil {
		return nil, err
	}
	titleWidth := max(10, min(40, width/3))
	row := func(stage, title string, since time.Time, spend store.Spend, last string) string {
		title = ansi.Truncate(loop.Line(title, 400), titleWidth, "…")
		title += strings.Repeat(" ", titleWidth-ansi.StringWidth(title))
		return fmt.Sprintf("%s %s %7s %7s  %s", v.paint("36", fmt.Sprintf("%-10s", stage)), title,
			time.Since(since).Round(time.Second), Price(spend), v.paint("2", loop.Line(last, 400)))
	}
	lines := []string{""}
	for _, c := range cards {
		steps := slices.DeleteFunc(slices.Clone(active), func(s store.Step) bool { return s.Task != c.Task })
		active = slices.DeleteFunc(active, func(s store.Step) bool { return s.Task == c.Task })
		if !c.Started.IsZero() && c.Stage != loop.StageDone {
			lines = append(lines, row(c.Stage, c.Title, c.Started, c.Spend, cmp.Or(v.lastAction(ctx, steps), c.Reason)))
		}
	}
	for _, s := range active { // the planner's and the tester's, which belong to no task
		if step, err := loop.Decode(s); err == nil {
			lines = append(lines, row(string(s.State), step.In.Title, s.Created, s.Spend, v.lastAction(ctx, []store.Step{s})))
		}
	}
	if most := max(2, height-3); len(lines) > most {
		lines = append(lines[:most-1], fmt.Sprintf("and %d more", len(lines)-most+1))
	}
	done, total := Progress(cards)
	const bar = 24
	filled := bar * done / max(1, total)
	lines = append(lines, fmt.Sprintf("%s%s %d of %d done, today: %s",
		v.paint("32", strings.Repeat("█", filled)), strings.Repeat("░", bar-filled), done, total, loop.Cost(today)))
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, width-1, "…") // a line that wrapped could not be erased
	}
	return lines, nil
}

func (v *View) lastAction(ctx context.Context, steps []store.Step) string {
	var last store.Event
	for _, s := range steps {
		if events, _ := v.db.LastEvents(ctx, s.ID, 1); len(events) > 0 && events[0].At.After(last.At) {
			last = events[0]
		}
	}
	text := strings.TrimSpace(last.Text)
	return cmp.Or(last.Title, text[strings.LastIndex(text, "\n")+1:])
}

func (v *View) paint(code, text string) string {
	if !v.colour {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[m"
}

// Progress counts the tasks that are done, of those that the plan does not hold back.
func Progress(cards []store.Card) (done, total int) {
	for _, c := range cards {
		if c.Stage == loop.StageDone {
			done++
		}
		if c.Stage != loop.StagePaused || !c.Started.IsZero() {
			total++
		}
	}
	return done, total
}

// Price is a spend in few letters: dollars, else tokens, else a dash.
func Price(s store.Spend) string {
	switch {
	case s.Cost > 0:
		return loop.Dollars(s.Cost)
	case s.Tokens > 0:
		return loop.Tokens(s.Tokens) + " tok"
	}
	return "-"
}
