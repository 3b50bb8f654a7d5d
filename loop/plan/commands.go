package plan

import (
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"
)

// A "Test Infrastructure" section also puts files, folders and frameworks in
// backticks, and commands that never end. Those would make the gate red for good.
var (
	testCommand = regexp.MustCompile(`^(?:(?:pytest|tox|nox|make|rspec|rake|jest|mocha|phpunit|ctest|tsc|mypy)$|\./[\w./-]*(?:test|check|lint)(?:s?|[\w-]*\.sh)$|(?:\w+=\S* )*(?:\./)?[a-z][\w./-]* +[^=\s])`)
	shell       = regexp.MustCompile(`^(?:(?:ba|z)?sh|shell)\b`)
	neverEnds   = regexp.MustCompile(`(?:--|:)(?:watch|watchAll|ui)(?:\s|$)| (?:dev|start|serve)$`)
)

const maxCommands = 50

func (r *reader) findCommands(line string) {
	for _, m := range codeSpan.FindAllStringSubmatch(line, maxCommands) {
		r.command(m[1])
	}
}

// commands takes the lines of a code block, if it is in the shell's language.
func (r *reader) commands(block *ast.FencedCodeBlock) {
	if block.Info != nil && !shell.MatchString(r.text[block.Info.Segment.Start:block.Info.Segment.Stop]) {
		return
	}
	for line := range strings.SplitSeq(strings.ReplaceAll(join(r.spans(block)), "\\\n", ""), "\n") {
		r.command(line)
	}
}

func (r *reader) command(text string) {
	text = strings.TrimPrefix(strings.TrimSpace(text), "$ ")
	found := r.plan.TestCommands
	if len(found) < maxCommands && testCommand.MatchString(text) && !neverEnds.MatchString(text) && !slices.Contains(found, text) {
		r.plan.TestCommands = append(found, text)
	}
}
