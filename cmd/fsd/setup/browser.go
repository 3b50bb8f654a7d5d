package setup

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// A finisher trades GitHub's code for the App, keeps that, and returns the page that installs it.
type finisher func(code string) (installURL string, err error)

// codeIn returns the code in the query that GitHub sent the browser back with, if that is for this run.
func codeIn(query url.Values, state string) string {
	if subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(state)) != 1 {
		return ""
	}
	return query.Get("code")
}

// byListening registers the App through a browser that can reach this machine's loopback.
func (o Options) byListening(ctx context.Context, finish finisher) error {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", o.Port))
	if err != nil {
		return fmt.Errorf("%w; --port chooses another", err)
	}
	defer listener.Close()
	here, start, state := "http://"+listener.Addr().String(), rand.Text(), rand.Text()
	page, err := o.page(state, here+"/registered")
	if err != nil {
		return err
	}
	done := make(chan struct{})
	finished := sync.OnceFunc(func() { close(done) })
	var once sync.Once
	var next string
	var failure error

	mux := http.NewServeMux()
	mux.HandleFunc("GET /"+start, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) })
	mux.HandleFunc("GET /registered", func(w http.ResponseWriter, r *http.Request) {
		code := codeIn(r.URL.Query(), state)
		if code == "" {
			http.Error(w, "This is not from the `fsd setup` that is running. Open the link that it printed.", http.StatusBadRequest)
			return
		}
		once.Do(func() { next, failure = finish(code) })
		if failure != nil {
			http.Error(w, failure.Error(), http.StatusBadGateway)
		} else {
			http.Redirect(w, r, next, http.StatusSeeOther)
		}
		_ = http.NewResponseController(w).Flush() // before the server is told to close
		finished()
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it ends only when it is closed
	defer server.Close()

	o.Say("Open this link to register the App:\n\n  %s/%s\n", here, start)
	if o.Open != nil {
		go o.Open(here + "/" + start)
	}
	select {
	case <-done:
	case <-ctx.Done():
		return ctx.Err()
	}
	// The reply may have yet to end, and the browser may hold other connections open, unused.
	leaving, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = server.Shutdown(leaving)
	return failure
}

// nowhere is where GitHub sends a browser that cannot reach this machine. Only its address bar matters.
const nowhere = "http://127.0.0.1:8034/registered"

// byPasting registers the App through a browser on another machine. The link holds the whole page.
func (o Options) byPasting(ctx context.Context, finish finisher) error {
	state := rand.Text()
	page, err := o.page(state, nowhere)
	if err != nil {
		return err
	}
	o.Say("Paste this whole line into your browser's address bar:\n\ndata:text/html;base64,%s\n", base64.StdEncoding.EncodeToString([]byte(page)))
	o.Say("Once you have created the App, the browser will fail to load a page at 127.0.0.1. Paste that page's address here.")
	for {
		line, err := o.Paste(ctx)
		if err != nil {
			return fmt.Errorf("no address was pasted: %w", err)
		}
		_, rest, _ := strings.Cut(strings.Trim(line, " \t\"'<>"), "?")
		query, _ := url.ParseQuery(rest) // what is wrong with it leaves no code
		if code := codeIn(query, state); code != "" {
			_, err := finish(code)
			return err
		}
		o.Say("That is not it. The address begins %s?code= and comes from the link above.", nowhere)
	}
}
