package loop

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"fsd/config"
	"fsd/loop/plan"
)

// Evidence is what fsd itself knows of a task's head, for whoever must judge it.
type Evidence struct {
	// Title and Summary are the developer's words. All else was seen by fsd.
	Title, Summary string

	Files, Added, Deleted int

	Gate     *GateResult // nil if it has not run on this head
	Untested bool        // the project has no gate
	Flaky    []string    // commands that failed, then passed on the same tree
	Rerun    bool        // the repository's own checks were given a second run
	// Proof is Red if the change's tests fail without it, and Green if they pass all the same.
	Proof Verdict

	Review  *Review   // nil if there is none for this head
	Settled []Finding // blocking findings of earlier rounds

	Protected    []string // paths that only a person may approve changes to
	Weakened     []string // how tests were deleted, skipped or loosened
	Undone       []string // people's commits that it takes back
	Dependencies []string // manifests that changed

	Proposals
}

// Proposals is what developers suggest beyond their task.
type Proposals struct {
	FollowUps, Ideas []string
	Notes            []string // a megathinker's conclusions
	Skills           []Skill
}

// NeedsPerson says why a green gate and the reviewer's verdict cannot stand in for an approval, if they can't.
func (e Evidence) NeedsPerson() string {
	switch {
	case len(e.Protected) > 0:
		return "it changes " + List(e.Protected, 3)
	case len(e.Weakened) > 0:
		return "it weakens tests: " + e.Weakened[0]
	case len(e.Undone) > 0:
		return "it undoes " + e.Undone[0]
	}
	return ""
}

// Evidence gathers the evidence on a task's head, which must exist.
func (r *Runner) Evidence(ctx context.Context, p Project, t Task, s State) (Evidence, error) {
	e := Evidence{Title: t.Title, Proposals: s.Proposals()}
	e.readLog(s)
	found, _, err := r.foundGate(ctx, p)
	if err != nil {
		return e, err
	}
	trial, err := newTrial(ctx, p, Trial{Purpose: TestHead, Commit: s.Head, Footing: s.Footing, Found: found})
	if err != nil {
		return e, err
	}
	c := &cycle{history: s.history, r: r, p: p, t: t}
	_, step, err := c.tested(ctx, trial)
	if err != nil {
		return e, err
	}
	g := gateAt(ctx, p, p.Trunk, p.Settings.Test, found)
	e.Gate, e.Untested = step.Out.Gate, trial.Empty && len(g.commands) == 0 && !p.Settings.Test.CI
	for _, earlier := range c.steps {
		if earlier.Out.Gate != nil && earlier.In.Trial.Key == trial.Key && !earlier.passed() && step.passed() {
			e.Flaky = append(e.Flaky, earlier.Out.Gate.Failed().Command)
		}
	}
	if e.Undone, err = undone(ctx, p, s.Footing, s.Head); err != nil {
		return e, err
	}
	return e, e.readChange(ctx, p, s, g)
}

// Proposals returns what the task's developers suggested.
func (s State) Proposals() Proposals {
	var p Proposals
	for _, step := range s.history.steps {
		if !reported(step) {
			continue
		}
		report := step.Out.Report
		p.FollowUps, p.Ideas = addNew(p.FollowUps, report.FollowUps), addNew(p.Ideas, report.Ideas)
		if report.Notes != "" && step.In.Work.Role == config.Megathinker {
			p.Notes = append(p.Notes, report.Notes)
		}
		if skill := report.Skill; skill != nil && len(step.In.Work.Lessons) > 0 && skillID.MatchString(skill.ID) {
			p.Skills = append(p.Skills, *skill)
		}
	}
	return p
}

func addNew(list, more []string) []string {
	for _, item := range more {
		if item = Line(item, 200); item != "" && !slices.Contains(list, item) && len(list) < 10 {
			list = append(list, item)
		}
	}
	return list
}

func (e *Evidence) readLog(s State) {
	for _, step := range s.history.steps {
		current := slices.Contains(s.Same, step.In.Head)
		switch out := step.Out; {
		case reported(step) && out.Head != "" && !out.Report.asks():
			e.Title = cmp.Or(Line(out.Report.Title, 200), e.Title)
			// A later round's summary replaces the first only if it comes with a title, and so speaks of the whole.
			if e.Summary == "" || out.Report.Title != "" {
				e.Summary = out.Report.Summary
			}
		case out.Review != nil:
			if e.Review != nil {
				e.Settled, e.Review = append(e.Settled, e.Review.Blocking()...), nil
			}
			if current {
				e.Review = out.Review
			} else {
				e.Settled = append(e.Settled, out.Review.Blocking()...)
			}
		case out.Gate != nil && step.In.Purpose == TestProof && current:
			if e.Proof = Red; out.Gate.Passed() {
				e.Proof = Green
			}
		}
	}
	e.Rerun = slices.ContainsFunc(s.history.updates, func(m Merge) bool { return m.Theirs == "" })
}

