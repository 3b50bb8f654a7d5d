package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
)

func (s *Store) connectSQLite(path string, create bool) (err error) {
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	if create {
		if err := createPrivate(path); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("creating the database: %w", err)
		}
	}
	// Two names for one file must share one lock.
	if s.path, err = filepath.EvalSymlinks(path); err != nil {
		return fmt.Errorf("opening the database: %w", err)
	}
	s.name = path
	dsn := (&url.URL{Scheme: "file", Path: s.path}).String() + "?mode=rw&_pragma=busy_timeout(10000)"
	if s.reader, err = openSQLite(dsn + "&_pragma=query_only(1)"); err != nil {
		return err
	}
	// Without fullfsync, macOS leaves what is flushed in the drive's own cache.
	if s.writer, err = openSQLite(dsn + "&_txlock=immediate&_pragma=synchronous(NORMAL)&_pragma=fullfsync(1)&_pragma=journal_size_limit(16777216)"); err != nil {
		return err
	}
	s.writer.SetMaxOpenConns(1)
	s.reader.SetMaxOpenConns(4)
	s.reader.SetMaxIdleConns(4)
	s.driver = riversqlite.New(s.writer)
	return nil
}

// createPrivate makes an empty file that only its owner can read, as transcripts quote private code.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

func (s *Store) connectPostgres(target string) error {
	config, err := pgx.ParseConfig(target)
	if err != nil {
		// The parser's own message can quote the password.
		return errors.New("the database URL is not valid: write postgres://user:password@host:5432/name, with any punctuation in the password percent-encoded")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	// A node that freezes inside a transaction must not keep its locks, and one that has waited
	// for a lock must see what its holder wrote. PgBouncer refuses these as start-up parameters.
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		return conn.Exec(ctx, "SET idle_in_transaction_session_timeout = '10s'; SET default_transaction_isolation = 'read committed'").Close()
	}
	s.name = fmt.Sprintf("%s on %s:%d", config.Database, config.Host, config.Port)
	s.postgres = config
	s.writer = stdlib.OpenDB(*config)
	s.writer.SetMaxOpenConns(10)
	s.writer.SetMaxIdleConns(10)
	s.writer.SetConnMaxIdleTime(5 * time.Minute)
	s.reader = s.writer
	s.driver = riverdatabasesql.New(s.writer)
	return nil
}
