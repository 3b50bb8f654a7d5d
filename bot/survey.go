package bot

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"fsd/bot/github"
	"fsd/loop"
)

// LookOnce looks at every repository, one after another, in place of [Bot.Run]. It runs no step.
func (b *Bot) LookOnce(ctx context.Context) error {
	errs := []error{b.discover(ctx)}
	for _, id := range b.served() {
		errs = append(errs, b.look(ctx, projectID(id)))
	}
	return errors.Join(errs...)
}

// A Survey is a repository as a look would find it.
type Survey struct {
	Info github.RepoInfo
	// Err says why it could not be read, and Problem why no task can run in it.
	// With either, what follows is incomplete.
	Err     error
	Problem string

	OptedIn bool // it has a settings file
	Project loop.Project
	Plans   []PlanSurvey
	Rules   github.Rules // of the default branch
}

// A PlanSurvey is one of a repository's plans.
type PlanSurvey struct {
	Path  string
	Tasks int
	Notes []string
	Err   error
}

// Survey fetches and reads the served repositories that are wanted, and writes
// nothing to GitHub. The error is about installations that could not be read.
func (b *Bot) Survey(ctx context.Context, wanted func(name string) bool) ([]Survey, error) {
	unread := b.discover(ctx)
	var looks []*look
	for _, id := range b.served() {
		r, err := b.repository(ctx, projectID(id))
		if err != nil {
			return nil, err
		}
		if l := b.newLook(r); wanted(l.name()) {
			looks = append(looks, l)
		}
	}
	all := make([]Survey, len(looks))
	var g errgroup.Group
	g.SetLimit(lookers)
	for i, l := range looks {
		g.Go(func() error { all[i].Err = l.survey(ctx, &all[i]); return nil })
	}
	return all, errors.Join(g.Wait(), unread)
}

func (l *look) survey(ctx context.Context, s *Survey) error {
	s.Info = l.info
	info, err := l.api.Info(ctx)
	if err != nil {
		return err
	}
	s.Info = info
	if err := l.fetch(ctx); err != nil {
		return err
	}
	if err := l.readProject(ctx); err != nil {
		return err
	}
	if s.Problem = l.problem; l.mistake != nil {
		s.Problem = fmt.Sprint(l.mistake)
	}
	if s.Problem != "" {
		return nil
	}
	s.OptedIn, s.Project = l.optedIn, l.p
	for _, f := range l.files.plans {
		p := PlanSurvey{Path: f.path, Err: f.err}
		if f.plan != nil {
			p.Tasks, p.Notes = len(f.plan.Tasks), f.plan.Notes
		}
		s.Plans = append(s.Plans, p)
	}
	s.Rules, err = l.trunkRules(ctx)
	return err
}
