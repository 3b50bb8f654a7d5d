package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fsd/loop/agent/scripted"
)

// The real programs must accept the interview's schemas, and go on with its conversation.
func TestPlanningOnRealEngines(t *testing.T) {
	for _, kind := range []string{"claude", "codex", "api"} {
		t.Run(kind, func(t *testing.T) {
			answer := func(result string) scripted.Script { return scripted.Steps(scripted.Answer(result)) }
			model := scripted.Start(t, answer(`{"questions":[{"persona":"DBA","question":"Which database?"}]}`).
				When("SQLite", answer(`{"done":true}`)).
				When("the interview is over. Write", answer(`{"requirements":"- R1 Keep notes."}`)).
				When("You are the planner", answer(`{"plan":"- [ ] Add the first test"}`)))
			env := newcomer(t, "node")
			dir := t.TempDir()
			if err := cmp.Or(os.WriteFile(filepath.Join(homeOf(env), "config.yml"), model.Settings(t, kind), 0o600),
				os.WriteFile(filepath.Join(dir, "BRIEF.md"), []byte("A notebook"), 0o600)); err != nil {
				t.Fatal(err)
			}
			for _, command := range []string{"interview", "create-plan"} {
				cmd := program(t, "fsd", command, "--fast")
				cmd.Dir, cmd.Env, cmd.Stdin = dir, env, strings.NewReader("SQLite\n")
				if out, err := cmd.CombinedOutput(); err != nil {
					t.Fatalf("fsd %s: %v\n%s", command, err, out)
				}
			}
			if plan, err := os.ReadFile(filepath.Join(dir, "PLAN.md")); string(plan) != "- [ ] Add the first test\n" {
				t.Errorf("the plan is %q, %v", plan, err)
			}
			resumed := false
			for _, c := range model.Seen() {
				resumed = resumed || len(c.Prompts) > 1 && strings.Contains(c.Prompt(), "The owner's answer to question 1")
			}
			if !resumed {
				t.Error("the second question began a new conversation")
			}
		})
	}
}
