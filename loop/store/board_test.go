package store

import (
	"encoding/json"
	"errors"
	"sync/atomic"
	"testing"
	"time"
)

func TestTheFirstAnswerWins(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ctx := node(t, target), t.Context()
		step := addStep(t, s, Step{Project: "p", Task: "t"}).ID
		must(s.StartStep(ctx, step))
		r := must(s.Ask(ctx, Request{Project: "p", Task: "t", Step: step, Kind: "run", Title: "make", Detail: "all"}))
		equal(t, "open", must(s.Requests(ctx, "", "")), []Request{r})
		equal(t, "open elsewhere", must(s.Requests(ctx, "p", "u")), nil)
		if _, err := s.Answer(ctx, r.ID, "maybe", "ada"); err == nil {
			t.Error("took maybe for an answer")
		}
		equal(t, "first", []bool{must(s.Answer(ctx, r.ID, AllowTask, "ada")), must(s.Answer(ctx, r.ID, Deny, "bob"))}, []bool{true, false})
		r.Answer, r.By = AllowTask, "ada"
		equal(t, "answered", must(s.Request(ctx, r.ID)), r)
		equal(t, "allowed", []bool{
			must(s.Allowed(ctx, "p", "t", "run", "make")), must(s.Allowed(ctx, "p", "u", "run", "make")), must(s.Allowed(ctx, "p", "t", "run", "rm")),
		}, []bool{true, false, false})

		must(s.Ask(ctx, Request{Project: "p", Task: "t", Step: step}))
		must(s.StartStep(ctx, step))
		equal(t, "open after a restart", must(s.Requests(ctx, "", "")), nil)
	})
}

func TestMessagesAndNotes(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ctx := node(t, target), t.Context()
		first := must(s.Send(ctx, Message{Project: "p", Kind: "stop"}))
		second := must(s.Send(ctx, Message{Project: "p", Task: "t", Kind: "say", Text: "'; \x00\xff", By: "ada"}))
		second.Text = "'; \uFFFD\uFFFD"
		equal(t, "messages", must(s.Messages(ctx, "p")), []Message{first, second})
		check(t, s.DeleteMessage(ctx, first.ID))
		equal(t, "left", must(s.Messages(ctx, "")), []Message{second})

		for i, key := range []string{"é_/a", "é_/a", "é_/b", "éx/c", "É_/d"} {
			check(t, s.Put(ctx, "p", key, i))
		}
		check(t, s.Delete(ctx, "p", "é_/b"))
		equal(t, "list", must(s.List(ctx, "p", "é_/")), map[string]json.RawMessage{"é_/a": []byte("1")})
		var n int
		equal(t, "found", []bool{must(s.Get(ctx, "p", "éx/c", &n)), must(s.Get(ctx, "other", "é_/a", &n))}, []bool{true, false})
		equal(t, "value", n, 3)
	})
}

func TestCardsAndFigures(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ctx := node(t, target), t.Context()
		noon := time.Date(2027, 1, 2, 12, 0, 0, 0, time.Local)
		project := Project{"p", "ada/app", "https://example.com", "/app", true, "no gate", noon, []byte("{}")}
		check(t, errors.Join(s.PutProject(ctx, Project{ID: "p"}), s.PutProject(ctx, project)))
		equal(t, "projects", must(s.Projects(ctx)), []Project{project})

		waiting := Card{"p", "z", 0, "Title", "presented", "why", NeedsApproval, "47ec175", "u", "pull", "Phase", "ada", []string{"a"}, Spend{1, 2, 3}, 4, noon, noon, noon}
		merged := func(task string, days, rounds int) Card {
			return Card{Project: "p", Task: task, Position: 1, Stage: "merged", Spend: Spend{Cost: 2}, Rounds: rounds, Started: noon, Finished: noon.AddDate(0, 0, days)}
		}
		check(t, s.PutCards(ctx, Card{Project: "p", Task: "z"}, waiting, merged("a", 0, 0), merged("b", 0, 1), merged("c", 1, 0), merged("old", -9, 0), merged("gone", 0, 0)))
		check(t, s.DeleteCards(ctx, "p", "gone"))
		equal(t, "cards", []Card{must(s.Card(ctx, "p", "z")), must(s.Cards(ctx, "p"))[0]}, []Card{waiting, waiting})
		equal(t, "waiting", must(s.WaitingCards(ctx, "")), []Card{waiting})
		equal(t, "counts", must(s.CountCards(ctx)), map[string]map[string]int{"p": {"merged": 4, "presented": 1}})

		addStep(t, s, Step{Project: "p", Kind: "test", State: Done, Started: noon, Ended: noon.Add(time.Minute)})
		f := must(s.Figures(ctx, "p", "merged", noon.AddDate(0, 0, -1)))
		equal(t, "figures", f, Figures{Merges{"", 3, 2, 6}, []Merges{{"2027-01-02", 2, 1, 4}, {"2027-01-03", 1, 1, 2}}, []KindTime{{"test", 1, time.Minute}}})
		equal(t, "rates", []float64{f.Total.CostEach(), f.Days[0].FirstTryRate()}, []float64{2, 0.5})

		check(t, s.DeleteProject(ctx, "p"))
		equal(t, "rows left", countRows(s, "projects")+countRows(s, "cards"), 0)
	})
}

func TestNodesShareTicksAndAllowances(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		ctx := t.Context()
		var ticks, taken atomic.Int64
		atOnce(t, target, 12, func(s *Store, _ int) {
			if must(s.Once(ctx, "nightly 02:00")) {
				ticks.Add(1)
			}
			if must(s.Take(ctx, "writes", 5, time.Hour, 2)) == 0 {
				taken.Add(1)
			}
		})
		equal(t, "ticks and tokens", []int64{ticks.Load(), taken.Load()}, []int64{1, 3})

		s := node(t, target)
		take := func() time.Duration { return must(s.Take(ctx, "writes", 5, time.Hour, 0)).Round(time.Hour) }
		equal(t, "waits for those kept", []time.Duration{take(), take(), take()}, []time.Duration{0, 0, time.Hour})
		must(s.writer.Exec("UPDATE allowances SET expires = expires - 3600001"))
		equal(t, "wait an hour later", take(), 0)
	})
}
