package bot

import (
	"context"
	"errors"
	"fmt"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/repo"
)

// maxPasses is how often one look may start over before it lets other repositories have a turn.
const maxPasses = 6

// A look is one pass over a repository: what is true, and what has been done about it.
type look struct {
	*Bot
	*memory
	repo     *repository
	api      *github.Repo
	info     github.RepoInfo
	bookmark bookmark
	later    bool // the pass before has just read the repository's name and settings

	project
	roster
	cycle  cycle
	paused bool

	asked
	agenda
	again bool // what it did has made its facts stale
	errs  []error
}

// asked is what a look has asked GitHub, and need not ask again.
type asked struct {
	rules       *github.Rules // of the default branch
	onBase      map[string][]github.Check
	writers     map[string]bool
	used, fresh map[int]bool // the issues that it needs, and those whose threads it has read
}

// An agenda is what one part of a look leaves for a later part.
type agenda struct {
	landing bool     // an approved pull request is on its way in
	filing  bool     // the plans and their issues are not yet in step
	held    string   // says that a sync is waiting for a person
	asking  []remark // the /fsd status commands that have no answer
	talks   []remark // the /fsd interview and /fsd plan commands that have none
}

func (b *Bot) newLook(r *repository) *look {
	at := r.address()
	return &look{
		Bot: b, memory: new(memory), repo: r, api: at.api, info: at.info,
		project: project{p: loop.Project{
			ID: projectID(at.info.ID), Mirror: r.mirror, Docs: []string{"docs", "."},
			Author: repo.Author{Name: b.self.Login, Email: b.self.CommitEmail},
		}},
		roster: roster{tasks: map[int]*task{}},
		asked:  asked{writers: map[string]bool{}, used: map[int]bool{}, fresh: map[int]bool{}},
	}
}

// look acts on a repository until it comes to rest. It never waits for an agent.
func (b *Bot) look(ctx context.Context, project string) error {
	r, err := b.repository(ctx, project)
	if errors.Is(err, errUnserved) {
		return b.retire(ctx, project)
	}
	if err != nil {
		return err
	}
	r.looking.Lock()
	defer r.looking.Unlock()
	if r.memory == nil {
		r.memory = newMemory()
	}
	var rules *github.Rules
	for pass := range maxPasses {
		l := b.newLook(r)
		l.memory, l.rules, l.later = r.memory, rules, pass > 0
		l.try(l.pass(ctx))
		rules = l.rules
		if err := l.conclude(ctx); err != nil || !l.again {
			return err
		}
	}
	return b.db.Poke(ctx, loop.LookAt(project))
}

// pass is the order of a look. What people are waiting for comes before what can wait.
func (l *look) pass(ctx context.Context) error {
	if err := l.read(ctx); err != nil || l.again {
		return err
	}
	if err := l.gather(ctx); err != nil || l.again {
		return err
	}
	if err := l.readCycle(ctx); err != nil {
		return err // it says whether the repository is paused
	}
	l.try(l.readMessages(ctx))
	l.obey(ctx)
	l.paused = l.cycle.Paused || len(l.where(pausesAll)) > 0
	l.each(ctx, l.finish)
	l.each(ctx, l.advance)
	l.try(l.readRolling(ctx))
	l.admitAsked(ctx)
	if l.try(l.land(ctx)); l.again {
		return nil
	}
	l.try(l.answerApprovals(ctx))
	l.each(ctx, l.acknowledge)
	l.each(ctx, l.tidy)
	l.try(l.reportMistake(ctx))
	if l.problem == "" && !l.paused {
		l.try(l.sync(github.Bulk(ctx)))
		l.try(l.admitScheduled(ctx))
		l.try(l.plan(ctx))
		l.try(l.tick(ctx))
	}
	l.each(ctx, l.report)
	l.try(l.unsayRepeats(ctx))
	l.try(l.reportRolling(ctx))
	l.try(l.writeCards(ctx))
	return l.sumUp(ctx)
}

// each does one thing for every task. A task that fails is left alone for the rest of the look, and holds up no other.
func (l *look) each(ctx context.Context, do func(context.Context, *task) error) {
	for i := 0; i < len(l.ordered); i++ { // do may add tasks
		if t := l.ordered[i]; !t.failed {
			l.fail(t, do(ctx, t))
		}
	}
}

// inTurn does several things for a task, as far as the first that fails.
func inTurn(ctx context.Context, t *task, things ...func(context.Context, *task) error) error {
	for _, do := range things {
		if err := do(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (l *look) fail(t *task, err error) {
	if err != nil && !errors.Is(err, github.ErrDryRun) {
		t.failed = true
		l.try(fmt.Errorf("#%d: %w", t.issue.Number, err))
	}
}

// try notes a failure that need not end the look.
func (l *look) try(err error) {
	switch {
	case errors.Is(err, repo.ErrMoved), errors.Is(err, github.ErrHeadMoved):
		l.again = true
		l.log.Info("a branch moved during a look", "repository", l.name(), "error", err)
	case err != nil && !errors.Is(err, github.ErrDryRun):
		l.errs = append(l.errs, err)
	}
}

// conclude moves the bookmark if all went well, and otherwise sees to another look.
func (l *look) conclude(ctx context.Context) error {
	if len(l.errs) == 0 {
		if l.again {
			return nil
		}
		if l.forget(); !l.listed.After(l.bookmark.Handled) && !l.db.Shared() {
			return nil
		}
		l.looked = l.bookmark.Count + 1
		return l.db.Put(ctx, l.p.ID, "bookmark", bookmark{l.listed, l.looked})
	}
	// A write that failed may have happened all the same.
	l.unpair()
	for n := range l.threads {
		l.doubt(n)
	}
	l.again = false
	var failures []error
	for _, err := range l.errs {
		if limited, ok := errors.AsType[*github.Limited](err); ok {
			l.log.Info("waiting for GitHub's limits", "repository", l.name(), "until", limited.Until)
			err = l.pokeAt(ctx, limited.Until)
		} else if errors.Is(err, github.ErrSuspended) || errors.Is(err, github.ErrUninstalled) {
			signal(l.stale)
		}
		failures = append(failures, err)
	}
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("%s: %w", l.name(), err)
	}
	return nil
}

func (l *look) name() string { return l.info.Owner + "/" + l.info.Name }
