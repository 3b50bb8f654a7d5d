package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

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
