package bot

import (
	"context"
	"fmt"
	"strings"

	"fsd/loop"
	"fsd/loop/store"
)

// readMessages acts on what was typed in the console for the whole repository.
func (l *look) readMessages(ctx context.Context) error {
	messages, err := l.db.Messages(ctx, l.p.ID)
	if err != nil {
		return err
	}
	for _, m := range messages {
		if m.Task != "" && m.Kind != loop.MessageRetry {
			continue
		}
		if done, err := l.readMessage(ctx, m); err != nil {
			return err
		} else if done {
			l.try(l.db.DeleteMessage(ctx, m.ID))
		}
	}
	return nil
}

func (l *look) readMessage(ctx context.Context, m store.Message) (done bool, err error) {
	switch m.Kind {
	case loop.MessageRun:
		return true, l.startCycle(ctx)
	case loop.MessagePause:
		l.cycle.Paused = true
		return true, l.saveCycle(ctx)
	case loop.MessageResume:
		return true, l.resumeAll(ctx)
	case loop.MessageGoal:
		return true, l.fileGoal(ctx, m)
	}
	for _, t := range l.ordered {
		if t.key() == m.Task && t.retryRefusal() == "" {
			return true, l.retry(ctx, t, fmt.Sprint("message-", m.ID))
		}
	}
	return false, nil
}

// fileGoal makes an issue of a goal that the machine's owner typed. It needs no label.
func (l *look) fileGoal(ctx context.Context, m store.Message) error {
	if len(l.where(func(is *issue) bool { return is.mark.Goal == m.ID })) > 0 {
		return nil
	}
	title, body, _ := strings.Cut(strings.TrimSpace(m.Text), "\n")
	if len(title) > 120 {
		body = m.Text
	}
	_, err := l.indexed(l.api.CreateIssue(ctx, loop.Line(title, 120), mark{Goal: m.ID}.end(l.runner.Scrub(body))))
	l.again = err == nil
	return err
}
