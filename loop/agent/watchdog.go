package agent

import (
	"context"
	"fmt"
	"time"
)

func (t *turn) alive() { t.locked(func() { t.lastSign = t.team.now() }) }

// hold stops the call's clocks until done is called.
func (t *turn) hold() (done func()) {
	t.locked(func() {
		if t.holds++; t.holds == 1 {
			t.heldAt = t.team.now()
		}
	})
	return func() {
		t.locked(func() {
			if t.holds--; t.holds == 0 {
				t.lastSign, t.deadline = t.team.now(), t.deadline.Add(t.team.now().Sub(t.heldAt))
			}
		})
	}
}

// watch stops a call that is overlong or silent.
func (t *turn) watch(ctx context.Context) {
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for {
		awake := time.Now()
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		t.locked(func() {
			// Not every machine's clock stops while it sleeps, and that time is not the agent's.
			if gap := time.Since(awake); gap > time.Second {
				t.lastSign, t.deadline = t.lastSign.Add(gap), t.deadline.Add(gap)
			}
			switch now := t.team.now(); {
			case t.holds > 0:
			case t.Timeout > 0 && now.After(t.deadline):
				t.stop(&Failure{Kind: Timeout, Message: fmt.Sprintf("the agent was still working after %v: split the task, or raise budget.call_timeout", t.Timeout)})
			case t.Silence > 0 && len(t.running) == 0 && now.Sub(t.lastSign) > t.Silence:
				t.stop(&Failure{Kind: Silent, Message: fmt.Sprintf("the agent was silent for %v: try again, or raise budget.silence", t.Silence)})
			}
		})
	}
}
