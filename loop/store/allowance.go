package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Once reports true to the first caller with this key on any node, and false to the rest.
func (s *Store) Once(ctx context.Context, key string) (first bool, err error) {
	var n int64
	err = s.writeDurably(ctx, func(t *tx) (err error) {
		t.quiet = true
		n, err = t.AddTick(ctx, key, now())
		return err
	})
	return n > 0 && err == nil, err
}

// Take takes a token from an allowance that all nodes share, of limit in any
// period of length per, provided that keep are left over for others. It returns
// 0 if it took one, and otherwise how long to wait before asking again. A job
// that has lost its lease gets none.
func (s *Store) Take(ctx context.Context, key string, limit int, per time.Duration, keep int) (wait time.Duration, err error) {
	usable := max(limit-max(keep, 0), 1) // however much is kept, everyone gets a turn
	key += " per " + per.String()
	err = s.writeHeld(ctx, func(t *tx) error {
		t.quiet = true
		if err := t.lock(ctx, key); err != nil {
			return err
		}
		at := now()
		if err := t.ExpireAllowance(ctx, key, at); err != nil {
			return err
		}
		expires, err := t.NthLatestExpiry(ctx, key, int32(usable-1))
		if errors.Is(err, sql.ErrNoRows) {
			return t.UseAllowance(ctx, key, at+per.Milliseconds())
		}
		wait = time.Duration(expires+1-at) * time.Millisecond
		return err
	})
	return wait, err
}
