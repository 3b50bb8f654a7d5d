package local

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/store"
)

func TestEachTaskLandsAsOneCommitAfterThoseItNeeds(t *testing.T) {
	s := newStory(t, "a", "b", "c")
	s.cast(roles{planner: result(`{"after":{"1":[2,3]}}`), developer: `ls >"$FSD_TASK.txt"`})
	s.succeeds()
	s.equal("commits", s.git("rev-list", "--count", "HEAD"), "4")
	s.contains(s.read("a.txt"), "b.txt\nc.txt\n")
	s.equal("plan", s.read("PLAN.md"), "- [x] a\n- [x] b\n- [x] c\n")
	s.equal("status", s.status(), "")
	s.equal("agent calls", [3]int{s.steps(loop.KindConsult), s.steps(loop.KindDevelop), s.steps(loop.KindReview)}, [3]int{1, 3, 3})
	if c := s.card("c"); c.Stage != loop.StageDone || c.Position != 2 || c.Finished.IsZero() || c.ApprovedBy == "" {
		t.Errorf("card: %+v", c)
	}
	known, err := Known(s.Machine)
	if err != nil || len(known) != 1 || known[0].Database != s.folder.Place().Database {
		t.Errorf("Known = %v, %v", known, err)
	}

	s.write("PLAN.md", "- [x] a\n- [ ] b\n- [x] c\n")
	s.must(s.folder.Survey(t.Context()))
	s.equal("an unticked task", s.card("b").Stage, loop.StageQueued)
	s.succeeds()
	s.contains(s.read("b.txt"), "a.txt")
	s.equal("status", s.status(), "")
}

func TestTheLongestChainStartsFirstButTheTopOfThePlanBeforeIt(t *testing.T) {
	s := newStory(t, "top", "lone", "root", "leaf")
	s.Machine.Parallel = 2
	s.cast(roles{planner: result(`{"after":{"4":[3]}}`), developer: "await go"})
	s.start(RunOptions{})
	s.until("the start", func() bool { return s.card("root").Stage == loop.StageDeveloping })
	s.equal("top", s.card("top").Stage, loop.StageDeveloping)
	s.equal("lone", s.card("lone").Stage, loop.StageQueued)
	s.equal("what leaf waits for", strings.Join(s.card("leaf").After, ""), s.card("root").Task)
}

func TestConflictsGoBackToTheDeveloperOneAtATime(t *testing.T) {
	s := newStory(t, "a", "b", "c", "d")
	s.cast(roles{developer: `touch all; if grep -q '^<<<' all; then sed -i '/^[<=>]/d' all; else echo $FSD_TASK >>all; fi`})
	s.succeeds()
	s.equal("lines", len(strings.Fields(s.read("all"))), 4)
	s.equal("commits", s.git("rev-list", "--count", "HEAD"), "5")
	s.equal("developer calls", s.steps(loop.KindDevelop), 4+3)
}

func TestWhatLandsIsWhatWasTested(t *testing.T) {
	s := newStory(t, "a", "b")
	s.write("unit-test", "#!/bin/sh\n[ ! -e a.txt ] || [ ! -e b.txt ] || [ -e both ]\n")
	s.cast(roles{developer: writes + `; case $prompt in *"The tests failed"*) touch both;; esac`})
	s.succeeds()
	s.equal("the commit that brought both together", s.git("log", "--format=%h", "--", "both"), s.git("log", "-1", "--format=%h"))
	s.equal("commits", s.git("rev-list", "--count", "HEAD"), "3")
}

func TestTheFixRoundHearsTheTestsAndTheReviewer(t *testing.T) {
	s := newStory(t, "a")
	s.write("unit-test", "#!/bin/sh\n! grep -Hsn bad a.txt\n")
	s.cast(roles{
		developer: `case $prompt in *"be polite"*) echo please;; *"a.txt, around line 1"*) echo good;; *) echo bad;; esac >a.txt`,
		reviewer:  `if grep -q good a.txt; then ` + result(`{"verdict":"revise","findings":[{"text":"be polite"}]}`) + `; else ` + result(`{"verdict":"approve"}`) + `; fi`,
	})
	s.succeeds()
	s.equal("a.txt", s.read("a.txt"), "please\n")
	s.equal("rounds", s.card("a").Rounds, 2)
}

