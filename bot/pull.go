package bot

import (
	"fmt"
	"slices"
	"strings"

	"fsd/bot/github"
	"fsd/loop"
)

// describe writes a pull request's text: the developer's summary, then one screen of what fsd saw for itself.
func (l *look) describe(t *task, e loop.Evidence) string {
	var warning, next string
	switch s := t.state; {
	case s.Action == loop.Stuck:
		warning = "> [!WARNING]\n> **Not ready:** " + inline(s.Reason, 500) + ". The work so far is kept here."
		next = nextRetry + " You can also push a fix of your own."
	case len(t.below) > 0:
		warning = "> [!NOTE]\n> This is built on " + refs(pullsOf(t.below)...) + ", and stays a draft until that has merged. The diff shows only this task."
		next = "Comment `/approve` to merge this in its turn, or `/approve stack` for those under it too. Or say what should change."
	default:
		next = "Comment `/approve` to merge " + short(s.Head) + ", or say what should change. Questions are welcome too."
	}
	rows := [][2]string{
		{"Tests", testsRow(e, l.p.Settings.Test.CI)},
		{"New tests", map[loop.Verdict]string{loop.Red: "✅ fail without the change", loop.Green: "⚠️ pass without the change too"}[e.Proof]},
		{"Review", reviewRow(t.state, e)},
		{"Weakened tests", warn(strings.Join(e.Weakened[:min(5, len(e.Weakened))], "; "))},
		{"Undoes", warn(strings.Join(e.Undone[:min(5, len(e.Undone))], ", "))},
		{"Protected paths", warn(loop.List(e.Protected, 5))},
		{"Dependencies", loop.List(e.Dependencies, 5)},
		{"Flaky", warn(loop.List(e.Flaky, 3))},
		{"Size", fmt.Sprintf("%s, +%d −%d", loop.Count(e.Files, "file"), e.Added, e.Deleted)},
		{"Cost", spending(t.Ledger)},
	}
	if e.Rerun {
		rows = slices.Insert(rows, 1, [2]string{"CI", "⚠️ a check failed, and was given a second run with no change"})
	}
	table := []string{"| Seen by fsd | at " + short(t.state.Head) + " |", "|---|---|"}
	for _, row := range rows {
		if row[1] != "" {
			table = append(table, "| "+row[0]+" | "+inline(row[1], 1000)+" |")
		}
	}
	return paragraphs(warning, inert(loop.Clip(e.Summary, 6000)), fmt.Sprintf("Closes #%d", t.issue.Number), strings.Join(table, "\n"), details(e), next, l.howToBeHeard())
}

func pullsOf(tasks []*task) []int {
	var numbers []int
	for _, t := range tasks {
		numbers = append(numbers, max(t.Pull, t.issue.Number))
	}
	return numbers
}

func warn(text string) string {
	if text == "" {
		return ""
	}
	return "⚠️ " + text
}

func testsRow(e loop.Evidence, ciIsGate bool) string {
	switch {
	case ciIsGate:
		return "the repository's own checks are the gate"
	case e.Untested:
		return "⚠️ **untested**: the project has no test command"
	case e.Gate == nil:
		return "none were run on this head"
	case !e.Gate.Passed():
		return "❌ " + loop.Code(e.Gate.Failed().Command) + " fails"
	}
	var commands []string
	for _, run := range e.Gate.Runs {
		commands = append(commands, run.Command)
	}
	return "✅ " + loop.List(slices.Compact(commands), 4)
}

func reviewRow(s loop.State, e loop.Evidence) string {
	row := "✅ no objection"
	switch {
	case e.Review == nil && s.Action != loop.Ready:
		return "not reviewed"
	case e.Review != nil && !e.Review.Approves():
		row = "❌ " + loop.Count(len(e.Review.Blocking()), "blocking finding") + " open"
	case e.Review != nil && len(e.Review.Findings) > 0:
		row += ", " + loop.Count(len(e.Review.Findings), "remark")
	}
	if len(e.Settled) > 0 {
		row += "; " + loop.Count(len(e.Settled), "earlier finding") + " dealt with"
	}
	return row
}

func details(e loop.Evidence) string {
	var findings []string
	add := func(state string, list []loop.Finding) {
		for _, f := range list {
			where := ""
			if f.Path != "" {
				where = loop.Code(fmt.Sprintf("%s:%d", f.Path, f.Line)) + " "
			}
			findings = append(findings, "**"+state+":** "+inline(where+f.Text, 500))
		}
	}
	add("Dealt with", e.Settled)
	if e.Review != nil {
		add(either(e.Review.Approves(), "Left as a remark", "Open"), e.Review.Findings)
	}
	text := paragraphs(runsText(e.Gate), bullets(findings, 30))
	if text == "" {
		return ""
	}
	return folded("What was run, and what the reviewer found", text)
}

// runsText lists the gate's commands, with the output of one that failed.
func runsText(gate *loop.GateResult) string {
	if gate == nil {
		return ""
	}
	var lines []string
	for _, run := range gate.Runs {
		lines = append(lines, fmt.Sprintf("%s %s in %s", inline(loop.Code(run.Command), 300), either(run.Passed, "passed", "failed"), duration(run.Took)))
	}
	if failed := gate.Failed(); failed != nil {
		return paragraphs(bullets(lines, 20), loop.Fence(inert(failed.Output)))
	}
	return bullets(lines, 20)
}

func reviewText(r *loop.Review) string {
	verdict := either(r.Approves(), "**The reviewer has no objection.**", "**The reviewer objects.**")
	return paragraphs(verdict, inert(loop.Clip(r.Summary, 4000)))
}

// verdicts returns fsd's two checks on a head, leaving out one that has not been made.
func verdicts(s loop.State, e loop.Evidence, ciIsGate bool) []github.NewCheck {
	ready := s.Action == loop.Ready
	var all []github.NewCheck
	test := github.NewCheck{Name: checkTest, Summary: paragraphs(inert(testsRow(e, ciIsGate)), runsText(e.Gate))}
	switch {
	case e.Gate != nil:
		test.Passed = e.Gate.Passed()
		test.Title = either(test.Passed, "The tests pass", "The tests fail")
		all = append(all, test)
	case ready:
		test.Neutral, test.Title = true, either(e.Untested, "Untested", "Nothing was run here")
		all = append(all, test)
	}
	switch {
	case e.Review != nil:
		title := either(e.Review.Approves(), "No objection", "The reviewer objects")
		all = append(all, github.NewCheck{Name: checkReview, Passed: e.Review.Approves(), Title: title, Summary: reviewText(e.Review)})
	case ready:
		all = append(all, github.NewCheck{Name: checkReview, Passed: true, Title: "No objection", Summary: "An earlier review of this same change stands."})
	}
	return all
}
