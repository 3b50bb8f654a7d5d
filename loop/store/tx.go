package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/riverqueue/river"

	"fsd/loop/store/internal/db"
)

// A tx is a write in progress.
type tx struct {
	*db.Queries
	sql  *sql.Tx
	jobs *river.Client[*sql.Tx]

	wake  []string // the queues to wake after the commit
	quiet bool     // nothing that readers care about has changed
}

// write runs do in a transaction, and then tells those who wait. The write
// survives a crash of fsd, but on SQLite a power cut can undo the latest ones.
// That suits whatever the next look would work out again, and saves a disk flush.
func (s *Store) write(ctx context.Context, do func(*tx) error) error {
	return s.explain(s.transact(ctx, s.writer.BeginTx, do))
}

// writeDurably is write for what was paid for or typed: it survives a power
// cut, and so does every write before it.
func (s *Store) writeDurably(ctx context.Context, do func(*tx) error) error {
	if s.Shared() {
		return s.write(ctx, do)
	}
	conn, err := s.writer.Conn(ctx)
	if err != nil {
		return s.explain(err)
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, "PRAGMA synchronous = FULL"); err != nil {
		return s.explain(err)
	}
	defer conn.ExecContext(context.WithoutCancel(ctx), "PRAGMA synchronous = NORMAL") //nolint:errcheck // staying at FULL is only slower
	return s.explain(s.transact(ctx, conn.BeginTx, do))
}

func (s *Store) transact(ctx context.Context, begin func(context.Context, *sql.TxOptions) (*sql.Tx, error), do func(*tx) error) error {
	sqlTx, err := begin(ctx, nil)
	if err != nil {
		return err
	}
	defer sqlTx.Rollback() //nolint:errcheck // it fails after a commit
	t := &tx{Queries: db.New(safeText{sqlTx}), sql: sqlTx, jobs: s.jobs}
	if s.Shared() {
		if err := s.limitStall(ctx, t); err != nil {
			return err
		}
	}
	if err := do(t); err != nil {
		return err
	}
	if !t.quiet && s.Shared() {
		if err := s.notify(ctx, t); err != nil {
			return err
		}
	}
	if err := sqlTx.Commit(); err != nil {
		return err
	}
	if !t.quiet {
		s.news.tell(t.wake...)
	}
	return nil
}

// insist makes a write that records what has already happened. It goes ahead
// even if ctx has ended, and waits up to a minute for a database that is away.
func (s *Store) insist(ctx context.Context, write func(context.Context, func(*tx) error) error, do func(context.Context, *tx) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := write(ctx, func(t *tx) error { return do(ctx, t) })
		if !passing(err) || !sleep(ctx, pause) {
			return err
		}
		if pause == time.Millisecond {
			s.Log.Warn("waiting for the database", "error", err)
		}
	}
}

// lock keeps other transactions that lock name waiting until this one ends.
func (t *tx) lock(ctx context.Context, name string) error {
	_, err := t.Advance(ctx, name, 0)
	return err
}

// newID returns an id above all before it, whatever the clock says. Ids follow
// the clock where they can, so that a fresh database repeats none of a lost one's.
func (t *tx) newID(ctx context.Context) (int64, error) {
	return t.Advance(ctx, "id", now())
}
