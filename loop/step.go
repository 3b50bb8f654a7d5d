package loop

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"fsd/loop/store"
)

// The kinds of step in a task's log. The first four are jobs; the rest are
// notes that a look writes down as already done.
const (
	KindDevelop = "develop"
	KindReview  = "review"
	KindTest    = "test"
	KindConsult = "consult"
	KindUpdate  = "update"  // fsd added a commit that needed no agent
	KindSee     = "see"     // the published branch moved
	KindDrop    = "drop"    // the work failed on the base as it stood at landing
	KindSecret  = "secret"  // a push of the work was refused for one
	KindStop    = "stop"    // a person stopped the task
	KindRenew   = "renew"   // a person renewed its caps
	KindRestore = "restore" // the store had lost it, and its ledger was read back
)

// A Step is one entry of a task's log, with its input and result decoded.
type Step struct {
	store.Step
	In  Input
	Out Result
}

// Input is all that a step needs, so that any machine can run it.
type Input struct {
	Project     Project `json:",omitzero"`
	Title, Body string  `json:",omitzero"`
	Purpose     Purpose `json:",omitzero"`
	Head        string  `json:",omitzero"` // the task's head when the step began
	Footing     string  `json:",omitzero"`
	// Allowance is what is left of the task's caps.
	Allowance store.Spend `json:",omitzero"`
	Earlier   Earlier     `json:",omitzero"`

	Work    *Work    `json:",omitzero"`
	Trial   *Trial   `json:",omitzero"`
	Consult *Consult `json:",omitzero"`
}

// Earlier is what an agent that starts fresh must know of the rounds before it.
type Earlier struct {
	Said      []Feedback `json:",omitzero"`
	Summaries []string   `json:",omitzero"`
	Findings  []Finding  `json:",omitzero"`
}

// Result is what came of a step.
type Result struct {
	Failure *Failure `json:",omitzero"`
	Refused []string `json:",omitzero"` // hosts that the proxy turned away

	Head    string `json:",omitzero"` // the task's new head
	Footing string `json:",omitzero"` // the base commit that Head now contains
	Seen    string `json:",omitzero"` // the published tip that Head now accounts for
	Merge   *Merge `json:",omitzero"` // how an update was made
	Reason  string `json:",omitzero"` // for a stop or a secret

	Report *Report     `json:",omitzero"`
	Review *Review     `json:",omitzero"`
	Gate   *GateResult `json:",omitzero"`
	Reply  *Reply      `json:",omitzero"`
	Ledger *Ledger     `json:",omitzero"`
}

// A Failure is a step that gave no result.
type Failure struct {
	Message string
	Cause   Cause     `json:",omitzero"`
	Until   time.Time `json:",omitzero"` // when to try again
}

func (f *Failure) Error() string { return f.Message }

// A Cause is a reason for a failure that is no fault of the task's, and so costs no attempt.
type Cause string

// The causes. A failure without one is the task's own.
const (
	CauseQuota     Cause = "quota"
	CauseLogin     Cause = "login"
	CauseNetwork   Cause = "network"
	CauseDisk      Cause = "disk"
	CauseBudget    Cause = "budget"    // the day's is spent
	CauseAllowance Cause = "allowance" // the call used up its share, or running calls hold the rest
)

// Active reports whether the step is queued or running.
func (s Step) Active() bool { return s.State == store.Queued || s.State == store.Running }

// finished reports whether the step ran to its end and gave a result.
func (s Step) finished() bool { return s.State == store.Done && s.Out.Failure == nil }

// Decode reads a stored step's input and result.
func Decode(stored store.Step) (Step, error) {
	s := Step{Step: stored}
	if len(s.Input) > 0 {
		if err := json.Unmarshal(s.Input, &s.In); err != nil {
			return s, fmt.Errorf("step %d: %w", s.ID, err)
		}
	}
	if len(s.Result) > 0 {
		if err := json.Unmarshal(s.Result, &s.Out); err != nil {
			return s, fmt.Errorf("step %d: %w", s.ID, err)
		}
	}
	return s, nil
}

// Log returns a task's steps, oldest first.
func Log(ctx context.Context, db *store.Store, project, task string) ([]Step, error) {
	stored, err := db.Steps(ctx, project, task)
	if err != nil {
		return nil, err
	}
	steps := make([]Step, len(stored))
	for i, s := range stored {
		if steps[i], err = Decode(s); err != nil {
			return nil, err
		}
	}
	return steps, nil
}

// encode marshals one of this package's own types, which cannot fail.
func encode(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}
