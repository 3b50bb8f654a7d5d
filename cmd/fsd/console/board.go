package console

import (
	"net/http"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"fsd/loop"
	"fsd/loop/store"
)

// maxColumn is the most cards in a column, until all are asked for.
const maxColumn = 40

// A column of the board holds the tasks in some stages.
type column struct {
	Name, Tone, Empty string
	Stages            []string
}

var columns = []column{
	{"Queued", "idle", "Nothing is queued.", []string{loop.StageQueued}},
	{"Working", "busy", "No agent is at work.", []string{loop.StageDeveloping, loop.StageChecking, loop.StageLanding}},
	{"Waiting", "warn", "Nothing is waiting.", []string{loop.StageWaiting, loop.StageReady, loop.StageStuck, loop.StageStopped, loop.StagePaused}},
	{"Done", "good", "Nothing has merged yet.", []string{loop.StageDone}},
}

// cards returns the column's cards: in plan order, or the latest first once they are done.
func (col column) cards(all []store.Card) (cards []store.Card) {
	for _, c := range all {
		if slices.Contains(col.Stages, c.Stage) {
			cards = append(cards, c)
		}
	}
	if slices.Contains(col.Stages, loop.StageDone) {
		slices.SortStableFunc(cards, func(a, b store.Card) int { return b.Finished.Compare(a.Finished) })
	}
	return cards
}

// stages counts tasks by stage.
type stages map[string]int

func countStages(cards []store.Card) stages {
	counts := stages{}
	for _, c := range cards {
		counts[c.Stage]++
	}
	return counts
}

func (s stages) total() (n int) {
	for _, count := range s {
		n += count
	}
	return n
}

// A band is one colour's stretch of a progress bar, as shares of its length.
type band struct {
	Tone        string
	From, Share float64
}

func (s stages) bands() (bands []band) {
	var from float64
	for _, col := range slices.Backward(columns) {
		var share float64
		for _, stage := range col.Stages {
			share += float64(s[stage]) / float64(max(1, s.total()))
		}
		bands = append(bands, band{col.Tone, from, share})
		from += share
	}
	return bands
}

// tone is the colour of a task.
func tone(c store.Card) string {
	switch {
	case c.Stage == loop.StageStuck:
		return "bad"
	case c.Needs != "":
		return "warn"
	case c.Stage == loop.StageStopped, c.Stage == loop.StagePaused:
		return "idle"
	}
	for _, col := range columns {
		if slices.Contains(col.Stages, c.Stage) {
			return col.Tone
		}
	}
	return "idle"
}

// brief leaves out of a reason the commands that a terminal would need.
func brief(reason string) string {
	reason, _, _ = strings.Cut(reason, "; `")
	return reason
}

// standing is a task's stage or, if it needs a person, what for.
func standing(c store.Card) string {
	if c.Needs == "" || c.Needs == store.NeedsHelp {
		return loop.Capital(c.Stage)
	}
	return "Needs " + c.Needs
}

func (s *Server) board(r *http.Request, f *frame) (templ.Component, error) {
	f.Title, f.Place = f.Project.Name, "board"
	if idle, ok := f.Project.driver.(*folder); ok && !streaming(r) {
		s.background(idle.survey) // the plan may have been edited since
	}
	cards, err := f.Project.db().Cards(r.Context(), f.Project.ID)
	limit := maxColumn
	if r.URL.Query().Has("all") {
		limit = len(cards)
	}
	return boardPage(f, cards, limit), err
}
