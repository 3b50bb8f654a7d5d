package bot

import (
	"context"
	"errors"
	"fmt"
	"time"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/plan"
	"fsd/loop/repo"
)

// branchLife is how long the branch of a closed task is kept. Its pull request keeps the commits after that.
const branchLife = 14 * 24 * time.Hour

// finish closes a task whose pull request has merged, whoever merged it.
func (l *look) finish(ctx context.Context, t *task) error {
	pull := t.pull()
	if !pull.Merged || t.Merged || l.p.Trunk == "" {
		return nil
	}
	if t.issue.Open { // GitHub's own closing can be switched off
		if err := l.editIssue(ctx, t.issue, github.IssueEdit{State: "closed", Reason: github.Completed}); err != nil {
			return err
		}
	}
	if err := l.answerLate(ctx, t); err != nil {
		return err
	}
	work := t.identity(l)
	work.Withdraw, work.Published = "it has merged", ""
	state, err := l.runner.Advance(ctx, l.p, work)
	if err != nil {
		return err
	}
	if err := errors.Join(l.proposeFor(ctx, t, state.Proposals()), l.runner.Forget(ctx, l.p.ID, t.key())); err != nil {
		return err
	}
	if by := pull.MergedBy; by.Login != "" && !by.Bot {
		t.Tree, t.By = "", by.Login
	}
	if t.item != nil && t.item.State == plan.Open && t.item.box() == boxOpen {
		t.item.done = true
		l.unpair()
	}
	t.Merged, t.Ledger, t.Front, t.Refusal = true, state.Ledger, false, refusal{}
	t.Ledger.Updates, t.Ledger.Halted, t.Ledger.Stopped = nil, "", false
	if err := l.save(ctx, t); err != nil {
		return err
	}
	return l.db.DropBundles(ctx, l.p.ID, t.key())
}

// answerLate answers the corrections and cancels that the merge overtook. For an approval, the merge is the receipt.
func (l *look) answerLate(ctx context.Context, t *task) error {
	if err := l.readFeedback(ctx, t); err != nil {
		return err
	}
	late := t.pending
	t.pending, t.unheard = nil, nil
	err := l.unanswered(ctx, t.pr, func(r remark) error {
		if r.command.cancels() {
			late = append(late, r)
		}
		return nil
	})
	for _, th := range t.threads() {
		var m mark
		for _, r := range late {
			if r.on == th.number {
				m.To = append(m.To, r.key)
			}
		}
		if err == nil && len(m.To) > 0 {
			err = l.say(ctx, th, fmt.Sprintf("#%d merged before I could act on that. Open an issue for what is still to do.", t.Pull), m)
		}
	}
	return err
}

// tidy checks a merge, and deletes the branches that nothing stands on any more.
func (l *look) tidy(ctx context.Context, t *task) error {
	if !t.started() || l.problem != "" {
		return nil
	}
	if t.Merged && t.Tree != "" {
		if err := l.verify(ctx, t); err != nil {
			return err
		}
	}
	pull := t.pull()
	over := t.Merged || !t.issue.Open && !pull.Open && time.Since(t.issue.UpdatedAt) > branchLife
	if tip := l.heads[t.baseBranch()]; tip != "" && (over || !t.Joined) {
		ours, err := l.onlyJoins(ctx, tip)
		if ours {
			err = l.deleteBranch(ctx, t.baseBranch(), tip)
		}
		if err != nil {
			return err
		}
	}
	if !over || len(l.above(t)) > 0 {
		return nil
	}
	return l.deleteBranch(ctx, t.Branch, pull.Head)
}

// deleteBranch deletes a branch of fsd's if it is still at head, and no pull request would close with it.
func (l *look) deleteBranch(ctx context.Context, branch, head string) error {
	if head == "" || l.heads[branch] != head {
		return nil
	}
	if on, err := l.api.Pulls(ctx, github.PullFilter{State: "open", Base: branch}); len(on) > 0 || err != nil {
		return err
	}
	if err := l.push(ctx, branch, ""); !errors.Is(err, repo.ErrRefused) { // a rule may forbid deletions
		return err
	}
	return nil
}

// verify tests a merge whose tree is not the one that was tested, as GitHub cannot pin the base during its call.
func (l *look) verify(ctx context.Context, t *task) error {
	commit := t.pull().MergeCommit
	if tree, err := l.p.Mirror.Tree(ctx, commit); err == nil && tree != t.Tree {
		verdict, result, err := l.runner.Test(ctx, l.p, t.key()+" merged", commit)
		if err != nil || verdict == loop.Pending {
			return err
		}
		if verdict == loop.Red {
			text := fmt.Sprintf("**The tests fail on %s.** The base moved at the very moment of this merge, so the result is not the tree that I had tested.", short(commit))
			if err := l.say(ctx, t.pr, paragraphs(text, runsText(result)), mark{Once: "broke " + commit}); err != nil {
				return err
			}
		}
	}
	t.Tree = ""
	return l.save(ctx, t)
}
