package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// graphOf gives each task its name for an id. Issue 9 is task z's.
func graphOf(t *testing.T, src string, order map[string][]string) *Graph {
	tasks := mustParse(t, src).Tasks
	for i := range tasks {
		tasks[i].ID = tasks[i].Name()
	}
	return NewGraph(tasks, order, func(n int) string { return map[int]string{9: "z"}[n] })
}

func TestNeeds(t *testing.T) {
	type order = map[string][]string
	for _, c := range []struct {
		name, src string
		order     order
		want      string
	}{
		{"no answer", "- [ ] a\n- [x] b\n- [~] c\n- [ ] d\n- [ ] e", nil, "d:a e:d"},
		{"independent", "- [ ] a\n- [ ] b", order{}, ""},
		{"a diamond, reduced", "- [ ] a\n- [ ] b\n- [ ] c\n- [ ] d", order{"b": {"a"}, "c": {"a", "gone"}, "d": {"a", "b", "c", "c"}}, "b:a c:a d:b,c"},
		{"the planner's cycle", "- [ ] a\n- [ ] b\n- [ ] c", order{"a": {"a", "b", "c"}, "b": {"a"}}, "a:c b:a"},
		{"phases", "## Phase 1\n- [ ] a\n- [ ] b\n- [ ] c\n## Phase 2\n- [x] d\n## Phase 3\n- [ ] e\n## Other\n- [ ] f", order{"b": {"a", "e"}}, "b:a e:b,c"},
		{"written beats planned", "- [ ] a (after #9)\n- [ ] z", order{"z": {"a"}}, "a:z"},
		{"written beats plan order", "- [ ] a (after #9)\n- [ ] z\n- [ ] b", nil, "a:z b:a"},
		{"written beats phases", "## Phase 1\n- [ ] a (after #9)\n- [ ] b\n## Phase 2\n- [ ] z", order{}, "a:z z:b"},
		{"written, of held and done tasks", "- [~] a (#1)\n- [x] b (#2)\n- [ ] c (after #1, #2, #3)", order{}, "c:a"},
	} {
		g := graphOf(t, c.src, c.order)
		var got []string
		for _, task := range g.tasks {
			if !g.Ready(task.ID) {
				got = append(got, task.ID+":"+strings.Join(g.Needs(task.ID), ","))
			}
		}
		if strings.Join(got, " ") != c.want || g.Err() != nil {
			t.Errorf("%s: got %q, %v; want %q", c.name, got, g.Err(), c.want)
		}
	}
}

func TestWrittenCycleIsNamedAndHoldsOnlyItself(t *testing.T) {
	g := graphOf(t, "- [ ] a (#1) (after #9)\n- [ ] z (after #1)\n- [ ] c", map[string][]string{})
	if err := g.Err(); err == nil || !strings.Contains(err.Error(), `"a" after "z" after "a"`) || g.Ready("a") || g.Ready("z") || !g.Ready("c") {
		t.Errorf("got %v, with needs %v and %v", err, g.needs, g.stuck)
	}
}

func TestEveryPlanWithoutAWrittenCycleRunsToItsEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tasks := make([]Task, rapid.IntRange(1, 10).Draw(t, "tasks"))
		order := map[string][]string{}
		anyTask := rapid.IntRange(0, len(tasks)-1)
		rank := rapid.SliceOfN(anyTask, len(tasks), len(tasks)).Draw(t, "rank")
		for i := range tasks {
			id := strconv.Itoa(i)
			after := slices.DeleteFunc(rapid.SliceOfN(anyTask, 0, 2).Draw(t, "after"), func(j int) bool { return rank[j] >= rank[i] })
			tasks[i] = Task{ID: id, State: Open, Phase: rapid.IntRange(0, 3).Draw(t, "phase"), After: after}
			order[id] = rapid.SliceOfN(rapid.Map(anyTask, strconv.Itoa), 0, 3).Draw(t, "planned")
		}
		for range tasks {
			g := NewGraph(tasks, order, strconv.Itoa)
			next := slices.IndexFunc(tasks, func(task Task) bool { return task.State == Open && len(g.Needs(task.ID)) == 0 })
			if next < 0 || slices.ContainsFunc(tasks[next].After, func(j int) bool { return tasks[j].State != Done }) {
				t.Fatalf("the next task is %d of %+v", next, tasks)
			}
			tasks[next].State = Done
		}
	})
}

func TestMermaid(t *testing.T) {
	got := graphOf(t, "## Phase 1\n- [ ] a\n- [x] b\n## Phase 2\n- [ ] \"] --> <b> %%{ ``` é", map[string][]string{}).Mermaid()
	want := `flowchart TD
  t0["a"]
  t2["#34;#93; --#62; #60;b#62; #37;#37;#123; #96;#96;#96; é"]
  t3(("phase done"))
  t3 --> t2
  t0 --> t3
`
	if got != want {
		t.Errorf("got\n%s", got)
	}
	if got := NewGraph(mustParse(t, largePlan(500, 0)).Tasks, nil, nil).Mermaid(); !strings.Contains(got, "and 440 more") {
		t.Errorf("a large plan gave\n%s", got)
	}
}

func BenchmarkNeeds(b *testing.B) {
	tasks := mustParse(b, largePlan(MaxTasks, 0)).Tasks
	for _, order := range []map[string][]string{nil, {}} {
		b.Run(fmt.Sprint("planned=", order != nil), func(b *testing.B) {
			for b.Loop() {
				g := NewGraph(tasks, order, nil)
				for _, task := range tasks {
					g.Needs(task.ID)
				}
			}
		})
	}
}
