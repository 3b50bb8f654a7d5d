package desk

import (
	"context"
	"errors"
	"fmt"
	"io"

	"fsd/loop/interview"
)

// Discuss revises the plan in conversation or, given a request, in one turn.
func (d *Desk) Discuss(ctx context.Context, request string) error {
	t := talk{Desk: d}
	if request != "" {
		return t.turn(ctx, request)
	}
	d.Person.Say(`Say what should change in %s, or ask about it. "done" finishes.`, d.Path(interview.PlanFile))
	for {
		request, err := d.hear(ctx)
		if errors.Is(err, io.EOF) || isWord(request, "done", "quit", "exit") {
			return nil
		} else if err != nil {
			return err
		}
		if err := t.turn(ctx, request); err != nil {
			return err
		}
	}
}

// A talk is a conversation about the plan.
type talk struct {
	*Desk
	earlier string
}

func (t *talk) turn(ctx context.Context, request string) error {
	m, err := t.material()
	if err != nil {
		return err
	}
	if err := t.checkPlan(m); err != nil {
		return err
	}
	reply, err := t.ask(ctx, planKey, "Thinking", interview.Revision(m, interview.Draft{Plan: m.Plan}, t.earlier+"The owner: "+request))
	if err != nil {
		return err
	}
	draft, err := interview.ReadRevision(reply, interview.Draft{})
	if err != nil {
		return err
	}
	if draft.Summary != "" {
		t.Person.Say("%s", draft.Summary)
	}
	t.earlier += fmt.Sprintf("The owner, earlier: %s\n\nYou: %s\n\n", request, draft.Summary)
	if draft.Plan == "" {
		return nil
	}
	taken, err := t.adopt(ctx, draft, func(old string) (string, error) { return interview.KeepDone(old, draft.Plan) })
	if !taken {
		t.earlier += "(The owner did not take that revision.)\n\n"
	}
	return err
}
