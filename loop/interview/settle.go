package interview

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"fsd/loop"
	"fsd/loop/plan"
)

// script returns the path of the script that a project's first task writes, if it has no gate.
func (m Material) script() string { return path.Join(m.Dir, "unit-test") }

// Settle returns a new plan fit to take the place of [Material.Plan]. What was
// done is still there and ticked, nothing is ticked on the planner's word, and
// a project with no gate gets one from a first task that lands alone.
func (d Draft) Settle(m Material) (Draft, error) {
	was, is, err := parseBoth(m.Plan, d.Plan)
	if err != nil {
		return d, err
	}
	var claimed []string
	for i, j := range plan.Match(was.Tasks, is.Tasks) {
		// The owner's prose may say that something is done.
		if m.Prose == "" && (j < 0 || was.Tasks[j].State != plan.Done) {
			claimed = append(claimed, is.Tasks[i].ID)
		}
	}
	src, err := plan.Untick([]byte(d.Plan), claimed...)
	if err != nil {
		return d, err
	}
	if d.Plan, err = KeepDone(m.Plan, string(src)); err == nil && len(m.Gate) == 0 {
		d.Plan, err = withGate(d.Plan, m.script())
	}
	return d, err
}

// KeepDone returns a revised plan that has every done task of the old one, ticked.
func KeepDone(old, revised string) (string, error) {
	was, is, err := parseBoth(old, revised)
	if err != nil {
		return "", err
	}
	kept := map[int]bool{}
	for _, j := range plan.Match(was.Tasks, is.Tasks) {
		kept[j] = true
	}
	var lost strings.Builder
	for j, t := range was.Tasks {
		if t.State == plan.Done && !kept[j] {
			fmt.Fprintf(&lost, "- [x] %s\n", strings.Join(strings.Fields(t.Markdown), " "))
		}
	}
	if lost.Len() > 0 {
		revised += "\n## Done earlier\n\n" + lost.String()
	}
	src, err := plan.KeepTicks([]byte(old), []byte(revised))
	return string(src), err
}

func parseBoth(old, revised string) (was, is *plan.Plan, err error) {
	if was, err = plan.Parse([]byte(old)); err == nil {
		is, err = plan.Parse([]byte(revised))
	}
	return was, is, err
}

var (
	aboutTests = regexp.MustCompile(`(?i)test|gate`)
	subheading = regexp.MustCompile(`(?im)^(?:##+ |# +phase\b)`)
)

// withGate puts a task that sets up the tests before all others, unless the planner did.
func withGate(text, script string) (string, error) {
	p, err := plan.Parse([]byte(text))
	if err != nil || startsWithGate(p) {
		return text, err
	}
	task := "- [ ] Set up the test gate\n\n  Add the smallest skeleton that builds, one real test, and an executable script " + loop.Code(script) +
		" that runs from the repository's root, runs every test (those added later too) and exits 0 only if all pass.\n\n"
	if len(p.TestCommands) > 0 {
		task = "- [ ] Set up the test gate\n\n  Add the smallest skeleton that builds, and one real test, so that these commands pass: " +
			loop.List(p.TestCommands, len(p.TestCommands)) + ".\n\n"
	}
	section := "## Phase 0: Test gate\n\n" + task
	if !slices.ContainsFunc(p.Tasks, func(t plan.Task) bool { return t.Phase > 0 }) {
		section = "# Phase 0: Test gate\n\n" + task + "# Phase 1: The work\n\n" // at the first level, to hold whatever headings follow
	}
	at := len(strings.Join(strings.SplitAfter(text, "\n")[:p.Tasks[0].Line-1], ""))
	if heading := subheading.FindStringIndex(text[:at]); heading != nil {
		at = heading[0]
	}
	gated := text[:at] + section + text[at:]
	if p, err := plan.Parse([]byte(gated)); err != nil || !startsWithGate(p) {
		return section + text, nil
	}
	return gated, nil
}

// startsWithGate reports whether the first open task is about tests, and all others wait for it.
func startsWithGate(p *plan.Plan) bool {
	graph := plan.NewGraph(p.Tasks, map[string][]string{}, nil)
	ready := slices.DeleteFunc(slices.Clone(p.Tasks), func(t plan.Task) bool { return t.State != plan.Open || !graph.Ready(t.ID) })
	return len(ready) == 0 || len(ready) == 1 && aboutTests.MatchString(ready[0].Title+ready[0].Body)
}

// AddNotes returns CLAUDE-NOTES.md with a draft's notes at its end. What it holds stays.
func AddNotes(old, notes string) string {
	switch notes = strings.TrimSpace(notes); {
	case strings.Contains(old, notes):
		return old
	case strings.TrimSpace(old) == "":
		return notes + "\n"
	}
	return strings.TrimRight(old, "\n") + "\n\n" + notes + "\n"
}
