package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"modernc.org/sqlite"
)

// openSQLite opens connections that keep their statements prepared, as pgx's
// do. Parsing a query would otherwise take longer than running it.
func openSQLite(dsn string) (*sql.DB, error) {
	c, err := sqlite.NewConnector(dsn)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector{c}), nil
}

type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	kept, err := simplelru.NewLRU(128, func(_ string, s driver.Stmt) { s.Close() })
	return &keeper{conn.(sqliteConn), kept}, err
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.SessionResetter
	driver.Validator
}

// A keeper is a connection that keeps the statements that sqlc wrote, for fsd
// and for River. Those are few, and their callers read one to its end before they run another.
type keeper struct {
	sqliteConn
	kept *simplelru.LRU[string, driver.Stmt]
}

func (k *keeper) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if !strings.HasPrefix(query, "-- name: ") {
		return k.sqliteConn.PrepareContext(ctx, query)
	}
	s, ok := k.kept.Get(query)
	if !ok {
		var err error
		if s, err = k.sqliteConn.PrepareContext(ctx, query); err != nil {
			return nil, err
		}
		k.kept.Add(query, s)
	}
	return keptStmt{s.(sqliteStmt)}, nil
}

func (k *keeper) Close() error {
	k.kept.Purge()
	return k.sqliteConn.Close()
}

type sqliteStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// A keptStmt is closed by its keeper, not by its user.
type keptStmt struct{ sqliteStmt }

func (keptStmt) Close() error { return nil }
