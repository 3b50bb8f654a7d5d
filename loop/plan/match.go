package plan

import (
	"cmp"
	"slices"
	"strings"
)

// Match follows tasks from one revision of a plan to the next. It returns, for
// each task of revised, its index in old, or -1 if it is new. Titles are
// enough; states, sections and bodies help where they are given.
//
// In doubt it pairs nothing: closing one issue and opening another does less
// harm than giving an issue, with its pull request, to different work.
func Match(old, revised []Task) []int {
	m := matcher{old: newSide(old), revised: newSide(revised)}
	m.pairSame()
	m.pairReworded()
	return m.revised.pair
}

type matcher struct{ old, revised side }

// side is one revision.
type side struct {
	tasks  []Task
	titles []string
	pair   []int // each task's index on the other side, or -1
}

func newSide(tasks []Task) side {
	s := side{tasks, make([]string, len(tasks)), slices.Repeat([]int{-1}, len(tasks))}
	for i, t := range tasks {
		s.titles[i] = normal(t.Title)
	}
	return s
}

func (m *matcher) join(o, r int) { m.old.pair[o], m.revised.pair[r] = r, o }

// pairSame pairs tasks that have the same title. Twins are told apart by what
// surrounds them, and otherwise keep their order.
func (m *matcher) pairSame() {
	section := func(s side, i int) string { return strings.Join(s.tasks[i].Section, "\n") }
	body := func(s side, i int) string { return s.tasks[i].Body }
	both := func(s side, i int) string { return section(s, i) + "\n" + body(s, i) }
	state := func(s side, i int) string { return string(s.tasks[i].State) }
	nothing := func(side, int) string { return "" }
	previous := func(s side, i int) string {
		if i == 0 {
			return ""
		}
		return s.titles[i-1]
	}
	twins := false
	m.pairBy(nothing, func(o, r int) bool {
		twins = twins || o*r > 1
		return o == 1 && r == 1
	})
	if !twins {
		return
	}
	for _, trait := range []func(side, int) string{both, section, body, nothing, state, previous} {
		m.pairBy(trait, func(o, r int) bool { return o == r })
	}
	m.pairBy(nothing, func(int, int) bool { return true })
}

// pairBy groups the unpaired tasks by title and a trait, and pairs in order the groups whose sizes fit.
func (m *matcher) pairBy(trait func(side, int) string, fit func(old, revised int) bool) {
	groups := map[[2]string][2][]int{}
	for n, s := range []side{m.old, m.revised} {
		for i, j := range s.pair {
			if j < 0 {
				key := [2]string{s.titles[i], trait(s, i)}
				g := groups[key]
				g[n] = append(g[n], i)
				groups[key] = g
			}
		}
	}
	for _, g := range groups {
		if fit(len(g[0]), len(g[1])) {
			for k := range min(len(g[0]), len(g[1])) {
				m.join(g[0][k], g[1][k])
			}
		}
	}
}

// reach bounds the old tasks that a new one is compared with, which keeps matching linear.
const reach = 4

// pairReworded compares each task that is left with those that stood where it
// stands, and with those that share its rarest word. The likeliest pairs go first.
func (m *matcher) pairReworded() {
	wordings := make([]wording, len(m.old.tasks))
	byWord := map[string][]int{}
	for o, r := range m.old.pair {
		if r < 0 {
			wordings[o] = newWording(m.old.titles[o], m.old.tasks[o].Body)
			for _, w := range wordings[o].words {
				byWord[w] = append(byWord[w], o)
			}
		}
	}
	type candidate struct {
		o, r  int
		score float64
	}
	var found []candidate
	for r, o := range m.revised.pair {
		if o >= 0 {
			continue
		}
		w := newWording(m.revised.titles[r], m.revised.tasks[r].Body)
		consider := func(o int, inPlace bool) {
			if m.old.tasks[o].State == Done && m.revised.tasks[r].State != Done {
				return
			}
			if score := likeness(wordings[o], w, inPlace); score > 0 {
				found = append(found, candidate{o, r, score})
			}
		}
		for _, o := range slices.Concat(m.beside(r, -1), m.beside(r, +1)) {
			consider(o, true)
		}
		var rarest []int
		for _, word := range w.words {
			if list := byWord[word]; len(list) > 0 && (rarest == nil || len(list) < len(rarest)) {
				rarest = list
			}
		}
		for _, o := range rarest[:min(len(rarest), 4*reach)] {
			consider(o, false)
		}
	}
	slices.SortStableFunc(found, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	for _, c := range found {
		if m.old.pair[c.o] < 0 && m.revised.pair[c.r] < 0 {
			m.join(c.o, c.r)
		}
	}
}

// beside returns the unpaired old tasks that stood next to the nearest paired
// neighbour of r, or the plan's edge, looking up (-1) or down (+1).
func (m *matcher) beside(r, step int) (old []int) {
	for n := r + step; (n-r)*step <= reach; n += step {
		var anchor int
		switch {
		case n < 0:
			anchor = -1
		case n == len(m.revised.pair):
			anchor = len(m.old.pair)
		case m.revised.pair[n] < 0:
			continue
		default:
			anchor = m.revised.pair[n]
		}
		for o := anchor - step; o >= 0 && o < len(m.old.pair) && m.old.pair[o] < 0 && len(old) < reach; o -= step {
			old = append(old, o)
		}
		break
	}
	return old
}
