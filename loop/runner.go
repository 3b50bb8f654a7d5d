package loop

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"fsd/config"
	"fsd/loop/agent"
	"fsd/loop/repo"
	"fsd/loop/sandbox"
	"fsd/loop/store"
)

// Options is what a [Runner] is made of.
type Options struct {
	Machine config.Machine
	Store   *store.Store
	Sandbox *sandbox.Sandbox
	// Dir holds clones, conversations and caches. Several runners may share it.
	Dir string
	// Mirror returns this machine's mirror of a project, having fetched from
	// the project's origin if any of the commits was missing.
	Mirror func(ctx context.Context, project string, commits ...string) (*repo.Mirror, error)
	// Alert, if set, is told when an engine's login fails or a budget is spent.
	Alert func(message string)
	// Hear, if set, is told each line of the transcripts of the steps that run here.
	Hear func(Step, store.Event)
	Log  *slog.Logger
}

// A Runner decides on steps and runs them.
type Runner struct {
	db      *store.Store
	sandbox *sandbox.Sandbox
	dir     string
	mirror  func(ctx context.Context, project string, commits ...string) (*repo.Mirror, error)
	alert   func(string)
	hear    func(Step, store.Event)
	log     *slog.Logger
	started time.Time

	settings atomic.Pointer[settings]
	running  sync.Map // step id → context.CancelFunc
	warming  sync.Map // project id → *sync.Mutex
	clones   clones
}

type settings struct {
	config.Machine
	team    *agent.Team
	secrets []string // the Machine's, which are slow to list for every line of a transcript
}

// New returns a runner. It fails if the machine has no engine.
func New(o Options) (*Runner, error) {
	r := &Runner{
		db: o.Store, sandbox: o.Sandbox, dir: o.Dir, mirror: o.Mirror, alert: o.Alert, hear: o.Hear, log: o.Log,
		started: time.Now().Truncate(time.Millisecond),
	}
	r.clones.open, r.clones.shut = context.WithCancel(context.Background())
	if r.log == nil {
		r.log = slog.New(slog.DiscardHandler)
	}
	if r.alert == nil {
		r.alert = func(string) {}
	}
	if err := r.Configure(o.Machine); err != nil {
		return nil, err
	}
	return r, os.MkdirAll(r.dir, 0o700)
}

// Configure replaces the machine's settings for every step that starts from now on.
func (r *Runner) Configure(m config.Machine) error {
	team, err := agent.NewTeam(m)
	if err != nil {
		return err
	}
	r.settings.Store(&settings{m, team, m.Secrets()})
	return nil
}

// Machine returns the machine's settings as they now are.
func (r *Runner) Machine() config.Machine { return r.settings.Load().Machine }

// Team returns the machine's engines as they now are.
func (r *Runner) Team() *agent.Team { return r.settings.Load().team }

// The queues of the store's lanes. A driver serves Looks, keyed by project id.
const (
	Looks    = "looks"
	agents   = "agents"
	tests    = "tests"
	consults = "consults"
)

// LookAt is the lane on which a project's driver looks at it.
func LookAt(project string) store.Lane { return store.Lane{Queue: Looks, Key: project} }

func queueOf(kind string) string {
	switch kind {
	case KindTest:
		return tests
	case KindConsult:
		return consults
	}
	return agents
}

// Queues returns the queues that run steps. The driver adds [Looks], and hands them to the store.
func (r *Runner) Queues() map[string]store.Queue {
	slots := max(1, r.Machine().Parallel)
	return map[string]store.Queue{
		agents:   {Workers: slots, Do: r.work, Stubborn: true},
		tests:    {Workers: slots, Do: r.work, Stubborn: true},
		consults: {Workers: 2, Do: r.work, Stubborn: true},
	}
}

// cancel ends a step: at once if it runs here, and on another machine when that next looks.
func (r *Runner) cancel(ctx context.Context, id int64) error {
	if err := r.db.CancelStep(ctx, id); err != nil {
		return err
	}
	if stop, ok := r.running.Load(id); ok {
		stop.(context.CancelFunc)()
	}
	return nil
}

// unbundle brings the commits of finished steps to this machine's mirror.
func (r *Runner) unbundle(ctx context.Context, mirror *repo.Mirror, steps []Step) error {
	for _, s := range steps {
		commit := s.Out.Head
		if commit == "" && s.Out.Report != nil {
			commit = s.Out.Report.Scrap
		}
		if commit == "" || has(ctx, mirror, commit) {
			continue
		}
		bundle, err := r.db.Bundle(ctx, s.ID)
		if err != nil {
			return err
		}
		if len(bundle) == 0 {
			continue
		}
		if err = mirror.Unbundle(ctx, bundle); errors.Is(err, repo.ErrMissing) {
			if _, err = r.mirror(ctx, s.Project, s.In.Head, s.In.Footing, s.Out.Footing, s.Out.Seen); err == nil {
				err = mirror.Unbundle(ctx, bundle)
			}
		}
		if err != nil { // work that a force-push has orphaned can't be had, and is no longer needed
			r.log.Warn("cannot read a step's commits", "step", s.ID, "error", err)
		}
	}
	return nil
}

func (r *Runner) homeOf(project, task string) string {
	return filepath.Join(r.dir, "homes", Digest(project), Digest(task))
}

// CacheOf returns the folder of a project's dependency cache.
func (r *Runner) CacheOf(project string) string {
	return filepath.Join(r.dir, "caches", Digest(project))
}

// Tools starts or calls one of the machine's MCP servers, as an agent would, and lists its tools.
func (r *Runner) Tools(ctx context.Context, server string) ([]agent.Tool, error) {
	return r.Team().Tools(ctx, r.sandbox, server)
}
