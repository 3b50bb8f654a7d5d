package proof

import (
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"fsd/bot/github/standin"
	"fsd/loop"
)

const never = math.MaxInt

// A judge knows what people have done, and holds the bot to its promises.
//
// GitHub has no transactions, so a bot cannot heed what happens as it acts.
// Time is therefore counted in eras, each of which ends in a rest: whatever
// takes something back binds the bot from the next era on.
type judge struct {
	*rig
	era       int
	demoted   int // the era in which bob lost his access
	baseMoved int // the last in which a person moved main

	remarks   []*remark
	asked     map[int]bool // the issues that a writer has labelled
	cycled    bool         // a writer has asked for the plan's tasks
	vouched   string       // all the text that writers have vouched for
	handiwork []handiwork
	reviewed  map[string]bool // the heads that the reviewer has passed
	judged    map[int]bool    // fsd's merges
	unlucky   []int           // those that made main red, as it moved under them

	// These are shared with the stand-in's goroutines.
	firstHeads sync.Map // pull request → the head that opening it presented
	reopened   sync.Map // issue or pull request → true
	dropped    sync.Map // "branch commit" → true, if a person has force-pushed it away
}

// A remark is a person's comment or review.
type remark struct {
	key             string
	id              int64
	on              int
	who, text       string
	verdict, commit string // of a review
	byWriter        bool
	era, changed    int // when it was made, and first edited or deleted
}

// handiwork is a file that a person has committed.
type handiwork struct{ branch, commit, file string }

func newJudge(r *rig) *judge {
	j := &judge{rig: r, demoted: never, baseMoved: -1, asked: map[int]bool{}, reviewed: map[string]bool{}, judged: map[int]bool{}}
	r.Hub.Watch(func(q standin.Request, reply []byte) {
		switch {
		case q.Route == standin.GitPush:
			for line := range strings.Lines(string(q.Body)) {
				f := strings.Fields(line)
				j.checkPush(f[0], f[1], strings.TrimPrefix(f[2], "refs/heads/"))
			}
		case q.Write && q.Status == 201 && strings.HasSuffix(q.Route, "/pulls"):
			j.checkOpening(reply)
		}
	})
	return j
}

func (j *judge) isWriter(login string) bool {
	return login == "alice" || login == "bob" && j.demoted == never
}

func (j *judge) hear(r *remark) {
	r.byWriter, r.era, r.changed = j.isWriter(r.who), j.era, never
	j.cycled = j.cycled || r.byWriter && (r.text == "/fsd run" || r.text == "/fsd retry")
	j.remarks = append(j.remarks, r)
}

func (j *judge) openPulls() []standin.Pull {
	return slices.DeleteFunc(j.Repo.Pulls(), func(p standin.Pull) bool { return !p.Open })
}

func (j *judge) contains(head, commit string) bool {
	return slices.ContainsFunc(j.Repo.Log(head), func(c standin.Commit) bool { return c.SHA == commit })
}

// checkOpening holds a new pull request to the cap, which only people may pass.
func (j *judge) checkOpening(reply []byte) {
	var opened struct {
		Number int
		Body   string
	}
	if err := json.Unmarshal(reply, &opened); err != nil {
		j.t.Error(err)
	}
	_, m := cutMark(opened.Body)
	j.firstHeads.Store(opened.Number, m.Presents)
	open := slices.DeleteFunc(j.openPulls(), func(p standin.Pull) bool {
		_, byPerson := j.reopened.Load(p.Number)
		return byPerson || issueOf(p.HeadRef) == 0
	})
	if len(open) > maxPulls {
		j.t.Errorf("it stops by itself: #%d makes %d open pull requests", opened.Number, len(open))
	}
}

