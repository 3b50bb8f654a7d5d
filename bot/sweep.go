package bot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/repo"
)

// settling is the least time between two sweeps that webhooks ask for.
const settling = time.Second

func (b *Bot) sweepForever(ctx context.Context) {
	tick := time.NewTicker(b.opts.Machine.GitHub.Sweep)
	defer tick.Stop()
	for sweep := b.Sweep; ; {
		if err := sweep(ctx); err != nil && ctx.Err() == nil {
			b.log.Error("the sweep failed", "error", err)
		}
		rested := time.After(settling)
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			sweep = b.Sweep
		case <-b.stale:
			sweep = b.discover
			select {
			case <-rested:
			case <-ctx.Done():
			}
		}
	}
}

// Sweep finds which repositories the App serves, and asks for a look at each.
// It does not wait for the looks.
func (b *Bot) Sweep(ctx context.Context) error {
	var poked sync.Map
	poke := func(project string) error {
		if _, twice := poked.LoadOrStore(project, true); twice {
			return nil
		}
		return b.db.Poke(ctx, loop.LookAt(project))
	}
	errs := []error{b.survey(ctx, poke)}
	for _, id := range b.served() { // those whose installation could not be read
		errs = append(errs, poke(projectID(id)))
	}
	projects, err := b.db.Projects(ctx)
	for _, p := range projects { // and any that went while no machine was running
		errs = append(errs, poke(p.ID))
	}
	return errors.Join(append(errs, err)...)
}

func (b *Bot) served() []int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.repos))
}

// discover follows the App's installations, and asks for a look at each repository that has come, moved or gone.
func (b *Bot) discover(ctx context.Context) error { return b.survey(ctx, nil) }

// survey is discover that calls each, if set, with every repository as soon as it is found.
// An installation that is slow holds up no other, and one that cannot be read keeps the repositories that it had.
func (b *Bot) survey(ctx context.Context, each func(project string) error) error {
	before := b.served()
	installations, err := b.app.Installations(ctx)
	if err != nil {
		return err
	}
	var found, unread sync.Map
	errs := make([]error, len(installations))
	var g errgroup.Group
	g.SetLimit(lookers)
	for i, in := range installations {
		if in.Suspended {
			continue
		}
		g.Go(func() error {
			repos, err := b.app.Repos(ctx, in.ID)
			if err != nil {
				unread.Store(in.ID, true)
			}
			for _, info := range repos {
				if b.runner.Machine().Allows(info.Owner+"/"+info.Name) && !info.Archived && !info.Disabled {
					found.Store(info.ID, true)
					err = errors.Join(err, b.welcome(ctx, in.ID, info, each))
				}
			}
			errs[i] = err
			return nil
		})
	}
	_ = g.Wait() // each has its own error
	for _, id := range before {
		if r := b.known(projectID(id)); r != nil && !holds(&found, id) && !holds(&unread, r.address().installation) {
			b.mu.Lock()
			delete(b.repos, id)
			b.mu.Unlock()
			errs = append(errs, r.mirror.Close(), b.db.Poke(ctx, loop.LookAt(projectID(id)))) // the look ends its work
		}
	}
	return errors.Join(errs...)
}

func holds(set *sync.Map, id int64) bool {
	_, ok := set.Load(id)
	return ok
}

func (b *Bot) welcome(ctx context.Context, installation int64, info github.RepoInfo, each func(project string) error) error {
	switch news, err := b.serve(installation, info); {
	case err != nil:
		return fmt.Errorf("%s/%s: %w", info.Owner, info.Name, err)
	case each != nil:
		return each(projectID(info.ID))
	case news:
		return b.db.Poke(ctx, loop.LookAt(projectID(info.ID)))
	}
	return nil
}

// serve adds a repository or follows one that has moved, and reports whether it did either.
func (b *Bot) serve(installation int64, info github.RepoInfo) (news bool, err error) {
	b.opening.Lock()
	defer b.opening.Unlock()
	r := b.known(projectID(info.ID))
	switch {
	case r == nil:
		r = &repository{caFile: b.opts.Machine.CAFile, hints: map[int]bool{}}
		if r.mirror, err = repo.Open(b.MirrorDir(projectID(info.ID))); err != nil {
			return false, err
		}
	case r.address().leadsTo(installation, info):
		return false, nil
	}
	r.move(b.app, installation, info)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.repos[info.ID] = r
	return true, nil
}

// MirrorDir returns the folder of a project's mirror.
func (b *Bot) MirrorDir(project string) string {
	return filepath.Join(b.opts.Machine.StateDir, "mirrors", project+".git")
}

// retire ends the work on a repository that is no longer served. Its logs
// stay, so that nothing is done twice if it comes back.
func (b *Bot) retire(ctx context.Context, project string) error {
	active, err := b.db.ActiveSteps(ctx, project)
	for _, step := range active {
		err = errors.Join(err, b.runner.Forget(ctx, project, step.Task))
	}
	return errors.Join(err, b.db.DeleteProject(ctx, project))
}
