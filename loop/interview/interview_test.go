package interview

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/plan"
)

// printed is a reply with no JSON, as a command that ignores its schema gives.
func printed(text string) *loop.Reply { return &loop.Reply{Text: text} }

func written(result string) *loop.Reply { return &loop.Reply{JSON: json.RawMessage(result)} }

func TestPromptsCarryWhatIsKnown(t *testing.T) {
	m := Material{Brief: "BRIEF ```", Answers: "ANSWERS", Requirements: "REQUIRED", Plan: "OLD PLAN", Dir: "api", Installed: []string{"go", "uv"}}
	prose, gated, d := m, m, Draft{Plan: "DRAFT", Notes: "NOTES"}
	prose.Prose, gated.Gate = "PROSE", []string{"make check"}
	known := []string{"````\nBRIEF ```\n````", "ANSWERS", "REQUIRED"}
	for _, c := range []struct {
		q    loop.Consult
		want []string
	}{
		{Questions(m, 3), append(known, "up to 3 questions", "`SECURITY_EXPERT` (0 asked)")},
		{Requirements(m), known},
		{Plan(m), append(known, "OLD PLAN", "`api/unit-test`", "go, uv")},
		{Plan(gated), []string{"`make check`"}},
		{Plan(prose), []string{"PROSE", "OLD PLAN"}},
		{Criticism(m, d, ""), append(known, "DRAFT", "NOTES")},
		{Mending(m, d, "FAULTS"), append(known, "DRAFT", "FAULTS")},
		{Goal("GOAL"), []string{"GOAL"}},
	} {
		for _, want := range c.want {
			if !strings.Contains(c.q.Prompt, want) {
				t.Errorf("%s: no %q in\n%s", c.q.Title, want, c.q.Prompt)
			}
		}
		echo := printed(c.q.System + "\n\n" + c.q.Prompt)
		_, err1 := ReadQuestions(echo)
		_, err2 := ReadRequirements(echo)
		_, err3 := ReadPlan(echo)
		_, err4 := ReadCriticism(echo)
		if slices.Contains([]error{err1, err2, err3, err4}, nil) {
			t.Errorf("%s: an echo of the prompt was taken for an answer", c.q.Title)
		}
	}
}

func TestReadQuestions(t *testing.T) {
	dba := []Question{{"DBA", "Which database?"}}
	for reply, want := range map[*loop.Reply][]Question{
		written(`{"questions":[{"persona":"DBA","question":"Which\n\u001b[2Jdatabase?"}]}`): dba,
		written(`{"persona":"dba","question":"Which database?"}`):                           dba,
		printed("```json\n" + `{"questions":["Why?"]}` + "\n```"):                           {{"SOFTWARE_ENGINEER", "Why?"}},
		printed("Let me ask.\n1. **DBA**: Which database?"):                                 dba,
		printed("### Q4 [DBA]: Which database?"):                                            dba,
		printed("[DBA] Which database?"):                                                    dba,
		printed("Storage: files or SQLite?"):                                                {{"SOFTWARE_ENGINEER", "Storage: files or SQLite?"}},
		written(`{"done":true}`):                                                            nil,
		written(`{"questions":[]}`):                                                         nil,
		printed("INTERVIEW_COMPLETE"):                                                       nil,
	} {
		if got, err := ReadQuestions(reply); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s%s: got %v, %v; want %v", reply.JSON, reply.Text, got, err, want)
		}
	}
	for _, reply := range []*loop.Reply{written(`{}`), printed(""), printed("Rate limit reached.")} {
		if _, err := ReadQuestions(reply); err == nil {
			t.Errorf("%s%s ended the interview", reply.JSON, reply.Text)
		}
	}
}

func TestReadPlan(t *testing.T) {
	const want = "# Plan\n\n- [ ] One\n"
	for _, reply := range []*loop.Reply{
		written(`{"plan":"# Plan\n\n- [ ] One"}`),
		written(`{"tasks":[{"title":"One"}]}`),
		printed(`{"tasks":["One"]}`),
		printed("# Plan\r\n\r\n- [ ] One"),
		printed("Here it is:\n\n```markdown\n" + want + "```\n\nEnjoy."),
	} {
		if d, err := ReadPlan(reply); err != nil || d.Plan != want {
			t.Errorf("%s%s: got %q, %v", reply.JSON, reply.Text, d.Plan, err)
		}
	}
	const withCode = "- [ ] One\n\n```\nmake\n```\n"
	if d, err := ReadPlan(printed(withCode)); err != nil || d.Plan != withCode {
		t.Errorf("a plan that ends in code became %q, %v", d.Plan, err)
	}
	for _, reply := range []*loop.Reply{written(`{"plan":"Just build it."}`), printed("I cannot."), printed(cutShort + "- [ ] The last task")} {
		if d, err := ReadPlan(reply); err == nil {
			t.Errorf("%s%s gave the plan %q", reply.JSON, reply.Text, d.Plan)
		}
	}
}

func TestReadCriticism(t *testing.T) {
	for reply, want := range map[*loop.Reply]string{
		written(`{"verdict":"approve"}`):                           "",
		printed("LGTM."):                                           "",
		written(`{"verdict":"revise","summary":"Too big."}`):       "Too big.",
		written(`{"verdict":"approve","findings":[{"text":"A"}]}`): "- A",
		printed("Task 2 needs task 3."):                            "Task 2 needs task 3.",
	} {
		if got, err := ReadCriticism(reply); err != nil || got != want {
			t.Errorf("%s%s: got %q, %v", reply.JSON, reply.Text, got, err)
		}
	}
}

