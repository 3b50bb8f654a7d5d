package storetest

import (
	"context"
	"database/sql"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver
	_ "modernc.org/sqlite"             // likewise
)

// CountSteps counts a project's uncancelled steps of one kind, in the database at a URL or path.
func CountSteps(tb testing.TB, target, project, kind string) (n int) {
	tb.Helper()
	driver := "pgx"
	if !strings.Contains(target, "://") {
		driver, target = "sqlite", target+"?_pragma=busy_timeout(10000)"
	}
	db, err := sql.Open(driver, target)
	if err != nil {
		tb.Fatal(err)
	}
	defer db.Close()
	const query = "SELECT COUNT(*) FROM steps WHERE project = $1 AND kind = $2 AND state <> 'cancelled'"
	if err := db.QueryRowContext(context.Background(), query, project, kind).Scan(&n); err != nil {
		tb.Fatal(err)
	}
	return n
}
