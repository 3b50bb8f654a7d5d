package loop

import (
	"cmp"
	"fmt"
)

// Facts is all that [Next] knows of a task.
type Facts struct {
	Stopped   string  // why a person ended the work
	Paused    bool    // a person paused it
	Working   Purpose // what the developer is doing now, if anything
	Postponed string  // why no step can start yet: a quota, the day's budget, the network
	Failed    string  // why steps keep failing
	Capped    string  // the cap on money or tokens that the task has reached

	Rounds, MaxRounds int

	Feedback    int  // corrections that the developer has yet to act on
	NewFeedback bool // one of them came after the last attempt
	Asked       bool // the developer's last word was a question
	Unagreed    bool // plan mode, and nobody has approved the approach
	Proposed    bool

	Started    bool   // the developer has had a go
	Unfinished bool   // a call was cut short
	Redo       string // why the last attempt could not be committed
	Empty      bool   // the work changes nothing
	Barred     string // a file that it changes, and that could not be pushed

	Behind    string   // why the branch must take in other commits
	Conflicts []string // the files in which they conflict

	Gate, Review Verdict
	Proving      bool    // the tests are being run without the change
	Base         Verdict // the gate on the base, asked only when the gate is red
	TriedOnRed   bool    // a fix round has been spent with the base red

	CI         string // the name of a check of the repository's own that failed
	CIRerun    bool   // it has had its second run
	CIDisputed bool   // the developer found nothing to fix
}

// A Verdict is what a gate or a reviewer made of one commit.
type Verdict int

// The verdicts.
const (
	Unknown Verdict = iota
	Pending
	Green
	Red
)

// An Action is what a task needs next.
type Action string

// The runner carries out the first four actions. The rest are where a task comes to rest.
const (
	Develop   Action = "develop"
	Update    Action = "update" // add a clean merge, or an empty commit
	Check     Action = "check"  // run the gate and the review, side by side
	CheckBase Action = "check base"
	Ready     Action = "ready" // tested and reviewed
	Ask       Action = "ask"
	Propose   Action = "propose"
	Postponed Action = "postponed"
	Paused    Action = "paused"
	Stuck     Action = "stuck" // only a person can move it on
	Stopped   Action = "stopped"
)

// Stage is the word that people see for a task that needs a.
func (a Action) Stage() string {
	switch a {
	case Develop, Update:
		return StageDeveloping
	case Check, CheckBase:
		return StageChecking
	case Ask, Propose, Postponed:
		return StageWaiting
	}
	return string(a)
}

// A Purpose is why a step is taken.
type Purpose string

// What the developer is called for. The last four each cost a round.
const (
	Build    Purpose = "build"
	Sketch   Purpose = "sketch" // describe an approach, and change nothing
	Continue Purpose = "continue"
	Correct  Purpose = "correct"
	Fix      Purpose = "fix"
	Resolve  Purpose = "resolve"
	Repair   Purpose = "repair"
	Redo     Purpose = "redo"
)

func (p Purpose) isRound() bool { return p == Fix || p == Resolve || p == Repair || p == Redo }

var developing = map[Purpose]string{
	Build:    "the developer is working on it",
	Sketch:   "the developer is working out an approach",
	Continue: "the developer is going on where it was cut short",
	Correct:  "the developer is acting on your comments",
	Fix:      "the developer is fixing what the tests or the reviewer found",
	Resolve:  "the developer is resolving a conflict",
	Repair:   "the developer is fixing a failed check",
	Redo:     "the developer is redoing a change that could not be committed",
}

// A Decision is an action and its reason, which is fit to show to people.
type Decision struct {
	Action  Action
	Purpose Purpose
	Reason  string
}

// Next returns what a task needs now, and why. The order of the cases is the policy.
func Next(f Facts) Decision {
	switch {
	case f.Stopped != "":
		return Decision{Action: Stopped, Reason: f.Stopped}
	case f.Working != "":
		return Decision{Develop, f.Working, developing[f.Working]}
	case f.Paused:
		return Decision{Action: Paused, Reason: "a maintainer paused it"}
	case f.Postponed != "":
		return Decision{Action: Postponed, Reason: f.Postponed}
	case f.Failed != "" && !f.NewFeedback:
		return stuck(f.Failed)
	case f.Unagreed && f.Proposed && f.Feedback == 0:
		return Decision{Action: Propose, Reason: "the approach is waiting for approval"}
	case f.Unagreed:
		return f.develop(Sketch, "")
	case f.Asked && f.Feedback == 0:
		return Decision{Action: Ask, Reason: "the developer needs a decision"}
	case f.Redo != "":
		return f.develop(Redo, f.Redo)
	case f.Behind != "" && len(f.Conflicts) == 0:
		return Decision{Action: Update, Reason: f.Behind}
	case !f.Started:
		return f.develop(Build, "")
	case f.Feedback > 0:
		return f.develop(Correct, "")
	case f.Unfinished:
		return f.develop(Continue, "")
	case f.Barred != "":
		return stuck("it changes " + Code(f.Barred) + ", which fsd may not push")
	case f.Behind != "":
		return f.develop(Resolve, "the branch conflicts in "+List(f.Conflicts, 3))
	case f.Empty:
		return Decision{Action: Ask, Reason: "the developer changed nothing"}
	case f.Gate == Red && f.Base < Green:
		return Decision{Action: CheckBase, Reason: "the tests failed, so they are being run on the base too"}
	case f.Gate == Red && f.Base == Red && f.TriedOnRed:
		return stuck("the tests fail on the base too, without this change")
	case f.Gate == Red:
		return f.develop(Fix, "the tests still fail")
	case f.Review == Unknown && f.Capped != "":
		return stuck(f.Capped)
	case f.Gate != Green || f.Review < Green:
		return Decision{Action: Check, Reason: "the change is being tested and reviewed"}
	case f.Review == Red:
		return f.develop(Fix, "the reviewer still objects")
	case f.Proving:
		return Decision{Action: Check, Reason: "the change is being tested and reviewed"}
	case f.CI != "" && !f.CIRerun:
		return Decision{Update, Repair, "a check failed, and gets a second run"}
	case f.CI != "" && f.CIDisputed:
		return stuck("the check " + Code(f.CI) + " fails, and the developer found no cause in this change")
	case f.CI != "":
		return f.develop(Repair, "the check "+Code(f.CI)+" still fails")
	}
	return Decision{Action: Ready, Reason: "the change is tested and reviewed"}
}

// develop calls the developer if the caps allow. Left says what is wrong if they don't.
func (f Facts) develop(why Purpose, left string) Decision {
	switch {
	case f.Capped != "":
		return stuck(f.Capped)
	case why.isRound() && f.Rounds >= f.MaxRounds && !f.NewFeedback:
		return stuck(fmt.Sprintf("%s after %s", cmp.Or(left, "it is unfinished"), Count(f.Rounds, "fix round")))
	}
	return Decision{Develop, why, developing[why]}
}

func stuck(reason string) Decision { return Decision{Action: Stuck, Reason: reason} }
