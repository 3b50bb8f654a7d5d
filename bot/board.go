package bot

import (
	"path"
	"slices"

	"fsd/loop"
	"fsd/loop/plan"
)

// A board is a plan, and the issues that stand for its tasks.
type board struct {
	planFile
	items    []*item
	overview *issue
	byID     map[string]*item
	notes    []string // on boxes that cannot be paired
	news     []string // what this look has found that people should know
	kept     findings
}

// findings is what has taken a walk over all of a board's items, and holds until [look.unpair].
type findings struct {
	inStep   bool // no item's issue needs a change
	drawing  *drawing
	progress string // as the overview says it, until a card changes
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
	boxTwin = "twin" // the issue doubles another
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

// projectFor returns the project as the tasks of one plan see it, with that plan, and the documents and gate beside it, first.
func (l *look) projectFor(b *board) loop.Project {
	p := l.p
	p.Plans = append(slices.Clone(b.paths), slices.DeleteFunc(slices.Clone(p.Plans), func(file string) bool { return slices.Contains(b.paths, file) })...)
	if dir := path.Dir(b.path); !slices.Contains(p.Docs, dir) {
		p.Docs = append([]string{dir}, p.Docs...)
	}
	return p
}
