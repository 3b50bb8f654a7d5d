package agent

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fsd/config"
	"fsd/loop/agent/scripted"
	"fsd/loop/sandbox"
)

// A clock stands still until a test moves it, so that no limit depends on the machine's speed.
type clock struct {
	passed atomic.Int64
	read   chan struct{}
}

func (b *bench) stopClock() *clock {
	c := &clock{read: make(chan struct{})}
	b.team.now = func() time.Time {
		select {
		case c.read <- struct{}{}:
		default:
		}
		return time.Unix(0, c.passed.Load())
	}
	return c
}

// pass moves the clock on, and returns once the watchdog has looked at it or ctx has ended.
func (c *clock) pass(ctx context.Context, d time.Duration) {
	c.passed.Add(int64(d))
	for range 3 {
		select {
		case <-c.read:
		case <-ctx.Done():
		}
	}
}

func awaitFile(ctx context.Context, box *sandbox.Box, name string) {
	_, _ = shell(ctx, box, "", `until [ -f "$1" ]; do sleep 0.05; done`, name)
}

func TestOnlyAnIdleAgentIsSilent(t *testing.T) {
	t.Parallel()
	eachEngine(t, butTheUnknown, func(t *testing.T, kind string) {
		hung, hang := context.WithCancel(t.Context())
		defer hang()
		b, _ := scriptedBench(t, kind, func(c scripted.Conversation) scripted.Move {
			if len(c.Results) == 0 {
				return scripted.Run("touch started; until [ -f released ]; do sleep 0.05; done; echo yes > finished")
			}
			hang()
			return scripted.Hang()
		})
		clock, box := b.stopClock(), b.start()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() {
			awaitFile(ctx, box, "started")
			clock.pass(ctx, time.Hour)
			_, _ = shell(ctx, box, "", "touch released")
			<-hung.Done()
			for ctx.Err() == nil {
				clock.pass(ctx, 2*time.Minute)
			}
		}()
		var asked atomic.Bool
		_, err := b.runIn(ctx, box, Call{
			Prompt: "go", Mode: config.ModeDefault, Silence: time.Minute, Timeout: 24 * time.Hour,
			Ask: func(ctx context.Context, _ Request) bool {
				asked.Store(true)
				clock.pass(ctx, 48*time.Hour)
				return true
			},
		})
		if failure := new(Failure); !errors.As(err, &failure) || failure.Kind != Silent || b.file("finished") == "" || !asked.Load() {
			t.Errorf("error = %v; asked: %v; the command finished: %q", err, asked.Load(), b.file("finished"))
		}
	})
}

func TestAnEndedCallLeavesNoChildren(t *testing.T) {
	t.Parallel()
	eachEngine(t, butACP, func(t *testing.T, kind string) {
		r := endCall(t, kind, true)
		if kind != "gemini" { // which is slow to start
			endCall(t, kind, false)
		}
		// Claude Code has only a moment to report its cost, and on a busy machine may miss it.
		for tries := 1; kind == "claude" && r.Usage.Cost == 0; tries++ {
			if tries == 5 {
				t.Fatalf("the cost was lost: %+v", r)
			}
			r = endCall(t, kind, true)
		}
	})
}

// endCall ends a call while its command runs, by the time limit or else by cancelling it, and checks what is left.
func endCall(t *testing.T, kind string, overlong bool) Result {
	b, _ := scriptedBench(t, kind, scripted.Steps(scripted.Run("setsid sh -c 'echo > started; exec tail -f /dev/null' & exec tail -f /dev/null")))
	clock, box := b.stopClock(), b.start()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		if awaitFile(ctx, box, "started"); overlong {
			clock.pass(ctx, 2*time.Hour)
		} else {
			cancel()
		}
	}()
	r, err := b.runIn(ctx, box, Call{Prompt: "go", Timeout: time.Hour})
	failure := new(Failure)
	if errors.As(err, &failure); overlong != (failure.Kind == Timeout) || overlong == errors.Is(err, context.Canceled) {
		t.Errorf("overlong: %v, error = %v", overlong, err)
	}
	if kind != "command" && (r.Session == "" || r.Usage.Tokens() == 0) {
		t.Errorf("the session or the usage was lost: %+v", r)
	}
	// Killed processes take a moment to go.
	left, err := shell(t.Context(), box, "", `for _ in $(seq 600); do
		left=$(cat /proc/[0-9]*/comm 2>/dev/null | grep -iE 'tail|node|main|claude|codex') || exit 0; sleep 0.05
	done; echo "$left"`)
	if must(t, err); strings.TrimSpace(left) != "" {
		t.Errorf("still running:\n%s", left)
	}
	return r
}
