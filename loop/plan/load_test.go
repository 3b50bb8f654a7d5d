package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func readerOf(files map[string]string) func(string) ([]byte, error) {
	return func(path string) ([]byte, error) {
		if src, ok := files[path]; ok {
			return []byte(src), nil
		}
		return nil, fs.ErrNotExist
	}
}

func TestLoad(t *testing.T) {
	files := map[string]string{
		"docs/PLAN.md": "## Phase 1\n- [ ] Test\n- [ ] Accounts: see [here](plan-section1.md)\n- [ ] Fix typos in [it](plan-section1.md)\n" +
			"## Phase 2\n- [ ] [Write it](plan-missing.md)\n\nSee [a](README.md), [b](plan-old.md), [c](https://example.com/plan-1.md), [d](../../plan-up.md), `plan-section2.md`.\n" +
			"- [ ] Last\n## Backlog\n[Maybe](plans/3-more.md)",
		"docs/plan-section1.md": "[Back](plan-section1.md)\n## Step 1\n- [ ] Test\n",
		"docs/plan-section2.md": "- [ ] Test\n\n@STOP\n",
		"docs/plans/3-more.md":  "- [ ] More",
		"docs/README.md":        "- [ ] No", "docs/plan-old.md": "- [ ] No", "../plan-up.md": "- [ ] No",
	}
	p, err := Load("docs/PLAN.md", readerOf(files))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	ids := map[string]bool{}
	for _, task := range p.Tasks {
		got, ids[task.ID] = append(got, fmt.Sprintln(task.File, task.Title, task.State, task.Phase, task.Stopped)), true
	}
	want := `docs/PLAN.md Test open 1 false
docs/plan-section1.md Test open 1 false
docs/PLAN.md Fix typos in it open 1 false
docs/PLAN.md Write it open 2 false
docs/plan-section2.md Test open 2 false
docs/PLAN.md Last open 2 true
docs/plans/3-more.md More later 0 true
`
	if strings.Join(got, "") != want || len(ids) != len(got) {
		t.Fatalf("%d ids for\n%s", len(ids), strings.Join(got, ""))
	}
	if notes := strings.Join(p.Notes, "\n"); !strings.Contains(notes, "plan-missing.md, named on line 6") || !strings.Contains(notes, "outside the repository") {
		t.Errorf("notes: %s", notes)
	}
	if ticked, _ := Tick([]byte(files[p.Tasks[1].File]), p.Tasks[1].ID); !strings.Contains(string(ticked), "[x] Test") {
		t.Errorf("ticking in a sub-plan gave %q", ticked)
	}
}

func TestLoadFailsRatherThanLoseTasks(t *testing.T) {
	broken := errors.New("disk fault")
	_, err := Load("PLAN.md", func(path string) ([]byte, error) {
		if path == "PLAN.md" {
			return []byte("[a](plan-a.md)"), nil
		}
		return nil, broken
	})
	if !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	half := strings.Repeat("- [ ] a\n", MaxTasks/2+1)
	if _, err := Load("PLAN.md", readerOf(map[string]string{"PLAN.md": half + "\n[a](plan-a.md)", "plan-a.md": half})); !errors.Is(err, errTooManyTasks) {
		t.Errorf("got %v", err)
	}
}

func TestFind(t *testing.T) {
	folders := map[string][]string{"docs": {"brief.md"}, ".": {"BRIEF.md", "Plan.md", "PLAN.md", "PLAN.MD"}}
	for name, want := range map[string]string{"BRIEF.md": "docs/brief.md", "PLAN.md": "PLAN.md", "IDEAS.md": ""} {
		if got := Find(name, []string{"docs", "."}, func(dir string) []string { return slices.Clone(folders[dir]) }); got != want {
			t.Errorf("Find(%s) = %q, want %q", name, got, want)
		}
	}
}

func TestLoadTakesAsManySubPlansAsItsLimitSays(t *testing.T) {
	files := map[string]string{}
	for n := 1; n <= maxFiles+1; n++ {
		name := "plan-" + strconv.Itoa(n) + ".md"
		files[name] = "- [ ] a\n"
		files["PLAN.md"] += "[a](" + name + ")\n\n"
		if n < maxFiles {
			continue
		}
		if _, err := Load("PLAN.md", readerOf(files)); (err != nil) != (n > maxFiles) {
			t.Errorf("with %d sub-plans: %v", n, err)
		}
	}
}
