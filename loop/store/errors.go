package store

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Errors to test for with [errors.Is].
var (
	ErrNotFound    = errors.New("not found")
	ErrBusy        = errors.New("another fsd is already working with it")
	ErrLocked      = errors.New("another program has it locked")
	ErrFull        = errors.New("its disk is full")
	ErrNewer       = errors.New("a newer fsd has written it; upgrade this one")
	ErrDamaged     = errors.New("it is damaged, or is not a database; restore a backup, or move it aside to start afresh")
	ErrUnreachable = errors.New("cannot connect")
	// ErrLeaseLost is the cause of a job's context when the job may be running elsewhere.
	ErrLeaseLost = errors.New("this job's lease has run out")
)

// explain names the database in err, and says what a driver's code means.
func (s *Store) explain(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	if meaning := meaning(err); meaning != nil {
		return fmt.Errorf("database %s: %w: %w", s.name, meaning, err)
	}
	return fmt.Errorf("database %s: %w", s.name, err)
}

func meaning(err error) error {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		switch e.Code() & 0xff { // the rest of the code is detail
		case sqlite3.SQLITE_BUSY:
			return ErrLocked
		case sqlite3.SQLITE_FULL:
			return ErrFull
		case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
			return ErrDamaged
		}
	}
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return ErrUnreachable
	}
	if pgCode(err) == "53100" { // disk_full
		return ErrFull
	}
	return nil
}

// passing reports whether the same write may succeed shortly.
func passing(err error) bool {
	_, network := errors.AsType[net.Error](err)
	code := pgCode(err)
	return network || errors.Is(err, ErrUnreachable) || errors.Is(err, ErrLocked) ||
		errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrUnexpectedEOF) ||
		code == "40P01" || code == "25P03" || strings.HasPrefix(code, "57P") // a deadlock, a frozen transaction, a restart
}

func pgCode(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
