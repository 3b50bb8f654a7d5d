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
	"fsd/loop"
)

// A record is what fsd must remember of a task beyond its log. It is saved in
// the store at once, and in the mark of the status comment, which outlives the store.
type record struct {
	// Asked is set once a writer's label, a cycle or the console has asked for the task.
	Asked bool  `json:"asked,omitzero"`
	Label int64 `json:"label,omitzero"` // the labeled event that last asked
	// ByLabel means that taking the label off stops the work.
	ByLabel bool `json:"by_label,omitzero"`
	Insist  bool `json:"insist,omitzero"` // start, although a person has a pull request open for it
	Tries   int  `json:"tries,omitzero"`  // how often a person has renewed it
	Agreed  bool `json:"agreed,omitzero"` // in plan mode, its approach is approved

	Branch string `json:"branch,omitzero"` // set when the work starts
	Since  int64  `json:"since,omitzero"`  // comments up to this one came before that
	// Life is the pull request that merged before the task was reopened. Past is
	// the newest that is over and done with: that one, or a later one that was rejected.
	Life int `json:"life,omitzero"`
	Past int `json:"past,omitzero"`
	Pull int `json:"pull,omitzero"`

	Target  string `json:"target,omitzero"`  // the branch that fsd pointed the pull request at
	Parents []int  `json:"parents,omitzero"` // the unmerged tasks that it was built on
	Joined  bool   `json:"joined,omitzero"`  // it stands on a branch that merges them
	Offered string `json:"offered,omitzero"` // its last presented head, which other tasks may build on
	Readied string `json:"readied,omitzero"` // the head at which fsd last took it out of draft
	Pushed  int64  `json:"pushed,omitzero"`  // when fsd last gave CI something to do, in Unix seconds

	Tree   string `json:"tree,omitzero"` // that was tested for the merge
	By     string `json:"by,omitzero"`   // who approved it
	Merged bool   `json:"merged,omitzero"`

	Ledger loop.Ledger `json:"ledger,omitzero"`
}

// A dossier is a task's record, with what is too long or too brief for a mark.
type dossier struct {
	record
	Vouched vouched `json:",omitzero"`
	Earlier *string `json:",omitzero"` // what writers had said on the issue when the work started
	Refusal refusal `json:",omitzero"`
	Shown   string  `json:",omitzero"` // a digest of what its pull request, checks and review are known to show
	Front   bool    `json:",omitzero"` // it is first in line to land, and keeps its place
}

const dossierPrefix = "task/"

// A task is an issue that fsd may have work to do for, as one look sees it.
type task struct {
	dossier
	note  string // the dossier's key in the store
	saved string // the dossier as it was read, or last saved
	kept  bool   // the store has it

	issue *issue
	item  *item   // its box, if it has one
	talk  *thread // the issue's
	pr    *thread // its pull request's, if it has one
	past  *thread // that of a rejected one, whose comments still count

	unvouched string // why the label does not count
	wait      string // why it has not started, or has no pull request for its work
	work      loop.Task
	state     loop.State
	below     []*task // its parents that have yet to merge
	target    string  // the branch that its pull request is to merge into
	advanced  bool    // the loop has been asked, and has given state unless it failed or never started
	checks    checks
	pending   []remark // corrections without an answer
	unheard   []remark // what outsiders and bots have said
	landing   landing
	failed    bool
}

// key names the task's log. A task that is reopened after a merge starts another.
func (t *task) key() string {
	if t.Life != 0 {
		return fmt.Sprintf("%d.%d", t.issue.Number, t.Life)
	}
	return strconv.Itoa(t.issue.Number)
}

func (t *task) started() bool { return t.Branch != "" }

// pull returns the task's pull request, or a zero one.
func (t *task) pull() github.Pull {
	if t.pr == nil || t.pr.pull == nil {
		return github.Pull{}
	}
	return *t.pr.pull
}

func (t *task) merged() bool { return t.Merged || t.pull().Merged }

func (t *task) rejected() bool { return t.pr != nil && !t.pull().Open && !t.merged() }

func (t *task) threads() []*thread {
	return slices.Compact(slices.DeleteFunc([]*thread{t.talk, t.past, t.pr}, func(th *thread) bool { return th == nil }))
}

// front returns the thread on which people are following the task.
func (t *task) front() *thread {
	if t.pull().Open {
		return t.pr
	}
	return t.talk
}

// ask notes that the task is wanted, which gives it a new life after a merge and a new pull request after a rejection.
func (t *task) ask() {
	switch {
	case t.Merged:
		t.dossier = dossier{record: record{Label: t.Label, Life: t.Pull, Past: t.Pull}}
		t.pr, t.past = nil, nil
	case t.rejected():
		t.past, t.pr = t.pr, nil
		t.Past, t.Pull, t.Readied = t.Pull, 0, ""
	}
	t.Asked = true
}

// save writes the task's dossier to the store, if it has changed.
func (l *look) save(ctx context.Context, t *task) error {
	now := encode(t.dossier)
	if now == t.saved {
		return nil
	}
	t.saved, t.kept = now, true
	return l.db.Put(ctx, l.p.ID, t.note, t.dossier)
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
	for n, is := range l.issues {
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
	if t.Pull == 0 {
		for _, is := range l.where(func(is *issue) bool { return is.mark.Issue == t.issue.Number && is.Number > t.Past }) {
			t.Pull = is.Number
		}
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
