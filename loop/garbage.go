package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"fsd/loop/repo"
	"fsd/loop/sandbox"
)

// How long things are kept after their last use, while the disk has room.
const (
	conversationLife = 14 * 24 * time.Hour
	cacheLife        = 30 * 24 * time.Hour
	// TranscriptLife is for logs too.
	TranscriptLife = 30 * 24 * time.Hour
	// WorkLife is for commits that have not landed, which no cap takes sooner.
	WorkLife = 90 * 24 * time.Hour
)

// A leftover is a folder that saves time, and that a step can do without.
type leftover struct {
	path         string
	dir, project string // say whose lock guards it
	age, life    time.Duration
}

// CollectGarbage deletes the clones that crashes left and all that has outlived
// its time, and compacts those of the mirrors, given by project, that need it.
// While the state folder is over its cap it goes on to the caches and conversations
// that have been unused longest, and then to transcripts. It touches nothing of a
// project that has a step running, in any process.
func (r *Runner) CollectGarbage(ctx context.Context, mirrors map[string]*repo.Mirror) error {
	now := time.Now()
	errs := []error{r.db.Prune(ctx, now.Add(-TranscriptLife)), r.db.Abandon(ctx, now.Add(-WorkLife))}
	for project, mirror := range mirrors {
		errs = append(errs, r.compact(ctx, project, mirror))
	}
	var kept []leftover
	for _, dir := range r.onMachine("work") {
		r.sweep(filepath.Join(dir, "clones"))
		for _, l := range leftovers(dir) {
			if l.age < l.life {
				kept = append(kept, l)
			} else {
				errs = append(errs, l.remove())
			}
		}
	}
	return errors.Join(append(errs, r.keepUnderCap(ctx, kept))...)
}

func leftovers(dir string) (all []leftover) {
	for _, cache := range list(filepath.Join(dir, "caches")) {
		all = append(all, leftover{cache, dir, filepath.Base(cache), age(cache), cacheLife})
	}
	for _, project := range list(filepath.Join(dir, "homes")) {
		for _, home := range list(project) {
			all = append(all, leftover{home, dir, filepath.Base(project), age(home), conversationLife})
		}
	}
	return all
}

// remove first renames, so that a crash leaves no half of a cache that seems whole.
func (l leftover) remove() error {
	return whenIdle(l.dir, l.project, func() error {
		doomed := filepath.Join(filepath.Dir(l.path), "doomed")
		if l.path != doomed {
			if err := cmp.Or(sandbox.RemoveAll(doomed), os.Rename(l.path, doomed)); err != nil {
				return err
			}
		}
		return sandbox.RemoveAll(doomed)
	})
}

// WhenIdle calls do unless a step of the project is running on this machine, and lets none start meanwhile.
func (r *Runner) WhenIdle(project string, do func() error) error {
	return whenIdle(r.dir, Digest(project), do)
}

func whenIdle(dir, name string, do func() error) error {
	lock := projectLock(dir, name)
	defer lock.Close()
	if idle, err := lock.TryLock(); !idle {
		return err
	}
	return do()
}

func (r *Runner) compact(ctx context.Context, project string, mirror *repo.Mirror) error {
	if !mirror.Scattered() {
		return nil
	}
	return r.WhenIdle(project, func() error {
		// A queued step may name a commit that is on no branch.
		if active, err := r.db.ActiveSteps(ctx, project); len(active) > 0 || err != nil {
			return err
		}
		return mirror.Compact(ctx)
	})
}

func (r *Runner) keepUnderCap(ctx context.Context, kept []leftover) error {
	machine := r.Machine()
	used, limit := size(ctx, machine.StateDir), int64(machine.DiskGB)<<30
	spare, err := r.db.Spare(ctx)
	slices.SortFunc(kept, func(a, b leftover) int { return cmp.Compare(b.age, a.age) })
	for _, l := range kept {
		if used-spare <= limit || err != nil {
			break
		}
		before := size(ctx, l.path)
		err = l.remove()
		used -= before - size(ctx, l.path)
	}
	for life := TranscriptLife / 2; used-spare > limit && life > 12*time.Hour && err == nil && !r.db.Shared(); life /= 2 {
		if err = r.db.Prune(ctx, time.Now().Add(-life)); err == nil {
			spare, err = r.db.Spare(ctx)
		}
	}
	if err == nil && used-spare > limit {
		err = fmt.Errorf("%s holds %.1f GB that is in use, which is over the cap of %d GB: raise disk_gb, or serve fewer repositories",
			machine.StateDir, float64(used-spare)/(1<<30), machine.DiskGB)
	}
	return cmp.Or(ctx.Err(), err)
}

// size adds up the files under dir, which come and go as it does.
func size(ctx context.Context, dir string) (bytes int64) {
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if info, err := d.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return ctx.Err()
	})
	return bytes
}
