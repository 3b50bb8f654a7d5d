package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"fsd/loop/store/internal/db"
)

const (
	flushAfter    = 8 * time.Millisecond
	chunkEvents   = 256       // the most events in one row
	maxText       = 256 << 10 // bytes of one event's text or title
	maxTranscript = 32 << 20  // bytes of one step's events, stored or waiting
)

// An Event is one entry in a step's transcript.
type Event struct {
	Seq               int64 // counts from 1 in each step; Append ignores it
	Kind, Title, Text string
	At                time.Time // Append fills it in if it is zero
}

// A line is an event as it is stored.
type line struct {
	Kind  string `json:"k,omitempty"`
	Title string `json:"t,omitempty"`
	Text  string `json:"x,omitempty"`
	At    int64  `json:"a"`
}

// size includes a little for the line itself, so that empty events are bounded too.
func (l line) size() int64 { return int64(len(l.Kind) + len(l.Title) + len(l.Text) + 48) }

// A scribe holds events until they are written.
type scribe struct {
	flushing sync.Mutex // keeps batches in order

	mu      sync.Mutex
	pending map[int64]*batch // nil unless a flush is on its way
	closed  bool
}

type batch struct {
	lines []line
	size  int64
}

func (sc *scribe) close() {
	sc.mu.Lock()
	defer sc.mu.Unlock()
	sc.closed = true
}

// Append adds events to a step's transcript. It never waits for the database:
// they are written within about 10 ms, and before the step finishes. An event
// is cut at 256 KB and a transcript at 32 MB, each with a note that says so.
func (s *Store) Append(step int64, events ...Event) {
	sc := &s.scribe
	sc.mu.Lock()
	defer sc.mu.Unlock()
	if sc.closed {
		return
	}
	if sc.pending == nil {
		sc.pending = map[int64]*batch{}
		time.AfterFunc(flushAfter, func() { s.flushOrLog(context.Background()) })
	}
	b := cmp.Or(sc.pending[step], &batch{})
	sc.pending[step] = b
	for _, e := range events {
		if b.size > maxTranscript {
			break
		}
		l := line{e.Kind, clip(e.Title), clip(e.Text), cmp.Or(millis(e.At), now())}
		b.lines, b.size = append(b.lines, l), b.size+l.size()
	}
}

func clip(text string) string {
	if len(text) > maxText {
		text = text[:maxText/2] + "\n[… cut …]\n" + text[len(text)-maxText/2:]
	}
	return clean(text)
}

// Flush writes the events that Append has been given so far. If it fails they are lost.
func (s *Store) Flush(ctx context.Context) error {
	sc := &s.scribe
	sc.flushing.Lock()
	defer sc.flushing.Unlock()
	sc.mu.Lock()
	pending := sc.pending
	sc.pending = nil
	sc.mu.Unlock()
	if len(pending) == 0 {
		return nil
	}
	return s.insist(ctx, s.write, func(ctx context.Context, t *tx) error {
		for _, step := range slices.Sorted(maps.Keys(pending)) { // one order of locks
			if err := t.appendLines(ctx, step, pending[step].lines); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) flushOrLog(ctx context.Context) {
	if err := s.Flush(ctx); err != nil {
		s.Log.Error("part of a transcript is lost", "error", err)
	}
}

func (t *tx) appendLines(ctx context.Context, step int64, lines []line) error {
	total, err := t.LockTranscript(ctx, step, now())
	if err != nil || total.Bytes > maxTranscript {
		return err
	}
	for i, l := range lines {
		if total.Bytes += l.size(); total.Bytes > maxTranscript {
			lines = append(lines[:i:i], line{Kind: "note", Text: "The transcript passed 32 MB, and the rest was not kept.", At: l.At})
			break
		}
	}
	for chunk := range slices.Chunk(lines, chunkEvents) {
		data, err := json.Marshal(chunk)
		if err != nil {
			return err
		}
		total.Events += int64(len(chunk))
		if err := t.AddChunk(ctx, db.AddChunkParams{Step: step, Seq: total.Events, Events: data}); err != nil {
			return err
		}
	}
	return t.SaveTranscript(ctx, db.SaveTranscriptParams{Step: step, Events: total.Events, Bytes: total.Bytes})
}

// Events returns up to limit of a step's events that follow the one numbered
// after, in order. A limit of 0 means all.
func (s *Store) Events(ctx context.Context, step, after int64, limit int) ([]Event, error) {
	if limit <= 0 || limit > math.MaxInt32 {
		limit = math.MaxInt32
	}
	last := after + int64(limit)
	chunks, err := s.read.Chunks(ctx, db.ChunksParams{Step: step, AfterSeq: after, BeforeSeq: last + chunkEvents})
	if err != nil || len(chunks) == 0 {
		return nil, s.explain(err)
	}
	events := make([]Event, 0, min(chunks[len(chunks)-1].Seq-after, int64(limit)))
	for _, chunk := range chunks {
		var lines []line
		if err := json.Unmarshal(chunk.Events, &lines); err != nil {
			return nil, s.explain(err)
		}
		for i, l := range lines {
			if seq := chunk.Seq - int64(len(lines)-1-i); seq > after && seq <= last {
				events = append(events, Event{seq, l.Kind, l.Title, l.Text, moment(l.At)})
			}
		}
		if chunk.Seq >= last {
			break
		}
	}
	return events, nil
}

// LastEvents returns the last n of a step's events, in order.
func (s *Store) LastEvents(ctx context.Context, step int64, n int) ([]Event, error) {
	count, err := s.read.CountEvents(ctx, step)
	if n <= 0 || errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, s.explain(err)
	}
	return s.Events(ctx, step, max(count-int64(n), 0), n)
}
