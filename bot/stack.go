package bot

import (
	"context"
	"fmt"
	"slices"
	"time"

	"fsd/bot/github"
	"fsd/loop"
)

// A footing is what a new task is built on, if not on the default branch alone.
type footing struct {
	parents []int
	joined  bool
}

// footingFor finds what a task that needs the given issues can start on, or says why it must wait.
func (l *look) footingFor(ctx context.Context, after []int) (f footing, wait string, err error) {
	var parents []*task
	for _, n := range after {
		is, err := l.issue(ctx, n)
		parent := l.tasks[n]
		switch {
		case err != nil:
			return f, "", err
		case is == nil || parent != nil && parent.Merged && !is.Open:
		case !is.Open && is.StateReason != github.NotPlanned && (parent == nil || parent.merged() || !parent.pull().Open):
		case parent == nil || !parent.offers():
			return f, fmt.Sprintf("it comes after #%d", n), nil
		default:
			parents, f.parents = append(parents, parent), append(f.parents, n)
		}
	}
	if len(parents) == 0 {
		return f, "", nil
	}
	// What has merged since a parent began may be needed too.
	behind, err := l.lacksTrunk(ctx, parents[0].Offered)
	if f.joined = behind || len(parents) > 1; !f.joined || err != nil {
		return f, "", err
	}
	if _, clean, err := l.join(ctx, l.p.Trunk, parents); !clean {
		return f, "it needs " + refs(f.parents...) + ", which cannot be merged together as they stand", err
	}
	return f, "", nil
}

// offers reports whether other tasks may start on this one: it is green and reviewed, and nothing is amiss.
func (t *task) offers() bool {
	return !t.failed && t.pull().Open && t.state.Action == loop.Ready && t.Offered == t.state.Head && !t.landing.soon
}

// lacksTrunk reports whether the default branch has changes, other than to its plans, that a commit lacks.
func (l *look) lacksTrunk(ctx context.Context, commit string) (bool, error) {
	fork, err := l.p.Mirror.MergeBase(ctx, commit, l.p.Trunk)
	if err != nil || fork == l.p.Trunk {
		return false, err
	}
	changes, err := l.p.Mirror.Changes(ctx, fork, l.p.Trunk)
	for _, c := range changes {
		if !slices.Contains(l.p.Plans, c.Path) {
			return true, nil
		}
	}
	return false, err
}

// join merges the parents' heads into tip, leaving out any that conflict. It gives the same commit each time.
func (l *look) join(ctx context.Context, tip string, parents []*task) (_ string, clean bool, err error) {
	mirror, clean := l.p.Mirror, true
	for _, parent := range parents {
		if in, err := mirror.IsAncestor(ctx, parent.Offered, tip); err != nil {
			return "", false, err
		} else if in {
			continue
		}
		merged, err := mirror.Merge(ctx, tip, parent.Offered)
		if err != nil {
			return "", false, err
		}
		if len(merged.Conflicts) > 0 {
			clean = false
			continue
		}
		message := l.p.SignOff(ctx, "Merge "+parent.Branch)
		if tip, err = mirror.CommitTree(ctx, merged.Tree, message, l.p.Author, time.Time{}, tip, parent.Offered); err != nil {
			return "", false, err
		}
	}
	return tip, clean, nil
}

// onlyJoins reports whether a branch is as join left it, with no commit of a person's.
func (l *look) onlyJoins(ctx context.Context, tip string) (bool, error) {
	for {
		commit, err := l.p.Mirror.Commit(ctx, tip)
		if err != nil {
			return false, err
		}
		if commit.Author != l.p.Author || len(commit.Parents) != 2 {
			return l.p.Mirror.IsAncestor(ctx, tip, l.p.Trunk)
		}
		tip = commit.Parents[0]
	}
}

// baseBranch names the branch that merges a task's parents.
func (t *task) baseBranch() string { return fmt.Sprintf("%s%d-base", branchPrefix, t.issue.Number) }

// stand sets the task's base: the default branch once its parents have merged, and their work until then.
func (l *look) stand(ctx context.Context, t *task) error {
	w := &t.work
	w.Base, t.target, w.Follow = l.p.Trunk, l.info.DefaultBranch, len(t.Parents) > 0
	var open []*task
	for _, n := range t.Parents {
		parent, err := l.task(ctx, n)
		if err != nil {
			return err
		}
		if parent != nil && !parent.failed {
			l.fail(parent, l.advance(ctx, parent))
		}
		switch {
		case parent != nil && (parent.merged() || parent.Offered == ""): // the second has merged, and been reopened
		case parent == nil || parent.state.Action == loop.Stopped:
			if w.Withdraw == "" {
				w.Withdraw = fmt.Sprintf("it is built on #%d, which has been stopped or rejected", n)
			}
		default:
			open = append(open, parent)
		}
	}
	if t.below = open; len(open) == 0 || w.Withdraw != "" {
		return nil
	}
	if !t.Joined {
		w.Base, t.target = open[0].Offered, open[0].Branch
		return nil
	}
	// The branch lasts until the last parent has merged: one parent's own branch would lack the others' work.
	t.target = t.baseBranch()
	if w.Base = l.heads[t.target]; w.Base == "" {
		w.Base = l.p.Trunk
	}
	if w.Paused {
		return nil
	}
	var err error
	if w.Base, _, err = l.join(ctx, w.Base, open); err != nil {
		return err
	}
	return l.push(ctx, t.target, w.Base)
}

// above returns the tasks that are built on t, however far up.
func (l *look) above(t *task) []*task {
	found := []*task{t}
	for i := 0; i < len(found); i++ {
		for _, child := range l.ordered {
			if slices.Contains(child.Parents, found[i].issue.Number) && !child.merged() && child.issue.Open && !slices.Contains(found, child) {
				found = append(found, child)
			}
		}
	}
	return found[1:]
}
