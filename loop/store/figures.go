package store

import (
	"context"
	"time"

	"fsd/loop/store/internal/db"
)

// Figures sum up how work has gone.
type Figures struct {
	Total Merges
	Days  []Merges // oldest first, without the days on which nothing merged
	Kinds []KindTime
}

// Merges sums up merged tasks.
type Merges struct {
	Day      string // the local date, as 2006-01-02
	Merged   int
	FirstTry int     // those that needed no fix round
	Cost     float64 // of them all
}

// CostEach returns the mean cost of a merged task.
func (m Merges) CostEach() float64 { return m.Cost / float64(max(m.Merged, 1)) }

// FirstTryRate returns the share, from 0 to 1, that needed no fix round.
func (m Merges) FirstTryRate() float64 { return float64(m.FirstTry) / float64(max(m.Merged, 1)) }

func (m *Merges) add(card db.FinishedCardsRow) {
	m.Merged++
	m.Cost += card.Cost
	if card.Rounds == 0 {
		m.FirstTry++
	}
}

// A KindTime is the time that the finished steps of one kind took together.
type KindTime struct {
	Kind  string
	Steps int
	Time  time.Duration
}

// Figures sums up a project, or all if it is "", since a time. A task has
// merged if its card is at the stage named merged, and has started and finished.
func (s *Store) Figures(ctx context.Context, project, merged string, since time.Time) (Figures, error) {
	var f Figures
	cards, err := s.read.FinishedCards(ctx, db.FinishedCardsParams{Project: project, Stage: merged, Since: millis(since)})
	if err != nil {
		return f, s.explain(err)
	}
	for _, card := range cards {
		if day := date(moment(card.Finished)); len(f.Days) == 0 || f.Days[len(f.Days)-1].Day != day {
			f.Days = append(f.Days, Merges{Day: day})
		}
		f.Days[len(f.Days)-1].add(card)
		f.Total.add(card)
	}
	kinds, err := s.read.TimeByKind(ctx, millis(since), project)
	f.Kinds = each(kinds, func(r db.TimeByKindRow) KindTime {
		return KindTime{r.Kind, int(r.Steps), time.Duration(r.Millis) * time.Millisecond}
	})
	return f, s.explain(err)
}
