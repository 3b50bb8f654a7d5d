package loop

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"fsd/loop/sandbox"
	"fsd/loop/store"
)

// Stop ends a task's work until a person renews it. Id names the request, so
// that repeating it does nothing. It takes effect at the next [Runner.Advance].
func (r *Runner) Stop(ctx context.Context, p Project, t Task, id, reason string) error {
	return r.steer(ctx, p, t, KindStop, id, Result{Reason: reason})
}

// Renew gives a task fresh caps and another try, on a person's word. Id is as for [Runner.Stop].
func (r *Runner) Renew(ctx context.Context, p Project, t Task, id string) error {
	return r.steer(ctx, p, t, KindRenew, id, Result{})
}

func (r *Runner) steer(ctx context.Context, p Project, t Task, kind, id string, out Result) error {
	steps, err := r.db.Steps(ctx, p.ID, t.Key)
	if err != nil {
		return err
	}
	if len(steps) == 0 && !t.Ledger.empty() {
		restored := Result{Ledger: &t.Ledger, Head: t.Published, Seen: t.Published}
		if err := r.record(ctx, p.ID, t.Key, KindRestore, "0", Input{}, restored, nil); err != nil {
			return err
		}
	}
	return r.record(ctx, p.ID, t.Key, kind, kind+":"+id, Input{}, out, nil)
}

// Forget frees what a task that has landed or been closed holds: its running
// steps and its conversation. Its log stays.
func (r *Runner) Forget(ctx context.Context, project, task string) error {
	active, err := r.db.ActiveSteps(ctx, project)
	if err != nil {
		return err
	}
	for _, s := range active {
		if s.Task == task {
			if err := r.cancel(ctx, s.ID); err != nil {
				return err
			}
		}
	}
	if err := sandbox.RemoveAll(r.homeOf(project, task)); err != nil && !errors.Is(err, os.ErrNotExist) {
		r.log.Warn("cannot remove a conversation", "task", task, "error", err)
	}
	return nil
}

// The kinds of [store.Message] for one task, which the loop acts on.
const (
	MessageSay   = "say"
	MessageStop  = "stop"
	MessageRetry = "retry"
)

// The kinds for a whole project, which its driver acts on.
const (
	MessageRun    = "run"
	MessagePause  = "pause"
	MessageResume = "resume"
	MessageGoal   = "goal"
)

const messagePrefix = "message-"

func isMessage(feedbackID string) bool { return strings.HasPrefix(feedbackID, messagePrefix) }

func asFeedback(m store.Message) Feedback {
	return Feedback{ID: fmt.Sprint(messagePrefix, m.ID), Author: m.By, Text: m.Text}
}

// readMessages acts on what was typed for the task in the console, and reports whether the log grew.
func (c *cycle) readMessages(ctx context.Context) (grew bool, err error) {
	messages, err := c.r.db.Messages(ctx, c.p.ID)
	if err != nil {
		return false, err
	}
	for _, m := range messages {
		if m.Task != c.t.Key {
			continue
		}
		fb := asFeedback(m)
		switch m.Kind {
		case MessageStop:
			grew, err = true, c.r.Stop(ctx, c.p, c.t, fb.ID, "a maintainer stopped it")
		case MessageRetry:
			grew, err = true, c.r.Renew(ctx, c.p, c.t, fb.ID)
		case MessageSay:
			if _, done := c.answer(fb.ID); !done {
				c.t.Feedback = append(slices.Clip(c.t.Feedback), fb)
				continue
			}
		default:
			continue
		}
		if err == nil {
			err = c.r.db.DeleteMessage(ctx, m.ID)
		}
		if err != nil {
			return false, err
		}
	}
	return grew, nil
}
