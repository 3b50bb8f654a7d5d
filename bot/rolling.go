package bot

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/plan"
	"fsd/loop/repo"
)

// rollingBranch carries every change of fsd's to a plan that does not go straight to the default branch.
const rollingBranch = branchPrefix + "plan"

const rollingTitle = "Update the plan"

// newestRolling returns the last rolling pull request, open or not, or nil.
func (l *look) newestRolling() *issue {
	all := l.where(func(is *issue) bool { return is.mark.Rolling })
	if len(all) == 0 {
		return nil
	}
	return all[len(all)-1]
}

// readRolling describes the open rolling pull request as a task, so that it is
// approved and landed like any other. No agent works on it, and a person is its reviewer.
func (l *look) readRolling(ctx context.Context) error {
	is, tip := l.newestRolling(), l.heads[rollingBranch]
	if is == nil || tip == "" || l.problem != "" {
		return nil
	}
	th, err := l.thread(ctx, is.Number)
	if th == nil || th.pull == nil || !th.pull.Open || th.pull.HeadRef != rollingBranch {
		return err
	}
	t, err := l.rollingTask(ctx)
	if err != nil {
		return err
	}
	if t.Pull != is.Number {
		flipped := either(t.Pull == 0, t.Flipped, nil) // it was opened the moment before a crash
		t.dossier = dossier{record: record{Asked: true, Branch: rollingBranch, Pull: is.Number, Pushed: t.Pushed}, Flipped: flipped}
	}
	t.issue, t.talk, t.pr, l.rolling = is, th, th, t
	if err := l.readFeedback(ctx, t); err != nil {
		return err
	}
	if t.checks.all, err = l.api.Checks(ctx, tip); err != nil {
		return err
	}
	return l.presentRolling(ctx, t, tip)
}

func (l *look) rollingTask(ctx context.Context) (*task, error) {
	t := &task{note: "rolling", advanced: true, target: l.info.DefaultBranch}
	_, err := l.db.Get(ctx, l.p.ID, t.note, &t.dossier)
	t.saved = encode(t.dossier)
	return t, err
}

// presentRolling presents the branch's tip, whoever pushed it.
func (l *look) presentRolling(ctx context.Context, t *task, tip string) (err error) {
	t.work = loop.Task{Key: "plan " + tip, Title: rollingTitle, Base: l.p.Trunk, Published: tip}
	t.state = loop.State{Decision: loop.Decision{Action: loop.Ready, Reason: "it changes the plan"}, Head: tip}
	if t.state.Footing, err = l.p.Mirror.MergeBase(ctx, tip, l.p.Trunk); err != nil {
		return err
	}
	if t.state.Same, err = l.cleanUpdates(ctx, tip); err != nil {
		return err
	}
	if t.checks.commit = tip; l.paused || l.locked(t.Pull) {
		t.state.Action = loop.Paused
		return nil
	}
	const summary = "This pull request changes the plan. A person reviews it, and fsd tests the merge before it lands."
	err = l.postChecks(ctx, t,
		github.NewCheck{Name: checkTest, Neutral: true, Title: "Tested on landing", Summary: summary},
		github.NewCheck{Name: checkReview, Neutral: true, Title: "For a person to review", Summary: summary})
	if err := cmp.Or(err, l.judgeChecks(ctx, t)); err != nil || t.pr == nil {
		return err
	}
	return cmp.Or(inTurn(ctx, t, l.retarget, l.announce, l.settleDraft), l.save(ctx, t))
}

// cleanUpdates returns tip, and the heads that it differs from only by fsd's clean merges of the default branch.
func (l *look) cleanUpdates(ctx context.Context, tip string) ([]string, error) {
	mirror := l.p.Mirror
	for same := []string{tip}; ; same = append(same, tip) {
		commit, err := mirror.Commit(ctx, tip)
		if err != nil || len(commit.Parents) != 2 || commit.Author != l.p.Author {
			return same, err
		}
		merged, err := mirror.Merge(ctx, commit.Parents[0], commit.Parents[1])
		if err != nil || len(merged.Conflicts) > 0 || merged.Tree != commit.Tree {
			return same, err
		}
		if in, err := mirror.IsAncestor(ctx, commit.Parents[1], l.p.Trunk); !in {
			return same, err
		}
		tip = commit.Parents[0]
	}
}

