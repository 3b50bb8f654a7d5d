package github

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// A Pacer keeps token buckets. Processes that share one share an allowance.
type Pacer interface {
	// Take takes a token from the bucket named key, which gives at most limit
	// in any span of per, provided that keep tokens would be left. It returns
	// 0 if it took one, and otherwise how long until it might.
	Take(ctx context.Context, key string, limit int, per time.Duration, keep int) (wait time.Duration, err error)
}

type bulkKey struct{}

// Bulk marks the writes made with ctx as able to wait, such as filing a plan.
// They leave a quarter of each allowance for approvals and answers.
func Bulk(ctx context.Context) context.Context { return context.WithValue(ctx, bulkKey{}, true) }

// pace takes the tokens for one write. The minute's goes first, as it is the
// cheaper one to waste when the other is refused.
func (s *session) pace(ctx context.Context) error {
	o := &s.app.opts
	deadline := time.Now().Add(maxSleep)
	if err := s.take(ctx, "minute", o.WritesPerMinute, time.Minute, deadline); err != nil {
		return err
	}
	return s.take(ctx, "hour", o.WritesPerHour, time.Hour, deadline)
}

func (s *session) take(ctx context.Context, name string, limit int, per time.Duration, deadline time.Time) error {
	keep := 0
	if ctx.Value(bulkKey{}) != nil {
		keep = limit / 4
	}
	for {
		wait, err := s.app.opts.Pacer.Take(ctx, fmt.Sprintf("github/%d/%s", s.id, name), limit, per, keep)
		if err != nil || wait <= 0 {
			return err
		}
		if until := time.Now().Add(wait); until.After(deadline) {
			return &Limited{Until: until, Paced: true}
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// A MemoryPacer is a [Pacer] for one process. Its zero value is ready.
//
// Each token comes back one whole span after it was taken. A bucket that
// refilled steadily would let a burst and its refill, twice the limit, through
// in one span.
type MemoryPacer struct {
	mu  sync.Mutex
	out map[string][]time.Time // when each taken token comes back, soonest first
}

// Take implements [Pacer].
func (p *MemoryPacer) Take(_ context.Context, key string, limit int, per time.Duration, keep int) (time.Duration, error) {
	if keep >= limit {
		return 0, fmt.Errorf("a limit of %d on %s allows nothing", limit, key)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now, out := time.Now(), p.out[key]
	for len(out) > 0 && !out[0].After(now) {
		out = out[1:]
	}
	if over := len(out) + keep - limit; over >= 0 {
		return out[over].Sub(now), nil
	}
	if p.out == nil {
		p.out = map[string][]time.Time{}
	}
	p.out[key] = append(out, now.Add(per))
	return 0, nil
}
