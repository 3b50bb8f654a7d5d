package bot

import (
	"context"
	"fmt"
	"slices"
	"strconv"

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
	Vouched vouched      `json:",omitzero"`
	Earlier *string      `json:",omitzero"` // what writers had said on the issue when the work started
	Refusal refusal      `json:",omitzero"`
	Shown   string       `json:",omitzero"` // a digest of what its pull request, checks and review are known to show
	Met     meeting      `json:",omitzero"`
	Flipped map[int]bool `json:",omitzero"` // of the rolling pull request: the ticks and unticks that it has been given, by issue
	Front   bool         `json:",omitzero"` // it is first in line to land, and keeps its place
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
