// Package local drives the loop from a work tree: it is `fsd dev`.
//
// A [Folder] is one plan in one checkout, with a database and a mirror of its
// own (folder.go). The work tree steers it, uncommitted edits included
// (project.go), and is written only with care (files.go, git.go).
//
// [Folder.Run] looks at the project whenever a step ends, and twice a second
// (run.go). A look follows the plan's tasks through the user's edits
// (tasks.go), moves those under way and starts more (look.go, pick.go), puts
// what needs a person to them (people.go, offer.go, companions.go), and lands
// what is ready (line.go). It edits the plan only to tick or add a task (edit.go).
// A goal becomes a plan of its own (goal.go), and a run that the console starts keeps
// to what was asked for there (scope.go).
// When no task is left, the gate and the tester have the last word (finish.go).
//
// A landing changes the user's branch, index and files, unless their own work
// is in its way (obstacles.go). It takes a lock (lock.go) and is written down
// first, so that whoever comes after a crash can finish it (landing.go).
//
// People watch through the cards in the store (board.go) and a plain log (journal.go).
package local
