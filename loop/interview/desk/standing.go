package desk

import (
	"fmt"

	"fsd/loop"
	"fsd/loop/interview"
	"fsd/loop/plan"
)

// A Step is something to do next: what it is called, and fsd's arguments for it.
type Step struct {
	Label string
	Args  []string
}

func step(label string, args ...string) Step { return Step{label, args} }

// Standing says where a project stands, and what can be done next, the likeliest first.
// P is its plan with the sub-plans, or nil if it has none.
func (f Files) Standing(p *plan.Plan) (string, []Step, error) {
	if p != nil {
		stands, steps := f.planStanding(p)
		return stands, steps, nil
	}
	m, err := f.Material()
	if err != nil {
		return "", nil, err
	}
	session, err := f.Session()
	answered, _ := interview.Tally(m.Answers)
	createPlan := step("Write the plan", "create-plan")
	switch {
	case err != nil:
		return "", nil, err
	case m.Brief+m.Requirements == "" && f.Find(interview.BriefFile) != "":
		return f.Path(interview.BriefFile) + " is still empty. Say there what you want built.",
			[]Step{step("Go on, once it is filled in", "interview"), step("Type the brief here", "init")}, nil
	case m.Brief+m.Requirements == "":
		return "There is no brief yet.", []Step{step("Say what you want built", "init")}, nil
	case session.Status == interview.InProgress || m.Requirements == "" && answered > 0:
		return fmt.Sprintf("The interview stopped after %s.", loop.Count(answered, "answer")),
			[]Step{step("Go on with the interview", "interview"), createPlan}, nil
	case m.Requirements == "":
		return "There is a brief, and no plan yet.", []Step{step("Answer questions about the brief", "interview"), createPlan}, nil
	}
	return "There are requirements, and no plan yet.", []Step{createPlan, step("Answer more questions", "interview", "--more")}, nil
}

func (f Files) planStanding(p *plan.Plan) (string, []Step) {
	file := f.Path(interview.PlanFile)
	if len(p.Tasks) == 0 {
		return file + " has no task.", []Step{step("Rewrite it as a checklist", "create-plan", "--from", f.Root+"/"+file), step("Write a new plan", "create-plan")}
	}
	var done, open int
	for _, t := range p.Tasks {
		switch {
		case t.State == plan.Done:
			done++
		case t.State == plan.Open && !t.Stopped:
			open++
		}
	}
	stands := fmt.Sprintf("%s: %d of %s done, %d to do now.", file, done, loop.Count(len(p.Tasks), "task"), open)
	steps := []Step{step("Revise the plan", "plan"), step("Show the tasks", "tasks"), step("Answer more questions", "interview", "--more"), step("Plan again", "create-plan")}
	if open > 0 {
		steps = append([]Step{step("Work through the plan", "dev")}, steps...)
	}
	return stands, steps
}
