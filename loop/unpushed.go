package loop

import (
	"context"
	"slices"
	"strings"

	"fsd/loop/repo"
)

// FoundSecret notes that the task's head was refused for a secret which fsd's
// own scan had missed. The task is stuck until a person renews or corrects it,
// and the developer is then given the reason to put right.
func (r *Runner) FoundSecret(ctx context.Context, p Project, t Task, reason string) error {
	c, err := r.open(ctx, p, t)
	if err != nil {
		return err
	}
	return c.note(ctx, KindSecret, Result{Reason: reason})
}

// barred returns one of the changes that the driver could not push, if there is
// one: a file of the barred folder that is neither the base's nor published already.
func (c *cycle) barred(ctx context.Context, changes []repo.Change) string {
	for _, change := range changes {
		if c.t.Barred == "" || !strings.HasPrefix(change.Path, c.t.Barred) {
			continue
		}
		at := func(commit string) string {
			file, _ := c.p.Mirror.Stat(ctx, commit, change.Path) // one that is not there has no id
			return file.ID
		}
		if !slices.Contains([]string{"", at(c.t.Base), at(c.t.Published)}, at(c.head)) {
			return change.Path
		}
	}
	return ""
}

// onto returns the parents of a commit that replaces all that was never
// published, or nil if that may stay. A push takes the whole history, so a
// commit on top would not mend what can't be pushed.
func (c *cycle) onto(ctx context.Context) ([]string, error) {
	switch {
	case c.head == c.seen || c.leaked == "" && c.facts.Barred == "":
		return nil, nil
	case c.seen == "":
		return []string{c.footing}, nil
	}
	if in, err := c.p.Mirror.IsAncestor(ctx, c.footing, c.seen); in || err != nil {
		return []string{c.seen}, err
	}
	return []string{c.seen, c.footing}, nil
}