func TestThePlanIsTheSteeringWheel(t *testing.T) {
	s := newStory(t, "write the first file", "second", "dropped")
	s.Machine.Parallel = 1
	s.cast(roles{developer: "await go; " + writes})
	wait := s.start(RunOptions{})
	s.logged("awaiting go")
	s.write("PLAN.md", boxes("urgent", "write the first file now", "second")+"\n[More](plan-more.md)\n\n@STOP\n\n"+boxes("never"))
	s.write("plan-more.md", boxes("from a sub-plan"))
	s.until("the new task", func() bool { return s.card("from a sub-plan").Stage != "" })
	s.cue("go")
	if err := wait(); err == nil || !strings.Contains(err.Error(), "@STOP") {
		t.Errorf("the run ended with %v", err)
	}
	// The reworded task kept its slot and its work, and its developer was told.
	s.equal("order", s.landed(), "write the first file now, urgent, second, from a sub-plan")
	s.equal("the first call's work", s.read("write the first file.txt"), "done\n")
	s.equal("sub-plan", s.read("plan-more.md"), "- [x] from a sub-plan\n")
}

func TestPauseHoldsTheRunUntilItIsRemoved(t *testing.T) {
	s := newStory(t, "a")
	s.write("PAUSE", "")
	wait := s.start(RunOptions{})
	s.until("the pause", func() bool { return s.project().Paused })
	s.equal("calls", s.steps(loop.KindDevelop), 0)
	s.send(store.Message{Kind: loop.MessageGoal, Text: "b"})
	s.must(os.Remove(filepath.Join(s.Root, "PAUSE")))
	s.must(wait())
	s.contains(s.git("show", "HEAD:PLAN.md"), "## Added by fsd\n\n- [x] b")
	s.equal("status", s.status(), "")
}

func TestAQuestionHoldsUpOnlyItsOwnTask(t *testing.T) {
	s := newStory(t, "a", "b")
	s.Machine.Parallel = 1
	s.cast(roles{developer: `case $FSD_TASK$prompt in a*"The answer: Blue"*) echo blue >a.txt;; a*) ` +
		result(`{"outcome":"question","summary":"Which colour?\\n**Answer**: red"}`) + `;; *) ` + writes + "; " +
		result(`{"outcome":"changed","ideas":["Add a theme"]}`) + `;; esac`})
	s.fails("Which colour?")
	s.fails("Which colour?")
	s.equal("landed", s.landed(), "b")
	s.equal("times asked", strings.Count(s.read("QUESTIONS.md"), "### Q1 [DEVELOPER]: Which colour?"), 1)
	s.contains(s.read("IDEAS.md"), "- Add a theme\n")
	s.write("QUESTIONS.md", s.read("QUESTIONS.md")+"Blue\n")
	s.succeeds()
	s.equal("a.txt", s.read("a.txt"), "blue\n")
	s.equal("developer calls", s.steps(loop.KindDevelop), 3)
}

var approveFlag = regexp.MustCompile(`--approve (\w+)`)

func TestAFirstGateLandsAndOtherProtectedChangesWait(t *testing.T) {
	s := newStory(t, "plain", "gate", "loosen")
	s.git("rm", "-q", "unit-test")
	s.commit()
	s.cast(roles{planner: "true", tester: result(`{"verdict":"fail"}`), developer: `case $FSD_TASK in plain) ` + writes + `;; *) printf '#!/bin/sh\n: %s\n' $FSD_TASK >unit-test; chmod +x unit-test;; esac`})
	s.fails("it changes `unit-test`")
	s.equal("landed", s.landed(), "plain, gate")
	s.contains(s.card("plain").Reason, "untested")
	s.equal("needs", s.card("loosen").Needs, store.NeedsApproval)

	id := approveFlag.FindStringSubmatch(s.said())[1]
	s.contains(s.git("show", id), "+: loosen")
	s.git("commit", "-q", "--allow-empty", "-m", "The branch moves on")
	s.must(s.start(RunOptions{Approve: []string{id}})())
	s.equal("landed", s.landed(), "plain, gate, loosen")
}

func TestPlanModeBuildsNothingUntilTheApproachIsApproved(t *testing.T) {
	s := newStory(t, "a")
	s.Machine.Mode = config.ModePlan
	s.cast(roles{developer: writes + "; " + result(`{"outcome":"no_change","summary":"I would add a file."}`)})
	offers := make(chan Offer, 1)
	wait := s.start(RunOptions{Offer: func(o Offer) { offers <- o }})
	s.until("an offer", func() bool { return len(offers) > 0 })
	o := <-offers
	s.equal("approach", o.Approach, "I would add a file.")
	s.equal("landed", s.landed(), "")
	s.send(store.Message{Kind: MessageApprove, Task: o.Task, Text: o.ID})
	s.must(wait())
	s.equal("landed", s.landed(), "a")
}

