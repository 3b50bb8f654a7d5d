package bot

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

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
	errs := []error{b.discover(ctx)}
	for _, id := range b.served() {
		errs = append(errs, b.db.Poke(ctx, loop.LookAt(projectID(id))))
	}
	return errors.Join(errs...)
}

func (b *Bot) served() []int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.repos))
}

// discover follows the App's installations, and asks for a look at each new
// repository. An installation that cannot be read keeps the repositories that it had.
func (b *Bot) discover(ctx context.Context) error {
	before := b.served()
	installations, err := b.app.Installations(ctx)
	if err != nil {
		return err
	}
	var errs []error
	found, unread := map[int64]bool{}, map[int64]bool{}
	for _, in := range installations {
		if in.Suspended {
			continue
		}
		repos, err := b.app.Repos(ctx, in.ID)
		if err != nil {
			errs, unread[in.ID] = append(errs, err), true
		}
		for _, info := range repos {
			if b.runner.Machine().Allows(info.Owner+"/"+info.Name) && !info.Archived && !info.Disabled {
				found[info.ID] = true
				errs = append(errs, b.serve(ctx, in.ID, info))
			}
		}
	}
	for _, id := range before {
		b.mu.Lock()
		r := b.repos[id]
		gone := r != nil && !found[id] && !unread[r.address().installation]
		if gone {
			delete(b.repos, id)
		}
		b.mu.Unlock()
		if gone { // the look finds that, and ends its work
			errs = append(errs, r.mirror.Close(), b.db.Poke(ctx, loop.LookAt(projectID(id))))
		}
	}
	return errors.Join(errs...)
}

// serve adds a repository, or follows one that has moved to another installation.
func (b *Bot) serve(ctx context.Context, installation int64, info github.RepoInfo) error {
	b.mu.Lock()
	r := b.repos[info.ID]
	b.mu.Unlock()
	if r != nil {
		if r.address().installation != installation {
			r.move(b.app, installation, info)
		}
		return nil
	}
	mirror, err := repo.Open(b.MirrorDir(projectID(info.ID)))
	if err != nil {
		return err
	}
	r = &repository{mirror: mirror, caFile: b.opts.Machine.CAFile, hints: map[int]bool{}}
	r.move(b.app, installation, info)
	b.mu.Lock()
	if b.repos[info.ID] == nil {
		b.repos[info.ID] = r
	}
	b.mu.Unlock()
	return b.db.Poke(ctx, loop.LookAt(projectID(info.ID)))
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
