package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/repo"
)

// present shows people where the loop has brought a task. Work is pushed only
// when it is ready, or as good as it will get without them.
func (l *look) present(ctx context.Context, t *task) error {
	s := t.state
	switch {
	case s.Action == loop.Stopped:
		return l.withdraw(ctx, t)
	case s.Action == loop.Paused:
		return nil
	case t.pull().Open && (l.heads[t.Branch] == "" || s.Unchanged && s.Footing == l.heads[t.Branch]):
		l.doubt(t.Pull) // it has just been merged or closed
		return nil
	}
	if err := l.retarget(ctx, t); err != nil {
		return err
	}
	switch s.Action {
	case loop.Ready, loop.Stuck:
		return l.publish(ctx, t)
	case loop.Ask, loop.Propose:
		return l.reply(ctx, t, paragraphs(question(s), l.howToBeHeard()), mark{Once: questionName(t)})
	}
	return l.reply(ctx, t, "", mark{})
}

func questionName(t *task) string {
	return fmt.Sprintf("%s %s %s", t.state.Action, t.state.QuestionID, loop.Digest(t.key(), t.state.Question))
}

func question(s loop.State) string {
	text := inert(loop.Clip(s.Question, 20_000))
	switch {
	case s.Action == loop.Propose:
		return paragraphs("**This is how I would do it.**", text, "Comment `/approve` and I build it, or say what should be different.")
	case s.Unchanged:
		return paragraphs("**I changed nothing.**", text, "Close the issue if it is done, or say what is missing.")
	}
	return paragraphs("**I need a decision.**", text, "Answer here, and I go on.")
}

// withdraw closes the pull request of a task whose issue has been closed. Its branch stays.
func (l *look) withdraw(ctx context.Context, t *task) error {
	if t.issue.Open || !t.pull().Open {
		return nil
	}
	// GitHub closes the issue when it merges the pull request, which may not have been seen yet.
	pull, err := l.api.Pull(ctx, t.Pull)
	if err == nil && pull.Open {
		pull, err = l.api.ClosePull(ctx, t.Pull)
	}
	if err == nil {
		t.pr.pull, l.again = &pull, l.again || pull.Merged
	}
	return err
}

// retarget points the pull request at the task's base. It comes before the
// push that follows that base, because only the push starts CI.
func (l *look) retarget(ctx context.Context, t *task) error {
	pull := t.pull()
	if !pull.Open || pull.BaseRef == t.target {
		t.Target = t.target
		return nil
	}
	if pull.BaseRef != t.Target && !strings.HasPrefix(pull.BaseRef, branchPrefix) {
		return nil // a person chose that
	}
	if err := l.editPull(ctx, t, github.PullEdit{Base: t.target}); err != nil {
		return err
	}
	t.Target = t.target
	return nil
}

func (l *look) editPull(ctx context.Context, t *task, edit github.PullEdit) error {
	pull, err := l.api.EditPull(ctx, t.Pull, edit)
	if err == nil {
		t.pr.pull = &pull
	}
	return err
}

// publish pushes the task's head, and makes its pull request say what is known of it.
func (l *look) publish(ctx context.Context, t *task) error {
	s, ready := t.state, t.state.Action == loop.Ready
	if s.Barred {
		return cmp.Or(l.reply(ctx, t, "", mark{}), l.keepPatch(ctx, t, repo.ErrWorkflow))
	}
	if t.wait = l.noRoomFor(t); t.wait != "" {
		return l.reply(ctx, t, "", mark{})
	}
	if ok, err := l.pushHead(ctx, t); err != nil {
		return err
	} else if !ok {
		return l.reply(ctx, t, "", mark{})
	}
	shows := loop.Digest(s.Head, s.Action, t.target)
	if t.Shown != shows || t.pr == nil {
		e, err := l.runner.Evidence(ctx, l.projectOf(t), t.work, s)
		if err != nil {
			return err
		}
		if err := cmp.Or(l.postChecks(ctx, t, verdicts(s, e, l.p.Settings.Test.CI)...), l.judgeChecks(ctx, t)); err != nil {
			return err
		}
		m := mark{Issue: t.issue.Number, Shows: shows}
		if err := l.showPull(ctx, t, loop.Line(loop.Disarm(e.Title), 200), l.describe(t, e), m); err != nil {
			return err
		}
		if err := l.postReview(ctx, t, e); err != nil {
			return err
		}
		t.Shown = shows
	}
	if err := l.announce(ctx, t); err != nil {
		return err
	}
	if ready {
		if t.Offered = s.Head; len(t.below) == 0 {
			t.Parents, t.Joined = nil, false
		}
	}
	return l.settleDraft(ctx, t)
}

