package bot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"fsd/bot/github"
	"fsd/config"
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

	p       loop.Project
	heads   map[string]string // of the default branch and fsd's own
	rules   *github.Rules     // of the default branch, once they have been read
	optedIn bool              // the repository has a settings file
	mistake *config.Error     // in that file
	problem string            // why no task can run
	paused  bool

	boards                []*board
	items                 map[int]*item // by issue
	tasks                 map[int]*task // by issue
	ordered               []*task       // by rising number
	unread                []int         // the issues of the tasks that could not be read, which may be anywhere
	rolling               *task         // the plan's own pull request
	cycle                 cycle
	landing               bool           // an approved pull request is on its way in
	filing                bool           // the plans and their issues are not yet in step
	asking                []remark       // the /fsd status commands that have no answer
	talks                 []remark       // the /fsd interview and /fsd plan commands that have none
	held                  string         // says that a sync is waiting for a person
	ticked                map[int]string // the commit in which fsd ticked an issue's box, until its mark says so
	orphans, twins, spare []*issue       // whose task has gone, that double another, and overviews of no plan
	onBase                map[string][]github.Check

	writers     map[string]bool
	used, fresh map[int]bool // the issues that this look needs, and those whose threads it has read
	again       bool         // what it did has made its facts stale
	errs        []error
}

func (b *Bot) newLook(r *repository) *look {
	at := r.address()
	return &look{
		Bot: b, memory: new(memory), repo: r, api: at.api, info: at.info,
		p: loop.Project{
			ID: projectID(at.info.ID), Mirror: r.mirror, Docs: []string{"docs", "."},
			Author: repo.Author{Name: b.self.CommitName, Email: b.self.CommitEmail},
		},
		items: map[int]*item{}, tasks: map[int]*task{}, writers: map[string]bool{}, used: map[int]bool{}, fresh: map[int]bool{},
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
		r.memory = &memory{threads: map[int]*thread{}, outsiders: map[string]bool{}, closers: map[int]closer{}, logs: map[int64]string{}}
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
		if l.again || !l.listed.After(l.bookmark.Handled) && !l.db.Shared() {
			return nil
		}
		l.forget()
		l.looked = l.bookmark.Count + 1
		return l.db.Put(ctx, l.p.ID, "bookmark", bookmark{l.listed, l.looked})
	}
	// A write that failed may have happened all the same.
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

// read finds what has changed, with requests that cost no quota if nothing has.
func (l *look) read(ctx context.Context) error {
	found, err := l.db.Get(ctx, l.p.ID, "bookmark", &l.bookmark)
	if err != nil {
		return err
	}
	if !found {
		l.bookmark.Handled = l.self.Date.Add(-firstReach)
	}
	if l.bookmark.Count != l.looked {
		l.cards, l.project = nil, ""
	}
	l.mu.Lock()
	hints := l.repo.hints
	l.repo.hints = map[int]bool{}
	l.mu.Unlock()
	for n := range hints {
		l.doubt(n)
	}

	info := l.info
	var trunk string
	var heads map[string]string
	g, inner := errgroup.WithContext(ctx)
	if !l.later {
		g.Go(func() (err error) { info, err = l.api.Info(inner); return err })
	}
	g.Go(func() (err error) { heads, err = l.api.Branches(inner, branchPrefix); return err })
	g.Go(func() error { return l.readIssues(inner) })
	g.Go(func() (err error) {
		if trunk, err = l.api.Branch(inner, l.info.DefaultBranch); errors.Is(err, github.ErrNotFound) {
			return nil
		}
		return err
	})
	if err := g.Wait(); err != nil {
		return err
	}
	// The old name may be another repository's by now, so nothing read under it counts.
	l.again = info.Owner != l.info.Owner || info.Name != l.info.Name || info.DefaultBranch != l.info.DefaultBranch
	l.repo.move(l.app, l.repo.address().installation, info)
	if l.info = info; l.again {
		l.issues, l.rules = nil, nil
		clear(l.threads)
		return nil
	}
	if info.Archived {
		signal(l.stale)
		return errors.New("the repository is archived")
	}

	if err := l.readHeads(ctx); err != nil {
		return err
	}
	if heads = maps.Clone(heads); trunk != "" {
		heads = with(heads, info.DefaultBranch, trunk)
	}
	if !maps.Equal(heads, l.heads) {
		if err := l.repo.fetch(ctx); err != nil {
			return err
		}
	}
	return l.readProject(ctx)
}

func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

func (l *look) readHeads(ctx context.Context) (err error) {
	l.heads, err = l.p.Mirror.Branches(ctx)
	maps.DeleteFunc(l.heads, func(name, _ string) bool {
		return name != l.info.DefaultBranch && !strings.HasPrefix(name, branchPrefix)
	})
	return err
}

// readProject reads the settings and the plans from the default branch.
func (l *look) readProject(ctx context.Context) (err error) {
	if err := l.readHeads(ctx); err != nil {
		return err
	}
	if l.p.Trunk = l.heads[l.info.DefaultBranch]; l.p.Trunk == "" {
		l.problem = "the repository has no commit on its default branch yet"
		return nil
	}
	if !l.info.HasIssues {
		l.problem = "the repository has issues turned off, and fsd keeps its tasks in them"
		return nil
	}
	src, err := l.p.Mirror.Read(ctx, l.p.Trunk, config.RepoFile)
	switch l.optedIn = !errors.Is(err, fs.ErrNotExist); {
	case errors.Is(err, repo.ErrTooLarge):
		err = &config.Error{File: config.RepoFile, Msg: "the file is too large"}
	case err == nil || !l.optedIn:
		l.p.Settings, err = l.runner.Machine().ForRepo(l.name(), src)
	}
	if errors.As(err, &l.mistake) {
		l.problem = "there is a mistake in " + loop.Code(config.RepoFile)
		return nil
	}
	if err != nil {
		return err
	}
	return l.readPlans(ctx)
}

// trunkRules returns the rules of the default branch, asking GitHub once a look.
func (l *look) trunkRules(ctx context.Context) (github.Rules, error) {
	if l.rules == nil {
		rules, err := l.api.Rules(ctx, l.info.DefaultBranch)
		if err != nil {
			return rules, err
		}
		// Classic protection does not say that it is strict.
		rules.Strict = rules.Strict || rules.Partial && time.Since(l.behind) < time.Hour
		l.rules = &rules
	}
	return *l.rules, nil
}
