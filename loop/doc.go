// Package loop takes a task from its text to a tested, reviewed commit that
// may land. It knows nothing of GitHub. The bot and `fsd dev` are its two
// drivers: they say what is true, and present, ask, land and tick in their own way.
//
// # Look, decide, act
//
// A driver looks at a project, describes each [Task], and calls
// [Runner.Advance]. That folds the task's log of steps (history.go) and what
// git says (gather.go) into [Facts], asks the pure [Next] what the task needs,
// and starts it (advance.go). It never waits: an agent call or a test run is a
// [Step], a job of its own, which asks for another look when it ends. Since
// the log is the only state, a look after a crash is like any other.
//
// # Steps
//
// work.go runs a step on whichever machine takes the job, in a sandboxed clone
// (workspace.go, clones.go). There are three sorts: the developer changes code
// (develop.go), the gate runs (gate.go defines it, trial.go runs it), or an
// agent that can change nothing is consulted (consult.go), for a review, the
// order of a plan's tasks or its acceptance. Every agent starts in call.go,
// the one place that checks the budget (budget.go), with a prompt from its
// role's template (prompt.go). What a developer leaves is scanned (secrets.go)
// and committed by fsd (commit.go), unless it undoes a person's work (undone.go).
// Commits that could not be pushed are replaced (unpushed.go).
//
// # Landing
//
// When the task is [Ready] and approved, the driver calls [Runner.Land], which
// tests the very tree that the merge would make (landing.go). What people are
// told about a change is gathered from git and the log, never claimed by an
// agent (evidence.go).
package loop
