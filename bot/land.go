package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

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

// A refusal is GitHub's last word on a merge that has not happened.
type refusal struct {
	Of     string // a digest of all that the answer may depend on
	Reason string
	Queued bool `json:",omitzero"` // it is in the merge queue
	Until  time.Time
}

// refusalLife is how long a refusal stands when nothing seems to have changed.
const refusalLife = 5 * time.Minute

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
		at.person = tested.Dropped && t == l.rolling // it has no developer
		return !tested.Dropped && err == nil, err
	}
	return l.merge(ctx, t, tested.Tree)
}

// merge merges a task whose merged tree is green, if all is still as this look found it.
func (l *look) merge(ctx context.Context, t *task, tree string) (keeps bool, err error) {
	at := &t.landing
	if same, err := l.stillSo(ctx, t); !same {
		l.again = err == nil
		return false, err
	}
	pull, rules := t.pull(), *l.rules
	if pull.Head != t.state.Head {
		at.reason = "GitHub has yet to show its newest commit"
		return false, l.pokeAt(ctx, time.Now().Add(lag))
	}
	of := loop.Digest(t.state.Head, l.p.Trunk, at.by, l.others(t.pr), pull.MergeableState, t.checks.all, rules, l.info.MergeMethods)
	switch {
	case t.Refusal.Of == of && time.Now().Before(t.Refusal.Until):
		at.reason, at.person = t.Refusal.Reason, !t.Refusal.Queued
		return t.Refusal.Queued, nil
	case pull.MergeableState == "behind" && rules.Partial && !rules.Strict:
		l.behind, l.rules.Strict, l.again = time.Now(), true, true
		return true, nil
	case pull.MergeableState == "blocked" && !rules.MergeQueue:
		// The App may be allowed to go around the rules, so GitHub's refusal is not waited for.
		at.reason, at.person = "GitHub says that the branch's rules block it"+demands(rules), true
		return false, nil
	}
	t.Tree, t.By = tree, at.by
	if err := l.save(ctx, t); err != nil {
		return false, err
	}
	if rules.MergeQueue {
		return l.enqueue(ctx, t, of)
	}
	allowed := rules.Allowed(l.info.MergeMethods)
	method := allowed[0]
	for _, better := range []github.MergeMethod{github.MergeCommit, github.Squash} {
		if slices.Contains(allowed, better) {
			method = better
		}
	}
	commit, err := l.api.Merge(ctx, t.Pull, t.state.Head, method)
	l.doubt(t.Pull)
	if err != nil {
		return false, l.refused(ctx, t, of, err)
	}
	l.log.Info("merged", "repository", l.name(), "pull", t.Pull, "approved_by", at.by)
	pull.Open, pull.Merged, pull.MergeCommit = false, true, commit
	t.pr.pull, l.again = &pull, true
	return false, l.repo.fetch(ctx)
}

func (l *look) enqueue(ctx context.Context, t *task, of string) (keeps bool, err error) {
	queued, err := l.api.Enqueue(ctx, t.Pull, t.state.Head)
	if errors.Is(err, github.ErrNotFound) {
		err = fmt.Errorf("%w: add it to the merge queue yourself, as this server lets no App do that", github.ErrMergeRefused)
	}
	if err != nil {
		return false, l.refused(ctx, t, of, err)
	}
	t.landing.reason = "it is in GitHub's merge queue"
	if !queued {
		return true, l.pokeAt(ctx, time.Now().Add(2*time.Second))
	}
	t.Refusal = refusal{Of: of, Reason: t.landing.reason, Queued: true, Until: time.Now().Add(refusalLife)}
	return true, nil
}

// refused keeps GitHub's reason for not merging, so that it is not asked at every look.
func (l *look) refused(ctx context.Context, t *task, of string, err error) error {
	if !errors.Is(err, github.ErrMergeRefused) {
		return err
	}
	reason := "GitHub refused the merge: " + inline(github.Message(err), 300) + demands(*l.rules)
	t.Refusal = refusal{Of: of, Reason: reason, Until: time.Now().Add(refusalLife)}
	t.landing.reason, t.landing.person = reason, true
	return l.pokeAt(ctx, t.Refusal.Until)
}

// demands says what a person may have to do under the rules that fsd cannot check for itself.
func demands(rules github.Rules) string {
	var text strings.Builder
	for _, rule := range []struct {
		on     bool
		remedy string
	}{
		{rules.CodeOwners, "a code owner must review it"},
		{rules.ResolvedThreads, "every thread must be resolved"},
		{rules.SignedCommits, "its commits must be signed, which fsd's are not, so sign them with `git rebase --gpg-sign --force-rebase`, force-push, and approve that head"},
		{rules.Restricted, "only some may update the branch, so merge it yourself"},
		{rules.Partial, "the merge box on the pull request says what is missing"},
	} {
		if rule.on {
			text.WriteString("; " + rule.remedy)
		}
	}
	return text.String()
}

// stillSo reads again all that a merge depends on, and reports whether none of it has changed.
func (l *look) stillSo(ctx context.Context, t *task) (bool, error) {
	approval := t.landing.approval
	threads := []*thread{t.talk, t.pr}
	if approval != nil {
		threads = append(threads, l.threads[approval.on])
	}
	threads = slices.Compact(threads)
	var trunk string
	var checks []github.Check
	labels, head := t.issue.Labels, t.pull().Head
	var changed []github.Issue
	var wasEdited bool
	again := make([]*thread, len(threads))
	g, inner := errgroup.WithContext(ctx)
	g.Go(func() (err error) { trunk, err = l.api.Branch(inner, l.info.DefaultBranch); return err })
	g.Go(func() (err error) { checks, err = l.api.Checks(inner, t.state.Head); return err })
	g.Go(func() (err error) {
		changed, err = l.api.Issues(inner, l.news())
		return err
	})
	if approval != nil && approval.verdict != github.Approved {
		g.Go(func() (err error) { wasEdited, err = l.api.CommentEdited(inner, approval.NodeID); return err })
	}
	for i, th := range threads {
		g.Go(func() (err error) { again[i], err = l.readThread(inner, l.issues[th.number]); return err })
	}
	if err := g.Wait(); err != nil {
		return false, err
	}
	if wasEdited {
		return false, l.answer(ctx, *approval, edited, mark{})
	}
	for _, is := range changed {
		l.index(is)
	}
	same := trunk == l.p.Trunk && t.issue.Open && slices.Equal(labels, t.issue.Labels) && len(l.where(pausesAll)) == 0 &&
		loop.Digest(l.theirs(checks)) == loop.Digest(l.theirs(t.checks.all))
	for i, th := range threads {
		same = same && l.others(again[i]) == l.others(th)
		*th = *again[i]
	}
	pull := t.pull()
	return same && pull.Open && !pull.Draft && (pull.Head == head || pull.Head == t.state.Head) && pull.BaseRef == l.info.DefaultBranch, nil
}
