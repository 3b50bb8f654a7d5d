package loop

import (
	"context"
	"time"

	"fsd/loop/repo"
	"fsd/loop/sandbox"
)

// Changes is a task's diff, as the console shows it. It is the store's note under [ChangesKey].
type Changes struct {
	Diff string
	Cut  bool // it was longer than the limit
	Live bool // it is the running developer's, from where its call began
}

// ChangesKey is the key of a task's [Changes] among its project's notes.
func ChangesKey(task string) string { return "changes/" + task }

// maxShown is the most bytes of a diff that are kept for the console.
const maxShown = 1 << 20

// showChanges keeps the console's view of the developer's clone fresh.
func (j *job) showChanges(ctx context.Context, box *sandbox.Box) {
	var shown string
	every(ctx, 2500*time.Millisecond, func() {
		diff := &head{limit: maxShown}
		if err := script(box)(ctx, repo.DiffScript, diff); err != nil || diff.String() == shown {
			return
		}
		shown = diff.String()
		j.show(ctx, Changes{Diff: shown, Cut: diff.cut, Live: true})
	})
}

func (j *job) show(ctx context.Context, changes Changes) {
	changes.Diff = j.r.masker().Replace(changes.Diff)
	if err := j.r.db.Put(ctx, j.Project, ChangesKey(j.Task), changes); err != nil && ctx.Err() == nil {
		j.r.log.Warn("cannot store a diff", "step", j.ID, "error", err)
	}
}
