package console

import (
	"fmt"
	"strings"
	"testing"

	"fsd/loop"
	"fsd/loop/agent/scripted"
	"fsd/loop/store"
)

// BenchmarkEventReachesThePage times an event from the agent's side of the store into Chromium's document.
func BenchmarkEventReachesThePage(b *testing.B) {
	s := newSite(b, "api", scripted.Steps())
	d := s.shelf()
	step := d.oneTask(numbered(1, pageEvents)...)
	page := s.tab()
	page.open("/p/1/t/1")
	page.shows("#link", "Live")
	for n := pageEvents + 1; b.Loop(); n++ {
		d.Store().Append(step, numbered(n, n)...)
		page.until(fmt.Sprintf(`document.getElementById("e%d-%d")`, step, n))
	}
}

// opening times a page from its request to its first paint in Chromium, and the server's share of that.
func opening(b *testing.B, s *site, path, says string) {
	b.Run("server", func(b *testing.B) {
		for b.Loop() {
			if !strings.Contains(s.do(s.request(path, nil)).body, says) {
				b.Fatalf("the page does not say %q", says)
			}
		}
	})
	page := s.tab()
	b.Run("browser", func(b *testing.B) {
		for b.Loop() {
			page.open(path)
			eval[bool](page, `new Promise((done) => requestAnimationFrame(() => setTimeout(done, 0, true)))`)
		}
	})
}

func BenchmarkTranscriptOf50000Lines(b *testing.B) {
	s := newSite(b, "api", scripted.Steps())
	var events []store.Event
	for n := range 50_000 / 10 {
		events = append(events,
			store.Event{Kind: "text", Text: fmt.Sprintf("Now I'll look at `part%d`, which **may** hold the fault.", n)},
			store.Event{Kind: "tool", Title: fmt.Sprint("Run go test ./part", n), Text: fmt.Sprint("go test ./part", n)},
			store.Event{Kind: "output", Text: strings.Repeat("    parse_test.go:41: got the token \"key\", want an amount\n", 8)})
	}
	s.shelf().oneTask(events...)
	opening(b, s, "/p/1/t/1", "part4999")
}

func BenchmarkDiffOf5000Lines(b *testing.B) {
	s := newSite(b, "api", scripted.Steps())
	d := s.shelf()
	d.oneTask()
	var diff strings.Builder
	for n := range 5000 / 5 {
		if n%50 == 0 {
			fmt.Fprintf(&diff, "diff --git a/part%d.go b/part%[1]d.go\n@@ -1,200 +1,200 @@\n", n)
		}
		fmt.Fprintf(&diff, " \t// Entry %d may have no amount.\n-\tcents, _ := parse(row[%[1]d])\n+\tcents, err := parse(row[%[1]d], \"key\")\n"+
			" \tif err != nil {\n \t\treturn nil, fmt.Errorf(\"row %[1]d: %%w\", err)\n", n)
	}
	must(b, d.Store().Put(b.Context(), "1", loop.ChangesKey("1"), loop.Changes{Diff: diff.String()}))
	opening(b, s, "/p/1/t/1?tab=changes", "Entry 999")
}

func BenchmarkHomeOver10000Runs(b *testing.B) {
	s := newSite(b, "api", scripted.Steps())
	d := s.shelf()
	d.sample()
	var cards []store.Card
	for n := range 10_000 {
		c := store.Card{Project: "1", Task: fmt.Sprint(n), Title: fmt.Sprint("Task ", n), Stage: loop.StageDone, Spend: dollars(1), Finished: minutesAgo(1)}
		_, _, err := d.Store().AddStep(b.Context(), store.Step{Project: "1", Task: c.Task, Kind: loop.KindDevelop, State: store.Done, Spend: c.Spend}, nil)
		must(b, err)
		cards = append(cards, c)
	}
	d.cards(cards...)
	opening(b, s, "/", "10002 of 10010 done")
}
