package console

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"

	"github.com/a-h/templ"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/store"
)

//go:embed assets
var assets embed.FS

// asset returns a file's address, which changes with its content so that browsers may keep it.
func asset(name string) string {
	content, _ := assets.ReadFile("assets/" + name) // the tests load each one
	return "/assets/" + name + "?" + digest(string(content))
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for pattern, v := range map[string]view{
		"/":                        missing,
		"/{$}":                     s.home,
		"/figures":                 s.figures,
		"/settings":                s.settings,
		"/p/{project}":             s.board,
		"/p/{project}/graph":       s.graph,
		"/p/{project}/figures":     s.figures,
		"/p/{project}/settings":    s.projectSettings,
		"/p/{project}/chat":        s.chat,
		"/p/{project}/chat/{chat}": s.chat,
		"/p/{project}/t/{task}":    s.task,
	} {
		mux.Handle("GET "+pattern, s.show(v))
	}
	for pattern, a := range map[string]action{
		"/folders":                        s.addFolder,
		"/settings/roles":                 s.saveRoles,
		"/settings/mode":                  s.saveMode,
		"/settings/skills":                s.switchSkill,
		"/settings/engines/test":          s.testRole,
		"/settings/mcp":                   s.addServer,
		"/settings/mcp/remove":            s.removeServer,
		"/settings/mcp/test":              s.testServer,
		"/p/{project}":                    s.steer,
		"/p/{project}/t/{task}":           s.steer,
		"/p/{project}/requests/{request}": s.answer,
		"/p/{project}/chat":               s.converse,
		"/p/{project}/chat/{chat}":        s.converse,
		"/p/{project}/chat/{chat}/stop":   s.stopChat,
	} {
		mux.Handle("POST "+pattern, s.act(a))
	}
	mux.HandleFunc("GET /p/{project}/steps/{step}", s.earlier)
	mux.HandleFunc("GET /p/{project}/steps/{step}/text", s.wholeTranscript)
	mux.HandleFunc("GET /assets/{file}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "private, max-age=86400, immutable")
		http.FileServerFS(assets).ServeHTTP(w, r)
	})
	if s.opts.Metrics != nil {
		mux.Handle("GET /metrics", s.opts.Metrics)
	}
	return mux
}

// A view reads what a page shows, and may add to the frame around it.
type view func(r *http.Request, f *frame) (templ.Component, error)

func missing(*http.Request, *frame) (templ.Component, error) { return nil, store.ErrNotFound }

// show serves a view, as a page or as the stream of its changes.
func (s *Server) show(v view) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if streaming(r) {
			s.stream(w, r, v)
			return
		}
		page, err := s.compose(r, v)
		text, renderErr := render(r.Context(), page, &screen{parts: versions{}})
		if renderErr != nil {
			http.Error(w, s.mask(renderErr.Error()), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(statusOf(err))
		fmt.Fprint(w, s.mask(text))
	}
}

// compose returns a view in its frame. On an error, the page explains it.
func (s *Server) compose(r *http.Request, v view) (templ.Component, error) {
	f, err := s.frame(r)
	var body templ.Component
	if err == nil {
		body, err = v(r, f)
	}
	if err != nil {
		f.Title = http.StatusText(statusOf(err))
	}
	return layout(f, body, err), err
}

// An action does what a form asks.
type action func(r *http.Request) (outcome, error)

// An outcome is what the page does after an action.
type outcome struct {
	Note  string `json:"note,omitempty"`
	Error string `json:"error,omitempty"`
	Go    string `json:"go,omitempty"`
}

// A refusal is a mistake in what a person asked for.
type refusal string

func (r refusal) Error() string { return string(r) }

func (s *Server) act(a action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var out outcome
		err := r.ParseForm()
		if err != nil {
			err = refusal("the form is too long or cannot be read")
		} else {
			out, err = a(r)
		}
		if err != nil {
			out.Error = s.mask(loop.Sentence(err.Error()))
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(statusOf(err))
		_ = json.NewEncoder(w).Encode(out) // the browser has gone
	}
}

func statusOf(err error) int {
	switch _, refused := errors.AsType[refusal](err); {
	case err == nil:
		return http.StatusOK
	case refused:
		return http.StatusUnprocessableEntity
	case errors.Is(err, store.ErrNotFound):
		return http.StatusNotFound
	}
	return http.StatusInternalServerError
}

// mask hides the token and the machine's secrets in all that is sent, whichever field they strayed into.
func (s *Server) mask(text string) string {
	secrets := []string{s.opts.Token}
	if drivers := s.allDrivers(); len(drivers) > 0 {
		secrets = append(secrets, drivers[0].Runner().Machine().Secrets()...)
	}
	for _, secret := range secrets {
		secrets = append(secrets, html.EscapeString(secret))
	}
	return config.Masker(secrets).Replace(text)
}
