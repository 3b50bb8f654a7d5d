package store

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
)

// laneJob is the one kind of River job: a single run of a lane.
type laneJob struct {
	Key string `json:"key"`
}

func (laneJob) Kind() string { return "lane" }

// A job queues as if it had come one turn later for each that it gives to
// others. So it is overtaken, but not for ever.
const (
	turn     = 30 * time.Minute
	maxTurns = 32
)

// placeInLine returns the time by which River orders a job. All such times are past.
func placeInLine(turns int64) time.Time {
	return time.Now().Add(-turn * time.Duration(maxTurns+1-min(turns, maxTurns)))
}

// unscheduled keeps River from holding a job that has a time for its scheduler, which does not run.
var unscheduled = river.HookInsertBeginFunc(func(_ context.Context, job *rivertype.JobInsertParams) error {
	job.State = rivertype.JobStateAvailable
	return nil
})

// riverDriver has River hear of new jobs from the store's own news. Left to
// itself River polls SQLite every 50 ms, and on both databases drops a
// notification that follows another closely, so that its job waits for a poll.
type riverDriver struct {
	riverdriver.Driver[*sql.Tx]
	bell *bell
}

func (riverDriver) SupportsListenNotify() bool { return false }
func (riverDriver) SupportsListener() bool     { return true }

func (d riverDriver) GetListener(*riverdriver.GetListenenerParams) riverdriver.Listener {
	return d.bell
}

// A bell is a River listener that is rung from within the process.
type bell struct {
	rung chan struct{}

	mu     sync.Mutex
	queues map[string]bool // rung, and not yet heard
}

func newBell() *bell {
	return &bell{rung: make(chan struct{}, 1), queues: map[string]bool{}}
}

func (b *bell) ring(queue string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queues[queue] = true
	nudge(b.rung)
}

func (b *bell) next() (queue string, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for queue := range b.queues {
		delete(b.queues, queue)
		return queue, true
	}
	return "", false
}

func (b *bell) WaitForNotification(ctx context.Context) (*riverdriver.Notification, error) {
	for {
		if queue, ok := b.next(); ok {
			return &riverdriver.Notification{Topic: "river_insert", Payload: fmt.Sprintf(`{"queue":%q}`, queue)}, nil
		}
		select {
		case <-b.rung:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (*bell) Close(context.Context) error            { return nil }
func (*bell) Connect(context.Context) error          { return nil }
func (*bell) Listen(context.Context, string) error   { return nil }
func (*bell) Ping(context.Context) error             { return nil }
func (*bell) Schema() string                         { return "" }
func (*bell) SetAfterConnectExec(string)             {}
func (*bell) Unlisten(context.Context, string) error { return nil }

// nudge leaves a signal in a channel of one, unless one is there.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// riverLog passes on River's warnings and errors, and not its chatter.
func riverLog(log *slog.Logger) *slog.Logger { return slog.New(warnings{log.Handler()}) }

type warnings struct{ slog.Handler }

func (w warnings) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}
