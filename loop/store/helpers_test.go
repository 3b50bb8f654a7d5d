package store

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"reflect"
	"sync"
	"testing"
	"time"

	"fsd/loop/store/storetest"
)

// patience is how long a test waits for something that should happen at once.
const patience = 2 * time.Minute

func TestMain(m *testing.M) {
	storetest.MakeItNoon()
	m.Run()
}

// onBoth runs a test on a new database of each kind.
func onBoth(t *testing.T, test func(t *testing.T, target string)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { test(t, sqliteFile(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, storetest.Postgres(t)) })
}

func sqliteFile(tb testing.TB) string { return filepath.Join(tb.TempDir(), "fsd.db") }

// node opens target as one more process would.
func node(tb testing.TB, target string) *Store {
	tb.Helper()
	s, err := Open(tb.Context(), target)
	check(tb, err)
	s.Log = slog.New(slog.NewTextHandler(tb.Output(), nil))
	tb.Cleanup(func() { check(tb, s.Close()) })
	return s
}

// work runs the queue "q" until stop is called or the test ends.
func work(tb testing.TB, s *Store, workers int, do func(context.Context, Job) error) (stop func()) {
	ctx, cancel := context.WithCancel(tb.Context())
	done := make(chan error, 1)
	go func() { done <- s.Work(ctx, map[string]Queue{"q": {Workers: workers, Do: do}}) }()
	stop = sync.OnceFunc(func() {
		cancel()
		check(tb, receive(tb, done))
	})
	tb.Cleanup(stop)
	return stop
}

func lane(key string) Lane { return Lane{Queue: "q", Key: key} }

// report returns a job that only says that it ran.
func report(ran chan<- Job) func(context.Context, Job) error {
	return func(ctx context.Context, j Job) error {
		select {
		case ran <- j:
		case <-ctx.Done():
		}
		return nil
	}
}

func settle(tb testing.TB, s *Store) {
	tb.Helper()
	for {
		changed := s.Changed()
		if must(s.Idle(tb.Context())) {
			return
		}
		receive(tb, changed)
	}
}

func receive[T any](tb testing.TB, c <-chan T) (v T) {
	tb.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		tb.Fatal("nothing happened")
	}
	return v
}

func addStep(tb testing.TB, s *Store, step Step) Step {
	tb.Helper()
	step, _, err := s.AddStep(tb.Context(), step, nil)
	check(tb, err)
	return step
}

func countRows(s *Store, table string) (n int) {
	err := s.reader.QueryRow("SELECT COUNT(*) FROM " + table).Scan(&n)
	return must(n, err)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

// atOnce calls do n times together, spread over two nodes.
func atOnce(t *testing.T, target string, n int, do func(s *Store, i int)) {
	nodes := []*Store{node(t, target), node(t, target)}
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(nodes[i%2], i) })
	}
	all.Wait()
}
