// Package plan reads and edits PLAN.md. It is pure: it touches no file and no clock.
//
// [Parse] reads one file, and [Load] a plan with its sub-plans. [Tick], [Untick]
// and [Add] edit a file and keep every other byte. [Match] follows tasks from
// one revision to the next, and [NewGraph] says which must wait for which.
// docs/plans.md has the rules as users read them.
package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// The limits of a plan, its sub-plans included.
const (
	MaxBytes = 5 << 20
	MaxTasks = 10_000
	maxLines = 250_000 // of one file
)

var (
	errTooLarge     = errors.New("the plan is larger than 5 MB; move finished work to another file")
	errTooManyTasks = errors.New("the plan has more than 10,000 tasks; move finished work to another file")
	errTooManyLines = errors.New("the plan has more than 250,000 lines; move finished work to another file")
)

// Plan is what fsd takes from a plan file.
type Plan struct {
	Tasks        []Task
	Criteria     []Criterion
	Notes        []string // sentences that say what was not taken, and why
	Links        []Link   // to sub-plans
	TestCommands []string // those of the "Test Infrastructure" section
	Stop         int      // the line of the file's first @STOP, or 0

	boxes []*box // every box, steps and criteria included, in the file's order
}

// A State says whether a task is to be worked on.
type State string

// The states of a task. Only an open task is ever started.
const (
	Open  State = "open"
	Done  State = "done"
	Held  State = "held"  // its box has a mark of unknown meaning
	Later State = "later" // struck through, or under a heading such as "Backlog"
)

// Task is one box of the plan, with what is nested under it.
type Task struct {
	// ID is unique in the plan and made of letters, digits and hyphens. Ticks,
	// spacing, case, emphasis and trailing references don't change it.
	// Rewording does: see [Match].
	ID       string
	Title    string // the first paragraph as plain text, on one line
	Markdown string // the same paragraph as written, with its links and code spans
	Body     string // Markdown, dedented
	State    State
	File     string   // set by Load
	Line     int      // of the box, from 1
	Section  []string // the headings above it, outermost first
	Phase    int      // which heading like "Phase 2" it is under, counted from 1; or 0
	Stopped  bool     // it stands below an @STOP
	Issue    int      // from a trailing "(#12)"
	After    []int    // from a trailing "(after #12, #13)"
}

// Name is the title without its trailing references.
func (t Task) Name() string {
	name, _, _ := references(t.Title)
	return name
}

// Criterion is a box that says when the work is good, rather than what to do.
type Criterion struct {
	Title string
	File  string // set by Load
	Line  int
	Done  bool
}

// Link is a place where the plan names a sub-plan.
type Link struct {
	Path string // relative to the file that holds the link
	Line int

	section []string
	phase   int
	state   State // what the link's place makes of the sub-plan's open tasks
	whole   bool  // the task on this line is nothing but the link
}

var (
	reference = regexp.MustCompile(`(?i)^\(\s*(?:(after):?\s*#\d{1,9}(?:(?:[\s,&]|and)*#\d{1,9})*|#\d{1,9})\s*\)$`)
	number    = regexp.MustCompile(`\d+`)
)

// references splits the trailing "(#12)" and "(after #12, #13)" off a title.
func references(title string) (name string, issue int, after []int) {
	for {
		rest := strings.TrimRight(title, ". ")
		open := strings.LastIndexByte(rest, '(')
		if open <= 0 || !strings.HasSuffix(rest, ")") {
			return title, issue, after
		}
		m := reference.FindStringSubmatch(rest[open:])
		if m == nil {
			return title, issue, after
		}
		for _, digits := range number.FindAllString(m[0], -1) {
			n, _ := strconv.Atoi(digits) // nine digits at most
			if m[1] != "" {
				after = append(after, n)
			} else if issue == 0 {
				issue = n
			}
		}
		title = strings.TrimSpace(rest[:open])
	}
}

// normal is the form in which two titles are the same task.
func normal(title string) string {
	name, _, _ := references(title)
	return strings.TrimRight(oneLine(strings.ToLower(norm.NFKC.String(name))), ".: ")
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

func hash(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:6])
}
