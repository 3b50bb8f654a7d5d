package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"fsd/loop/store/internal/db"
)

// Put keeps value, as JSON, in a project's note. The project "" is the machine's.
func (s *Store) Put(ctx context.Context, project, key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("note %q: %w", key, err)
	}
	return s.writeHeld(ctx, func(t *tx) error {
		return t.PutNote(ctx, db.PutNoteParams{Project: project, Key: key, Value: data})
	})
}

// Get reads a note into value, and reports whether there was one.
func (s *Store) Get(ctx context.Context, project, key string, value any) (found bool, err error) {
	data, err := s.read.Note(ctx, project, key)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	} else if err != nil {
		return false, s.explain(err)
	}
	if err := json.Unmarshal(data, value); err != nil {
		return false, fmt.Errorf("note %q: %w", key, err)
	}
	return true, nil
}

// Delete deletes a note, if there is one.
func (s *Store) Delete(ctx context.Context, project, key string) error {
	return s.writeHeld(ctx, func(t *tx) error { return t.DeleteNote(ctx, project, key) })
}

// List returns a project's notes whose keys begin with prefix, by their whole keys.
func (s *Store) List(ctx context.Context, project, prefix string) (map[string]json.RawMessage, error) {
	rows, err := s.read.Notes(ctx, project, prefix)
	notes := make(map[string]json.RawMessage, len(rows))
	for _, r := range rows {
		notes[r.Key] = r.Value
	}
	return notes, s.explain(err)
}

// Once reports true to the first caller with this key on any node, and false to the rest.
func (s *Store) Once(ctx context.Context, key string) (first bool, err error) {
	var n int64
	err = s.writeDurably(ctx, func(t *tx) (err error) {
		t.quiet = true
		n, err = t.AddTick(ctx, key, now())
		return err
	})
	return n > 0 && err == nil, err
}

// Take takes a token from an allowance that all nodes share, of limit in any
// period of length per, provided that keep are left over for others. It returns
// 0 if it took one, and otherwise how long to wait before asking again. A job
// that has lost its lease gets none.
func (s *Store) Take(ctx context.Context, key string, limit int, per time.Duration, keep int) (wait time.Duration, err error) {
	usable := max(limit-max(keep, 0), 1) // however much is kept, everyone gets a turn
	key += " per " + per.String()
	err = s.writeHeld(ctx, func(t *tx) error {
		t.quiet = true
		if err := t.lock(ctx, key); err != nil {
			return err
		}
		at := now()
		if err := t.ExpireAllowance(ctx, key, at); err != nil {
			return err
		}
		expires, err := t.NthLatestExpiry(ctx, key, int32(usable-1))
		if errors.Is(err, sql.ErrNoRows) {
			return t.UseAllowance(ctx, key, at+per.Milliseconds())
		}
		wait = time.Duration(expires+1-at) * time.Millisecond
		return err
	})
	return wait, err
}