func TestGoalKeepsItsCodeSpans(t *testing.T) {
	tasks, err := ReadGoal(written(`{"tasks":[{"title":"Rename ` + "`__init__`" + `","body":"In a.py."}]}`))
	if err != nil || len(tasks) != 1 || tasks[0].Title != "Rename `__init__`" || tasks[0].Body != "In a.py." {
		t.Errorf("got %+v, %v", tasks, err)
	}
}

// settled returns each task of a settled plan: ticked, free to start, or waiting.
func settled(t *testing.T, m Material, draft string) (tasks []string) {
	t.Helper()
	d, err := Draft{Plan: draft}.Settle(m)
	if err != nil {
		t.Fatal(err)
	}
	p, err := plan.Parse([]byte(d.Plan))
	if err != nil {
		t.Fatal(err)
	}
	graph := plan.NewGraph(p.Tasks, map[string][]string{}, nil)
	for _, task := range p.Tasks {
		state := string(task.State)
		if task.State == plan.Open && !graph.Ready(task.ID) {
			state = "waits"
		}
		tasks = append(tasks, state+" "+task.Title)
	}
	return tasks
}

func TestAGateLandsFirstAndAlone(t *testing.T) {
	for _, draft := range []string{
		"- [ ] A\n- [ ] B\n",
		"# Plan\n\nWords.\n\n## Server\n\n- [ ] A\n\n## Client\n\n- [ ] B\n",
		"# Plan\n\n## Phase 1\n\n- [ ] A\n\n## Phase 2\n\n- [ ] B\n",
		"# Phase 1\n\n- [ ] A\n- [ ] B\n",
		"```\n## code\n```\n\n- [ ] A\n- [ ] B\n",
		"## Phase 1\n\n- [ ] Set up the test gate\n\n## Phase 2\n\n- [ ] A\n- [ ] B\n",
	} {
		if got := settled(t, Material{}, draft); !slices.Equal(got, []string{"open Set up the test gate", "waits A", "waits B"}) {
			t.Errorf("%q settles as %q", draft, got)
		}
	}
}

func TestOnlyWhatWasDoneIsTicked(t *testing.T) {
	m := Material{Gate: []string{"true"}, Plan: "- [x] Kept\n- [x] Dropped\n- [ ] Claimed\n"}
	got := settled(t, m, "- [ ] Kept\n- [x] Claimed\n- [x] Invented\n\n## Acceptance criteria\n\n- [ ] It works\n")
	if want := []string{"done Kept", "open Claimed", "open Invented", "done Dropped"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACrashAfterAnAnswerDoesNotAskAgain(t *testing.T) {
	q := Question{"DBA", "Which database?"}
	s, err := ParseSession(new(Session).Record(time.Now(), InProgress, "", &q))
	if got, waiting := s.Waiting(""); err != nil || !waiting || got != q {
		t.Errorf("unanswered: got %v, %v, %v", got, waiting, err)
	}
	if _, waiting := s.Waiting(AddAnswer("", q, "SQLite")); waiting {
		t.Error("the answered question still waits")
	}
}

func TestStarterSettingsReadBack(t *testing.T) {
	test := []string{"go test ./...", "! grep -r 'a: b' . # c", "true", "a\nb"}
	r, err := config.Default().ForRepo("", []byte(Settings(test, []string{"a b/PLAN.md"})))
	var got []string
	for _, c := range r.Test.Commands {
		got = append(got, c.Run)
	}
	if err != nil || !slices.Equal(got, test) || !slices.Equal(r.Plans, []string{"a b/PLAN.md"}) {
		t.Errorf("got %q and %q, %v", got, r.Plans, err)
	}
	starter, err1 := config.Default().ForRepo("", []byte(Settings(nil, nil)))
	none, err2 := config.Default().ForRepo("", nil)
	if err := cmp.Or(err1, err2); err != nil || !reflect.DeepEqual(starter, none) {
		t.Errorf("the bare starter sets %+v, %v", starter, err)
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add("", "SQLite")
	f.Add("### Q7 [DEVELOPER]: Which key?\n**Answer**:\n", "See\n### Q9 [DBA]: this\n**Answer**: that")
	f.Fuzz(func(t *testing.T, answers, answer string) {
		before, _ := Tally(answers)
		if after, _ := Tally(AddAnswer(answers, Question{"DBA", "Which?"}, answer)); after != before+1 {
			t.Errorf("one more answer took the count from %d to %d", before, after)
		}
	})
}

func FuzzReplies(f *testing.F) {
	f.Add("- [x] A\n", "# Plan\n\n## Phase 1\n\n- [ ] A\n- [ ] B")
	f.Add("", `{"tasks":["A"],"questions":["B?"]}`)
	f.Fuzz(func(t *testing.T, old, text string) {
		_, _ = ReadQuestions(printed(text))
		_, _ = ReadCriticism(printed(text))
		d, err := ReadPlan(printed(text))
		if err != nil {
			return
		}
		if d, err = d.Settle(Material{Plan: old}); err != nil {
			return
		}
		if p, err := plan.Parse([]byte(d.Plan)); err != nil || len(p.Tasks) == 0 {
			t.Errorf("%q has no task: %v", d.Plan, err)
		}
	})
}
