package proof

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"fsd/bot/github/standin"
)

// A conversation is what the App has said on one issue or pull request.
type conversation struct {
	status  string
	answers map[string]int // by the key of the remark
	once    map[string]int
	thumbs  map[string]bool // the comments that it has reacted to
}

func (j *judge) conversation(n int) conversation {
	c := conversation{answers: map[string]int{}, once: map[string]int{}, thumbs: map[string]bool{}}
	for _, said := range j.Repo.Comments(n) {
		c.thumbs[fmt.Sprint("i", said.ID)] = len(said.Reactions) > 0
		text, m := cutMark(said.Body)
		if m.Status != nil {
			c.status, m.Once = text, "the status"
		}
		for _, key := range m.To {
			c.answers[key]++
		}
		if m.Once != "" {
			c.once[m.Once]++
		}
	}
	return c
}

var (
	unfinished = regexp.MustCompile(`^\*\*(Developing|Checking|Landing)\.`)
	excused    = regexp.MustCompile(`lands after|quiet base`)
	listening  = regexp.MustCompile(`^\*\*(Ready|Landing)\.`)
)

// checkRest checks that a bot at rest has left nothing undone, and done nothing twice.
func (j *judge) checkRest() {
	all := map[int]conversation{}
	for n := 1; j.Repo.Issue(n).Number != 0; n++ {
		c := j.conversation(n)
		for _, times := range []map[string]int{c.answers, c.once} {
			for what, count := range times {
				if count > 1 {
					j.t.Errorf("nothing happens twice: #%d has %d comments for %s", n, count, what)
				}
			}
		}
		if all[n] = c; unfinished.MatchString(c.status) && !excused.MatchString(c.status) && (j.Repo.Issue(n).Open || j.Repo.Pull(n).Number == 0) {
			j.t.Errorf("nothing is lost: #%d rests at %q", n, c.status)
		}
	}
	for _, r := range j.remarks {
		j.checkReceipt(r, all)
	}
	open := map[int]int{}
	for _, p := range j.Repo.Pulls() {
		n := issueOf(p.HeadRef)
		if _, byPerson := j.reopened.Load(p.Number); p.Open && !byPerson {
			if open[n]++; open[n] > 1 {
				j.t.Errorf("nothing happens twice: #%d is a second pull request for #%d", p.Number, n)
			}
		}
	}
	for _, n := range j.unlucky {
		if all[n].once["broke "+j.Repo.Pull(n).MergeCommit] == 0 {
			j.t.Errorf("what merges was tested: #%d made main red, and fsd did not say so", n)
		}
	}
	j.checkPlan()
}

// checkReceipt checks that a writer's remark has been dealt with, and that an outsider's has not.
func (j *judge) checkReceipt(r *remark, all map[int]conversation) {
	c, pull := all[r.on], j.Repo.Pull(r.on)
	status := all[issueOf(pull.HeadRef)].status
	answered := c.answers[r.key] > 0
	// A person may have reopened a pull request that another has replaced.
	current := pull.Open && strings.Contains(status, fmt.Sprintf("\n#%d ", r.on))
	switch {
	case r.changed != never:
	case !r.byWriter:
		if (answered || c.thumbs[r.key]) && !strings.Contains(j.vouched, r.text) {
			j.t.Errorf("only writers steer it: it heeded %s", r.key)
		}
	case !j.isWriter(r.who) || answered:
	case strings.HasPrefix(r.text, "/fsd"):
		if !c.thumbs[r.key] {
			j.t.Errorf("nothing is lost: %s has no receipt", r.key)
		}
	case !current || !listening.MatchString(status):
	case r.text == "/approve":
		cancelled := slices.ContainsFunc(j.remarks, func(x *remark) bool { return x.on == r.on && x.id > r.id && x.text == "/approve cancel" })
		edited := !strings.Contains(pull.Body, "<!-- fsd:")
		if !cancelled && !edited && strings.HasPrefix(status, "**Ready.") && j.approves(r, r.on, []string{pull.Head}) {
			j.t.Errorf("nothing is lost: #%d is approved by %s, and waits for approval", r.on, r.key)
		}
	case r.verdict != "APPROVE" && !strings.HasPrefix(r.text, "/"):
		j.t.Errorf("nothing is lost: %s has no answer", r.key)
	}
}

// checkPlan checks that each open task has an issue, and that none has two that are open.
func (j *judge) checkPlan() {
	issues := j.Repo.Issues()
	if slices.ContainsFunc(issues, func(is standin.Issue) bool { return is.Open && is.HasLabel("fsd:paused-all") }) ||
		slices.ContainsFunc(j.openPulls(), func(p standin.Pull) bool { return p.HasLabel("fsd:paused-all") }) {
		return
	}
	for line := range strings.Lines(j.Repo.File("main", "PLAN.md")) {
		title, isOpen := strings.CutPrefix(strings.TrimSpace(line), "- [ ] ")
		filed, open := 0, 0
		for _, is := range issues {
			if _, m := cutMark(is.Body); m.Task != nil && m.Task.Title == title || m.Task == nil && strings.HasPrefix(title, is.Title) {
				_, byPerson := j.reopened.Load(is.Number)
				if filed++; is.Open && !byPerson {
					open++
				}
			}
		}
		if isOpen && (filed == 0 || open > 1) {
			j.t.Errorf("nothing is lost or happens twice: %q has %d issues, %d of them open", title, filed, open)
		}
	}
}
