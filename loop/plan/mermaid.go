package plan

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// These keep a diagram readable, and under Mermaid's limits of 500 edges and 50,000 characters.
const (
	maxNodes = 60
	maxEdges = 400
	maxRunes = 60
)

// Mermaid draws the first open tasks as a flowchart, without the code fence.
// It returns "" if none is open.
func (g *Graph) Mermaid() string {
	var b strings.Builder
	var nodes []int
	shown := map[int]bool{}
	hidden := 0
	for n, t := range g.tasks {
		switch {
		case t.State != Open:
		case len(nodes) == maxNodes:
			hidden++
		default:
			nodes, shown[n] = append(nodes, n), true
			fmt.Fprintf(&b, "  t%d[\"%s\"]\n", n, mermaidText(t.Name()))
		}
	}
	if len(nodes) == 0 {
		return ""
	}
	edges := 0
	for i := 0; i < len(nodes); i++ {
		n := nodes[i]
		needs := append(g.reduce(g.needs[n]), g.stuck[n]...)
		slices.Sort(needs)
		for _, need := range slices.Compact(needs) {
			if need >= len(g.tasks) && !shown[need] {
				nodes, shown[need] = append(nodes, need), true
				fmt.Fprintf(&b, "  t%d((\"phase done\"))\n", need)
			}
			if shown[need] && edges < maxEdges {
				edges++
				fmt.Fprintf(&b, "  t%d --> t%d\n", need, n)
			}
		}
	}
	if hidden > 0 {
		fmt.Fprintf(&b, "  more[\"and %d more\"]\n", hidden)
	}
	return "flowchart TD\n" + b.String()
}

// mermaidText shortens a title, and writes as an entity all that Mermaid, HTML or Markdown could act on.
func mermaidText(title string) string {
	var b strings.Builder
	for i, r := range []rune(title) {
		switch {
		case i == maxRunes:
			return b.String() + "…"
		case !unicode.IsGraphic(r):
			b.WriteByte(' ')
		case !isWordBreak(r) || r > unicode.MaxASCII || strings.ContainsRune(" ,.-", r):
			b.WriteRune(r)
		default:
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
