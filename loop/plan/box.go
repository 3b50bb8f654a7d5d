package plan

import (
	"fmt"
	"strconv"
	"strings"
)

// A box is a task, a step of one, or a criterion. Which of the first two
// depends on the ticks above it, so each is read, and given an id, as a task.
type box struct {
	Task
	at               int // the offset of its "[" in the tidy text
	bracket          int // how many "[" come before its own
	mark             string
	aside            string // why it is for later
	criterion        bool
	parent           *box
	bodyFrom, bodyTo int
}

// isStep reports whether b is part of an unfinished task.
func (b *box) isStep() bool {
	return b.parent != nil && (b.parent.State != Done || b.parent.isStep())
}

func itemBox(line span) *box {
	mark, rest, ok := cutBox(line.text)
	if !ok {
		return nil
	}
	return &box{Task: Task{Markdown: strings.TrimSpace(rest)}, at: line.at, mark: mark}
}

// headingBox returns the box that starts or ends a heading, in backticks or not.
func headingBox(line span) *box {
	for _, i := range []int{strings.IndexByte(line.text, '['), strings.LastIndexByte(line.text, '[')} {
		if i < 0 {
			break
		}
		mark, after, ok := cutBox(line.text[i:])
		before := line.text[:i]
		if strings.HasSuffix(before, "`") && strings.HasPrefix(after, "`") {
			before, after = before[:len(before)-1], after[1:]
		}
		// "Parse args[]" and "Sources [1]" end in no box.
		ends := after == "" && strings.HasSuffix(before, " ") && (stateOf(mark) != Held || isWordBreak([]rune(mark)[0]))
		if ok && (before == "" || ends) {
			return &box{Task: Task{Markdown: strings.TrimSpace(before + after)}, at: line.at + i, mark: mark}
		}
	}
	return nil
}

// add completes a box and keeps it, unless it is a checkpoint or has no text.
func (r *reader) add(b *box, at place) bool {
	var struck bool
	b.Title, struck = plain(b.Markdown)
	b.Line = r.line(b.at)
	if b.Title == "" || strings.HasPrefix(b.Title, "@STOP") && isStop(b.Markdown) {
		return false
	}
	_, b.Issue, b.After = references(b.Title)
	b.State, b.Section, b.Phase = stateOf(b.mark), at.section, at.phase
	b.parent, b.criterion = at.parent, at.criteria
	switch {
	case b.State != Open:
	case at.aside != "":
		b.State, b.aside = Later, fmt.Sprintf("under %q", at.aside)
	case struck:
		b.State, b.aside = Later, "struck through"
	}
	r.plan.boxes = append(r.plan.boxes, b)
	return true
}

// finish sorts the boxes into tasks and criteria.
func (r *reader) finish() (*Plan, error) {
	p := &r.plan
	var tasks []*box
	at, brackets := 0, 0
	for _, b := range p.boxes {
		brackets += strings.Count(r.text[at:b.at], "[")
		at, b.bracket = b.at, brackets
		if b.criterion {
			p.Criteria = append(p.Criteria, Criterion{Title: b.Title, Line: b.Line, Done: b.State == Done})
		} else if !b.isStep() {
			tasks = append(tasks, b)
		}
	}
	if len(tasks) > MaxTasks {
		return nil, errTooManyTasks
	}
	identify(p.boxes)
	p.Tasks = make([]Task, len(tasks))
	for i, b := range tasks {
		b.Body += r.body(b.bodyFrom, b.bodyTo)
		b.Stopped = p.Stop > 0 && b.Line > p.Stop
		p.Tasks[i] = b.Task
	}
	p.Notes = r.notes(tasks)
	return p, nil
}

// identify gives each box its id. Among twins the outermost are numbered first,
// so that editing a task's steps renames no other task.
func identify(boxes []*box) {
	seen := make(map[string]int, len(boxes))
	for _, nested := range []bool{false, true} {
		for _, b := range boxes {
			if b.criterion || nested != (b.parent != nil) {
				continue
			}
			b.ID = hash(normal(b.Title))
			if seen[b.ID]++; seen[b.ID] > 1 {
				b.ID += "-" + strconv.Itoa(seen[b.ID])
			}
		}
	}
}
