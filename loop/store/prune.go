package store

import (
	"context"
	"errors"
	"slices"
	"time"
)

// Prune deletes the transcripts of ended steps that were last written before a
// time, and what [Store.Once] has remembered for a year. Steps and spend stay.
func (s *Store) Prune(ctx context.Context, before time.Time) error {
	steps, err := s.read.OldTranscripts(ctx, millis(before))
	if err != nil {
		return s.explain(err)
	}
	for some := range slices.Chunk(steps, 20) { // short transactions let work go on
		err := s.write(ctx, func(t *tx) error {
			for _, step := range some {
				if err := errors.Join(t.DeleteTranscript(ctx, step), t.DeleteChunks(ctx, step)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return s.write(ctx, func(t *tx) error { return t.DeleteTicks(ctx, millis(time.Now().AddDate(-1, 0, 0))) })
}

// Abandon deletes the bundles of tasks that have had no step since a time. Their
// logs name those commits and go too, so such a task is one that the store has lost.
func (s *Store) Abandon(ctx context.Context, since time.Time) error {
	return s.write(ctx, func(t *tx) error {
		if _, err := t.newID(ctx); err != nil { // so that no step is added meanwhile
			return err
		}
		tasks, err := t.AbandonedTasks(ctx, millis(since))
		for _, task := range tasks {
			err = errors.Join(err, t.DropBundles(ctx, task.Project, task.Task), t.DeleteSteps(ctx, task.Project, task.Task))
		}
		return err
	})
}

// Spare returns the bytes of a SQLite file that deletions have freed. The file
// does not shrink, but fills those before it grows.
func (s *Store) Spare(ctx context.Context) (bytes int64, err error) {
	if !s.Shared() {
		err = s.reader.QueryRowContext(ctx, "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size").Scan(&bytes)
	}
	return bytes, s.explain(err)
}
