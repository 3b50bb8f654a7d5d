package bot

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/plan"
)

const (
	// massChange is the most issues that one sync files or closes without asking.
	massChange = 30
	// syncBatch is how many writes a sync makes before it lets comments and approvals be seen to.
	syncBatch = 20
)

// A change is one write that brings an issue in step with its plan.
type change struct {
	item   *item  // nil if the issue's task is gone
	issue  *issue // nil to file one
	box    string
	state  string // "open" or "closed", if that is to change
	reason string // for closing
}

// sweeping reports whether the change is of the sort that a mistake in the plan could make by the hundred.
func (c change) sweeping() bool { return c.issue == nil || c.state == "closed" && c.box != boxTwin }

// changes returns what the issues need, in plan order. It is the whole of the sync's policy.
func (l *look) changes() []change {
	var all []change
	for _, is := range l.twins {
		if is.mark.Task.Box != boxTwin {
			all = append(all, change{issue: is, box: boxTwin, state: either(is.Open, "closed", ""), reason: either(is.Open, github.NotPlanned, "")})
		}
	}
	for _, b := range l.boards {
		if b.kept.inStep {
			continue
		}
		before := len(all)
		for _, it := range b.items {
			if c, ok := it.change(); ok {
				all = append(all, c)
			}
		}
		b.kept.inStep = len(all) == before
	}
	for _, is := range l.orphans {
		if is.Open {
			all = append(all, change{issue: is, box: boxGone, state: "closed", reason: github.NotPlanned})
		}
	}
	return all
}

func (it *item) change() (c change, due bool) {
	if it.issue == nil || it.linked {
		return change{item: it, box: boxOpen}, it.issue == nil && it.Issue == 0 && it.State == plan.Open
	}
	is, was := it.issue, it.box()
	c = change{item: it, issue: is, box: was}
	switch {
	case it.dropped:
	case it.State == plan.Open && !is.Open && was != boxOpen:
		c.box, c.state = boxOpen, "open" // a person has unticked it, or put it back
	case it.State == plan.Open:
		c.box = boxOpen
	case it.State == plan.Done && is.Open && was == boxOpen:
		c.box, c.state, c.reason = boxDone, "closed", github.Completed
	case it.State == plan.Done && !is.Open && is.StateReason != github.NotPlanned:
		c.box = boxDone
	case it.State == plan.Later && is.Open && was == boxOpen:
		c.box, c.state, c.reason = boxGone, "closed", github.NotPlanned
	}
	now := *is.mark.Task
	if !is.Open && c.state == "" && c.box == now.Box && now.ID == it.ID && now.Plan == it.board.path {
		return c, false // the text of a closed issue is history
	}
	return c, c.state != "" || now != it.filing(c.box)
}

func (it *item) filing(box string) filing {
	return filing{Plan: it.board.path, ID: it.ID, Title: loop.Clip(it.Title, 500), Text: loop.Digest(it.Markdown, it.Body, it.Section, it.File), Box: box}
}

// sync brings the issues in step with the plans.
func (l *look) sync(ctx context.Context) error {
	changes := l.changes()
	if len(changes) == 0 {
		return nil
	}
	l.filing = true
	if sweeping := slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !c.sweeping() }); len(sweeping) > massChange && l.opts.DryRun == nil {
		agreed, err := l.askToSync(ctx, sweeping)
		if err != nil {
			return err
		}
		if !agreed {
			changes, l.filing = slices.DeleteFunc(changes, change.sweeping), false
		}
	}
	if len(changes) > syncBatch && l.opts.DryRun == nil {
		changes, l.again = changes[:syncBatch], true
	} else {
		defer func() { l.filing = l.filing && len(l.changes()) > 0 }()
	}
	for _, c := range changes {
		if err := l.apply(ctx, c); err != nil && !errors.Is(err, github.ErrDryRun) {
			return err
		}
		// Work that is under way must hear of a closing, and a rewording.
		if t := l.tasks[c.number()]; t != nil && t.Asked && !t.merged() && c.state != "" {
			l.again = true
		}
	}
	return nil
}

func (c change) number() int {
	if c.issue == nil {
		return 0
	}
	return c.issue.Number
}

func (l *look) apply(ctx context.Context, c change) (err error) {
	it := c.item
	if c.issue == nil {
		text := l.taskText(it)
		m := mark{Task: new(it.filing(boxOpen)), Wrote: loop.Digest(text)}
		if it.issue, err = l.indexed(l.api.CreateIssue(ctx, it.Name(), m.end(text), labelTask)); err == nil {
			l.items[it.issue.Number] = it
		}
		return err
	}
	m, edit := c.issue.mark, github.IssueEdit{State: c.state, Reason: c.reason}
	text, _ := cutMark(c.issue.Body)
	now := *m.Task
	if now.Box = c.box; it != nil {
		if now = it.filing(c.box); now.Title != m.Task.Title {
			edit.Title = it.Name()
		}
		if loop.Digest(text) == m.Wrote { // a person's edit stays
			text = l.taskText(it)
			m.Wrote = loop.Digest(text)
		}
	}
	if c.box == boxTwin {
		text = paragraphs("**I filed this task twice by mistake.** It goes on in the other issue of this name.", text)
	}
	m.Task = &now
	edit.Body = m.end(text)
	if err := l.editIssue(ctx, c.issue, edit); err != nil || it == nil || !it.ticked {
		return err
	}
	it.ticked = false // the mark says it now
	delete(l.ticked, c.issue.Number)
	return l.db.Put(ctx, l.p.ID, "ticked", l.ticked)
}

// taskText is the body of a task's issue.
func (l *look) taskText(it *item) string {
	where := l.link(it.File)
	if len(it.Section) > 1 {
		where += " › " + inline(it.Section[len(it.Section)-1], 100)
	}
	title := ""
	if it.Markdown != it.Title || len(it.Title) > 200 {
		title = it.Markdown
	}
	// A plan's mentions were made when it was committed, and need not ring again.
	return paragraphs(loop.Disarm(loop.Clip(paragraphs(title, it.Body), 50_000)),
		"<sub>From "+where+", which is where to reword it. Add the `fsd` label to start it now.</sub>")
}

// link returns a Markdown link to a file of the default branch.
func (l *look) link(file string) string {
	address := (&url.URL{Path: "/blob/" + l.info.DefaultBranch + "/" + file}).EscapedPath()
	return "[" + loop.Code(file) + "](" + l.info.URL + strings.NewReplacer("(", "%28", ")", "%29").Replace(address) + ")"
}

// askToSync asks before a mass change, and reports whether a writer has agreed to it for the plans as they now read.
func (l *look) askToSync(ctx context.Context, changes []change) (bool, error) {
	var revisions []string
	for _, b := range l.boards {
		revisions = append(revisions, b.revision)
	}
	filed := len(slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return c.issue != nil }))
	name := "sync " + loop.Digest(revisions)
	th, err := l.overviewThread(ctx)
	if th == nil {
		return false, err
	}
	if asked := th.said(name); asked != nil {
		if by, err := l.agreement(ctx, th, asked); by != nil || err != nil {
			return err == nil, err
		}
	}
	l.held = "A change to more than " + loop.Count(massChange, "issue") + " is waiting for `/approve` in the comments below."
	text := fmt.Sprintf("**Following the plan would file %s and close %d.** That is more than %d at once, so I am asking first. Comment `/approve` to go ahead, or change the plan.",
		loop.Count(filed, "issue"), len(changes)-filed, massChange)
	return false, l.say(ctx, th, text, mark{Once: name})
}
