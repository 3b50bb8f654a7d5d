package store

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"fsd/loop/store/internal/db"
)

// safeText cleans every string on its way to the database.
type safeText struct{ db.DBTX }

func (c safeText) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return c.DBTX.ExecContext(ctx, query, cleanAll(args)...)
}

func (c safeText) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return c.DBTX.QueryContext(ctx, query, cleanAll(args)...)
}

func (c safeText) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return c.DBTX.QueryRowContext(ctx, query, cleanAll(args)...)
}

func cleanAll(args []any) []any {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = clean(text)
		}
	}
	return args
}

// clean replaces NUL and invalid UTF-8, which agents print and PostgreSQL refuses.
func clean(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

func now() int64 { return time.Now().UnixMilli() }

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func moment(ms int64) time.Time {
	if ms == 0 {
		return time.Time{}
	}
	return time.UnixMilli(ms)
}

// each converts the rows of a query.
func each[Row, T any](rows []Row, convert func(Row) T) []T {
	var out []T
	for _, row := range rows {
		out = append(out, convert(row))
	}
	return out
}
