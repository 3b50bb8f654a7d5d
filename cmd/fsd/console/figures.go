package console

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/a-h/templ"

	"fsd/loop"
	"fsd/loop/store"
)

// periods are the numbers of days that the figures may cover.
var periods = []int{7, 30, 90}

type figures struct {
	Days  []store.Merges // one for each day of the period
	Total store.Merges
	Kinds []store.KindTime
}

// The kinds of step that take time, in the order of a task's life.
var timedKinds = []string{loop.KindConsult, loop.KindDevelop, loop.KindTest, loop.KindReview}

func (s *Server) figures(r *http.Request, f *frame) (templ.Component, error) {
	f.Title, f.Place = "Figures", "figures"
	drivers := s.allDrivers()
	if f.Project.ID != "" {
		f.Place, drivers = "project figures", []Driver{f.Project.driver}
	}
	days, _ := strconv.Atoi(r.URL.Query().Get("days"))
	if !slices.Contains(periods, days) {
		days = 30
	}
	year, month, day := time.Now().Date()
	since := time.Date(year, month, day-days+1, 0, 0, 0, 0, time.Local)
	var all figures
	for i := range days {
		all.Days = append(all.Days, store.Merges{Day: since.AddDate(0, 0, i).Format(time.DateOnly)})
	}
	for _, kind := range timedKinds {
		all.Kinds = append(all.Kinds, store.KindTime{Kind: kind})
	}
	for _, d := range drivers {
		some, err := d.Store().Figures(r.Context(), f.Project.ID, loop.StageDone, since)
		if err != nil {
			return nil, err
		}
		all.add(some)
	}
	return figuresPage(f, all), nil
}

func (f *figures) add(some store.Figures) {
	for _, day := range some.Days {
		if i := slices.IndexFunc(f.Days, func(m store.Merges) bool { return m.Day == day.Day }); i >= 0 {
			for _, sum := range []*store.Merges{&f.Days[i], &f.Total} {
				sum.Merged, sum.FirstTry, sum.Cost = sum.Merged+day.Merged, sum.FirstTry+day.FirstTry, sum.Cost+day.Cost
			}
		}
	}
	for _, k := range some.Kinds {
		if i := slices.Index(timedKinds, k.Kind); i >= 0 {
			f.Kinds[i].Steps += k.Steps
			f.Kinds[i].Time += k.Time
		}
	}
}

func (f figures) totalTime() (sum time.Duration) {
	for _, k := range f.Kinds {
		sum += k.Time
	}
	return sum
}

// A plot is one measure, day by day.
type plot struct {
	Name, Tone, Note string
	Value            func(store.Merges) float64
	Format           func(float64) string
	Top              float64 // of the scale; 0 fits the data
}

var plots = []plot{
	{Name: "Tasks merged", Tone: "busy", Note: "in all", Value: func(m store.Merges) float64 { return float64(m.Merged) },
		Format: func(v float64) string { return fmt.Sprint(v) }},
	{Name: "Cost for each merged task", Tone: "warn", Note: "on average", Value: store.Merges.CostEach, Format: loop.Dollars},
	{Name: "First-try pass rate", Tone: "good", Note: "needed no fix round", Value: store.Merges.FirstTryRate, Top: 1,
		Format: func(v float64) string { return fmt.Sprintf("%.0f%%", 100*v) }},
}

// top returns the end of the scale: an even number, so that its middle is whole too.
func (p plot) top(days []store.Merges) float64 {
	highest := 0.01
	for _, day := range days {
		highest = max(highest, p.Value(day))
	}
	unit := 2 * math.Pow(10, math.Floor(math.Log10(highest/2)))
	if highest >= 1 {
		unit = max(unit, 2)
	}
	return cmp.Or(p.Top, math.Ceil(highest/unit)*unit)
}

func shortDate(day string) string {
	t, _ := time.Parse(time.DateOnly, day) // the store wrote it
	return t.Format("Jan 2")
}
