package store

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"fsd/loop/store/storetest"
)

func benchBoth(b *testing.B, bench func(*testing.B, *Store)) {
	b.Run("sqlite", func(b *testing.B) { bench(b, node(b, sqliteFile(b))) })
	b.Run("postgres", func(b *testing.B) { bench(b, node(b, storetest.Postgres(b))) })
}

func BenchmarkOpenFresh(b *testing.B) {
	for b.Loop() {
		check(b, must(Open(b.Context(), sqliteFile(b))).Close())
	}
}

func BenchmarkOpenExisting(b *testing.B) {
	file := sqliteFile(b)
	check(b, must(Open(b.Context(), file)).Close())
	for b.Loop() {
		check(b, must(Open(b.Context(), file)).Close())
	}
}

func BenchmarkPokeToStart(b *testing.B) {
	benchBoth(b, func(b *testing.B, s *Store) {
		ran := make(chan Job)
		work(b, s, 4, report(ran))
		for b.Loop() {
			check(b, s.Poke(b.Context(), lane("a")))
			<-ran
		}
	})
}

// BenchmarkStep is one hop of a task: a step is added, runs, and asks for a look.
func BenchmarkStep(b *testing.B) {
	benchBoth(b, func(b *testing.B, s *Store) {
		looked := make(chan Job)
		work(b, s, 4, func(ctx context.Context, j Job) error {
			id, err := strconv.ParseInt(j.Key, 10, 64)
			if err != nil {
				return report(looked)(ctx, j)
			}
			must(s.StartStep(ctx, id))
			_, err = s.FinishStep(ctx, id, []byte("{}"), nil, lane("look"))
			return err
		})
		for i := 0; b.Loop(); i++ {
			_, _, err := s.AddStep(b.Context(), Step{Key: strconv.Itoa(i)}, &Lane{Queue: "q"})
			check(b, err)
			<-looked
		}
	})
}

func BenchmarkRead50000Events(b *testing.B) {
	benchBoth(b, func(b *testing.B, s *Store) {
		for i := range 50_000 {
			s.Append(1, Event{Kind: "output", Text: fmt.Sprintf("--- PASS: TestSomethingWithALongName/case_%d (0.00s)", i)})
		}
		check(b, s.Flush(b.Context()))
		for b.Loop() {
			equal(b, "events", len(must(s.Events(b.Context(), 1, 0, 0))), 50_000)
		}
	})
}

func BenchmarkHomeOver10000Tasks(b *testing.B) {
	benchBoth(b, func(b *testing.B, s *Store) {
		ctx := b.Context()
		for i := range 10_000 {
			at, task := time.Now().Add(-time.Duration(i)*time.Minute), strconv.Itoa(i)
			check(b, s.PutCards(ctx, Card{Project: "p", Task: task, Stage: "merged", Started: at, Finished: at}))
			addStep(b, s, Step{Project: "p", Task: task, Kind: "develop", State: Done, Started: at})
		}
		for b.Loop() {
			must(s.WaitingCards(ctx, ""))
			must(s.ActiveSteps(ctx, ""))
			must(s.CountCards(ctx))
			equal(b, "merged", must(s.Figures(ctx, "", "merged", time.Time{})).Total.Merged, 10_000)
		}
	})
}
