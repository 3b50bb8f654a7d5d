package bot

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"fsd/loop/repo"
	"fsd/loop/store"
)

// collectEvery is how often each machine collects its garbage.
const collectEvery = time.Hour

func (b *Bot) collectForever(ctx context.Context) {
	// The first time is soon, or a machine that is often restarted would never get to it.
	for wait := 5 * time.Minute; ; wait = collectEvery {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if err := b.CollectGarbage(ctx); err != nil && ctx.Err() == nil {
			b.log.Warn("cannot collect the garbage", "error", err)
		}
	}
}

// CollectGarbage deletes this machine's mirrors of the repositories that are no
// longer served, and all that the loop's collection does. [Bot.Run] calls it every hour.
func (b *Bot) CollectGarbage(ctx context.Context) error {
	var errs []error
	if b.opts.NoLooks { // such a machine makes no sweep
		errs = append(errs, b.discover(ctx))
	}
	mirrors := map[string]*repo.Mirror{}
	entries, _ := os.ReadDir(filepath.Dir(b.MirrorDir(""))) // there is none before the first repository
	for _, e := range entries {
		project := strings.TrimSuffix(e.Name(), ".git")
		if r := b.known(project); r != nil {
			mirrors[project] = r.mirror
		} else {
			errs = append(errs, b.removeMirror(ctx, project))
		}
	}
	return errors.Join(append(errs, b.runner.CollectGarbage(ctx, mirrors))...)
}

// removeMirror deletes the mirror of a repository that has been retired. What GitHub lacks of it is in the store's bundles.
func (b *Bot) removeMirror(ctx context.Context, project string) error {
	if _, err := b.db.Project(ctx, project); !errors.Is(err, store.ErrNotFound) {
		return err // its installation may only be out of reach
	}
	doomed := b.MirrorDir("doomed")
	return b.runner.WhenIdle(project, func() error {
		if dir := b.MirrorDir(project); dir != doomed {
			b.opening.Lock()
			defer b.opening.Unlock()
			if b.known(project) != nil {
				return nil
			}
			// A crash must leave no half of a mirror under its own name.
			if err := errors.Join(os.RemoveAll(doomed), os.Rename(dir, doomed)); err != nil {
				return err
			}
		}
		return os.RemoveAll(doomed)
	})
}
