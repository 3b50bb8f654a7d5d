package local

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"fsd/loop"
	"fsd/loop/store"
)

// listen reads what people have said, in messages and in the work tree.
func (r *run) listen(ctx context.Context) error {
	messages, err := r.db.Messages(ctx, r.ID())
	if err != nil {
		return err
	}
	for _, m := range messages {
		r.scope.hear(m)
		switch m.Kind {
		case loop.MessagePause, loop.MessageResume, loop.MessageRun:
			r.paused = m.Kind == loop.MessagePause && r.looks > 0 // one from before the run is overtaken by it
		case MessageApprove:
			if rec := r.records[m.Task]; rec != nil {
				m.Text = cmp.Or(m.Text, rec.Offer.ID)
			}
			if _, err := r.approve(ctx, m.Text, cmp.Or(m.By, r.user())); err != nil {
				return err
			}
		default:
			continue
		}
		if err := r.db.DeleteMessage(ctx, m.ID); err != nil {
			return err
		}
	}
	held := r.paused || slices.Contains(r.tree.list("."), pauseFile)
	switch {
	case held && !r.held && !r.paused:
		r.say("Paused until %s is removed. Running steps will finish.", pauseFile)
	case held && !r.held:
		r.say("Paused. Running steps will finish.")
	case !held && r.held:
		r.say("Going on.")
	}
	r.held = held
	r.readFeedback()
	return r.denyUnanswered(ctx)
}

// readFeedback reads FEEDBACK.md. For as long as it is there, each task hears it before it lands.
func (r *run) readFeedback() {
	r.feedback = nil
	file := r.tree.find(feedbackFile, slices.Concat(r.place.Dirs, []string{"."})...)
	src, _ := r.tree.read(file) // most runs have none
	if text := strings.TrimSpace(loop.Plain(strings.TrimPrefix(string(src), "\ufeff"))); text != "" {
		r.feedback = []loop.Feedback{{ID: "feedback-" + loop.Digest(text), Author: r.user(), Text: loop.Clip(text, 32<<10)}}
		r.sayOnce("%s goes to every task that has not landed: %s", file, loop.Line(text, 80))
	}
}

func (r *run) denyUnanswered(ctx context.Context) error {
	if r.PermitWait == 0 {
		return nil
	}
	requests, err := r.db.Requests(ctx, r.ID(), "")
	for _, q := range requests {
		if _, seen := r.asked[q.ID]; !seen {
			r.asked[q.ID] = time.Now()
			r.say("An agent asks for permission, and is denied unless the console allows it: %s", loop.Line(q.Title, 200))
		}
		if time.Since(r.asked[q.ID]) >= r.PermitWait {
			if _, err := r.db.Answer(ctx, q.ID, store.Deny, "nobody"); err != nil {
				return err
			}
		}
	}
	return err
}

// present tells people where a task stands, and puts to them what only they can decide.
func (r *run) present(ctx context.Context, t *task) (err error) {
	s := t.state
	news := s.Decision != t.told
	t.told = s.Decision
	for _, a := range s.Answers {
		if text := loop.Line(a.Text, 300); text != "" {
			r.sayOnce("%s: the developer replies: %s", t.name(), text)
		}
	}
	switch {
	case s.Action == loop.Ready:
		return r.judge(ctx, t)
	case s.Action == loop.Propose:
		return r.offer(ctx, t, Offer{ID: loop.Digest(t.key + s.QuestionID + s.Question)[:8], Reason: s.Reason, Approach: s.Question})
	case !news:
		return nil
	case s.Action == loop.Ask && !s.Unchanged:
		err = r.ask(t)
	}
	r.say("%s: %s.", t.name(), t.why())
	if failed := s.Failed(); s.Action == loop.Stuck && failed != nil {
		lines := strings.Split(strings.TrimSpace(failed.Output), "\n")
		r.say("  $ %s\n  %s", failed.Command, loop.Clip(strings.Join(lines[max(0, len(lines)-12):], "\n  "), 2000))
	}
	return err
}