// followRolling brings the approved rolling pull request up to date, where the rules demand that.
func (l *look) followRolling(ctx context.Context, t *task) error {
	merged, err := l.p.Mirror.Merge(ctx, t.state.Head, l.p.Trunk)
	if err != nil || len(merged.Conflicts) > 0 {
		return err
	}
	return l.commitRolling(ctx, t, merged.Tree, "Merge the base branch")
}

func (l *look) commitRolling(ctx context.Context, t *task, tree, message string, flips ...flip) error {
	parents := []string{l.p.Trunk}
	if tip := l.heads[rollingBranch]; tip != "" {
		in, err := l.p.Mirror.IsAncestor(ctx, l.p.Trunk, tip)
		if err != nil {
			return err
		}
		if parents = []string{tip, l.p.Trunk}; in {
			parents = parents[:1]
		}
	}
	commit, err := l.p.Mirror.CommitTree(ctx, tree, l.p.SignOff(ctx, message), l.p.Author, time.Now(), parents...)
	if err != nil {
		return err
	}
	if err := l.push(ctx, rollingBranch, commit); err != nil {
		return err
	}
	if err := l.noteFlips(ctx, t, flips); err != nil {
		return err
	}
	t.Pushed, t.checks = time.Now().Unix(), checks{}
	return l.presentRolling(ctx, t, commit)
}

func (l *look) noteFlips(ctx context.Context, t *task, flips []flip) error {
	for _, f := range flips {
		t.Flipped = with(t.Flipped, f.issue.Number, f.tick)
	}
	return l.save(ctx, t)
}

// roll keeps the rolling pull request carrying the given flips and every proposal. Once approved, it is frozen.
func (l *look) roll(ctx context.Context, flips []flip) error {
	proposals, err := l.proposals(ctx)
	if err != nil {
		return err
	}
	t, wanted := l.rolling, flipsDigest(flips)
	if t == nil {
		if proposals, err = l.clearRolling(ctx, proposals); err != nil {
			return err
		}
		if last := l.newestRolling(); last != nil && last.mark.Shows == wanted && len(proposals) == 0 {
			return nil // a person turned these very ticks down
		}
		if len(flips)+len(proposals) == 0 {
			return nil
		}
		if t, err = l.rollingTask(ctx); err != nil {
			return err
		}
		t.dossier = dossier{record: record{Asked: true, Branch: rollingBranch}}
	}
	start, afresh, err := l.rollingStart(ctx)
	if err != nil || start == "" || t.landing.approval != nil && len(t.pending) == 0 && !afresh {
		return err
	}
	// Each change is made once, so what a person takes off the branch stays off.
	tree, err := l.flip(ctx, start, slices.DeleteFunc(slices.Clone(flips), func(f flip) bool {
		tick, made := t.Flipped[f.issue.Number]
		return made && tick == f.tick && !afresh
	}))
	for _, p := range proposals {
		if err == nil && (afresh || !p.Pushed) {
			tree, err = l.applyProposal(ctx, tree, p)
		}
	}
	if err != nil {
		return err
	}
	if trunk, err := l.p.Mirror.Tree(ctx, l.p.Trunk); err != nil {
		return err
	} else if tree == trunk { // people have done it all by hand
		if t.pr != nil {
			_, err = l.api.ClosePull(ctx, t.Pull)
			l.doubt(t.Pull)
		}
		return cmp.Or(err, l.db.Delete(ctx, l.p.ID, "proposals"))
	}
	if tree != start || afresh {
		err = l.commitRolling(ctx, t, tree, rollingTitle, flips...)
	} else if err = l.noteFlips(ctx, t, flips); err == nil && t.pr == nil { // it was pushed the moment before a crash
		err = l.presentRolling(ctx, t, l.heads[rollingBranch])
	}
	if err != nil {
		return err
	}
	return l.showRolling(ctx, t, flips, proposals)
}

