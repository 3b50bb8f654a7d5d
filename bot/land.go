package bot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"fsd/bot/github"
	"fsd/loop"
)

// landing is how near a task is to merging, as far as this look has found.
type landing struct {
	standing
	by     string // who approved it, if anyone has
	reason string // what the merge waits for
	person bool   // only a person can end that wait
	soon   bool   // it is in line, and will land unaided if all goes well
	asks   bool   // its agent is waiting for permission
}

// autoMerge stands for the approver where merge: auto did the approving.
const autoMerge = "merge: auto"

func (l *look) withRolling() []*task {
	if l.rolling == nil {
		return l.ordered
	}
	return append(slices.Clip(l.ordered), l.rolling)
}

// land moves the line of approved pull requests on. One at a time is tested on
// the base as it stands, and one that cannot go on lets the next past.
func (l *look) land(ctx context.Context) error {
	line := slices.DeleteFunc(slices.Clone(l.withRolling()), func(t *task) bool { return t.failed || !t.advanced || !t.pull().Open })
	slices.SortFunc(line, func(a, b *task) int {
		return cmp.Compare(either(a.Front, 0, a.Pull), either(b.Front, 0, b.Pull))
	})
	var front *task
	for _, t := range line {
		ok, err := l.mayLand(ctx, t)
		switch {
		case !ok:
		case front != nil:
			t.landing.soon, t.landing.reason = true, fmt.Sprintf("it is in line behind #%d", front.Pull)
		default:
			if t.landing.soon, err = l.landFront(ctx, t); t.landing.soon {
				front = t
			}
		}
		t.Front = t == front
		if l.fail(t, cmp.Or(err, l.save(ctx, t))); l.again {
			return nil
		}
	}
	l.landing = front != nil
	return nil
}

// mayLand reports whether a task is approved and has nothing to wait for but its turn.
func (l *look) mayLand(ctx context.Context, t *task) (ok bool, err error) {
	s, at := t.state, &t.landing
	if s.Action != loop.Ready && s.Action != loop.Check {
		return false, nil
	}
	if at.standing, err = l.standing(ctx, t); err != nil {
		return false, err
	}
	if at.approval != nil {
		at.by = at.approval.Author.Login
	} else if l.p.Settings.Merge == "auto" && !at.cancelled && slices.Contains(s.Same, l.presented(t, latest)) {
		if at.reason, err = l.needsPerson(ctx, t); at.reason != "" || err != nil {
			at.reason = "`merge: auto` leaves it to a person, as " + at.reason
			return false, err
		}
		at.by = autoMerge
	}
	if at.by == "" {
		return false, nil
	}
	rules, err := l.trunkRules(ctx)
	if err != nil {
		return false, err
	}
	at.reason, at.person = l.obstacle(t, rules)
	if at.reason != "" {
		return false, nil
	}
	// Where the branch itself must be tested on the base, the one in front keeps its place meanwhile.
	if l.mustFollow(rules) && (t.Front || s.Action == loop.Ready) {
		return true, nil
	}
	at.reason = t.checks.waiting()
	return s.Action == loop.Ready && at.reason == "", nil
}

func (l *look) mustFollow(rules github.Rules) bool {
	return rules.Strict && !rules.MergeQueue || l.p.Settings.Test.CI
}

// needsPerson says why merge: auto does not cover a task, if it doesn't.
func (l *look) needsPerson(ctx context.Context, t *task) (string, error) {
	if t == l.rolling {
		return l.beyondTicks(ctx, t)
	}
	e, err := l.runner.Evidence(ctx, l.projectOf(t), t.work, t.state)
	switch {
	case e.Untested:
		return "it is untested", err
	case len(t.checks.inherited) > 0:
		return "a check fails", err
	}
	return inert(e.NeedsPerson()), err
}

// obstacle says what keeps an approved task out of the line, and whether it takes a person to remove it.
func (l *look) obstacle(t *task, rules github.Rules) (why string, person bool) {
	pull, c := t.pull(), t.checks
	switch {
	case t.landing.hold != "":
		return t.landing.hold, true
	case len(t.pending) > 0:
		return "a comment has yet to be answered", false
	case len(t.below) > 0:
		return "it lands after " + refs(pullsOf(t.below)...), false
	case pull.BaseRef != l.info.DefaultBranch:
		return "fsd merges only into " + inert(loop.Code(l.info.DefaultBranch)) + ", so point it there or merge it yourself", true
	case len(c.failed) > 0:
		return inert(loop.List(c.failed, 3)) + " fails", true
	case c.vital && t.state.Footing == l.p.Trunk:
		return inert(loop.List(c.inherited, 3)) + " must pass, and fails on the base too, so mend it there", true
	case pull.Draft && t.Readied != "":
		return "someone has made it a draft, so mark it ready for review", true
	case t.landing.reviews < rules.Approvals:
		return "the branch's rules ask for " + loop.Count(rules.Approvals, "approving review") + ", which a comment is not: approve it under Files changed", true
	case len(rules.Allowed(l.info.MergeMethods)) == 0 && !rules.MergeQueue:
		return "the repository's settings and the branch's rules allow no merge method in common, so allow one", true
	}
	return "", false
}

// landFront takes the first in line a step further, and reports whether it keeps its place.
func (l *look) landFront(ctx context.Context, t *task) (keeps bool, err error) {
	at := &t.landing
	if l.mustFollow(*l.rules) && t.state.Footing != l.p.Trunk && t.state.Action == loop.Ready {
		if t.work.Follow = true; t == l.rolling {
			err = l.followRolling(ctx, t)
		} else {
			err = l.drive(ctx, t)
		}
		if err != nil {
			return false, err
		}
	}
	if at.reason = t.checks.waiting(); t.state.Action != loop.Ready || at.reason != "" {
		// A check that never reports holds nobody up for long.
		silent := len(t.checks.running) == 0 && !t.checks.starting && t.state.Action == loop.Ready
		return !silent && (t.state.Action == loop.Ready || t.state.Action == loop.Check), nil
	}
	if t.checks.vital || t.pull().Draft || l.heads[t.Branch] != t.state.Head {
		at.reason = "its checks have not passed"
		return false, nil
	}
	tested, err := l.runner.Land(ctx, l.projectOf(t), t.work, t.state)
	if at.reason = inert(tested.Reason); err != nil || tested.Tree == "" {
		at.person = tested.Stuck || tested.Dropped && t == l.rolling // which has no developer
		at.reason += either(tested.Stuck && t != l.rolling, "; `/fsd retry` tries again", "")
		return !tested.Dropped && err == nil, err
	}
	return l.merge(ctx, t, tested.Tree)
}
