package bot

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"fsd/bot/github"
	"fsd/config"
	"fsd/loop"
	"fsd/loop/repo"
	"fsd/loop/sandbox"
	"fsd/loop/store"
	"fsd/webhook"
)

const (
	// lookers is how many repositories one process looks at at once.
	lookers = 8
	// leastLease leaves time to renew a lease on a machine that is merely busy.
	leastLease = 2 * time.Second
)

// Options is what a [Bot] is made of.
type Options struct {
	Machine config.Machine
	App     *github.App
	Store   *store.Store
	Sandbox *sandbox.Sandbox
	// Alert, if set, is told when an engine's login fails or a budget is spent.
	Alert func(message string)
	// NoSteps leaves agents and tests to other machines, and NoLooks leaves GitHub to them.
	NoSteps, NoLooks bool
	// DryRun, if set, is told of each push, which is then not made.
	DryRun func(what string)
	Log    *slog.Logger
}

// A Bot serves every repository that its App is installed on.
type Bot struct {
	opts   Options
	app    *github.App
	self   github.Self
	db     *store.Store
	runner *loop.Runner
	log    *slog.Logger

	opening sync.Mutex // is held while a mirror is made or deleted

	mu    sync.Mutex
	repos map[int64]*repository
	due   map[int64]bool // those that webhooks have named since they were last poked
	wake  chan struct{}  // holds a value while any is due
	stale chan struct{}  // holds a value while the list of repositories is in doubt
}

// New asks GitHub who the App is, and returns a bot that has yet to [Bot.Run].
func New(ctx context.Context, o Options) (*Bot, error) {
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	o.Store.Lease = max(o.Machine.Lease, leastLease)
	b := &Bot{
		opts: o, app: o.App, db: o.Store, log: o.Log,
		repos: map[int64]*repository{}, due: map[int64]bool{},
		wake: make(chan struct{}, 1), stale: make(chan struct{}, 1),
	}
	var err error
	b.runner, err = loop.New(loop.Options{
		Machine: o.Machine, Store: o.Store, Sandbox: o.Sandbox, Alert: o.Alert, Log: o.Log,
		Dir: filepath.Join(o.Machine.StateDir, "work"), Mirror: b.mirror,
	})
	if err != nil {
		return nil, err
	}
	if b.self, err = o.App.Self(ctx); err != nil {
		return nil, fmt.Errorf("cannot sign in as the App: %w", err)
	}
	return b, nil
}

// Self returns what GitHub knows of the App.
func (b *Bot) Self() github.Self { return b.self }

// Store returns the bot's store.
func (b *Bot) Store() *store.Store { return b.db }

// Runner returns what runs the bot's agents and tests.
func (b *Bot) Runner() *loop.Runner { return b.runner }

// Run serves until ctx ends, or until the store has been drained.
func (b *Bot) Run(ctx context.Context) error {
	queues := map[string]store.Queue{}
	if !b.opts.NoSteps {
		queues = b.runner.Queues()
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var g errgroup.Group
	if !b.opts.NoLooks {
		queues[loop.Looks] = store.Queue{Workers: lookers, Do: func(ctx context.Context, job store.Job) error { return b.look(ctx, job.Key) }}
		g.Go(func() error { b.sweepForever(ctx); return nil })
		g.Go(func() error { b.pokeForever(ctx); return nil })
	}
	if b.opts.DryRun == nil {
		g.Go(func() error { b.collectForever(ctx); return nil })
	}
	g.Go(func() error { defer stop(); return b.db.Work(ctx, queues) })
	return errors.Join(g.Wait(), b.runner.Close())
}

// Deliver takes note of a webhook. It never blocks: the look is asked for a
// moment later, and if fsd dies first, the sweep at start-up makes up for it.
func (b *Bot) Deliver(d webhook.Delivery) {
	// A check's sender is whoever pushed, so there the App's name says nothing.
	isCheck := d.Event == "check_run" || d.Event == "check_suite"
	if isCheck && d.Action != "completed" || !isCheck && d.Event != "status" && d.Sender == b.self.Login {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	r, known := b.repos[d.Repo]
	if known {
		if d.Number != 0 {
			r.hints[d.Number] = true
		}
		b.due[d.Repo] = true
		signal(b.wake)
	}
	if d.Installation != 0 && (!known || d.Event == "repository" || d.Installation != r.address().installation) {
		signal(b.stale)
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// pokeForever turns webhooks into looks. The first is acted on at once. While
// they keep coming it rests longer and longer, and those of one rest merge into one.
func (b *Bot) pokeForever(ctx context.Context) {
	var rest time.Duration
	for {
		if len(b.wake) == 0 {
			rest = 0
		}
		select {
		case <-ctx.Done():
			return
		case <-b.wake:
		}
		b.mu.Lock()
		due := b.due
		b.due = map[int64]bool{}
		b.mu.Unlock()
		for id := range due {
			lane := loop.LookAt(projectID(id))
			lane.Urgent = true // ahead of the sweep's
			if err := b.db.Poke(ctx, lane); err != nil && ctx.Err() == nil {
				b.log.Error("cannot ask for a look", "repository", id, "error", err)
			}
		}
		rest = min(2*rest+5*time.Millisecond, 200*time.Millisecond)
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
	}
}

func projectID(repo int64) string { return strconv.FormatInt(repo, 10) }

var errUnserved = errors.New("the App does not serve this repository")

// known returns a project's repository, or nil if this machine does not know that it is served.
func (b *Bot) known(project string) *repository {
	id, _ := strconv.ParseInt(project, 10, 64)
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.repos[id]
}

// repository returns a project's repository. Another machine may have heard of it first.
func (b *Bot) repository(ctx context.Context, project string) (*repository, error) {
	if r := b.known(project); r != nil {
		return r, nil
	}
	err := b.discover(ctx)
	if r := b.known(project); r != nil {
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	return nil, errUnserved
}

// mirror is [loop.Options.Mirror].
func (b *Bot) mirror(ctx context.Context, project string, missing ...string) (*repo.Mirror, error) {
	r, err := b.repository(ctx, project)
	if err != nil {
		return nil, err
	}
	if len(missing) == 0 {
		return r.mirror, nil
	}
	// Only the machine that looked may know of a new name, owner or default branch.
	at := r.address()
	if info, err := at.api.Info(ctx); err != nil || !at.leadsTo(at.installation, info) {
		if err := b.discover(ctx); err != nil {
			b.log.Warn("cannot list the repositories", "error", err)
		}
	}
	return r.mirror, r.fetchCommits(ctx, missing)
}

// Project returns a repository as the loop sees it now, for the console's chat.
func (b *Bot) Project(ctx context.Context, id string) (loop.Project, error) {
	r, err := b.repository(ctx, id)
	if err != nil {
		return loop.Project{}, err
	}
	l := b.newLook(r)
	if err := errors.Join(l.fetch(ctx), l.readProject(ctx)); err != nil {
		return loop.Project{}, err
	}
	if l.problem != "" {
		return loop.Project{}, errors.New(l.problem)
	}
	return l.p, nil
}

// pokeAt asks for a look at a later time.
func (l *look) pokeAt(ctx context.Context, at time.Time) error {
	return l.db.PokeAt(ctx, loop.LookAt(l.p.ID), at)
}