func flipsDigest(flips []flip) string {
	var parts []any
	for _, f := range flips {
		parts = append(parts, f.issue.Number, f.tick, f.board.revision)
	}
	return loop.Digest(parts...)
}

// clearRolling deletes the branch of a rolling pull request that is over, and returns the proposals that it did not carry.
func (l *look) clearRolling(ctx context.Context, proposals []proposal) ([]proposal, error) {
	if last := l.newestRolling(); last != nil && l.heads[rollingBranch] != "" {
		th, err := l.thread(ctx, last.Number)
		if th == nil || th.pull == nil || th.pull.Open {
			return nil, err
		}
		if err := l.deleteBranch(ctx, rollingBranch, th.pull.Head); err != nil {
			return nil, err
		}
	}
	left := slices.DeleteFunc(slices.Clone(proposals), func(p proposal) bool { return p.Pushed })
	if len(left) == len(proposals) {
		return left, nil
	}
	return left, l.db.Put(ctx, l.p.ID, "proposals", left)
}

// rollingStart returns the tree to make changes in: the branch with the default
// branch merged in. Where those conflict it starts afresh, unless that would
// discard a person's commit, and then it returns no tree.
func (l *look) rollingStart(ctx context.Context) (tree string, afresh bool, err error) {
	mirror, tip := l.p.Mirror, l.heads[rollingBranch]
	if tip != "" {
		merged, err := mirror.Merge(ctx, tip, l.p.Trunk)
		if err != nil || len(merged.Conflicts) == 0 {
			return merged.Tree, false, err
		}
		commits, err := mirror.Commits(ctx, l.p.Trunk, tip)
		if err != nil || slices.ContainsFunc(commits, func(c repo.Commit) bool { return c.Author != l.p.Author }) {
			return "", false, err
		}
	}
	tree, err = mirror.Tree(ctx, l.p.Trunk)
	return tree, true, err
}

func (l *look) showRolling(ctx context.Context, t *task, flips []flip, proposals []proposal) error {
	var lines []string
	for _, f := range flips {
		lines = append(lines, either(f.tick, "Tick ", "Untick ")+refs(f.issue.Number)+".")
	}
	m, pushed := mark{Rolling: true, Shows: flipsDigest(flips)}, true
	for i, p := range proposals {
		lines, m.Shows = append(lines, p.Why), loop.Digest(m.Shows, p.ID)
		pushed, proposals[i].Pushed = pushed && p.Pushed, true
	}
	text := paragraphs(bullets(lines, 50),
		"Comment `/approve` to merge this, or say what should be different. I add to it as work lands, until it is approved.", l.howToBeHeard())
	if err := l.showPull(ctx, t, rollingTitle, text, m); err != nil {
		return err
	}
	l.again = l.again || t.issue == nil || !pushed
	if err := l.save(ctx, t); err != nil || pushed {
		return err
	}
	return l.db.Put(ctx, l.p.ID, "proposals", proposals)
}

// beyondTicks says what the rolling pull request changes other than boxes, if anything.
func (l *look) beyondTicks(ctx context.Context, t *task) (string, error) {
	mirror := l.p.Mirror
	changes, err := mirror.Changes(ctx, t.state.Footing, t.state.Head)
	for _, c := range changes {
		before, _ := mirror.Read(ctx, t.state.Footing, c.Path) // a file that is missing differs
		after, _ := mirror.Read(ctx, t.state.Head, c.Path)
		if !slices.Contains(l.p.Plans, c.Path) || !bytes.Equal(plan.Blank(before), plan.Blank(after)) {
			return "it changes more than ticks", nil
		}
	}
	return "", err
}

// reportRolling gives the rolling pull request a status once there is something to explain.
func (l *look) reportRolling(ctx context.Context) error {
	if t := l.rolling; t != nil && !t.failed && (t.landing.person || t.status() != nil) {
		return l.report(ctx, t)
	}
	return nil
}
