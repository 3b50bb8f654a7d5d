package bot

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/plan"
)

// plans is the repository's plans at one commit.
type plans struct {
	trunk string
	files []planFile
}

// A planFile is one plan, with its sub-plans.
type planFile struct {
	path     string
	plan     *plan.Plan // nil if it can't be read
	err      error      // why not
	paths    []string   // of all its files
	revision string     // a digest of them, ticks aside
}

// A board is a plan, and the issues that stand for its tasks.
type board struct {
	planFile
	items    []*item
	overview *issue
	graph    *plan.Graph
	notes    []string // what people should know, beyond the plan's own notes
}

// An item is a box of a plan, and its issue if it has one.
type item struct {
	plan.Task
	board   *board
	issue   *issue
	linked  bool // the issue is somebody else's, named by a trailing (#12)
	ticked  bool // fsd has ticked it, whatever its issue's mark says
	done    bool // its box is open, but its issue was completed: it wants a tick
	dropped bool // its issue was closed in some other way, which leaves it alone for good
}

// A filing is the mark of a task's issue: the task as it was when the two were last in step.
type filing struct {
	Plan  string `json:"plan"`
	ID    string `json:"id"`
	Title string `json:"title"`
	Text  string `json:"text"` // a digest of the task's text
	Box   string `json:"box"`
}

// What a filing may say of its box.
const (
	boxOpen = "open"
	boxDone = "done"
	boxGone = "gone"
	boxTwin = "twin" // the issue doubles one with a lower number
)

// box is the state of the item's box when it was last in step with its issue.
func (it *item) box() string {
	switch {
	case it.ticked:
		return boxDone
	case it.linked || it.issue == nil:
		return boxOpen
	}
	return it.issue.mark.Task.Box
}

// readPlans finds the plans on the default branch. Even where they aren't synced, no agent may change them.
func (l *look) readPlans(ctx context.Context) error {
	if l.plans == nil || l.plans.trunk != l.p.Trunk {
		paths := l.p.Settings.Plans
		if len(paths) == 0 {
			paths = slices.DeleteFunc([]string{l.p.FindDoc(ctx, "PLAN.md", l.p.Docs...)}, func(p string) bool { return p == "" })
		}
		found := &plans{trunk: l.p.Trunk}
		for _, name := range paths {
			if anyCase := l.p.FindDoc(ctx, path.Base(name), path.Dir(name)); anyCase != "" {
				name = anyCase
			}
			found.files = append(found.files, l.loadPlan(ctx, l.p.Trunk, name))
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		l.plans = found
	}
	for _, f := range l.plans.files {
		l.p.Plans = append(l.p.Plans, f.paths...)
	}
	return nil
}

func (l *look) loadPlan(ctx context.Context, commit, name string) planFile {
	f := planFile{path: name}
	var blanks [][]byte
	f.plan, f.err = plan.Load(name, func(file string) ([]byte, error) {
		src, err := l.p.Mirror.Read(ctx, commit, file)
		if err == nil {
			f.paths, blanks = append(f.paths, file), append(blanks, plan.Blank(src))
		}
		return src, err
	})
	if errors.Is(f.err, fs.ErrNotExist) {
		f.plan, f.err = &plan.Plan{Notes: []string{"The file does not exist."}}, nil
	}
	f.revision = loop.Digest(name, blanks)
	return f
}

// projectFor returns the project as the tasks of one plan see it, with that plan, and the documents and gate beside it, first.
func (l *look) projectFor(b *board) loop.Project {
	p := l.p
	p.Plans = append(slices.Clone(b.paths), slices.DeleteFunc(slices.Clone(p.Plans), func(file string) bool { return slices.Contains(b.paths, file) })...)
	if dir := path.Dir(b.path); !slices.Contains(p.Docs, dir) {
		p.Docs = append([]string{dir}, p.Docs...)
	}
	return p
}

// readBoards pairs each plan's tasks with their issues. It writes nothing.
func (l *look) readBoards(ctx context.Context) error {
	if !l.optedIn || l.problem != "" {
		return nil
	}
	if _, err := l.db.Get(ctx, l.p.ID, "ticked", &l.ticked); err != nil {
		return err
	}
	type identity struct{ plan, id string }
	filed := map[identity]*issue{}
	own := l.where(func(is *issue) bool { return is.mark.Task != nil && is.mark.Task.Box != boxTwin })
	for _, is := range own {
		key := identity{is.mark.Task.Plan, is.mark.Task.ID}
		if filed[key] == nil || key.id == "" {
			filed[key] = is
		} else {
			l.twins = append(l.twins, is)
		}
	}
	var loose []*item
	for _, f := range l.plans.files {
		b := &board{planFile: f}
		l.boards = append(l.boards, b)
		if f.plan == nil {
			continue
		}
		for _, t := range f.plan.Tasks {
			it := &item{Task: t, board: b}
			if err := l.pair(ctx, it, filed[identity{f.path, t.ID}]); err != nil {
				return err
			}
			if b.items = append(b.items, it); it.issue == nil && t.Issue == 0 {
				loose = append(loose, it)
			}
		}
	}
	for _, is := range own {
		unread := slices.ContainsFunc(l.boards, func(b *board) bool { return b.plan == nil && b.path == is.mark.Task.Plan })
		if l.items[is.Number] == nil && is.mark.Task.Box == boxOpen && !unread && !slices.Contains(l.twins, is) {
			l.orphans = append(l.orphans, is)
		}
	}
	l.follow(loose)
	l.findOverviews()
	for _, it := range l.items {
		if err := l.readFate(ctx, it); err != nil {
			return err
		}
	}
	return nil
}

// pair gives an item the issue that it names, or else the one that was filed for it.
func (l *look) pair(ctx context.Context, it *item, filed *issue) (err error) {
	if it.Issue != 0 && (it.State == plan.Open || l.issues[it.Issue] != nil) {
		if filed, err = l.issue(ctx, it.Issue); err != nil {
			return err
		}
		if filed == nil || filed.IsPull || l.items[filed.Number] != nil {
			if it.State == plan.Open {
				it.dropped = true
				it.board.notes = append(it.board.notes, loop.Code(it.Title)+" is not started: what it links to is no issue here, or is another task's.")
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

// A closer says whether an issue's last closing or reopening was a writer's, as of one change to it.
type closer struct {
	at     time.Time
	writer bool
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
		it.done, err = l.byWritersHand(ctx, is)
		it.dropped = !it.done
	}
	return err
}

// byWritersHand reports whether the issue was last closed or reopened by a writer, by the App, or by a merge.
func (l *look) byWritersHand(ctx context.Context, is *issue) (bool, error) {
	if known := l.closers[is.Number]; known.at.Equal(is.UpdatedAt) && known.writer {
		return true, nil
	}
	by := is.ClosedBy
	if is.Open || by.Login == "" {
		events, err := l.api.Events(ctx, is.Number)
		if err != nil {
			return false, err
		}
		for _, e := range events {
			if e.Kind == "closed" || e.Kind == "reopened" {
				by = e.Actor
			}
		}
	}
	can, err := l.canWrite(ctx, by)
	can = can || by.Login == l.self.Login || by.Login == "github-merge-queue[bot]"
	l.closers[is.Number] = closer{is.UpdatedAt, can}
	return can, err
}
