package desk

import (
	"context"
	"fmt"
	"os"
	"strings"

	"fsd/loop"
	"fsd/loop/interview"
	"fsd/loop/plan"
)

const planKey = "planning"

// CreatePlan writes the plan and its notes. Unless fast, a critic goes over the draft first.
func (d *Desk) CreatePlan(ctx context.Context, fast bool) error {
	m, err := d.material()
	if err != nil {
		return err
	}
	if answered, _ := interview.Tally(m.Answers); answered == 0 && m.Brief+m.Requirements == "" {
		return d.noBrief()
	}
	return d.writePlan(ctx, m, !fast)
}

// Rewrite turns the prose in a file into the plan. The ideas are its owner's, so no critic goes over them.
func (d *Desk) Rewrite(ctx context.Context, file string) error {
	m, err := d.material()
	if err != nil {
		return err
	}
	r, err := os.Open(file)
	if err != nil {
		return fmt.Errorf("cannot read the plan to rewrite: %w", err)
	}
	defer r.Close()
	prose, err := readText(file, r)
	if err != nil {
		return err
	}
	if m.Prose = loop.Plain(unixLines.Replace(prose)); strings.TrimSpace(m.Prose) == "" {
		return fmt.Errorf("%s is empty; `fsd create-plan` alone plans from the brief", file)
	}
	return d.writePlan(ctx, m, false)
}

func (d *Desk) writePlan(ctx context.Context, m interview.Material, deep bool) error {
	if err := d.checkPlan(m); err != nil {
		return err
	}
	d.noteUnseen(ctx, d.Person)
	reply, err := d.ask(ctx, planKey, "Writing the plan", interview.Plan(m))
	if err != nil {
		return err
	}
	draft, err := interview.ReadPlan(reply)
	if err != nil {
		return err
	}
	if deep {
		// The draft is paid for, and is kept whatever becomes of the second pass.
		if draft, err = d.deepen(ctx, m, draft); err != nil && ctx.Err() == nil {
			d.Person.Say("The second pass failed, so this is the first draft: %v", err)
		}
	}
	if draft.Summary != "" {
		d.Person.Say("\n%s\n", draft.Summary)
	}
	taken, err := d.adopt(ctx, draft, func(old string) (string, error) {
		m.Plan = old
		settled, err := draft.Settle(m)
		return settled.Plan, err
	})
	if taken && err == nil {
		d.Person.Say("Read the plan, and edit it as you like. Next: `fsd dev`, or `fsd plan` to talk it over.")
		return ctx.Err()
	}
	return err
}

// checkPlan fails, before anything is paid for, on a plan whose ticks could not be kept.
func (d *Desk) checkPlan(m interview.Material) error {
	if _, err := plan.Parse([]byte(m.Plan)); err != nil {
		return fmt.Errorf("%s: %w", d.Path(interview.PlanFile), err)
	}
	return nil
}

// deepen returns the draft with its critic's findings worked in or, on an error, as it was.
func (d *Desk) deepen(ctx context.Context, m interview.Material, draft interview.Draft) (interview.Draft, error) {
	doing := "Criticising the plan"
	if d.Critic != "" {
		doing += " on " + d.Critic
	}
	reply, err := d.ask(ctx, planKey, doing+" (--fast skips this)", interview.Criticism(m, draft, d.Critic))
	if err != nil {
		return draft, err
	}
	faults, err := interview.ReadCriticism(reply)
	if faults == "" {
		return draft, err
	}
	d.Person.Heading("The critic found")
	d.Person.Say("%s\n", faults)
	if reply, err = d.ask(ctx, planKey, "Revising the plan", interview.Mending(m, draft, faults)); err != nil {
		return draft, err
	}
	revised, err := interview.ReadRevision(reply, draft)
	revised.Summary = strings.TrimSpace(draft.Summary + "\n\n" + strings.TrimPrefix(revised.Summary, draft.Summary))
	return revised, err
}

// adopt offers a draft as the plan and, if it is taken, adds its notes and says what it needs.
func (d *Desk) adopt(ctx context.Context, draft interview.Draft, revise func(old string) (string, error)) (bool, error) {
	if taken, err := d.offer(ctx, interview.PlanFile, revise); !taken || err != nil {
		return false, err
	}
	if missing := draft.Missing(); len(missing) > 0 && !d.Image {
		d.Person.Say("The plan needs what is not installed here: %s. Install that before `fsd dev`, or ask `fsd plan` for another toolchain.", strings.Join(missing, ", "))
	}
	old, err := d.Read(loop.NotesFile)
	if notes := interview.AddNotes(old, draft.Notes); err == nil && notes != old {
		if err = d.Write(loop.NotesFile, notes); err == nil {
			d.Person.Say("Added the design to %s.", d.Path(loop.NotesFile))
		}
	}
	return true, err
}
