package bot

import (
	"cmp"
	"context"
	"fmt"

	"fsd/loop"
)

// advance tells the loop what is true of a task that has started, and presents what comes of it.
func (l *look) advance(ctx context.Context, t *task) error {
	if t.advanced || !t.started() || t.merged() || l.p.Trunk == "" {
		return nil
	}
	t.advanced = true
	l.meet(t)
	if t.Earlier == nil {
		if err := l.readEarlier(ctx, t); err != nil {
			return err
		}
	}
	t.work = t.identity(l)
	w := &t.work
	w.Title, w.Body = t.text()
	w.Urgent, w.Prove, w.Withdraw = t.ByLabel, true, t.withdrawal()
	w.Paused = l.hold(t) != ""
	if t.item != nil {
		w.Plan = t.item.board.path
	}
	if may, err := l.api.CanPushWorkflows(ctx); err != nil {
		return err
	} else if !may {
		w.Barred = workflowsFolder
	}
	if err := l.stand(ctx, t); err != nil {
		return err
	}
	if w.Withdraw == "" {
		if err := inTurn(ctx, t, l.readFeedback, l.readAgreement, l.judgeChecks); err != nil {
			return err
		}
	}
	for _, r := range t.pending {
		w.Feedback = append(w.Feedback, r.feedback())
	}
	w.Agreed = t.Agreed
	return l.drive(ctx, t)
}

// drive has the loop advance the task as it is described, and presents the result.
func (l *look) drive(ctx context.Context, t *task) (err error) {
	if t.state, err = l.runner.Advance(ctx, l.projectOf(t), t.work); err != nil {
		return err
	}
	t.Ledger = t.state.Ledger
	return cmp.Or(l.present(ctx, t), l.save(ctx, t))
}

// withdrawal says why a task is no longer wanted, if it isn't.
func (t *task) withdrawal() string {
	switch {
	case !t.issue.Open:
		return "its issue was closed"
	case t.ByLabel && !t.issue.HasLabel(labelGo):
		return "the `fsd` label was taken off"
	case t.unvouched != "" && (t.ByLabel || !t.Asked):
		return t.unvouched
	case t.rejected():
		return "its pull request was closed without merging"
	}
	return ""
}

// hold says why a task must do nothing for now, if it mustn't.
func (l *look) hold(t *task) string {
	switch title, _ := t.text(); {
	case l.problem != "":
		return l.problem
	case l.paused:
		return "a maintainer paused the repository"
	case t.issue.HasLabel(labelPaused):
		return "a maintainer paused it"
	case l.locked(t.issue.Number):
		return "its issue is locked, and an App cannot comment there"
	case t.pull().Open && l.locked(t.Pull):
		return fmt.Sprintf("#%d is locked, and an App cannot comment there", t.Pull)
	case t == l.rolling:
	case title == "" && t.issue.mark.Task != nil:
		return "its task is not in the plan as that now reads"
	case title == "":
		return "no maintainer has vouched for its text"
	}
	return ""
}

func (l *look) projectOf(t *task) loop.Project {
	if t.item == nil {
		return l.p
	}
	return l.projectFor(t.item.board)
}