func (e *Evidence) readChange(ctx context.Context, p Project, s State, g gate) error {
	changes, err := p.Mirror.Changes(ctx, s.Footing, s.Head)
	if err != nil {
		return err
	}
	before, after := filesAt(ctx, p, s.Footing), filesAt(ctx, p, s.Head)
	e.Files, e.Protected = len(changes), g.redefined(before, after)
	touchesTests := false
	for _, c := range changes {
		e.Added, e.Deleted = e.Added+c.Added, e.Deleted+c.Deleted
		if isProtected(c.Path) || slices.Contains(p.Plans, c.Path) && !slices.Equal(plan.Blank(before(c.Path)), plan.Blank(after(c.Path))) {
			e.Protected = append(e.Protected, c.Path)
		}
		if slices.Contains(manifests, path.Base(c.Path)) {
			e.Dependencies = append(e.Dependencies, c.Path)
		}
		touchesTests = touchesTests || isTest(c.Path) && before(c.Path) != nil
	}
	// A new unit-test would displace the project's usual commands.
	if now := unitTest(ctx, p, s.Head); len(g.commands) > 0 && len(p.Settings.Test.Commands) == 0 && (!g.runs("unit-test") || len(g.scripts) > 0) &&
		!slices.Equal(now, unitTest(ctx, p, s.Footing)) && !slices.ContainsFunc(e.Protected, func(f string) bool { return path.Base(f) == "unit-test" }) {
		e.Protected = append(e.Protected, "unit-test")
	}
	if !touchesTests {
		return nil
	}
	diff, _, err := p.Mirror.Diff(ctx, s.Footing, s.Head, maxScanned)
	for _, file := range splitDiff(diff) {
		if isTest(file.path) && before(file.path) != nil {
			e.Weakened = append(e.Weakened, weakening(file, after(file.path) == nil)...)
		}
	}
	return err
}

var (
	protected = regexp.MustCompile(`(?i)^(\.github/(workflows/|actions/|fsd\.ya?ml$|codeowners$|copilot-instructions\.md$)|skills/[^/]+/|\.(claude|codex|gemini|agents)/|\.mcp\.json$)|(^|/)(claude|agents|gemini)\.md$`)
	testPath  = regexp.MustCompile(`(?i)(^|/)(tests?|specs?|__tests__|testdata)/|(^|/)tests?([_.-][^/]*)?$|[_.-](test|spec)s?\.\w+$|(?-i:Tests?\.(java|kt|cs|php|swift)$)`)
	skips     = regexp.MustCompile(`\b[tb]\.Skip|\.(skip|only|todo)\b|\bx(it|describe|test)\(|@(unittest\.|pytest\.mark\.)(skip|xfail)|@(Disabled|Ignore)\b|#\[ignore|^//go:build ignore`)
	asserts   = regexp.MustCompile(`(?i)assert|expect|require\.|\bt\.(error|fatal)|\bwant\b|should|^\s*(func test|def test|it\(|test[ (]|\[ |grep )`)
)

// isProtected reports whether a path steers fsd, its agents or the repository's CI.
func isProtected(path string) bool { return protected.MatchString(path) }

func isTest(path string) bool { return testPath.MatchString(path) }

// weakening says how a change to an existing test file asks less of the code.
func weakening(file fileDiff, deleted bool) []string {
	count := func(lines []string, re *regexp.Regexp) int {
		return len(slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return !re.MatchString(line) }))
	}
	name := Code(file.path)
	if deleted {
		return []string{name + " is deleted"}
	}
	var ways []string
	if count(file.added, skips) > count(file.removed, skips) {
		ways = append(ways, name+" skips a test")
	}
	kept := map[string]bool{}
	for _, line := range file.added {
		kept[strings.Join(strings.Fields(line), "")] = true
	}
	gone := slices.DeleteFunc(slices.Clone(file.removed), func(line string) bool { return kept[strings.Join(strings.Fields(line), "")] })
	if n := count(gone, asserts); n > 0 {
		ways = append(ways, name+" has "+Count(n, "check")+" removed or changed")
	}
	return ways
}
