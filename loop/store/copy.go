package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// tables are those that a copy carries: all of ours. River's jobs are made anew from the lanes.
var tables = []string{
	"counters", "lanes", "steps", "bundles", "reservations", "spend", "transcripts", "chunks",
	"requests", "messages", "projects", "cards", "notes", "ticks", "allowances",
}

// Backup writes the database, as it is at one moment, to a new SQLite file.
// fsd may be running. The file appears only when it is whole, and can be
// opened as it is or copied to PostgreSQL.
func (s *Store) Backup(ctx context.Context, path string) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("backing up to %s: %w", path, fs.ErrExist)
	}
	dir, err := os.MkdirTemp(filepath.Dir(path), ".fsd-backup-")
	if err != nil {
		return fmt.Errorf("backing up to %s: %w", path, err)
	}
	defer os.RemoveAll(dir)
	draft := filepath.Join(dir, "fsd.db")
	backup, err := Open(ctx, draft)
	if err != nil {
		return err
	}
	if err = s.CopyTo(ctx, backup); err == nil {
		// Only the main file is kept, so nothing may be left in the log beside it.
		_, err = backup.writer.ExecContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)")
	}
	if err := errors.Join(err, backup.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// CopyTo copies everything, as it is at one moment, into an empty database of
// either kind, all or nothing. Work that was waiting or running is due there.
func (s *Store) CopyTo(ctx context.Context, other *Store) error {
	if err := s.Flush(ctx); err != nil {
		return err
	}
	from, err := s.reader.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return s.explain(err)
	}
	defer from.Rollback() //nolint:errcheck // it only read
	return other.writeDurably(ctx, func(t *tx) error {
		if err := errors.Join(s.allowPauses(ctx, from), other.allowPauses(ctx, t.sql)); err != nil {
			return err
		}
		for _, table := range tables {
			if err := copyTable(ctx, from, t.sql, table); err != nil {
				return err
			}
		}
		t.wake = append(t.wake, wakeAll)
		return t.DetachLanes(ctx)
	})
}

// allowPauses lets a transaction wait as long as the other side of a copy takes.
func (s *Store) allowPauses(ctx context.Context, t *sql.Tx) (err error) {
	if s.Shared() {
		_, err = t.ExecContext(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0")
	}
	return err
}

func copyTable(ctx context.Context, from, to *sql.Tx, table string) error {
	var used bool
	if err := to.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+table+")").Scan(&used); err != nil {
		return err
	} else if used {
		return errors.New("it is already in use, and a copy needs an empty one")
	}
	rows, err := from.QueryContext(ctx, "SELECT * FROM "+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	marks, values, cells := make([]string, len(columns)), make([]any, len(columns)), make([]any, len(columns))
	for i := range columns {
		marks[i], cells[i] = fmt.Sprint("$", i+1), &values[i]
	}
	insert, err := to.PrepareContext(ctx, "INSERT INTO "+table+" VALUES ("+strings.Join(marks, ", ")+")")
	if err != nil {
		return err
	}
	defer insert.Close()
	for rows.Next() {
		if err := rows.Scan(cells...); err != nil {
			return err
		}
		for i, column := range columns {
			if column.DatabaseTypeName() == "BOOLEAN" { // SQLite's are numbers
				values[i] = values[i] != int64(0)
			}
		}
		if _, err := insert.ExecContext(ctx, values...); err != nil {
			return err
		}
	}
	return rows.Err()
}
