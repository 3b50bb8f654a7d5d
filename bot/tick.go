package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"fsd/loop"
	"fsd/loop/plan"
	"fsd/loop/repo"
)

// A flip is a box that must be ticked, or unticked because a writer has reopened its issue.
type flip struct {
	*item
	tick bool
}

func (l *look) flips(ctx context.Context) ([]flip, error) {
	var flips []flip
	for _, b := range l.boards {
		for _, it := range b.items {
			if it.done {
				flips = append(flips, flip{it, true})
			} else if it.State == plan.Done && it.issue != nil && !it.linked && it.issue.Open && it.box() == boxDone && it.issue.StateReason == "reopened" {
				if can, err := l.byWritersHand(ctx, it.issue); err != nil {
					return nil, err
				} else if can {
					flips = append(flips, flip{it, false})
				}
			}
		}
	}
	return flips, nil
}

// flip returns a tree with the boxes flipped, and no other byte changed.
func (l *look) flip(ctx context.Context, tree string, flips []flip) (string, error) {
	ids := map[string]map[bool][]string{}
	for _, f := range flips {
		ids[f.File] = with(ids[f.File], f.tick, append(ids[f.File][f.tick], f.ID))
	}
	files := map[string][]byte{}
	for file, ids := range ids {
		src, err := l.p.Mirror.Read(ctx, tree, file)
		if err == nil {
			src, err = plan.Tick(src, ids[true]...)
		}
		if err == nil {
			files[file], err = plan.Untick(src, ids[false]...)
		}
		if err != nil {
			return "", fmt.Errorf("%s: %w", file, err)
		}
	}
	return l.p.Mirror.Edit(ctx, tree, files)
}

// tick flips the boxes in one commit, once nothing is waiting to land: it would
// restart that landing. Where the branch's rules want a pull request, and for
// any other change to a plan, it goes by the rolling one.
func (l *look) tick(ctx context.Context) error {
	if l.landing || l.again {
		return nil
	}
	flips, err := l.flips(ctx)
	if err != nil {
		return err
	}
	if len(flips) > 0 && !l.refusesTicks() {
		rules, err := l.trunkRules(ctx)
		if err != nil {
			return err
		}
		// The App may be allowed to go around the rules, and does not.
		if !rules.PullRequired && !rules.Restricted && !rules.SignedCommits && !rules.MergeQueue && len(rules.RequiredChecks) == 0 {
			if err := l.tickTrunk(ctx, flips); !errors.Is(err, repo.ErrRefused) {
				return err
			}
			l.protected = time.Now()
		}
	}
	return l.roll(ctx, flips)
}

// refusesTicks reports whether the default branch has lately turned down a push, under rules that the App cannot read.
func (l *look) refusesTicks() bool { return time.Since(l.protected) < time.Hour }

func (l *look) tickTrunk(ctx context.Context, flips []flip) error {
	tree, err := l.flip(ctx, l.p.Trunk, flips)
	if err != nil {
		return err
	}
	if before, err := l.p.Mirror.Tree(ctx, l.p.Trunk); err != nil || tree == before {
		return err
	}
	commit, err := l.p.Mirror.CommitTree(ctx, tree, l.p.SignOff(ctx, flipMessage(flips)), l.p.Author, time.Now(), l.p.Trunk)
	if err != nil {
		return err
	}
	// Until an issue's mark says that its box was ticked, only this tells a person's untick from a tick still to make.
	for _, f := range flips {
		if f.tick {
			l.ticked = with(l.ticked, f.issue.Number, commit)
		}
	}
	if err := l.db.Put(ctx, l.p.ID, "ticked", l.ticked); err != nil {
		return err
	}
	err = l.push(ctx, l.info.DefaultBranch, commit)
	l.again = err == nil
	return err
}

func flipMessage(flips []flip) string {
	verb := "Update"
	if !slices.ContainsFunc(flips, func(f flip) bool { return !f.tick }) {
		verb = "Tick"
	}
	if len(flips) == 1 && verb == "Tick" {
		return loop.Message(fmt.Sprintf("Tick %q in the plan", loop.Line(flips[0].Name(), 50)))
	}
	return fmt.Sprintf("%s %s in the plan", verb, loop.Count(len(flips), "task"))
}
