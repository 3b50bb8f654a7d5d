package console

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/a-h/templ"

	"fsd/loop"
	"fsd/loop/store"
)

// The graph's measures, in pixels, and the most tasks that it draws.
const (
	nodeWidth, nodeHeight = 216, 72
	gapX, gapY            = 56, 14
	maxNodes              = 150
)

// A graph is a plan laid out so that each task stands right of those it waits for.
type graph struct {
	Nodes         []node
	Edges         []edge
	Width, Height int
	Hidden        int
}

type node struct {
	store.Card
	X, Y int
}

type edge struct {
	Path string
	Met  bool // the task that it leads from is done
}

func (s *Server) graph(r *http.Request, f *frame) (templ.Component, error) {
	f.Title, f.Place = f.Project.Name, "graph"
	cards, err := f.Project.db().Cards(r.Context(), f.Project.ID)
	return graphPage(f, countStages(cards), layOut(cards)), err
}

func layOut(all []store.Card) (g graph) {
	cards := all
	if len(cards) > maxNodes {
		cards = first(slices.DeleteFunc(slices.Clone(all), func(c store.Card) bool { return c.Stage == loop.StageDone }), maxNodes)
	}
	g.Hidden = len(all) - len(cards)
	unplaced := map[string]store.Card{}
	for _, c := range cards {
		unplaced[c.Task] = c
	}
	placed := map[string]node{}
	free := map[int]int{} // the next free Y at each X

	// place puts a task level with the last that it waits for, if there is room.
	// Taking it out of unplaced first ends any cycle.
	var place func(key string)
	place = func(key string) {
		c, ok := unplaced[key]
		if !ok {
			return
		}
		delete(unplaced, key)
		n := node{Card: c}
		var before []node
		for _, other := range c.After {
			place(other)
			if from, ok := placed[other]; ok {
				before = append(before, from)
				if x := from.X + nodeWidth + gapX; x > n.X {
					n.X, n.Y = x, from.Y
				}
			}
		}
		n.Y = max(n.Y, free[n.X])
		free[n.X] = n.Y + nodeHeight + gapY
		placed[key], g.Nodes = n, append(g.Nodes, n)
		g.Width, g.Height = max(g.Width, n.X+nodeWidth), max(g.Height, n.Y+nodeHeight)
		for _, from := range before {
			g.Edges = append(g.Edges, edge{curve(from, n), from.Stage == loop.StageDone})
		}
	}
	for _, c := range cards {
		place(c.Task)
	}
	return g
}

// curve runs level from one node, and bends in the gap before the other.
func curve(from, to node) string {
	y1, y2, bend := from.Y+nodeHeight/2, to.Y+nodeHeight/2, to.X-gapX/2
	return fmt.Sprintf("M%d %dH%dC%d %d %d %d %d %d", from.X+nodeWidth, y1, to.X-gapX, bend, y1, bend, y2, to.X-5, y2)
}
