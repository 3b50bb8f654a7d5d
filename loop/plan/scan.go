package plan

import (
	"regexp"
	"strings"

	"github.com/yuin/goldmark/ast"
)

// scan looks through lines of text for @STOP, merge conflicts, sub-plans and test commands.
func (r *reader) scan(lines []span, at place) {
	for _, line := range lines {
		if r.plan.Stop == 0 && isStop(line.text) {
			r.plan.Stop = r.line(line.at)
		}
		r.findLinks(line, at)
		if strings.HasPrefix(line.text, "<<<<<<< ") {
			r.conflict = r.line(line.at)
		}
		if at.tests && at.parent == nil { // a task's commands are not there yet
			r.findCommands(line.text)
		}
	}
}

func (r *reader) findStop(from, to int) {
	for line := from; line < to && r.plan.Stop == 0; line++ {
		if isStop(r.text[r.start(line):r.start(line+1)]) {
			r.plan.Stop = line
		}
	}
}

// stray matches a line that starts as a task does, or nearly, as after a
// colour code pasted from a terminal. \x60 is a backtick.
var stray = regexp.MustCompile(`^(?:\x1b\[[\d;]*m)*(?:(?:[-*+•–—·]|\d+[.)])?[\s*_~\x60\\]*\[[ xX]?\\?\][*_~\x60]*|[☐☑])\s+\S`)

func (r *reader) findStrays(lines []span) {
	for _, line := range lines {
		if stray.MatchString(line.text) {
			r.strays = append(r.strays, r.line(line.at))
		}
	}
}

// findUnclosed counts as strays the boxes in a code block or comment that runs to the file's end.
func (r *reader) findUnclosed(n ast.Node) {
	if lines := n.Lines(); lines.Len() > 0 && lines.At(lines.Len()-1).Stop == len(r.text) && !strings.Contains(r.text[r.start(len(r.starts)):], "-->") {
		r.findStrays(r.spans(n))
	}
}
