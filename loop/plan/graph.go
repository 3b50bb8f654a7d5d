package plan

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// Graph says which tasks must wait for which. It is safe for concurrent use.
type Graph struct {
	tasks []Task
	index map[string]int
	// needs holds each node's prerequisites, and has no cycle. The nodes are the
	// tasks and then the ends of phases, which stand for all of a phase's tasks.
	needs  [][]int
	below  []big.Int     // a bit for each node that a node needs, however indirectly
	stuck  map[int][]int // the written prerequisites that close a cycle
	cycles []error
}

// NewGraph joins three orderings. Where they disagree the earlier one wins:
//
//   - a written "(after #12)", for which byIssue, if not nil, gives the task's id, or "";
//   - phases, each of which waits for the open tasks of those before it;
//   - order, the planner's answer, from a task's id to those that it needs.
//     If it is nil, the open tasks run in plan order, one at a time.
//
// Nothing waits for a done task, so mark merged tasks [Done]. Only a written
// "after" waits for a task that is held or for later.
func NewGraph(tasks []Task, order map[string][]string, byIssue func(number int) string) *Graph {
	g := &Graph{tasks: tasks, index: make(map[string]int, len(tasks)), needs: make([][]int, len(tasks)), stuck: map[int][]int{}}
	for i, t := range tasks {
		g.index[t.ID] = i
	}
	g.addWritten(byIssue)
	g.addPhases()
	if order == nil {
		g.addSequence()
	} else {
		g.addPlanned(order)
	}
	g.below = make([]big.Int, len(g.needs))
	for _, n := range g.sorted() {
		for _, need := range g.needs[n] {
			g.below[n].Or(&g.below[n], &g.below[need]).SetBit(&g.below[n], need, 1)
		}
	}
	return g
}

// Err names the tasks that were written to come after each other, if any.
// None of them is ever ready; the rest of the graph holds.
func (g *Graph) Err() error { return errors.Join(g.cycles...) }

// Ready reports whether a task waits for no other. It takes constant time.
func (g *Graph) Ready(id string) bool {
	n, ok := g.index[id]
	return ok && len(g.needs[n]) == 0 && len(g.stuck[n]) == 0
}

// Needs returns, in plan order, the ids of the unfinished tasks that a task
// waits for, less those that it already waits for through another.
func (g *Graph) Needs(id string) []string {
	n, ok := g.index[id]
	if !ok {
		return nil
	}
	var direct []int
	for _, need := range g.needs[n] {
		if need < len(g.tasks) {
			direct = append(direct, need)
		} else {
			direct = append(direct, g.needs[need]...)
		}
	}
	direct = append(g.reduce(direct), g.stuck[n]...)
	slices.Sort(direct)
	var ids []string
	for _, need := range slices.Compact(direct) {
		ids = append(ids, g.tasks[need].ID)
	}
	return ids
}

// reduce returns the nodes that none of the others needs.
func (g *Graph) reduce(nodes []int) []int {
	var covered big.Int
	for _, n := range nodes {
		covered.Or(&covered, &g.below[n])
	}
	return slices.DeleteFunc(slices.Clone(nodes), func(n int) bool { return covered.Bit(n) == 1 })
}

func (g *Graph) addWritten(byIssue func(int) string) {
	linked := map[int]string{}
	for _, t := range slices.Backward(g.tasks) {
		if t.Issue > 0 {
			linked[t.Issue] = t.ID
		}
	}
	visited := make([]bool, len(g.tasks))
	onPath := make([]bool, len(g.tasks))
	var path []int
	var visit func(n int)
	visit = func(n int) {
		if visited[n] || g.tasks[n].State == Done {
			return
		}
		visited[n], onPath[n], path = true, true, append(path, n)
		for _, issue := range g.tasks[n].After {
			id := linked[issue]
			if id == "" && byIssue != nil {
				id = byIssue(issue)
			}
			switch need, ok := g.index[id]; {
			case !ok || g.tasks[need].State == Done:
			case onPath[need]:
				g.stuck[n] = append(g.stuck[n], need)
				g.reportCycle(path[slices.Index(path, need):])
			default:
				g.needs[n] = append(g.needs[n], need)
				visit(need)
			}
		}
		onPath[n], path = false, path[:len(path)-1]
	}
	for n := range g.tasks {
		visit(n)
	}
}

func (g *Graph) reportCycle(cycle []int) {
	const most = 10
	if len(g.cycles) == most {
		return
	}
	var names []string
	for _, n := range cycle[:min(len(cycle), most)] {
		names = append(names, strconv.Quote(g.tasks[n].Name()))
	}
	if len(cycle) > most {
		names = append(names, fmt.Sprintf("%d more", len(cycle)-most))
	}
	g.cycles = append(g.cycles, fmt.Errorf(`tasks wait for each other, so none can start: %s; remove one "(after …)"`, strings.Join(append(names, names[0]), " after ")))
}

// addPhases makes each phase wait for the one before. A task written to come
// after one of a later phase moves to that phase.
func (g *Graph) addPhases() {
	phase := make([]int, len(g.tasks))
	members := map[int][]int{}
	for _, n := range g.sorted() {
		phase[n] = g.tasks[n].Phase
		for _, need := range g.needs[n] {
			phase[n] = max(phase[n], phase[need])
		}
		if g.tasks[n].State == Open && g.tasks[n].Phase > 0 {
			members[phase[n]] = append(members[phase[n]], n)
		}
	}
	phases := slices.Sorted(maps.Keys(members))
	for i := 1; i < len(phases); i++ {
		end := len(g.needs)
		g.needs = append(g.needs, members[phases[i-1]])
		for _, n := range members[phases[i]] {
			g.needs[n] = append(g.needs[n], end)
		}
	}
}

func (g *Graph) addSequence() {
	previous := -1
	for _, n := range g.sorted() {
		if g.isOpen(n) {
			if previous >= 0 {
				g.needs[n] = append(g.needs[n], previous)
			}
			previous = n
		}
	}
}

// addPlanned adds the planner's edges. Those that agree with the order so far
// can make no cycle; each of the others is checked.
func (g *Graph) addPlanned(order map[string][]string) {
	rank := make([]int, len(g.needs))
	for i, n := range g.sorted() {
		rank[n] = i
	}
	var against [][2]int
	for n, t := range g.tasks {
		for _, id := range order[t.ID] {
			switch need, ok := g.index[id]; {
			case !ok || !g.isOpen(n) || !g.isOpen(need):
			case rank[need] < rank[n]:
				g.needs[n] = append(g.needs[n], need)
			default:
				against = append(against, [2]int{n, need})
			}
		}
	}
	seen := make([]int, len(g.needs))
	for i, edge := range against {
		var closes func(n int) bool
		closes = func(n int) bool {
			if seen[n] == i+1 {
				return false
			}
			seen[n] = i + 1
			return n == edge[0] || slices.ContainsFunc(g.needs[n], closes)
		}
		if !closes(edge[1]) {
			g.needs[edge[0]] = append(g.needs[edge[0]], edge[1])
		}
	}
}

func (g *Graph) isOpen(n int) bool { return n < len(g.tasks) && g.tasks[n].State == Open }

// sorted returns the nodes in plan order, but each after those that it needs.
func (g *Graph) sorted() []int {
	order := make([]int, 0, len(g.needs))
	visited := make([]bool, len(g.needs))
	var visit func(n int)
	visit = func(n int) {
		if visited[n] {
			return
		}
		visited[n] = true
		for _, need := range g.needs[n] {
			visit(need)
		}
		order = append(order, n)
	}
	for n := range g.needs {
		visit(n)
	}
	return order
}
