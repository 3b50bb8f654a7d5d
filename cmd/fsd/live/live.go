// Package live is `fsd dev` in a terminal: the run's news, a panel below it
// that shows what is running, and the questions that the run puts to its user.
// With no terminal it prints the news alone, as plain lines.
package live

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"fsd/loop/local"
	"fsd/loop/store"
)

const redrawEvery = 200 * time.Millisecond

// A View shows one run. It is safe for concurrent use.
type View struct {
	db      *store.Store
	project string
	out     io.Writer
	screen  *os.File    // nil unless out is a terminal that can be drawn on
	typed   chan string // nil unless a person can answer
	colour  bool
	stop    func()
	done    sync.WaitGroup

	mu       sync.Mutex
	panel    []string // as it is on the screen
	offers   []local.Offer
	question *question // that is being asked; the panel makes way for it
}

// Start shows a project until [View.Close].
func Start(ctx context.Context, db *store.Store, project string, in io.Reader, out io.Writer) *View {
	v := &View{db: db, project: project, out: out, colour: os.Getenv("NO_COLOR") == ""}
	ctx, v.stop = context.WithCancel(ctx)
	if terminal(out) == nil {
		return v
	}
	if os.Getenv("TERM") != "dumb" {
		v.screen = terminal(out)
	}
	if keyboard := terminal(in); keyboard != nil {
		v.typed = make(chan string)
		v.done.Go(func() { v.read(ctx, keyboard) })
	}
	v.done.Go(func() { v.watch(ctx) })
	return v
}

func terminal(stream any) *os.File {
	if file, ok := stream.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

// Attended reports whether a person can answer questions.
func (v *View) Attended() bool { return v.typed != nil }

// Say prints plain text above the panel.
func (v *View) Say(text string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.question != nil {
		text = "\n" + text + "\n" + v.question.prompt
	} else {
		text += "\n"
	}
	v.draw(text, v.panel)
}

// Close takes the panel off the screen.
func (v *View) Close() {
	v.stop()
	v.done.Wait()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.draw("", nil)
	v.dismiss("")
}

func (v *View) watch(ctx context.Context) {
	tick := time.NewTicker(redrawEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case line := <-v.typed:
			v.answer(ctx, line)
		case <-tick.C:
		}
		if v.Attended() && v.ask(ctx) || v.screen == nil {
			continue
		}
		width, height, err := term.GetSize(int(v.screen.Fd()))
		if err != nil || width == 0 {
			width, height = 80, 24
		}
		if panel, err := v.compose(ctx, width, height); err == nil {
			v.mu.Lock()
			v.draw("", panel)
			v.mu.Unlock()
		}
	}
}

// draw replaces the panel, with text above it, in one write so that nothing flickers.
func (v *View) draw(text string, panel []string) {
	var b strings.Builder
	if len(v.panel) > 0 {
		fmt.Fprintf(&b, "\r\x1b[%dA\x1b[J", len(v.panel))
	}
	b.WriteString(text)
	for _, line := range panel {
		b.WriteString(line + "\n")
	}
	v.panel = panel
	_, _ = io.WriteString(v.out, b.String()) // a closed terminal must not end the run
}
