package bot

import (
	"context"
	"errors"
	"slices"

	"fsd/loop"
)

// accept has the tester check the acceptance criteria of a plan whose last task has landed, once for each wording of it.
func (l *look) accept(ctx context.Context, b *board) error {
	worked := func(it *item) bool { return it.issue != nil && it.issue.Comments > 0 }
	if len(b.plan.Criteria) == 0 || slices.ContainsFunc(b.items, (*item).isOpen) || !slices.ContainsFunc(b.items, worked) {
		return nil
	}
	var criteria []string
	for _, c := range b.plan.Criteria {
		criteria = append(criteria, c.Title)
	}
	name := "accept " + loop.Digest(b.path, criteria, len(b.items))
	th, err := l.boardThread(ctx, b)
	if th == nil || l.locked(th.number) || th.said(name) != nil {
		return err
	}
	verdict, err := l.runner.Accept(ctx, l.projectFor(b), name, l.p.Trunk, criteria)
	if failure, ok := errors.AsType[*loop.Failure](err); ok {
		if failure.Cause != "" {
			return nil
		}
		return l.say(ctx, th, "Every task is done, but the acceptance criteria could not be checked: "+inert(failure.Message), mark{Once: name})
	}
	if verdict == nil {
		return err
	}
	text := paragraphs("**Every task is done, and the tester finds the acceptance criteria met.**", inert(loop.Clip(verdict.Summary, 4000)))
	if !verdict.Passed {
		text = paragraphs("**Every task is done, but the tester finds criteria unmet.**", inert(loop.Clip(verdict.Summary, 4000)))
	}
	if !verdict.Passed && len(verdict.Tasks) > 0 {
		p := proposal{ID: name, Why: "Tasks that would meet the acceptance criteria.", Plan: b.path, Section: "Follow-ups"}
		for _, title := range verdict.Tasks[:min(len(verdict.Tasks), 10)] {
			p.Tasks = append(p.Tasks, loop.Line(title, 200))
		}
		if err := l.propose(ctx, p); err != nil {
			return err
		}
		text, l.again = paragraphs(text, "I am proposing tasks for them in a pull request."), true
	}
	return l.say(ctx, th, text, mark{Once: name})
}