// announce posts the answers that are due, and presents a ready head that has not been.
func (l *look) announce(ctx context.Context, t *task) error {
	s := t.state
	if s.Action != loop.Ready || slices.Contains(s.Same, l.presented(t, latest)) {
		return l.reply(ctx, t, "", mark{})
	}
	news := fmt.Sprintf("%s is tested and reviewed. `/approve` merges it.", short(s.Head))
	if t == l.rolling {
		news = fmt.Sprintf("This is now at %s. `/approve` merges it.", short(s.Head))
	}
	if last := l.presented(t, latest); last != "" {
		news += fmt.Sprintf(" [See what changed](%s/compare/%s..%s).", l.info.URL, last, s.Head)
	}
	return l.reply(ctx, t, news, mark{Presents: s.Head, Reviews: t.reviewsOf(s.Head)})
}

// pushHead puts the task's head on its branch, and reports whether it is there.
func (l *look) pushHead(ctx context.Context, t *task) (ok bool, err error) {
	s, published := t.state, l.heads[t.Branch]
	if s.Head == "" || s.Action == loop.Stuck && s.Head == s.Leaked {
		return false, nil
	}
	if s.Action == loop.Stuck && (published != s.Head || !t.pull().Open) { // GitHub opens no pull request for nothing
		changes, err := l.p.Mirror.Changes(ctx, s.Footing, s.Head)
		if ok = len(changes) > 0; ok && published != "" {
			ok, err = l.p.Mirror.IsAncestor(ctx, published, s.Head)
		}
		if !ok {
			return false, err
		}
	}
	if published == s.Head {
		if t.checks.commit != s.Head { // it was pushed the moment before a crash, or for a pull request since closed
			t.checks.commit = s.Head
			t.checks.all, err = l.api.Checks(ctx, s.Head)
		}
		return err == nil, err
	}
	t.Pushed = time.Now().Unix()
	if err := l.save(ctx, t); err != nil {
		return false, err
	}
	if err := l.push(ctx, t.Branch, s.Head); err != nil {
		return false, l.pushFailed(ctx, t, err)
	}
	t.work.Published, t.checks = s.Head, checks{commit: s.Head}
	err = l.runner.Pushed(ctx, l.p, t.work)
	return err == nil, err
}

// pullMark returns the mark of the task's pull request.
func (l *look) pullMark(t *task) mark { return l.markOf(t.pull().Author, t.pull().Body) }