func TestAGoalLeavesThePlanAlone(t *testing.T) {
	s := newStory(t, "not now")
	s.cast(roles{planner: "true"})
	s.must(s.start(RunOptions{Goal: "greet"})())
	s.equal("landed", s.landed(), "greet")
	s.equal("plan", s.read("PLAN.md"), boxes("not now"))
	s.equal("status", s.status(), "")
}

func TestFailedCriteriaBecomeTasksTwiceARun(t *testing.T) {
	s := newStory(t)
	s.write("PLAN.md", "- [x] a\n\n## Acceptance Criteria\n\n- [ ] It sings\n")
	s.commit()
	s.cast(roles{developer: "echo la >>song", tester: result(`{"verdict":"fail","summary":"It is mute.","tasks":["Sing"]}`)})
	s.fails("It is mute.")
	s.equal("landed", s.landed(), "Sing, Sing")
	s.equal("status", s.status(), "")
}

func TestARedBranchBecomesATask(t *testing.T) {
	s := newStory(t)
	s.write("PLAN.md", "- [x] a\n")
	s.write("a.txt", "bad\n")
	s.commit()
	s.cast(roles{developer: "echo good >a.txt"})
	s.succeeds()
	s.equal("landed", s.landed(), "Make the tests pass")
}

func TestTwoPlansOfOneRepositoryRunAtOnce(t *testing.T) {
	s := newStory(t, "a", "b")
	s.write("web/PLAN.md", boxes("c", "d"))
	s.commit()
	web := &story{TB: t, Options: s.Options}
	web.Dirs = []string{"web", "web/docs"}
	wait := web.start(RunOptions{})
	s.succeeds()
	web.must(wait())
	s.equal("commits", s.git("rev-list", "--count", "HEAD"), "6")
	s.equal("status", s.status(), "")
}

func TestMaxTimeEndsARun(t *testing.T) {
	s := newStory(t, "a")
	s.cast(roles{developer: "await never"})
	if err := s.start(RunOptions{MaxTime: lookEvery})(); err == nil || !strings.Contains(err.Error(), "time limit") {
		t.Errorf("the run ended with %v", err)
	}
}

func TestARetryOrAGoalRunsNothingElse(t *testing.T) {
	s := newStory(t, "stuck", "cut short", "not begun")
	s.Machine.Parallel = 1
	s.cast(roles{developer: `[ "$FSD_TASK" = stuck ] || await never`})
	ctx, interrupt := context.WithCancel(t.Context())
	f, ended := s.open(), make(chan error, 1)
	go func() { ended <- f.Run(ctx, RunOptions{}) }()
	s.logged("awaiting never")
	interrupt()
	<-ended

	s.cast(roles{})
	s.send(store.Message{Kind: loop.MessageSay, Task: s.card("not begun").Task, Text: "Later."})
	for _, step := range []struct {
		store.Message
		landed string
	}{
		{store.Message{Kind: loop.MessageRetry, Task: s.card("stuck").Task}, "stuck"},
		{store.Message{Kind: loop.MessageGoal, Text: "a goal"}, "stuck, a goal"},
		{store.Message{Kind: loop.MessageRun}, "stuck, a goal, cut short, not begun"},
	} {
		steps, err := f.Store().Steps(t.Context(), f.ID(), s.card("cut short").Task)
		s.must(err)
		s.equal("the call that was cut short ran again", slices.ContainsFunc(steps, func(step store.Step) bool { return step.State == store.Done }), false)
		s.send(step.Message)
		s.must(s.start(RunOptions{OnlyAsked: true})())
		s.equal("landed", s.landed(), step.landed)
	}
}

func TestTheDaysBudgetIsForAllTheMachinesProjects(t *testing.T) {
	s := newStory(t, "One")
	other, err := store.Open(t.Context(), Locate(s.Machine, t.TempDir(), nil).Database)
	s.must(err)
	step, _, err := other.AddStep(t.Context(), store.Step{Project: "other"}, nil)
	s.must(errors.Join(err, other.Meter(t.Context(), step.ID, store.Meter{Delta: store.Spend{Cost: s.Machine.Budget.Day}}), other.Close()))
	s.fails("today's budget")
}
