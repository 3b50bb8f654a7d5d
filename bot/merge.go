package bot

import (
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

// A refusal is GitHub's last word on a merge that has not happened.
type refusal struct {
	Of     string // a digest of all that the answer may depend on
	Reason string
	Queued bool `json:",omitzero"` // it is in the merge queue
	Until  time.Time
}

// refusalLife is how long a refusal stands when nothing seems to have changed.
const refusalLife = 5 * time.Minute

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
	method := l.method(rules)
	if method == github.Rebase {
		if replayed, err := l.p.Mirror.Replay(ctx, l.p.Trunk, t.state.Head); replayed != tree {
			at.reason, at.person = "a rebase would not make the tree that I tested, so allow squash merges, or squash the branch yourself", true
			return false, err
		}
	}
	t.Tree, t.By = tree, at.by
	if err := l.save(ctx, t); err != nil {
		return false, err
	}
	if rules.MergeQueue {
		return l.enqueue(ctx, t, of)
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

// method returns the best way to merge of those that are allowed. A merge queue has its own.
func (l *look) method(rules github.Rules) github.MergeMethod {
	if allowed := rules.Allowed(l.info.MergeMethods); len(allowed) > 0 && !rules.MergeQueue {
		return allowed[0]
	}
	return ""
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
	g.Go(func() error { // by git, as the API can lag behind even fsd's own last merge
		if err := l.repo.fetch(ctx); err != nil {
			return err
		}
		heads, err := l.p.Mirror.Branches(ctx)
		trunk = heads[l.info.DefaultBranch]
		return err
	})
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
