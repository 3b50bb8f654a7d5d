package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"fsd/loop/store/internal/db"
)

// A Project is a repository or a local folder, as its driver last saw it.
type Project struct {
	ID, Name, URL, Dir string
	Paused             bool
	Problem            string // why nothing can run, if so
	NextRun            time.Time
	Settings           []byte
}

func projectOf(r db.Project) Project {
	return Project{r.ID, r.Name, r.Url, r.Dir, r.Paused, r.Problem, moment(r.NextRun), r.Settings}
}

// PutProject adds or replaces a project.
func (s *Store) PutProject(ctx context.Context, p Project) error {
	return s.writeHeld(ctx, func(t *tx) error {
		return t.PutProject(ctx, db.PutProjectParams{
			ID: p.ID, Name: p.Name, Url: p.URL, Dir: p.Dir, Paused: p.Paused,
			Problem: p.Problem, NextRun: millis(p.NextRun), Settings: p.Settings,
		})
	})
}

// Project returns one project, or [ErrNotFound].
func (s *Store) Project(ctx context.Context, id string) (Project, error) {
	row, err := s.read.Project(ctx, id)
	return projectOf(row), s.explain(err)
}

// Projects returns all projects, by name.
func (s *Store) Projects(ctx context.Context) ([]Project, error) {
	rows, err := s.read.Projects(ctx)
	return each(rows, projectOf), s.explain(err)
}

// DeleteProject takes a project off the board, with its cards and messages.
// Its steps, notes and spend stay, so that nothing is done twice if it returns.
func (s *Store) DeleteProject(ctx context.Context, id string) error {
	return s.writeHeld(ctx, func(t *tx) error {
		return errors.Join(t.DeleteProject(ctx, id), t.DeleteProjectCards(ctx, id), t.DeleteProjectMessages(ctx, id))
	})
}

// What a card can need from a person.
const (
	NeedsApproval   = "approval"
	NeedsAnswer     = "answer"
	NeedsPermission = "permission"
	NeedsHelp       = "stuck"
)

// A Card is a task as people see it. Nothing is decided from cards.
type Card struct {
	Project, Task        string
	Position             int // in the plan
	Title, Stage, Reason string
	Needs                string // what a person must do, if anything
	Offer                string // in a local project, the id that an approval must name
	URL, PullURL         string
	Section, ApprovedBy  string
	After                []string // the tasks that it waits for
	Spend                Spend
	Rounds               int // of fixing

	Started, Finished, Updated time.Time
}

func cardOf(r db.Card) Card {
	c := Card{
		Project: r.Project, Task: r.Task, Position: int(r.Place), Title: r.Title, Stage: r.Stage, Reason: r.Reason,
		Needs: r.Needs, Offer: r.Offer, URL: r.Url, PullURL: r.PullUrl, Section: r.Section, ApprovedBy: r.ApprovedBy,
		Spend: Spend{r.Cost, r.Tokens, r.Unpriced}, Rounds: int(r.Rounds),
		Started: moment(r.Started), Finished: moment(r.Finished), Updated: moment(r.Updated),
	}
	if len(r.AfterTasks) > 0 {
		_ = json.Unmarshal(r.AfterTasks, &c.After) // PutCards wrote it
	}
	return c
}

// PutCards adds or replaces cards, all or none. A zero Updated means now.
func (s *Store) PutCards(ctx context.Context, cards ...Card) error {
	if len(cards) == 0 {
		return nil
	}
	return s.writeHeld(ctx, func(t *tx) error {
		for _, c := range cards {
			var after []byte
			if len(c.After) > 0 {
				after, _ = json.Marshal(c.After) // strings always marshal
			}
			err := t.PutCard(ctx, db.PutCardParams{
				Project: c.Project, Task: c.Task, Place: int64(c.Position), Title: c.Title, Stage: c.Stage, Reason: c.Reason,
				Needs: c.Needs, Offer: c.Offer, Url: c.URL, PullUrl: c.PullURL, Section: c.Section, ApprovedBy: c.ApprovedBy, AfterTasks: after,
				Cost: c.Spend.Cost, Tokens: c.Spend.Tokens, Unpriced: c.Spend.Unpriced, Rounds: int64(c.Rounds),
				Started: millis(c.Started), Finished: millis(c.Finished), Updated: cmp.Or(millis(c.Updated), now()),
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// DeleteCards deletes the cards of the named tasks.
func (s *Store) DeleteCards(ctx context.Context, project string, tasks ...string) error {
	if len(tasks) == 0 {
		return nil
	}
	return s.writeHeld(ctx, func(t *tx) error {
		for _, task := range tasks {
			if err := t.DeleteCard(ctx, project, task); err != nil {
				return err
			}
		}
		return nil
	})
}

// Card returns one card, or [ErrNotFound].
func (s *Store) Card(ctx context.Context, project, task string) (Card, error) {
	row, err := s.read.Card(ctx, project, task)
	return cardOf(row), s.explain(err)
}

// Cards returns a project's cards, by position.
func (s *Store) Cards(ctx context.Context, project string) ([]Card, error) {
	rows, err := s.read.Cards(ctx, project)
	return each(rows, cardOf), s.explain(err)
}

// WaitingCards returns the cards that need a person, in a project or in all if it is "".
func (s *Store) WaitingCards(ctx context.Context, project string) ([]Card, error) {
	rows, err := s.read.WaitingCards(ctx, project)
	return each(rows, cardOf), s.explain(err)
}

// CountCards counts cards by project, then by stage.
func (s *Store) CountCards(ctx context.Context) (map[string]map[string]int, error) {
	rows, err := s.read.CountCards(ctx)
	counts := map[string]map[string]int{}
	for _, r := range rows {
		if counts[r.Project] == nil {
			counts[r.Project] = map[string]int{}
		}
		counts[r.Project][r.Stage] = int(r.Cards)
	}
	return counts, s.explain(err)
}
