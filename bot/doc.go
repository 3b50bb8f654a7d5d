// Package bot is the GitHub App: it tells package loop what is true on GitHub,
// and acts there on what the loop decides.
//
// # Looks
//
// A webhook, the sweep and the end of an agent's step all say one thing: this
// repository deserves a look (bot.go, sweep.go). Looks at one repository never
// overlap, on any machine. A look (look.go) reads what has changed (read.go,
// project.go, index.go, thread.go), finds the tasks that may need something
// (gather.go), and then, for each (task.go):
//
//   - finds whether a writer wants it, and for which text (vouch.go, writers.go);
//   - obeys commands (command.go, obey.go) and collects corrections (feedback.go);
//   - has the loop advance it, on its prerequisites if need be (advance.go, stack.go);
//   - presents what is ready as a pull request (present.go, pull.go, ci.go), or hands over what GitHub will not take (unpushed.go);
//   - merges what is approved (approval.go, land.go, merge.go, finish.go);
//   - says where it stands (status.go).
//
// Around the tasks it keeps each plan and its issues in step (board.go,
// pairing.go, sync.go, tick.go), proposes other changes to a plan (proposal.go,
// rolling.go), starts what is ready when a cycle is due (cycle.go, graph.go,
// admit.go), and sums up (overview.go, cards.go, accept.go). It also holds
// interviews and writes plans (talk.go, planning.go), hears the console
// (console.go), and reports a mistake in the settings (mistake.go).
//
// # Nothing twice
//
// All that the App writes ends in a hidden mark (mark.go), and a look checks
// for the mark before it writes. So a look can be cut short anywhere, and the
// next does what is left. A comment that a lagging read has doubled is deleted
// (repeat.go).
//
// What is kept in memory (memory.go) is only a cache, and what is kept in
// the store about a task is also in the mark of its status comment.
package bot
