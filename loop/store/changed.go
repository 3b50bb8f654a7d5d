package store

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// pollEvery is how often SQLite is asked whether another process has written.
const pollEvery = 75 * time.Millisecond

// Besides a queue's name, a write can wake these.
const (
	wakeClock = "@" // a timed poke was set
	wakeAll   = "*" // something may have been missed
)

// news carries word of writes to readers and to the worker.
type news struct {
	id string // tells our own notifications from others'

	mu       sync.Mutex
	changed  chan struct{}      // nil while nobody waits
	wake     func(queue string) // nil unless Work is running; it must not block
	watching bool
	version  int64 // SQLite's data_version when last asked
}

func (n *news) tell(queues ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
	if n.wake != nil {
		for _, queue := range queues {
			n.wake(queue)
		}
	}
}

// Changed returns a channel that is closed at the next write: at once if this
// process makes it, within about 100 ms if another does. Take the channel
// before reading, and no change is missed. It may also close for no reason.
func (s *Store) Changed() <-chan struct{} {
	s.news.mu.Lock()
	defer s.news.mu.Unlock()
	if s.news.changed == nil {
		s.news.changed = make(chan struct{})
	}
	s.watch()
	return s.news.changed
}

// onWake has wake called for each queue that gains a job. Nil ends that.
func (s *Store) onWake(wake func(queue string)) {
	s.news.mu.Lock()
	defer s.news.mu.Unlock()
	s.news.wake = wake
	s.watch()
}

// watch starts hearing of other processes' writes. The caller holds news.mu.
func (s *Store) watch() {
	if s.news.watching || s.open.Err() != nil {
		return
	}
	s.news.watching = true
	if s.Shared() {
		s.background.Go(s.watchPostgres)
	} else {
		s.background.Go(s.watchSQLite)
	}
}

// watchSQLite polls for as long as anyone waits. It asks the writing
// connection, whose data_version moves only when some other one commits.
func (s *Store) watchSQLite() {
	n := &s.news
	for sleep(s.open, pollEvery) {
		var version int64
		if err := s.writer.QueryRowContext(s.open, "PRAGMA data_version").Scan(&version); err == nil && version != n.version {
			n.version = version
			n.tell(wakeAll)
			continue
		}
		n.mu.Lock()
		wanted := n.changed != nil || n.wake != nil
		n.watching = wanted
		n.mu.Unlock()
		if !wanted {
			return
		}
	}
}

func (s *Store) watchPostgres() {
	for {
		err := s.listen(s.open)
		if !sleep(s.open, time.Second) {
			return
		}
		s.Log.Debug("listening to the database again", "error", err)
	}
}

func (s *Store) listen(ctx context.Context) error {
	conn, err := s.dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "LISTEN fsd"); err != nil {
		return err
	}
	s.news.tell(wakeAll)
	for {
		note, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if from, queues, _ := strings.Cut(note.Payload, " "); from != s.news.id {
			s.news.tell(strings.Fields(queues)...)
		}
	}
}

// notify tells the other nodes of t, when it commits.
func (s *Store) notify(ctx context.Context, t *tx) error {
	_, err := t.sql.ExecContext(ctx, "SELECT pg_notify('fsd', $1)", s.news.id+" "+strings.Join(t.wake, " "))
	return err
}

// dial makes a PostgreSQL connection outside the pool.
func (s *Store) dial(ctx context.Context) (*pgx.Conn, error) {
	return pgx.ConnectConfig(ctx, s.postgres)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
