package store

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"fsd/loop/store/internal/db"
)

// A lease is a job's hold on its lane. The holder shows life by raising a
// counter, and others time its silence themselves, so no two clocks are compared.
type lease struct {
	store      *Store
	queue, key string
	job        int64
}

type leaseKey struct{}

// keep returns the job's context, which ends when another node has taken the lane
// over or, unless the job is stubborn, a little before one could.
func (l lease) keep(ctx context.Context, stubborn bool) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, leaseKey{}, l))
	if !l.store.Shared() {
		return ctx, func() { cancel(nil) }
	}
	// A cancelled job still holds its lane until it returns.
	holding, stop := context.WithCancel(context.WithoutCancel(ctx))
	term := l.store.Lease * 4 / 5
	expiry := time.AfterFunc(term, func() {
		if !stubborn {
			cancel(ErrLeaseLost)
		}
	})
	done := make(chan struct{})
	go func() {
		defer close(done)
		for sleep(holding, l.store.Lease/5) {
			asked := time.Now()
			switch held, err := l.renew(holding, l.store.read); {
			case held:
				expiry.Reset(term - time.Since(asked))
			case err == nil:
				cancel(ErrLeaseLost)
				return
			}
		}
	}()
	return ctx, func() {
		stop()
		<-done
		expiry.Stop()
		cancel(nil)
	}
}

func (l lease) renew(ctx context.Context, q *db.Queries) (held bool, err error) {
	n, err := q.RenewLease(ctx, db.RenewLeaseParams{Queue: l.queue, Key: l.key, Job: l.job})
	return n > 0, err
}

// fence reports whether the job that ctx belongs to, if any, still holds its
// lane. If so it does until t ends.
func (s *Store) fence(ctx context.Context, t *tx) (held bool, err error) {
	l, ok := ctx.Value(leaseKey{}).(lease)
	if !ok || l.store != s {
		return true, nil
	}
	return l.renew(ctx, t.Queries)
}

// writeHeld is write for what a job has decided from what it read. It fails with
// [ErrLeaseLost] if the job that ctx belongs to no longer holds its lane, so a node
// that wakes from a freeze overwrites nothing. It need not lock the lane as fence
// does: a transaction that stalls is ended before the lease is.
func (s *Store) writeHeld(ctx context.Context, do func(*tx) error) error {
	return s.write(ctx, s.ifHeld(ctx, do))
}

func (s *Store) ifHeld(ctx context.Context, do func(*tx) error) func(*tx) error {
	l, ok := ctx.Value(leaseKey{}).(lease)
	if !ok || l.store != s || !s.Shared() {
		return do
	}
	return func(t *tx) error {
		if held, err := t.HoldsLane(ctx, db.HoldsLaneParams{Queue: l.queue, Key: l.key, Job: l.job}); !held {
			return cmp.Or(err, ErrLeaseLost)
		}
		return do(t)
	}
}

// limitStall has PostgreSQL end t if this node freezes in it. Nodes that wait for
// its locks then go on before their own leases have run out.
func (s *Store) limitStall(ctx context.Context, t *tx) error {
	_, err := t.sql.ExecContext(ctx, fmt.Sprint("SET LOCAL idle_in_transaction_session_timeout = ", max(s.Lease/2, time.Second).Milliseconds()))
	return err
}