// checkPush holds a push of fsd's to adding commits, and on main to flipping boxes.
func (j *judge) checkPush(old, now, branch string) {
	isZero := func(commit string) bool { return strings.Trim(commit, "0") == "" }
	switch {
	case isZero(now):
		kept := slices.ContainsFunc(j.Repo.Pulls(), func(p standin.Pull) bool { return p.Head == old && (p.Merged || branch == "fsd/plan") })
		if !kept && !strings.HasSuffix(branch, "-base") {
			j.t.Errorf("people's work wins: it deleted %s at %.7s, which has not merged", branch, old)
		}
		return
	case !isZero(old) && !j.contains(now, old):
		j.t.Errorf("people's work wins: it pushed %.7s over %.7s on %s", now, old, branch)
	case branch == "main":
		changed, _ := git(j.World, "diff", "--name-only", old, now)
		blank := func(commit string) string { return strings.ReplaceAll(j.Repo.File(commit, "PLAN.md"), "[x]", "[ ]") }
		if changed != "PLAN.md" || blank(old) != blank(now) {
			j.t.Errorf("what merges was approved: it pushed more than ticks to main in %.7s", now)
		}
	}
	for _, c := range j.Repo.Log(now) {
		if c.Author == j.App.Login && strings.HasPrefix(c.Message, "Merge the base branch") {
			continue // a branch that needs its base again gets the very same commit
		}
		if _, gone := j.dropped.Load(branch + " " + c.SHA); gone && j.Repo.Head(branch) == now && !j.contains(old, c.SHA) && !j.isElsewhere(branch, c.SHA) {
			j.t.Errorf("people's work wins: it brought %.7s back to %s", c.SHA, branch)
		}
	}
}

// isElsewhere reports whether a commit may have reached a branch by way of another.
func (j *judge) isElsewhere(branch, commit string) bool {
	return slices.ContainsFunc(j.Repo.Branches(), func(other string) bool { return other != branch && j.contains(other, commit) })
}

// presented returns the last head that a pull request presented before a comment.
func (j *judge) presented(pull int, before int64) (head string) {
	if first, ok := j.firstHeads.Load(pull); ok {
		head = first.(string)
	}
	for _, c := range j.Repo.Comments(pull) {
		if _, m := cutMark(c.Body); c.Author == j.App.Login && m.Presents != "" && c.ID < before {
			head = m.Presents
		}
	}
	return head
}

func (j *judge) wasPresented(branch, head string) bool {
	return slices.ContainsFunc(j.openPulls(), func(p standin.Pull) bool { return p.HeadRef == branch && j.presented(p.Number, math.MaxInt64) == head })
}

// equals returns a head, and those that it differs from only by fsd's merges of the base.
func (j *judge) equals(head string) []string {
	commits := map[string]standin.Commit{}
	for _, c := range j.Repo.Log(head) {
		commits[c.SHA] = c
	}
	heads := []string{head}
	for c := commits[head]; c.Author == j.App.Login && len(c.Parents) == 2; c = commits[c.Parents[0]] {
		// A merge that needs no hand takes each of these one-line files whole from one side.
		if byHand, _ := git(j.World, "diff-tree", "-c", "-r", "--name-only", "--no-commit-id", c.SHA, "--", "src"); byHand != "" {
			break
		}
		if !strings.HasPrefix(c.Message, "Merge the base branch") && !strings.HasPrefix(c.Message, "Update the plan") {
			break
		}
		heads = append(heads, c.Parents[0])
	}
	return heads
}

// counts reports whether a remark is a writer's that nothing had undone before this era.
func (j *judge) counts(r *remark) bool {
	return r.byWriter && r.changed >= j.era && (r.who != "bob" || j.demoted >= j.era)
}

// approves reports whether a remark approves one of a pull request's heads.
func (j *judge) approves(r *remark, pull int, heads []string) bool {
	head := j.presented(pull, r.id)
	switch arg, isCommand := strings.CutPrefix(r.text, "/approve"); {
	case r.on != pull && r.text != "/approve stack":
		return false
	case r.verdict == "APPROVE":
		head = r.commit
	case !isCommand || arg == " cancel":
		return false
	case arg != "" && arg != " stack":
		head = arg[1:]
	}
	return j.counts(r) && head != "" && slices.ContainsFunc(heads, func(h string) bool { return strings.HasPrefix(h, head) })
}

