package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/store"
)

// The most rows that the home page lists.
const (
	maxNeeds = 30
	maxQueue = 6
)

// A home is what needs a person, and what goes on without one.
type home struct {
	*frame
	Questions map[string]string // by the task's path
	Running   []running
	Queue     []card
	Stages    map[string]stages // by project
	Pauses    []loop.EnginePause
	Spent     store.Spend
	Budget    config.Budget
}

// running is a step that is at work, or about to be.
type running struct {
	loop.Step
	of     project
	title  string
	latest string // what it last did
}

func (s *Server) home(r *http.Request, f *frame) (templ.Component, error) {
	ctx := r.Context()
	f.Title, f.Place = "Home", "home"
	if len(f.Projects) > 0 && !streaming(r) {
		// The scanner's rules are slow to load, and a task's page is likely to be next.
		s.background(func(context.Context) { f.Projects[0].scrub("a text that is long enough to scan") })
	}
	h := home{frame: f, Questions: map[string]string{}, Stages: map[string]stages{}}
	for _, d := range s.allDrivers() {
		h.Budget = d.Runner().Machine().Budget
		if err := cmp.Or(h.addTotals(ctx, d.Store()), h.addPauses(ctx, d.Runner()), h.addRunning(ctx, d.Store())); err != nil {
			return nil, err
		}
	}
	err := cmp.Or(h.addQueue(ctx), h.addQuestions(ctx))
	return homePage(h), err
}

func (h *home) addTotals(ctx context.Context, db *store.Store) error {
	counts, err := db.CountCards(ctx)
	if err != nil {
		return err
	}
	for id, byStage := range counts {
		h.Stages[id] = byStage
	}
	spent, err := db.SpentToday(ctx, "")
	h.Spent = h.Spent.Add(spent)
	return err
}

func (h *home) addPauses(ctx context.Context, runner *loop.Runner) error {
	pauses, err := runner.Pauses(ctx)
	h.Pauses = append(h.Pauses, pauses...)
	return err
}

func (h *home) addRunning(ctx context.Context, db *store.Store) error {
	steps, err := db.ActiveSteps(ctx, "")
	for _, stored := range steps {
		p, ok := h.find(stored.Project)
		if !ok || len(h.Running) == maxNeeds {
			continue
		}
		step, err := loop.Decode(stored)
		if err != nil {
			return err
		}
		c, err := db.Card(ctx, p.ID, step.Task)
		if err != nil && !errors.Is(err, store.ErrNotFound) { // the planner has no card
			return err
		}
		events, err := db.LastEvents(ctx, step.ID, 4)
		if err != nil {
			return err
		}
		row := running{Step: step, of: p, title: cmp.Or(c.Title, step.In.Title, step.Task)}
		for _, e := range events {
			if e.Kind == "tool" || e.Kind == "text" {
				row.latest = cmp.Or(e.Title, e.Text)
			}
		}
		row.latest = loop.Line(p.scrub(loop.Clip(row.latest, 1000)), 160)
		h.Running = append(h.Running, row)
	}
	return err
}

func (r running) path() string {
	if id, ok := strings.CutPrefix(r.Task, chatPrefix); ok {
		return r.of.chatPath(id)
	}
	return r.of.taskPath(r.Task)
}

func (h *home) addQueue(ctx context.Context) error {
	for _, p := range h.Projects {
		if h.Stages[p.ID][loop.StageQueued] == 0 || len(h.Queue) == maxQueue {
			continue
		}
		cards, err := p.db().Cards(ctx, p.ID)
		if err != nil {
			return err
		}
		for _, c := range cards {
			if c.Stage == loop.StageQueued && len(h.Queue) < maxQueue {
				h.Queue = append(h.Queue, card{c, p})
			}
		}
	}
	return nil
}

func (h *home) addQuestions(ctx context.Context) error {
	for _, c := range first(h.Waiting, maxNeeds) {
		if c.Needs != store.NeedsAnswer {
			continue
		}
		steps, err := loop.Log(ctx, c.of.db(), c.Project, c.Task)
		if err != nil {
			return err
		}
		h.Questions[c.path()] = lastSummary(steps)
	}
	return nil
}

func (h home) queued() (n int) {
	for _, p := range h.Projects {
		n += h.Stages[p.ID][loop.StageQueued]
	}
	return n
}

// next returns the project whose schedule comes up first.
func (h home) next() (next project) {
	for _, p := range h.Projects {
		if !p.Paused && !p.NextRun.IsZero() && (next.NextRun.IsZero() || p.NextRun.Before(next.NextRun)) {
			next = p
		}
	}
	return next
}

func (h home) troubled() []project {
	return slices.DeleteFunc(slices.Clone(h.Projects), func(p project) bool { return p.Problem == "" })
}

func first[T any](list []T, n int) []T { return list[:min(n, len(list))] }
