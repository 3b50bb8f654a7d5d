package bot

import (
	"context"
	"slices"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/plan"
)

// A pairing is the plans' boxes, each with its issue. It takes a walk over every
// box to make, so looks share one until a plan or one of those issues changes.
type pairing struct {
	paired bool // it still holds
	boards []*board
	items  map[int]*item  // by issue
	named  map[int]bool   // the issues that boxes link to
	ticked map[int]string // the commit in which fsd ticked an issue's box, until its mark says so

	orphans, twins, spare []*issue // whose task has gone, that double another, and overviews of no plan
}

// A bearing is all that a pairing takes from an issue.
type bearing struct {
	number   int
	open     bool
	reason   string
	closed   int64 // its last change while closed, which may be another closing
	task     filing
	overview string
}

func (l *look) bearing(is *issue) (b bearing) {
	if !l.isPlanned(is) && is.mark.Overview == "" {
		return b
	}
	b = bearing{number: is.Number, open: is.Open, reason: is.StateReason, overview: is.mark.Overview}
	if !is.Open {
		b.closed = is.UpdatedAt.Unix()
	}
	if is.mark.Task != nil {
		b.task = *is.mark.Task
	}
	return b
}

// isPlanned reports whether an issue was filed for a box, or is linked from one.
func (l *look) isPlanned(is *issue) bool { return is.mark.Task != nil || l.named[is.Number] }

// unpair has the next look pair afresh, and the rest of this one trust nothing that was found earlier.
func (l *look) unpair() {
	l.paired = false
	for _, b := range l.boards {
		b.kept = findings{}
	}
}

// readBoards pairs each plan's tasks with their issues. It writes nothing.
func (l *look) readBoards(ctx context.Context) error {
	switch {
	case !l.optedIn || l.problem != "":
		l.pairing = pairing{}
		return nil
	case l.paired:
		for _, b := range l.boards {
			b.news = nil
		}
		return nil
	}
	l.pairing = pairing{items: map[int]*item{}, named: map[int]bool{}}
	if _, err := l.db.Get(ctx, l.p.ID, "ticked", &l.ticked); err != nil {
		return err
	}
	type identity struct{ plan, id string }
	filed := map[identity]*issue{}
	own := among(l.issues, func(is *issue) bool { return is.mark.Task != nil && is.mark.Task.Box != boxTwin })
	for _, is := range own {
		switch key := (identity{is.mark.Task.Plan, is.mark.Task.ID}); {
		case filed[key] == nil || key.id == "":
			filed[key] = is
		case is.use() > filed[key].use():
			l.twins, filed[key] = append(l.twins, filed[key]), is
		default:
			l.twins = append(l.twins, is)
		}
	}
	var loose []*item
	for _, f := range l.files.plans {
		b := &board{planFile: f, byID: map[string]*item{}}
		l.boards = append(l.boards, b)
		if f.plan == nil {
			continue
		}
		for _, t := range f.plan.Tasks {
			it := &item{Task: t, board: b}
			b.byID[t.ID] = it
			if err := l.pair(ctx, it, filed[identity{f.path, t.ID}]); err != nil {
				return err
			}
			if b.items = append(b.items, it); it.issue == nil && t.Issue == 0 {
				loose = append(loose, it)
			}
		}
	}
	l.twins = slices.DeleteFunc(l.twins, func(is *issue) bool { return l.items[is.Number] != nil }) // a box links to it
	for _, is := range own {
		unread := slices.ContainsFunc(l.boards, func(b *board) bool { return b.plan == nil && b.path == is.mark.Task.Plan })
		if l.items[is.Number] == nil && is.mark.Task.Box == boxOpen && !unread && !slices.Contains(l.twins, is) {
			l.orphans = append(l.orphans, is)
		}
	}
	l.follow(loose)
	l.findOverviews()
	l.paired = true
	for _, it := range l.items {
		if err := l.readFate(ctx, it); err != nil {
			return err
		}
	}
	return nil
}

// use ranks two issues for one task, which a lost reply and a lagging list can make.
func (is *issue) use() int { return either(is.Open, 2, 0) + min(is.Comments, 1) }

// pair gives an item the issue that it names, or else the one that was filed for it.
func (l *look) pair(ctx context.Context, it *item, filed *issue) (err error) {
	if it.Issue != 0 {
		l.named[it.Issue] = true
	}
	if it.Issue != 0 && (it.State == plan.Open || l.issues[it.Issue] != nil) {
		if filed, err = l.issue(ctx, it.Issue); err != nil {
			return err
		}
		if filed == nil || filed.IsPull || l.items[filed.Number] != nil {
			if it.State == plan.Open {
				it.dropped = true
				it.board.notes = append(it.board.notes, loop.Code(it.Title)+" is not started: its `(#…)` names no issue here, or one that another task has.")
			}
			return nil
		}
		it.linked = filed.mark.Task == nil
	}
	if filed != nil && l.items[filed.Number] == nil {
		it.issue, l.items[filed.Number] = filed, it
	}
	return nil
}

// follow gives the issues whose tasks have been reworded, or moved to another plan, to those tasks.
func (l *look) follow(loose []*item) {
	if len(l.orphans) == 0 || len(loose) == 0 {
		return
	}
	var old, revised []plan.Task
	for _, is := range l.orphans {
		old = append(old, plan.Task{Title: is.mark.Task.Title, State: plan.Open})
	}
	for _, it := range loose {
		revised = append(revised, plan.Task{Title: it.Title, State: it.State})
	}
	for i, j := range plan.Match(old, revised) {
		if j >= 0 {
			loose[i].issue, l.items[l.orphans[j].Number] = l.orphans[j], loose[i]
		}
	}
	l.orphans = slices.DeleteFunc(l.orphans, func(is *issue) bool { return l.items[is.Number] != nil })
}

// findOverviews gives each board its overview, or that of a plan which has gone, as it does when the file moves.
func (l *look) findOverviews() {
	all := l.where(func(is *issue) bool { return is.mark.Overview != "" && is.mark.Overview != boxTwin })
	for _, exact := range []bool{true, false} {
		for _, b := range l.boards {
			i := slices.IndexFunc(all, func(is *issue) bool { return is.mark.Overview == b.path || !exact && is.Open })
			if b.overview == nil && i >= 0 {
				b.overview = all[i]
				all = slices.Delete(all, i, i+1)
			}
		}
	}
	l.spare = slices.DeleteFunc(all, func(is *issue) bool { return !is.Open })
}

// readFate finds what it means for an open box that its issue is closed.
func (l *look) readFate(ctx context.Context, it *item) (err error) {
	is := it.issue
	if commit := l.ticked[is.Number]; commit != "" && l.has(ctx, commit) {
		if it.ticked, err = l.p.Mirror.IsAncestor(ctx, commit, l.p.Trunk); err != nil {
			return err
		}
	}
	switch {
	case it.State != plan.Open || is.Open:
	case it.box() != boxOpen:
		it.dropped = it.linked // a person has unticked it, and its issue is not fsd's to reopen
	case is.StateReason == github.NotPlanned:
		it.dropped = true
	default:
		if it.done, err = l.byWritersHand(ctx, is); !it.done {
			it.dropped, l.paired = true, false // a list that lags may have hidden a writer's closing
		}
	}
	return err
}