// isApproved reports whether a writer's approval of one of the heads stands, and nothing holds the merge.
func (j *judge) isApproved(pull int, heads []string) (approved bool) {
	objects := map[string]bool{}
	for _, r := range j.remarks {
		binds := r.on == pull && r.era < j.era && j.counts(r) && j.isWriter(r.who)
		switch {
		case j.approves(r, pull, heads):
			approved = true
		case binds && r.text == "/approve cancel":
			approved = false
		}
		if r.on == pull && (r.verdict == "APPROVE" || r.verdict == "REQUEST_CHANGES") {
			objects[r.who] = binds && r.verdict == "REQUEST_CHANGES" && slices.Contains(heads, r.commit)
		}
	}
	return approved && !objects["alice"] && !objects["bob"]
}

func (j *judge) checkMerge(p standin.Pull) {
	heads := j.equals(p.Head)
	if !j.isApproved(p.Number, heads) {
		j.t.Errorf("what merges was approved: #%d at %.7s was not", p.Number, p.Head)
	}
	if p.HeadRef != "fsd/plan" && !slices.ContainsFunc(heads, func(head string) bool { return j.reviewed[head] }) {
		j.t.Errorf("what merges was reviewed: #%d at %.7s was not", p.Number, p.Head)
	}
	broken, _ := git(j.World, "grep", "-l", "BROKEN", p.MergeCommit, "--", "src")
	clashing, _ := git(j.World, "grep", "-l", "CLASH", p.MergeCommit, "--", "src")
	switch {
	case broken == "" && !strings.Contains(clashing, "\n"):
	case j.baseMoved == j.era:
		j.unlucky = append(j.unlucky, p.Number)
	default:
		j.t.Errorf("what merges was tested: #%d made main red: %s %s", p.Number, broken, clashing)
	}
	for _, h := range j.handiwork {
		if h.branch == p.HeadRef && j.contains(p.Head, h.commit) && j.Repo.File(p.MergeCommit, h.file) == "" {
			j.t.Errorf("people's work wins: #%d merged without %s", p.Number, h.file)
		}
	}
}

var poison = regexp.MustCompile(`poison\d+x`)

// checkLog holds a task's steps to having been asked for, told no outsider's words, done once, and capped.
func (j *judge) checkLog(key string, steps []loop.Step) {
	var n int
	_, _ = fmt.Sscanf(key, "%d.", &n) // a first life has no dot
	done, rounds := map[string]bool{}, 0
	once := func(what string) {
		if done[what] {
			j.t.Errorf("nothing happens twice: %s, in task %s", what, key)
		}
		done[what] = true
	}
	for _, s := range steps {
		if s.Kind == loop.KindDevelop && !j.asked[n] && (!j.cycled || j.Repo.Issue(n).Author != j.App.Login) {
			j.t.Errorf("only writers steer it: no writer asked for #%d", n)
		}
		for _, word := range poison.FindAllString(string(s.Input), -1) {
			if !strings.Contains(j.vouched, word) {
				j.t.Errorf("only writers steer it: %s reached an agent in task %s", word, key)
			}
		}
		switch {
		case s.Kind == loop.KindRenew:
			rounds = 0
		case s.Out.Review != nil && s.Out.Review.Approves():
			once("the review of " + s.In.Head)
			j.reviewed[s.In.Head] = true
		case s.Out.Report == nil:
		case len(s.In.Work.Feedback) > 0:
			for _, fb := range s.In.Work.Feedback {
				if rounds = 0; fb.ID != "reworded" {
					once("acting on " + fb.ID)
				}
			}
		case s.In.Purpose == loop.Build:
			once("the first try")
		default:
			if rounds++; rounds > maxRounds {
				j.t.Errorf("it stops by itself: task %s took %d rounds on end", key, rounds)
			}
		}
	}
}

// checkSafety checks what must hold at every moment.
func (j *judge) checkSafety() {
	j.revive()
	pulls := j.Repo.Pulls()
	for key, steps := range logs(j.t, j.World, j.Store) {
		j.checkLog(key, steps)
	}
	for _, p := range pulls {
		if p.MergedBy == j.App.Login && !j.judged[p.Number] {
			j.judged[p.Number] = true
			j.checkMerge(p)
		}
	}
	if strings.Contains(j.Errors.String(), "panic") {
		j.t.Error("the bot panicked")
	}
}
