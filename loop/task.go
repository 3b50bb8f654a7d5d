package loop

import (
	"time"

	"fsd/config"
	"fsd/loop/repo"
	"fsd/loop/store"
)

// A Project is a repository, or one local plan, as a driver sees it now.
type Project struct {
	ID     string
	Mirror *repo.Mirror `json:"-"`
	// Trunk is the commit that the gate, skills, agent instructions and
	// documents are read from. It is never the work under review.
	Trunk    string
	Settings config.Repo
	Author   repo.Author // of the commits that fsd makes
	Docs     []string    // the folders that may hold the brief, requirements and notes
	Plans    []string    // the files that the plans are made of; no agent may change them
}

// A Task is one piece of work, as a driver sees it now.
type Task struct {
	Key         string // stable within the project
	Title, Body string // text that a writer vouched for
	Plan        string // the plan that it comes from, if any
	Urgent      bool   // a person is waiting for it

	Base      string // the tip of the branch that it is meant for
	Published string // the tip of its own branch as people see it, if it has one
	// Follow asks that the work contain Base even where they don't conflict,
	// as a stack or strict checks demand.
	Follow bool
	// Patient leaves a conflict with Base alone for now, since other tasks land first.
	Patient bool
	// Prove asks whether the change's tests fail without it.
	Prove bool
	// Barred is a folder, ending in a slash, whose files the driver could not
	// push a change to. Work that makes one is Stuck before it is tested.
	Barred string

	Feedback []Feedback // the corrections that have no answer yet, oldest first
	Agreed   bool       // in plan mode, a person approved the approach
	Paused   bool       // running steps finish, and no more start
	Withdraw string     // why the work is no longer wanted; running steps are cancelled
	CI       *CIFailure // the repository's own checks failed on Published, and not on the base

	// Ledger is the [State.Ledger] that the driver last saved. It is read only
	// if the store has lost the task.
	Ledger Ledger
}

// Feedback is a person's correction, question or answer.
type Feedback struct {
	ID     string
	Author string
	Text   string
	Path   string `json:",omitempty"`
	Line   int    `json:",omitempty"`
	Hunk   string `json:",omitempty"` // the part of the diff that it is about
}

// A CIFailure is a failed check that is not fsd's.
type CIFailure struct {
	Name string
	Log  string
}

// A Ledger is what must outlive the store for a task's caps and approvals to hold.
type Ledger struct {
	Spent   store.Spend `json:"spent,omitzero"`
	Used    store.Spend `json:"used,omitzero"` // since a person last renewed the caps
	Rounds  int         `json:"rounds,omitzero"`
	Seconds int         `json:"seconds,omitzero"`
	Footing string      `json:"footing,omitzero"` // the base commit that the work contains
	Checked string      `json:"checked,omitzero"` // the last head that passed the gate and the review
	Updates []Merge     `json:"updates,omitzero"` // fsd's clean updates since the last real change
	Halted  string      `json:"halted,omitzero"`  // why the task waits for a person
	Stopped bool        `json:"stopped,omitzero"`
}

// State is where a task stands after [Runner.Advance].
type State struct {
	Decision
	Head    string // the newest commit of the work, or ""
	Footing string // the commit that Head's own changes are measured from
	// Same lists Head and the earlier heads that it differs from only by fsd's
	// own clean updates. A review or an approval of one holds for all.
	Same []string
	// Busy is set while a step is queued or running.
	Busy bool
	// Until is when to look again, if the task is Postponed, and Cause is why it is.
	Until time.Time
	Cause Cause
	// Question is the text of an Ask or a Proposal, and QuestionID tells one from the next.
	Question, QuestionID string
	// Unchanged is set on an Ask that is no question: the developer changed nothing.
	Unchanged bool
	// Answers are the replies that are due to the task's Feedback.
	Answers []Answer
	// RedBase is set while the gate fails on Base itself.
	RedBase bool
	// Barred is set if Head has a change to the task's Barred folder.
	Barred bool
	// Leaked is the last head that [Runner.FoundSecret] was called for, if any.
	Leaked string
	// Refused lists the hosts that the sandbox's proxy last turned away.
	Refused []string
	Ledger  Ledger

	history *history
}

// Failed returns the command that failed when the gate last ran on Head, if one did.
func (s State) Failed() *Run {
	step, ok := s.history.last(0, func(step Step) bool { return step.Out.Gate != nil && step.In.Purpose == TestHead })
	if !ok || step.In.Head != s.Head {
		return nil
	}
	return step.Out.Gate.Failed()
}

// An Answer is the developer's reply to one piece of feedback.
type Answer struct {
	To      Feedback
	Text    string
	Changed bool // the reply came with a commit, which State.Head contains
}

// Card describes the task for the console and `fsd status`. The driver adds what only it knows.
func (s State) Card(p Project, t Task) store.Card {
	card := store.Card{
		Project: p.ID, Task: t.Key, Title: t.Title,
		Stage: s.Action.Stage(), Reason: s.Reason,
		Spend: s.Ledger.Spent, Rounds: s.history.fixes, Started: s.history.started,
	}
	switch s.Action {
	case Ask:
		card.Needs = store.NeedsAnswer
	case Propose:
		card.Needs = store.NeedsApproval
	case Stuck:
		card.Needs = store.NeedsHelp
	}
	return card
}

// The stages that a card may be in.
const (
	StageQueued     = "queued"
	StageDeveloping = "developing"
	StageChecking   = "checking"
	StageWaiting    = "waiting"
	StageReady      = "ready"
	StageLanding    = "landing"
	StageDone       = "done"
	StageStuck      = "stuck"
	StageStopped    = "stopped"
	StagePaused     = "paused"
)
