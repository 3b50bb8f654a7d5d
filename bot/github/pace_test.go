package github

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

func TestNoWindowHoldsMoreThanTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const limit = 8
		var p MemoryPacer
		var taken []time.Time
		random := rand.New(rand.NewPCG(1, 2))
		for range 500 {
			time.Sleep(time.Duration(random.IntN(8000)) * time.Millisecond)
			keep := random.IntN(3)
			if wait := must(p.Take(t.Context(), "k", limit, time.Minute, keep)); wait > 0 {
				time.Sleep(wait - 1)
				equal(t, "wait, just before", must(p.Take(t.Context(), "k", limit, time.Minute, keep)), 1)
				time.Sleep(time.Nanosecond)
				equal(t, "wait, on time", must(p.Take(t.Context(), "k", limit, time.Minute, keep)), 0)
			}
			taken = append(taken, time.Now())
			if i := len(taken) - 1 - limit + keep; i >= 0 && time.Since(taken[i]) < time.Minute {
				t.Fatalf("%d taken in %v, keeping %d", limit-keep+1, time.Since(taken[i]), keep)
			}
		}
	})
}

func TestBulkWritesLeaveRoom(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		s.on("POST ~/issues", say(201, "{}"))
		s.on("GET ~/issues/1", issueOne)
		burst := func(ctx context.Context) (int, time.Duration) {
			for n := 0; ; n++ {
				if limited, ok := errors.AsType[*Limited](failure(s.repo.CreateIssue(ctx, "t", "b"))); ok {
					equal(s, "paced", limited.Paced, true)
					return n, time.Until(limited.Until)
				}
			}
		}
		start, filed := time.Now(), 0
		for {
			n, wait := burst(Bulk(s.Context()))
			if filed += n; wait > time.Minute {
				break
			}
			equal(s, "filed in a minute", n, 60)
			time.Sleep(wait)
		}
		equal(s, "filed in the hour", filed, 375)
		equal(s, "time taken", time.Since(start), 6*time.Minute)
		must(s.repo.Issue(s.Context(), 1))

		time.Sleep(time.Minute)
		n, wait := burst(s.Context())
		equal(s, "answers in the next minute", n, 80)
		time.Sleep(wait - time.Second)
		n, _ = burst(s.Context())
		equal(s, "answers after a short wait, slept in the call", n, 45)
	})
}
