package store

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed migrations/*.sql
var migrations embed.FS

// migrate brings River's tables and ours up to date. If they are, it costs one query.
func (s *Store) migrate(ctx context.Context, allowed bool) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	dialect := goose.DialectSQLite3
	if s.Shared() {
		dialect = goose.DialectPostgres
	}
	ours, err := goose.NewProvider(dialect, s.writer, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	rivers, err := rivermigrate.New(s.driver, &rivermigrate.Config{Logger: riverLog(s.Log)})
	if err != nil {
		return err
	}

	wantOurs, wantRivers := len(ours.ListSources()), len(rivers.AllVersions())
	haveOurs, haveRivers, err := s.versions(ctx)
	switch {
	case err != nil:
		return err
	case haveOurs > wantOurs || haveRivers > wantRivers:
		return ErrNewer
	case haveOurs == wantOurs && haveRivers == wantRivers:
		return nil
	case !allowed && haveOurs == 0:
		return fmt.Errorf("fsd has not set it up yet: %w", fs.ErrNotExist)
	case !allowed:
		return errors.New("an older fsd wrote it; `fsd serve` or `fsd dev` will upgrade it")
	}

	unlock, err := s.lockSchema(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if !s.Shared() {
		if _, err := s.writer.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
			return err
		}
	}
	if _, err := rivers.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	_, err = ours.Up(ctx)
	return err
}

// versions returns how many migrations have been applied.
func (s *Store) versions(ctx context.Context) (ours, rivers int, err error) {
	err = s.writer.QueryRowContext(ctx, `SELECT
		(SELECT COALESCE(MAX(version_id), 0) FROM goose_db_version),
		(SELECT COALESCE(MAX(version), 0) FROM river_migration)`).Scan(&ours, &rivers)
	if err != nil && (pgCode(err) == "42P01" || strings.Contains(err.Error(), "no such table")) {
		return 0, 0, nil
	}
	return ours, rivers, err
}

// lockSchema makes processes that start together migrate one at a time.
func (s *Store) lockSchema(ctx context.Context) (unlock func(), err error) {
	if !s.Shared() {
		lock := flock.New(s.path + "-schema.lock")
		_, err := lock.TryLockContext(ctx, 5*time.Millisecond)
		return func() { lock.Close() }, err
	}
	conn, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	unlock = func() { conn.Close(ctx) }
	if _, err := conn.Exec(ctx, "SELECT pg_advisory_lock(hashtext('fsd schema'))"); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
