package bot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"fsd/bot/github"
)

// A roster is the tasks that may need something of a look.
type roster struct {
	tasks   map[int]*task // by issue
	ordered []*task       // by rising number
	unread  []int         // the issues of the tasks that could not be read, which may be anywhere
	rolling *task         // the plan's own pull request
}

// gather finds the tasks that may need something, and reads all about them.
func (l *look) gather(ctx context.Context) error {
	if err := l.readBoards(ctx); err != nil {
		return err
	}
	dossiers, err := l.db.List(ctx, l.p.ID, dossierPrefix)
	if err != nil {
		return err
	}
	numbers := l.candidates(dossiers)
	issues := l.where(func(is *issue) bool {
		return numbers[is.Number] || numbers[is.mark.Issue] || is.Comments > 0 && l.isRecent(is) ||
			is.Open && (is.mark.Rolling || is.Comments > 0 && is.mark.Overview != "")
	})
	l.try(l.readThreads(ctx, issues...))
	l.try(l.readTalks(ctx))
	for _, n := range sortedKeys(numbers) {
		if _, err := l.task(ctx, n); err != nil {
			l.unread = append(l.unread, n)
			l.try(err)
		}
	}
	for _, t := range l.ordered {
		// A merge since the branches were read would look like a parent whose work has vanished.
		if merge := t.pull().MergeCommit; merge != "" && !t.Merged && !l.has(ctx, merge) {
			err := l.repo.fetch(ctx)
			l.again = l.has(ctx, merge)
			if err != nil || l.again {
				return err
			}
		}
	}
	l.each(ctx, l.vouch)
	return l.readChecks(ctx)
}

func (l *look) has(ctx context.Context, commit string) bool {
	ok, _ := l.p.Mirror.Has(ctx, commit) // a commit that can't be read is as good as missing
	return ok
}

// candidates returns the numbers of the issues that fsd is working on, or may be asked to.
func (l *look) candidates(dossiers map[string]json.RawMessage) map[int]bool {
	numbers := map[int]bool{}
	for key := range dossiers {
		n, _ := strconv.Atoi(strings.TrimPrefix(key, dossierPrefix))
		numbers[n] = true
	}
	for branch := range l.heads {
		digits, _, _ := strings.Cut(strings.TrimPrefix(branch, branchPrefix), "-")
		n, _ := strconv.Atoi(digits)
		numbers[n] = true
	}
	for n, is := range l.awake {
		switch {
		case is.IsPull:
			numbers[is.mark.Issue] = numbers[is.mark.Issue] || is.Open || l.isRecent(is)
		case is.mark.Overview != "" || is.mark.Problem != "":
		case is.Open && (is.HasLabel(labelGo) || is.mark.Goal != 0):
			numbers[n] = true
		case is.Comments > 0 && (l.isRecent(is) || is.Open && l.items[n] != nil):
			numbers[n] = true
		}
	}
	delete(numbers, 0)
	return numbers
}

func sortedKeys(set map[int]bool) []int {
	var keys []int
	for n, in := range set {
		if in {
			keys = append(keys, n)
		}
	}
	slices.Sort(keys)
	return keys
}

// task returns the task of issue n, or nil if that is no issue.
func (l *look) task(ctx context.Context, n int) (*task, error) {
	if t, ok := l.tasks[n]; ok {
		return t, nil
	}
	t := &task{item: l.items[n], note: fmt.Sprint(dossierPrefix, n)}
	var err error
	if t.kept, err = l.db.Get(ctx, l.p.ID, t.note, &t.dossier); err != nil {
		return nil, err
	}
	if t.talk, err = l.thread(ctx, n); err != nil {
		return nil, fmt.Errorf("#%d: %w", n, err)
	}
	if t.issue = l.issues[n]; t.issue == nil || t.issue.IsPull {
		if !t.kept {
			return nil, nil
		}
		t.issue = &issue{Issue: github.Issue{Number: n}} // it was deleted or transferred
		return nil, errors.Join(l.runner.Forget(ctx, l.p.ID, t.key()), l.db.Delete(ctx, l.p.ID, t.note), l.db.DeleteCards(ctx, l.p.ID, t.key()))
	}
	if status := t.status(); status != nil && !t.kept {
		t.record = *status.mark.Status
	}
	t.saved = encode(t.dossier)
	if err := l.findPulls(ctx, t); err != nil {
		return nil, fmt.Errorf("#%d: %w", n, err)
	}
	l.tasks[n], l.ordered = t, append(l.ordered, t)
	return t, nil
}

// findPulls reads the task's pull requests, even one that was opened the moment before a crash.
func (l *look) findPulls(ctx context.Context, t *task) (err error) {
	if newest := l.pulls[t.issue.Number]; t.Pull == 0 && newest > t.Past {
		t.Pull = newest
	}
	if t.Past > t.Life {
		if t.past, err = l.thread(ctx, t.Past); err != nil {
			return err
		}
	}
	if t.Pull == 0 {
		return nil
	}
	if t.pr, err = l.thread(ctx, t.Pull); t.pr != nil && !t.started() {
		t.Asked, t.Branch = true, t.pull().HeadRef // both the store and the status comment are gone
	}
	return err
}

// readChecks reads the checks of every open pull request, and the rules that they are for, side by side.
func (l *look) readChecks(ctx context.Context) error {
	open := slices.DeleteFunc(slices.Clone(l.ordered), func(t *task) bool { return !t.pull().Open || l.heads[t.Branch] == "" })
	if len(open) == 0 || l.problem != "" {
		return nil
	}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(readers)
	g.Go(func() error { _, err := l.trunkRules(ctx); return err })
	for _, t := range open {
		t.checks.commit = l.heads[t.Branch]
		g.Go(func() (err error) { t.checks.all, err = l.api.Checks(ctx, t.checks.commit); return err })
	}
	return g.Wait()
}
