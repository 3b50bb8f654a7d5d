package store

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestEventsComeBackInOrderFromAnyPoint(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ctx := node(t, target), t.Context()
		var all []Event
		for i := range 700 {
			all = append(all, Event{int64(i + 1), "tool", "ls", strconv.Itoa(i), time.UnixMilli(1e12)})
		}
		changed := s.Changed()
		s.Append(1, all[0])
		for len(must(s.Events(ctx, 1, 0, 0))) == 0 { // with no Flush
			receive(t, changed)
			changed = s.Changed()
		}
		s.Append(1, all[1:]...)
		s.Append(2, Event{Text: "nul \x00, junk \xff"})
		check(t, s.Flush(ctx))
		for _, after := range []int{0, 1, 256, 257, 699} {
			for _, limit := range []int{1, 256, 999} {
				equal(t, "page", must(s.Events(ctx, 1, int64(after), limit)), all[after:min(after+limit, 700)])
			}
		}
		equal(t, "past the end", must(s.Events(ctx, 1, 700, 9)), nil)
		equal(t, "last", must(s.LastEvents(ctx, 1, 3)), all[697:])
		equal(t, "cleaned", must(s.LastEvents(ctx, 2, 9))[0].Text, "nul \uFFFD, junk \uFFFD")
		equal(t, "none", must(s.LastEvents(ctx, 3, 9)), nil)
	})
}

func TestAppendNeverWaitsAndIsCapped(t *testing.T) {
	t.Parallel()
	s, ctx := node(t, sqliteFile(t)), t.Context()
	busy := must(s.writer.BeginTx(ctx, nil))
	must(busy.Exec("INSERT INTO transcripts VALUES (1, 0, $1, 0)", maxTranscript-maxText*3/2))
	for range 4 {
		s.Append(1, Event{Text: strings.Repeat("x", 2*maxText)})
	}
	check(t, busy.Commit())
	check(t, s.Flush(ctx))
	s.Append(1, Event{Text: "more"})
	check(t, s.Flush(ctx))
	events := must(s.Events(ctx, 1, 0, 0))
	if len(events) != 2 || len(events[0].Text) > maxText+20 || !strings.Contains(events[1].Text, "not kept") {
		t.Errorf("got %d events", len(events))
	}
}

func TestPruneSparesRecentAndRunningSteps(t *testing.T) {
	onBoth(t, func(t *testing.T, target string) {
		s, ctx := node(t, target), t.Context()
		done, active := addStep(t, s, Step{Key: "a", State: Done}).ID, addStep(t, s, Step{Key: "b"}).ID
		s.Append(done, Event{})
		s.Append(active, Event{})
		check(t, s.Flush(ctx))
		check(t, s.Prune(ctx, time.Now().Add(-time.Hour)))
		equal(t, "chunks", countRows(s, "chunks"), 2)
		check(t, s.Prune(ctx, time.Now().Add(time.Hour)))
		equal(t, "events", []int{len(must(s.Events(ctx, done, 0, 0))), len(must(s.Events(ctx, active, 0, 0)))}, []int{0, 1})
	})
}
