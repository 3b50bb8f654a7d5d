package plan

import (
	"fmt"
	"regexp"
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
		ends := after == "" && strings.HasSuffix(before, " ") && (stateOf(mark) != Held || isBreak([]rune(mark)[0]))
		if ok && (before == "" || ends) {
			return &box{Task: Task{Markdown: strings.TrimSpace(before + after)}, at: line.at + i, mark: mark}
		}
	}
	return nil
}

const maxColumns = 20

var (
	tableRule = regexp.MustCompile(`^[|\s:]*-[-|\s:]*$`)
	titleCell = regexp.MustCompile(`(?i)^\W*(?:task|title|name|feature|item|description|what|work|step|todo)\W*$`)
)

// table takes the rows that have a cell with only a box. A row's title is in
// the column headed "Task" or the like, or else in its longest cell.
func (r *reader) table(lines []span, at place) {
	var header []span
	for i, line := range lines {
		if header == nil {
			if i > 0 && strings.Contains(line.text, "|") && tableRule.MatchString(line.text) {
				header = cells(lines[i-1])
			}
			continue
		}
		if b := rowBox(header, cells(line)); b != nil {
			r.add(b, at)
		}
	}
}

func rowBox(header, row []span) *box {
	var b *box
	row = row[:min(len(row), len(header), maxColumns)]
	title, best := -1, 0
	for i, cell := range row {
		if mark, rest, ok := cutBox(strings.Trim(cell.text, "`")); ok && rest == "" {
			if b == nil {
				b = &box{at: cell.at + strings.IndexByte(cell.text, '['), mark: mark}
			}
			row[i].text = ""
			continue
		}
		score := len(cell.text)
		if score > 5 && titleCell.MatchString(header[i].text) {
			score = 2*MaxBytes - i
		}
		if score > best {
			title, best = i, score
		}
	}
	if b == nil || title < 0 {
		return b
	}
	b.Markdown = row[title].text
	var body []string
	for i, cell := range row {
		if i != title && cell.text != "" {
			body = append(body, fmt.Sprintf("- %.40s: %s", header[i].text, cell.text))
		}
	}
	b.Body = strings.Join(body, "\n")
	return b
}

func cells(line span) []span {
	var row []span
	from := 0
	for i := 0; i <= len(line.text); i++ {
		if i == len(line.text) || line.text[i] == '|' && (i == 0 || line.text[i-1] != '\\') {
			if i > 0 {
				row = append(row, span{line.text[from:i], line.at + from}.trim())
			}
			from = i + 1
		}
	}
	return row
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
