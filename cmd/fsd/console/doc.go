// Package console is the web console. It shows what the drivers' stores hold,
// and passes on what people say. It decides nothing, so no browser can hold an
// agent up.
//
// A request passes the guard (guard.go) and reaches a view or an action
// (routes.go). A view reads the stores and returns a page; each has a Go file
// that gathers and a template of the same name that shows. An action takes a
// form, and answers with a note or a place to go.
//
// A page stays current by asking for its own address again as an event stream.
// The server then runs the same view whenever a store changes, and sends only
// the parts that differ (live.go). So no page has code of its own for updates,
// and assets/console.js does little but put those parts in place.
package console

//go:generate go run github.com/a-h/templ/cmd/templ@v0.3.1118 generate
