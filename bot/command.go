package bot

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// A command is /approve or /fsd at the start of a line of a comment.
type command struct {
	verb string // "approve", a word of verbs, or one of the two below
	arg  string // the rest of the line
}

const (
	verbSay     = "say"     // /fsd and a sentence, which is a correction
	verbUnknown = "unknown" // /fsd and one word that is no verb
)

var verbs = []string{"run", "plan", "interview", "retry", "pause", "resume", "stop", "status", "include", "allow", "deny", "help"}

// parseCommand returns a comment's first command outside quotes and code. A cancel anywhere comes first.
func parseCommand(body string) (first command) {
	if lower := strings.ToLower(body); !strings.Contains(lower, "/approve") && !strings.Contains(lower, "/fsd") {
		return first
	}
	src := []byte(body)
	doc := goldmark.DefaultParser().Parse(text.NewReader(src))
	_ = ast.Walk(doc, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // the walker never fails
		switch n := n.(type) {
		case *ast.Blockquote, *ast.CodeSpan, *ast.Link, *ast.Image:
			return ast.WalkSkipChildren, nil
		case *ast.Text:
			at := n.Segment.Start
			if !entering || !bytes.HasPrefix(src[at:], []byte("/")) || !opensLine(src[:at]) {
				break
			}
			line, _, _ := strings.Cut(body[at:], "\n")
			if c := readCommand(line); first.verb == "" || c.cancels() {
				first = c
			}
		}
		return ast.WalkContinue, nil
	})
	return first
}

func opensLine(before []byte) bool {
	before = bytes.TrimRight(before, " \t")
	return len(before) == 0 || before[len(before)-1] == '\n'
}

func readCommand(line string) command {
	words := strings.Fields(line)
	name := func(i int) string { return strings.ToLower(strings.TrimRight(words[i], ".,!:")) }
	switch {
	case name(0) == "/approve":
		return command{"approve", strings.ToLower(strings.Trim(strings.Join(words[1:], " "), "`.!"))}
	case name(0) != "/fsd":
		return command{}
	case len(words) == 1:
		return command{verb: "help"}
	}
	verb, arg := name(1), strings.Join(words[2:], " ")
	takesText := slices.Contains([]string{"plan", "interview", "include", "allow", "deny"}, verb)
	switch {
	case slices.Contains(verbs, verb) && (takesText || len(words) <= 3 || isThanks(arg)):
		return command{verb, arg}
	case len(words) == 2:
		return command{verbUnknown, words[1]}
	}
	return command{verb: verbSay} // "/fsd run the linter too" asks for no cycle
}

func (c command) cancels() bool { return c.verb == "approve" && strings.HasPrefix(c.arg, "cancel") }

var commitPrefix = regexp.MustCompile(`^[0-9a-f]{7,40}$`)

var thanks = strings.Fields(`thanks thank thx ty you very much so lgtm looks good great nice fine to me work job
	perfect awesome excellent cool cheers well done love it this that is ship please pls now a lot 1`)

// isThanks reports whether text only approves or thanks, or has no words at all.
func isThanks(text string) bool {
	words := strings.FieldsFunc(emojiName.ReplaceAllString(strings.ToLower(text), ""), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	return !strings.ContainsAny(text, "?👎") && !strings.Contains(text, "-1") &&
		!slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(thanks, word) })
}

var (
	emojiName = regexp.MustCompile(`:[a-z0-9_+]+:`)
	quoted    = regexp.MustCompile(`(?m)^ {0,3}>.*\n?`)
)

// withoutQuotes returns a comment less the quoted lines that drop accepts.
func withoutQuotes(body string, drop func(line string) bool) string {
	body = quoted.ReplaceAllStringFunc(body, func(line string) string {
		if drop(strings.Trim(line, "> \t\r\n")) {
			return ""
		}
		return line
	})
	return strings.TrimSpace(body)
}

// ownWords returns a writer's comment less what it quotes from the given remarks, for quoting is not vouching.
func ownWords(body string, outsiders []remark) string {
	return withoutQuotes(body, func(line string) bool {
		return slices.ContainsFunc(outsiders, func(r remark) bool { return strings.Contains(r.Body, line) })
	})
}
