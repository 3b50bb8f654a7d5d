package console

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"fsd/loop"
	"fsd/loop/store"
)

// A page holds the end of a transcript, and fetches the rest when asked.
const (
	pageEvents = 250
	pageBytes  = 128 << 10
	eventBytes = 16 << 10 // of one event; the whole is in the plain text
)

// A transcript is the events of one step.
type transcript struct {
	of   project
	step int64
	// open unfolds the output of commands, and quiet leaves out the prompts.
	open, quiet bool
}

func transcriptOf(p project, s store.Step) transcript {
	return transcript{of: p, step: s.ID, open: s.Kind == loop.KindTest, quiet: strings.HasPrefix(s.Task, chatPrefix)}
}

func (t transcript) path() string { return fmt.Sprint(t.of.path(), "/steps/", t.step) }

// Render makes the transcript a live part of a page. Its version is the step
// and the last event shown, so that only what follows is sent.
func (t transcript) Render(ctx context.Context, w io.Writer) error {
	const id = "transcript"
	sc := screenOf(ctx)
	var step, seen int64
	_, err := fmt.Sscanf(sc.parts.Get(id), "%d.%d", &step, &seen)
	follows := err == nil && step == t.step

	var events []store.Event
	if follows {
		if events, err = t.of.db().Events(ctx, t.step, seen, pageEvents+1); err != nil || len(events) == 0 {
			return err
		}
	}
	// A browser that is far behind starts again from the end, as on a new page.
	if follows = follows && len(lastPage(events)) == len(events); !follows {
		if events, err = t.of.db().LastEvents(ctx, t.step, pageEvents); err != nil {
			return err
		}
		events = lastPage(events)
	}
	text, err := render(ctx, eventList(t, events, !follows), sc)
	if err != nil {
		return err
	}
	if seen = 0; len(events) > 0 {
		seen = events[len(events)-1].Seq
	}
	return sc.put(w, patch{ID: id, HTML: text, Append: follows}, fmt.Sprint(t.step, ".", seen))
}

// lastPage returns as many of the last events as make a page.
func lastPage(events []store.Event) []store.Event {
	from, size := len(events), 0
	for from > 0 && size < pageBytes && len(events)-from < pageEvents {
		from--
		size += len(events[from].Text)
	}
	return events[from:]
}

// shown returns an event as a page shows it, and whether its middle was left out.
func (t transcript) shown(e store.Event) (_ store.Event, cut bool) {
	e.Title, e.Text = t.of.scrub(loop.Plain(e.Title)), strings.Trim(t.of.scrub(loop.Plain(e.Text)), "\n")
	if cut = len(e.Text) > eventBytes; cut {
		e.Text = strings.ToValidUTF8(e.Text[:eventBytes/2]+"\n…\n"+e.Text[len(e.Text)-eventBytes/2:], "")
	}
	return e, cut
}

// transcript finds the transcript that a request's path names.
func (s *Server) transcript(r *http.Request) (transcript, error) {
	p, err := s.project(r)
	if err != nil {
		return transcript{}, err
	}
	id, _ := strconv.ParseInt(r.PathValue("step"), 10, 64) // no step has the id 0
	step, err := p.db().Step(r.Context(), id)
	return transcriptOf(p, step), err
}

// earlier serves the page of events that comes before a given one.
func (s *Server) earlier(w http.ResponseWriter, r *http.Request) {
	s.serveText(w, r, "text/html", func(t transcript) (string, error) {
		before, err := strconv.ParseInt(r.URL.Query().Get("before"), 10, 64)
		if err != nil || before < 2 {
			return "", store.ErrNotFound
		}
		n := min(before-1, pageEvents)
		events, err := t.of.db().Events(r.Context(), t.step, before-1-n, int(n))
		if err != nil {
			return "", err
		}
		return render(r.Context(), eventList(t, lastPage(events), true), nil)
	})
}

// wholeTranscript serves a transcript as plain text, to search or to save.
func (s *Server) wholeTranscript(w http.ResponseWriter, r *http.Request) {
	s.serveText(w, r, "text/plain", func(t transcript) (string, error) {
		events, err := t.of.db().Events(r.Context(), t.step, 0, 0)
		var all strings.Builder
		for _, e := range events {
			fmt.Fprintf(&all, "[%s %s] %s\n%s\n\n", e.At.Format("15:04:05"), e.Kind, t.of.scrub(e.Title), t.of.scrub(e.Text))
		}
		return loop.Plain(all.String()), err
	})
}

func (s *Server) serveText(w http.ResponseWriter, r *http.Request, kind string, read func(transcript) (string, error)) {
	var text string
	t, err := s.transcript(r)
	if err == nil {
		text, err = read(t)
	}
	if err != nil {
		http.Error(w, s.mask(err.Error()), statusOf(err))
		return
	}
	w.Header().Set("Content-Type", kind+"; charset=utf-8")
	fmt.Fprint(w, s.mask(text))
}
