package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
)

// Parse reads one plan file. A plan with no task is no error: a note says so.
func Parse(src []byte) (*Plan, error) {
	p, err := parse(src)
	if err == nil && len(p.Tasks) == 0 {
		p.Notes = append(p.Notes, noTasks("FILE"))
	}
	return p, err
}

func parse(src []byte) (*Plan, error) {
	r, err := read(src)
	if err != nil {
		return nil, err
	}
	return r.finish()
}

// reader walks a file's blocks and gathers its boxes.
type reader struct {
	source
	plan     Plan
	headings []heading
	title    ast.Node // the heading that names the whole plan
	phases   int
	conflict int   // the line of a merge conflict
	strays   []int // lines that look like tasks, but are not in Markdown
}

// place is what surrounds a block.
type place struct {
	section  []string
	phase    int
	aside    string // the heading or label that sets it aside
	criteria bool
	tests    bool
	parent   *box
}

type heading struct {
	name       string
	level      int
	line, body int
	end        int // the first line after its section
	place      place
	task       *box
}

func read(src []byte) (*reader, error) {
	s, err := newSource(src)
	if err != nil {
		return nil, err
	}
	r := &reader{source: s}
	doc := s.blocks()
	r.title = titleOf(doc)
	end := len(s.starts) + 1
	var above []int // indexes of the headings whose sections are open
	closeTo := func(level, line int) {
		for len(above) > 0 && r.headings[above[len(above)-1]].level >= level {
			h := &r.headings[above[len(above)-1]]
			h.end, above = line, above[:len(above)-1]
			if h.task != nil {
				h.task.bodyFrom, h.task.bodyTo = h.body, line
			}
		}
	}
	for n := doc.FirstChild(); n != nil; {
		var at place
		h, isHeading := n.(*ast.Heading)
		if isHeading {
			closeTo(h.Level, r.firstLine(h))
		}
		if len(above) > 0 {
			at = r.headings[above[len(above)-1]].place
		}
		if isHeading {
			above = append(above, len(r.headings))
			r.headings = append(r.headings, r.heading(h, at, end))
			n = n.NextSibling()
		} else {
			n = r.siblings(n, at, end)
		}
	}
	closeTo(0, end)
	if r.conflict > 0 {
		return nil, fmt.Errorf("line %d of the plan starts a merge conflict; resolve it first", r.conflict)
	}
	return r, nil
}

// titleOf returns the only first-level heading, if no list comes before it.
func titleOf(doc ast.Node) (title ast.Node) {
	listed := false
	for n := doc.FirstChild(); n != nil; n = n.NextSibling() {
		listed = listed || n.Kind() == ast.KindList
		if h, ok := n.(*ast.Heading); ok && h.Level == 1 {
			if title != nil || listed {
				return nil
			}
			title = h
		}
	}
	return title
}

// endOf returns the first line after n, given the first line after its parent.
func (r *reader) endOf(n ast.Node, end int) int {
	if next := n.NextSibling(); next != nil {
		return r.firstLine(next)
	}
	return end
}

func (r *reader) heading(n *ast.Heading, at place, end int) heading {
	h := heading{level: n.Level, line: r.firstLine(n), body: r.endOf(n, end)}
	lines := r.spans(n)
	markdown := join(lines)
	var b *box
	if len(lines) == 1 {
		if b = headingBox(lines[0]); b != nil {
			markdown = b.Markdown
		}
	}
	name, _ := plain(markdown)
	h.name = fmt.Sprintf("%.200s", name)
	if n != r.title {
		if at.phase == 0 && phaseName.MatchString(h.name) {
			r.phases++
			at.phase = r.phases
		}
		at = at.under(h.name)
	}
	at.tests = at.tests || isNamed(testsName, h.name)
	if b != nil && r.add(b, at) {
		h.task, at.parent = b, b
	}
	at.section = append(slices.Clip(at.section), h.name)
	r.scan(lines, at)
	h.place = at
	return h
}

// under returns the place below a heading or label.
func (at place) under(name string) place {
	if at.aside == "" && isNamed(asideName, name) {
		at.aside = name
	}
	at.criteria = at.criteria || isNamed(criteriaName, name)
	return at
}

// siblings reads n and its siblings up to the file's next heading, which it returns.
// A label holds for the list that follows it.
func (r *reader) siblings(n ast.Node, at place, end int) ast.Node {
	here := at
	for ; n != nil; n = n.NextSibling() {
		switch n.Kind() {
		case ast.KindHeading, ast.KindParagraph, ast.KindTextBlock:
			if n.Kind() == ast.KindHeading && n.Parent().Kind() == ast.KindDocument {
				return n
			}
			lines := r.spans(n)
			r.scan(lines, at)
			if item := n.Parent(); item.Kind() == ast.KindListItem && n.PreviousSibling() == nil && len(lines) > 0 && itemBox(lines[0]) != nil {
				lines = lines[1:]
			}
			for _, line := range lines {
				if name, ok := label(line.text); ok {
					here = at.under(name)
				}
			}
			r.findStrays(lines)
			r.table(lines, here)
		case ast.KindList:
			listEnd := r.endOf(n, end)
			for item := n.FirstChild(); item != nil; item = item.NextSibling() {
				if name, ok := r.item(item, here, r.endOf(item, listEnd)); ok {
					here = at.under(name)
				}
			}
			here = at
		case ast.KindFencedCodeBlock:
			r.findUnclosed(n)
			if at.tests && at.parent == nil {
				r.commands(n.(*ast.FencedCodeBlock))
			}
		case ast.KindCodeBlock:
			r.findStrays(r.spans(n))
		case ast.KindHTMLBlock, ast.KindBlockquote:
			r.findStop(r.firstLine(n), r.endOf(n, end))
			if html, ok := n.(*ast.HTMLBlock); ok && html.HTMLBlockType != ast.HTMLBlockType2 {
				r.findStrays(r.spans(n))
			} else if ok {
				r.findUnclosed(n)
			}
		}
	}
	return nil
}

// item reads a list item. Markdown counts a label typed right below an item as
// part of it; the writer meant it for the next items, so item returns it.
func (r *reader) item(item ast.Node, at place, end int) (next string, labelled bool) {
	first := item.FirstChild()
	if isText(first) {
		lines := r.spans(first)
		title := len(lines)
		for i := len(lines) - 1; i > 0; i-- {
			name, ok := label(lines[i].text)
			if ok || isStop(lines[i].text) || stray.MatchString(lines[i].text) {
				title = i
			}
			if line := r.line(lines[i].at); ok && lines[i].at == r.start(line) && first.NextSibling() == nil {
				next, labelled, end = name, true, line
			}
		}
		if b := itemBox(lines[0]); b != nil {
			if title > 1 {
				b.Markdown = strings.TrimSpace(b.Markdown + "\n" + join(lines[1:title]))
			}
			b.bodyFrom, b.bodyTo = r.line(lines[title-1].at)+1, end
			if r.add(b, at) {
				at.parent = b
			}
		}
	}
	r.siblings(first, at, end)
	return next, labelled
}
