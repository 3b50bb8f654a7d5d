package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/interview"
	"fsd/loop/plan"
)

// writePlan has the requirements and the plan written and criticised, and proposes them. It returns nothing while agents work.
func (l *look) writePlan(ctx context.Context, m interview.Material, command remark) (string, error) {
	key := "plan " + command.key
	requirements, ok, err := consult(ctx, l, key+" requirements", interview.Requirements(m), interview.ReadRequirements)
	if !ok {
		return "", err
	}
	m.Requirements = requirements
	draft, ok, err := consult(ctx, l, key, interview.Plan(m), interview.ReadPlan)
	if !ok {
		return "", err
	}
	critic := interview.Critic(l.runner.Team(), l.p.Settings)
	faults, ok, err := consult(ctx, l, key+" criticism", interview.Criticism(m, draft, critic), interview.ReadCriticism)
	if ok && faults != "" {
		var mended interview.Draft
		read := func(r *loop.Reply) (interview.Draft, error) { return interview.ReadRevision(r, draft) }
		if mended, ok, err = consult(ctx, l, key+" mending", interview.Mending(m, draft, faults), read); ok {
			draft = mended
		}
	}
	if failure, failed := errors.AsType[*loop.Failure](err); !ok && (!failed || failure.Cause != "") {
		return "", err // a draft stands without its criticism only if that cannot be had
	}
	if draft, err = draft.Settle(m); err != nil {
		return "", &loop.Failure{Message: err.Error()}
	}

	p := proposal{ID: key, Why: "A plan and its requirements, from " + refs(command.on) + ".", Plan: l.planPath(ctx)}
	file, _ := l.beside(ctx, l.p.Trunk, interview.RequirementsFile)
	p.Files = map[string]string{p.Plan: draft.Plan, file: requirements}
	if file, _ := l.beside(ctx, l.p.Trunk, loop.NotesFile); draft.Notes != "" {
		p.Append = map[string]string{file: draft.Notes}
	}
	if !l.optedIn {
		p.Files[config.RepoFile] = interview.Settings(m.Gate, nil)
	}
	if carried, err := l.carried(ctx, p); !carried {
		return "", err
	}
	text := paragraphs(fmt.Sprintf("**The plan is in #%d.**", l.rolling.Pull), inert(loop.Clip(draft.Summary, 2000)))
	if missing := draft.Missing(); len(missing) > 0 {
		text = paragraphs(text, "It needs "+inert(loop.List(missing, 5))+", which the machine that I run on lacks.")
	}
	return text, nil
}

// carried proposes p, and reports whether the rolling pull request has it yet.
func (l *look) carried(ctx context.Context, p proposal) (bool, error) {
	if tree, err := l.applyProposal(ctx, l.p.Trunk, p); err != nil {
		return false, err
	} else if now, err := l.p.Mirror.Tree(ctx, l.p.Trunk); err == nil && tree == now && l.rolling == nil {
		return false, &loop.Failure{Message: "the plan would stay just as it is"}
	}
	if err := l.propose(ctx, p); err != nil {
		return false, err
	}
	all, err := l.proposals(ctx)
	return l.rolling != nil && slices.ContainsFunc(all, func(x proposal) bool { return x.ID == p.ID && x.Pushed }), err
}

// revise has the planner act on the first correction to the rolling pull request that has no answer.
func (l *look) revise(ctx context.Context) error {
	t := l.rolling
	if t == nil || len(t.pending) == 0 || l.locked(t.Pull) {
		return nil
	}
	r, m := t.pending[0], l.material(ctx, t.state.Head)
	if err := l.acknowledge(ctx, t); err != nil {
		return err
	}
	request := r.Body
	if r.Path != "" {
		request = paragraphs("About this part of "+r.Path+":", loop.Fence(r.DiffHunk), r.Body)
	}
	read := func(reply *loop.Reply) (interview.Draft, error) {
		return interview.ReadRevision(reply, interview.Draft{Plan: m.Plan})
	}
	draft, ok, err := consult(ctx, l, "revise "+r.key, interview.Revision(m, interview.Draft{Plan: m.Plan}, request), read)
	if failure, failed := errors.AsType[*loop.Failure](err); failed && failure.Cause == "" {
		draft, ok = interview.Draft{Plan: m.Plan, Summary: "That did not work: " + failure.Message + "."}, true
	} else if failed {
		return nil
	}
	if !ok {
		return err
	}
	if kept, err := plan.KeepTicks([]byte(m.Plan), []byte(draft.Plan)); err == nil && string(kept) != m.Plan {
		p := proposal{ID: "revise " + r.key, Why: "A change that " + r.Author.Login + " asked for.", Plan: l.planPath(ctx)}
		p.Files = map[string]string{p.Plan: string(kept)}
		if carried, err := l.carried(ctx, p); !carried {
			return err
		}
	}
	l.again = true
	return l.answer(ctx, r, cmp.Or(inert(loop.Clip(draft.Summary, 4000)), "Done."), mark{})
}
