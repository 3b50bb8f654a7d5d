package local

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"fsd/loop"
	"fsd/loop/store"
)

// MessageApprove is the kind of [store.Message] that accepts an offer. Its text
// is the offer's id; with none, it is for its task's last offer.
const MessageApprove = "approve"

// An Offer is an approach or a change that waits for a person's approval.
type Offer struct {
	ID          string // for a change, the short id of a commit that `git show` can show
	Task, Title string // the task's key and title
	Reason      string
	Approach    string `json:",omitzero"`
	Head        string `json:",omitzero"` // of the change
}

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
			if _, err := r.approve(ctx, m.Text, cmp.Or(m.By, r.author.Name)); err != nil {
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
		r.feedback = []loop.Feedback{{ID: "feedback-" + loop.Digest(text), Author: r.author.Name, Text: loop.Clip(text, 32<<10)}}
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

// approve accepts the offer with that id, and reports whether there is one.
func (r *run) approve(ctx context.Context, id, by string) (bool, error) {
	for _, rec := range r.records {
		if id != "" && rec.Offer.ID == id {
			rec.Agreed, rec.Approved, rec.By = rec.Agreed || rec.Offer.Head == "", rec.Offer.Head, by
			return true, r.save(ctx, rec)
		}
	}
	return false, nil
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

// judge puts a ready task in the line to land, unless its change needs a person's approval.
func (r *run) judge(ctx context.Context, t *task) (err error) {
	s := t.state
	if t.judged != s.Head {
		if t.evidence, err = r.runner.Evidence(ctx, r.now.Project, r.describe(t), s); err != nil {
			return err
		}
		t.judged = s.Head
		for _, file := range t.touches {
			if r.steers(file) && !slices.Contains(t.evidence.Protected, file) {
				t.evidence.Protected = append(t.evidence.Protected, file)
			}
		}
	}
	reason := t.evidence.NeedsPerson()
	if reason == "" || slices.Contains(s.Same, t.record.Approved) {
		if !slices.Contains(r.line, t) {
			r.line = append(r.line, t)
		}
		return nil
	}
	o := t.record.Offer
	if !slices.Contains(s.Same, o.Head) || !r.said[o.ID] {
		if !slices.Contains(s.Same, o.Head) {
			o = Offer{Reason: reason, Head: s.Head}
		}
		if o.ID, err = r.exhibit(ctx, t, o); err != nil {
			return err
		}
	}
	return r.offer(ctx, t, o)
}

// steers reports whether a file is one that only the user should write, since a run obeys it.
func (r *run) steers(file string) bool {
	file = strings.ToUpper(file)
	first, _, _ := strings.Cut(file, "/")
	if file == pauseFile || first == strings.ToUpper(ownDir) {
		return true
	}
	named := slices.Contains([]string{"PLAN.MD", "FEEDBACK.MD", "QUESTIONS.MD"}, path.Base(file))
	return named && (file == first || slices.ContainsFunc(r.place.Dirs, func(dir string) bool { return strings.EqualFold(dir, path.Dir(file)) }))
}

// exhibit puts a change in the user's repository as one commit on no branch, and returns its short id.
func (r *run) exhibit(ctx context.Context, t *task, o Offer) (string, error) {
	footing, err := r.mirror.MergeBase(ctx, o.Head, t.state.Footing)
	if err != nil {
		return "", err
	}
	commit, err := r.mirror.CommitTree(ctx, o.Head, r.message(ctx, t), r.author, time.Time{}, footing)
	if err != nil {
		return "", err
	}
	return commit[:10], r.send(ctx, commit)
}

func (r *run) offer(ctx context.Context, t *task, o Offer) error {
	o.Task, o.Title = t.key, t.name()
	r.again = r.again || t.resolving
	t.offered, t.resolving, r.waiting = true, false, r.waiting || r.Offer != nil
	t.note = fmt.Sprintf("%s; `fsd dev --approve %s` lets it be built", o.Reason, o.ID)
	if o.Head != "" {
		t.note = fmt.Sprintf("%s, so it needs your approval; `git show %s` shows it and `fsd dev --approve %[2]s` lands it", o.Reason, o.ID)
	}
	if r.said[o.ID] {
		return nil
	}
	t.record.Offer, r.said[o.ID] = o, true
	if o.Head == "" {
		r.say("%s: the developer proposes:\n  %s", t.name(), strings.ReplaceAll(strings.TrimSpace(o.Approach), "\n", "\n  "))
	}
	r.say("%s: %s.", t.name(), t.note)
	if err := r.save(ctx, t.record); err != nil {
		return err
	}
	if r.Offer != nil {
		r.Offer(o)
	}
	return nil
}
