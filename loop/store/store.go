// Package store keeps what GitHub and git do not: the steps of each task with
// their transcripts and spend, the work that is waiting, and what the console
// shows. One code path serves a SQLite file and a shared PostgreSQL.
//
// In reading order: a [Lane] is work that never runs twice at once (lane.go),
// which [Store.Work] runs as River jobs (work.go) under leases (lease.go), and
// starts again when its time comes or its node dies (tend.go). A [Step] is one
// entry in a task's log (step.go), with its [Spend] (spend.go) and its [Event]
// transcript (transcript.go). People answer a [Request] and send a [Message]
// (people.go), and see a [Card] for each task (board.go). Drivers keep the rest in
// notes (notes.go), and nodes share what only so many may do (allowance.go).
// [Store.Changed] says when to read again (changed.go).
package store

//go:generate go run github.com/sqlc-dev/sqlc/cmd/sqlc@v1.31.1 generate

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"

	"fsd/loop/store/internal/db"
)

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	// Lease is how long a node may be silent before others take over its jobs.
	// Set it before Work, and alike on every node. SQLite has no other nodes,
	// so there a job keeps its lane however long the machine sleeps.
	Lease time.Duration
	// Log hears of failures that have no caller to return to. Set it before use.
	Log *slog.Logger

	name     string          // for messages: the path, or the address without its password
	path     string          // SQLite only
	postgres *pgx.ConnConfig // PostgreSQL only
	writer   *sql.DB
	reader   *sql.DB
	read     *db.Queries
	driver   riverdriver.Driver[*sql.Tx]
	jobs     *river.Client[*sql.Tx] // inserts only

	news    news
	scribe  scribe
	drained context.Context
	drain   context.CancelFunc

	open       context.Context // ends at Close
	shut       context.CancelFunc
	background sync.WaitGroup
}

// Open opens the database at target, a postgres:// URL or the path of a SQLite
// file, creating the file and bringing the tables up to date as needed.
func Open(ctx context.Context, target string) (*Store, error) {
	return open(ctx, target, true)
}

// OpenReader opens a database for a process that looks on while another works.
// It creates and upgrades nothing, and the error for a database that fsd has
// not made yet is [fs.ErrNotExist]. It can still answer, send and poke.
func OpenReader(ctx context.Context, target string) (*Store, error) {
	return open(ctx, target, false)
}

func open(ctx context.Context, target string, create bool) (_ *Store, err error) {
	s := &Store{Lease: 15 * time.Second, Log: slog.Default()}
	switch scheme, _, isURL := strings.Cut(target, "://"); {
	case target == "":
		err = errors.New("no database is named")
	case !isURL:
		err = s.connectSQLite(target, create)
	case scheme == "postgres" || scheme == "postgresql":
		err = s.connectPostgres(target)
	default:
		err = errors.New("the database must be a file's path or a postgres:// URL")
	}
	if err != nil {
		return nil, err
	}
	s.read = db.New(safeText{s.reader})
	s.open, s.shut = context.WithCancel(context.Background())
	s.drained, s.drain = context.WithCancel(context.Background())
	s.news.id = rand.Text()

	if err = s.migrate(ctx, create); err == nil {
		s.jobs, err = river.NewClient(riverDriver{Driver: s.driver}, &river.Config{Logger: riverLog(s.Log), Hooks: []rivertype.Hook{unscheduled}})
	}
	if err != nil {
		s.Close()
		return nil, s.explain(err)
	}
	return s, nil
}

// Shared reports whether the database is PostgreSQL, which other machines may be using too.
func (s *Store) Shared() bool { return s.postgres != nil }

// IsFile reports whether the database is the SQLite file at path.
func (s *Store) IsFile(path string) bool {
	path, err := filepath.EvalSymlinks(path)
	return err == nil && path == s.path
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.read.CountBusyLanes(ctx, 0)
	return s.explain(err)
}

// Close writes out buffered events and closes the database. Let Work return first.
func (s *Store) Close() error {
	s.scribe.close()
	err := s.Flush(context.Background())
	s.news.mu.Lock() // so that no watcher is just starting
	s.shut()
	s.news.mu.Unlock()
	s.background.Wait()
	return errors.Join(err, s.reader.Close(), s.writer.Close())
}
