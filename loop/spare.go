package loop

import (
	"context"
	"time"

	"fsd/loop/repo"
)

// spareLife is how long a spare waits for the next turn.
const spareLife = 30 * time.Minute

// A spare is a clone for a conversation's next turn, made while the agent thinks
// and the person types. No sandbox has seen it. A runner keeps at most one.
type spare struct {
	mirror *repo.Mirror
	commit string
	root   chan string // yields its folder once, or is closed without
	cancel context.CancelFunc
}

// makeSpare starts on a spare, in place of any other.
func (r *Runner) makeSpare(m *repo.Mirror, commit string) {
	ctx, cancel := context.WithTimeout(r.clones.open, spareLife)
	s := &spare{m, commit, make(chan string), cancel}
	if old := r.clones.spare.Swap(s); old != nil {
		old.cancel()
	}
	r.clones.chore(func() {
		defer cancel()
		defer close(s.root)
		root, err := r.clone(ctx, m, commit)
		if err != nil {
			return // the turn makes its own, and says why if it can't
		}
		select {
		case s.root <- root:
		case <-ctx.Done():
			r.remove(root)
		}
	})
}

// takeSpare returns the spare's folder if it is of this commit, and otherwise "".
func (r *Runner) takeSpare(m *repo.Mirror, commit string) (root string) {
	if s := r.clones.spare.Load(); s != nil && s.mirror == m && s.commit == commit {
		return <-s.root
	}
	return ""
}
