package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"
)

const (
	// heartbeat is the longest that a stream is silent, and so how soon it finds its browser gone.
	heartbeat = 15 * time.Second
	// patience is how long a browser may take to accept a message before its stream is dropped.
	patience = 20 * time.Second
)

// versions says what each live part of a page shows. The browser holds them,
// as the id of the last message, so a new stream goes on where the last ended.
type versions = url.Values

// A screen is what one browser shows, while a page is rendered for it.
type screen struct {
	parts versions
	// patching is set in a stream, where parts that differ become patches and nothing is written.
	patching bool
	patches  []patch
}

// A patch is the new content of one part, or more of it.
type patch struct {
	ID     string `json:"id"`
	HTML   string `json:"html"`
	Append bool   `json:"append,omitempty"`
}

type screenKey struct{}

func screenOf(ctx context.Context) *screen { return ctx.Value(screenKey{}).(*screen) }

func render(ctx context.Context, c templ.Component, sc *screen) (string, error) {
	var text strings.Builder
	err := c.Render(context.WithValue(ctx, screenKey{}, sc), &text)
	return text.String(), err
}

// put shows a part: in its place on a new page, or else as a patch.
func (sc *screen) put(w io.Writer, p patch, version string) error {
	sc.parts.Set(p.ID, version)
	if sc.patching {
		sc.patches = append(sc.patches, p)
		return nil
	}
	_, err := fmt.Fprintf(w, `<div id="%s" class="live">%s</div>`, templ.EscapeString(p.ID), p.HTML)
	return err
}

// live marks its children as a part of the page that is kept current. Where
// they are costly to render, from names all that they are made from. Parts don't nest.
func live(id string, from ...string) templ.Component {
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		sc, version := screenOf(ctx), digest(from...)
		children, ctx := templ.GetChildren(ctx), templ.ClearChildren(ctx)
		if len(from) > 0 && sc.parts.Get(id) == version {
			return nil
		}
		text, err := render(ctx, children, sc)
		if len(from) == 0 {
			version = digest(text)
		}
		if err != nil || sc.parts.Get(id) == version {
			return err
		}
		return sc.put(w, patch{ID: id, HTML: text}, version)
	})
}

func digest(texts ...string) string {
	h := fnv.New64a()
	for _, text := range texts {
		fmt.Fprint(h, text, "\x00")
	}
	return strconv.FormatUint(h.Sum64(), 36)
}

func streaming(r *http.Request) bool { return r.URL.Query().Has("live") }

// stream sends the changes to a page for as long as it is open. It holds no
// queue: a slow browser is sent fewer, larger messages.
func (s *Server) stream(w http.ResponseWriter, r *http.Request, v view) {
	ctx, control := r.Context(), http.NewResponseController(w)
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	parts, _ := url.ParseQuery(cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("live"))) // a part that can't be read is sent afresh
	message := "retry: 1000\n\n"
	for {
		wait, began := s.nextChange(ctx), time.Now()
		sc := &screen{parts: parts, patching: true}
		page, _ := s.compose(r, v) // the page explains its own failure
		if _, err := render(ctx, page, sc); err != nil {
			if ctx.Err() == nil {
				s.opts.Log.Warn("cannot update a page", "path", r.URL.Path, "error", err)
			}
			return
		}
		if len(sc.patches) > 0 {
			for i, p := range sc.patches {
				sc.patches[i].HTML = s.mask(p.HTML)
			}
			data, _ := json.Marshal(sc.patches) // strings always marshal
			message += fmt.Sprintf("id: %s\ndata: %s\n\n", parts.Encode(), data)
		}
		took := time.Since(began)
		if message != "" {
			err := control.SetWriteDeadline(time.Now().Add(patience))
			if _, writeErr := io.WriteString(w, message); cmp.Or(err, writeErr, control.Flush()) != nil {
				return
			}
		}
		// However busy the store, a page takes at most a quarter of one core.
		select {
		case <-time.After(min(3*took, time.Second)):
		case <-ctx.Done():
		}
		if message = ""; !wait() {
			message = ":\n\n"
		}
		if ctx.Err() != nil {
			return
		}
	}
}

// nextChange returns a function that waits for the first change after now, and
// reports whether one came before the heartbeat or the end of ctx.
func (s *Server) nextChange(ctx context.Context) (wait func() bool) {
	s.mu.Lock()
	channels := []any{ctx.Done(), time.After(heartbeat), s.changed}
	s.mu.Unlock()
	for _, d := range s.allDrivers() {
		channels = append(channels, d.Store().Changed())
	}
	cases := make([]reflect.SelectCase, len(channels))
	for i, c := range channels {
		cases[i] = reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(c)}
	}
	return func() bool {
		chosen, _, _ := reflect.Select(cases)
		return chosen > 1
	}
}
