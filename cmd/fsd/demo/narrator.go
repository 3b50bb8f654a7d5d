package demo

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"fsd/loop"
)

// The styles, as parameters of the terminal's SGR sequence.
const (
	plain  = ""
	bold   = "1"
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

const (
	width  = 79
	margin = 14 // holds the speaker's name
)

var voices = map[string]string{"fsd": cyan, "maintainer": yellow, "outsider": yellow}

// A narrator prints the story as a script: who, then what.
type narrator struct {
	out      io.Writer
	colour   bool
	chapters int
}

func (n *narrator) paint(style, text string) string {
	if !n.colour || style == plain {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// tell prints a paragraph.
func (n *narrator) tell(style, text string) {
	fmt.Fprintln(n.out, n.paint(style, ansi.Wordwrap(text, width, "")))
}

func (n *narrator) chapter(title string) {
	n.chapters++
	fmt.Fprintf(n.out, "\n%s\n", n.paint(bold, fmt.Sprintf("%d. %s", n.chapters, title)))
}

// does says what someone did.
func (n *narrator) does(who, style, format string, args ...any) {
	n.beside(who, "", style, fmt.Sprintf(format, args...))
}

// quote shows what someone wrote.
func (n *narrator) quote(who, style, text string) { n.beside(who, n.paint(faint, "│ "), style, text) }

func (n *narrator) beside(who, rule, style, text string) {
	for line := range strings.SplitSeq(ansi.Wordwrap(loop.Plain(strings.TrimSpace(text)), width-margin-2, ""), "\n") {
		fmt.Fprintf(n.out, "%s%s%s\n", n.paint(voices[who], fmt.Sprintf("   %-*s", margin-3, who)), rule, n.paint(style, line))
		who = ""
	}
}

var (
	hidden   = regexp.MustCompile(`(?s)<!--.*?-->|<details>.*?</details>|(?m)^(\|---[^\n]*|> \[!\w+\])$|^> |\*\*|` + "`")
	link     = regexp.MustCompile(`\[([^]]*)]\([^)]*\)`)
	tableRow = regexp.MustCompile(`^\| (.*?) \| (.*) \|$`)
)

// rendered returns the bot's Markdown much as GitHub shows it, less blank lines and what is folded away.
func rendered(markdown string) string {
	var lines []string
	for line := range strings.SplitSeq(link.ReplaceAllString(hidden.ReplaceAllString(markdown, ""), "$1"), "\n") {
		if row := tableRow.FindStringSubmatch(line); row != nil {
			line = fmt.Sprintf("  %-12s %s", row[1], row[2])
		}
		if strings.TrimSpace(line) != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

// linesWith returns the lines of text that hold part.
func linesWith(text, part string) (found string) {
	for line := range strings.Lines(text) {
		if strings.Contains(line, part) {
			found += line
		}
	}
	return found
}
