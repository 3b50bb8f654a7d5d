package local

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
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
	if !slices.Contains(s.Same, o.Head) || !r.shown[o.ID] {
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
	if r.shown[o.ID] {
		return nil
	}
	t.record.Offer, r.shown[o.ID] = o, true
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