// showPull opens the task's pull request, which presents a ready head, or brings its text up to date.
func (l *look) showPull(ctx context.Context, t *task, title, text string, m mark) error {
	m.Wrote = loop.Digest(strings.TrimSpace(text))
	if t.pr != nil {
		old := l.pullMark(t)
		if old.Shows == m.Shows {
			return nil
		}
		if now, _ := cutMark(t.pull().Body); loop.Digest(now) != old.Wrote {
			text, m.Wrote = now, old.Wrote // a person's edit stays
		}
		m.Presents = old.Presents
		return l.editPull(ctx, t, github.PullEdit{Body: m.end(text)})
	}
	if t.state.Action == loop.Ready {
		m.Presents = t.state.Head
	}
	draft := l.wantsDraft(ctx, t)
	pull, err := l.api.CreatePull(ctx, github.NewPull{Title: title, Body: m.end(text), Head: t.Branch, Base: t.target, Draft: draft})
	if errors.Is(err, github.ErrInvalid) {
		// It was opened the moment before a crash and is not in the list of issues yet, or has lost its mark.
		open, _ := l.api.Pulls(ctx, github.PullFilter{State: "open", Head: t.Branch})
		if len(open) > 0 && (open[0].Author.Login == l.self.Login || t.Branch != rollingBranch) {
			t.Pull, l.again = open[0].Number, true
			if t.pr, err = l.thread(ctx, t.Pull); !t.pull().Open {
				return err
			}
			return l.showPull(ctx, t, title, text, m)
		}
	}
	if err != nil {
		return err
	}
	if t.Pull, t.Target = pull.Number, t.target; !draft {
		t.Readied = t.state.Head
	}
	l.index(github.Issue{
		ID: pull.ID, Number: pull.Number, Title: pull.Title, Body: pull.Body, Author: pull.Author,
		Open: true, IsPull: true, UpdatedAt: pull.UpdatedAt, URL: pull.URL,
	})
	t.pr = &thread{number: pull.Number, pull: &pull}
	l.threads[pull.Number], l.used[pull.Number], l.fresh[pull.Number] = t.pr, true, true
	l.log.Info("pull request opened", "repository", l.name(), "pull", pull.Number)
	return nil
}

// postReview posts the reviewer's verdict on the head, once.
func (l *look) postReview(ctx context.Context, t *task, e loop.Evidence) error {
	if e.Review == nil || slices.ContainsFunc(t.state.Same, func(head string) bool { return t.pr.said("review "+head) != nil }) {
		return nil
	}
	// The check says as much, so a later head gets a review only if there is something to read.
	if len(e.Review.Findings) == 0 && t.pr.find(func(r remark) bool { return strings.HasPrefix(r.mark.Once, "review ") }) != nil {
		return nil
	}
	review := github.NewReview{Commit: t.state.Head, Body: mark{Once: "review " + t.state.Head}.end(reviewText(e.Review))}
	for _, f := range e.Review.Findings[:min(len(e.Review.Findings), 30)] {
		review.Findings = append(review.Findings, github.Finding{Path: f.Path, Line: f.Line, Body: inert(loop.Clip(f.Text, 2000))})
	}
	var err error
	if len(review.Findings) > 0 {
		if review.Diff, _, err = l.p.Mirror.Diff(ctx, t.state.Footing, t.state.Head, 4<<20); err != nil {
			return err
		}
	}
	posted, err := l.api.CreateReview(ctx, t.Pull, review)
	if err == nil {
		t.pr.add(l.reviewRemark(t.Pull, posted))
	}
	return err
}

// wantsDraft reports whether the pull request must not ask for anyone's review yet, nor offer GitHub's merge button.
func (l *look) wantsDraft(ctx context.Context, t *task) bool {
	return t.state.Action != loop.Ready || t.target != l.info.DefaultBranch || t.checks.unsettled() && !l.workflowsSay(ctx, skipsDrafts)
}

// settleDraft takes a pull request out of draft once it is fit to judge, and
// puts one back that is stuck. One that a person has made a draft stays so.
func (l *look) settleDraft(ctx context.Context, t *task) error {
	pull, stuck := t.pull(), t.state.Action == loop.Stuck
	switch {
	case stuck && !pull.Draft && t.Readied != "":
		if err := l.api.SetDraft(ctx, pull.NodeID, true); err != nil && !errors.Is(err, github.ErrInvalid) {
			return err
		}
		t.pr.pull.Draft, t.Readied = true, ""
	case pull.Draft && t.Readied == "" && !l.wantsDraft(ctx, t):
		if err := l.api.SetDraft(ctx, pull.NodeID, false); err != nil {
			return err
		}
		t.pr.pull.Draft, t.Readied = false, t.state.Head
		if l.workflowsSay(ctx, skipsDrafts) {
			t.Pushed = time.Now().Unix()
			return l.judgeChecks(ctx, t)
		}
	}
	return nil
}
