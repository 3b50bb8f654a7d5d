// Package terminal talks with a person, a line at a time.
//
// With no terminal nothing prompts: [Terminal.Answer] takes the next line of
// the input, and a question of fsd's own fails with io.EOF. Colour obeys
// NO_COLOR. All text is made plain first, since much of it is an agent's.
package terminal

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"fsd/loop"
)

// A Terminal is a process's input and output, whether or not a person is at them.
type Terminal struct {
	in, out *os.File
	lines   *bufio.Reader
	editor  *editor // nil unless the cursor can be moved

	// Interactive reports whether a person can be asked.
	Interactive bool
	// Colour reports whether the output may be coloured.
	Colour bool
}

// New returns the terminal on in and out. A process should make only one: it reads ahead.
func New(in, out *os.File) *Terminal {
	t := &Terminal{in: in, out: out, lines: bufio.NewReader(in)}
	screen, capable := term.IsTerminal(int(out.Fd())), os.Getenv("TERM") != "dumb"
	t.Interactive = screen && term.IsTerminal(int(in.Fd()))
	t.Colour = screen && capable && os.Getenv("NO_COLOR") == ""
	if t.Interactive && capable {
		t.editor = newEditor(in, out)
	}
	return t
}

// The styles, as parameters of the terminal's SGR sequence.
const (
	bold  = "1"
	faint = "2"
	red   = "31"
	green = "32"
)

func (t *Terminal) paint(style, text string) string {
	if text = loop.Plain(text); !t.Colour || style == "" {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// Say prints a line.
func (t *Terminal) Say(format string, args ...any) {
	fmt.Fprintln(t.out, loop.Plain(fmt.Sprintf(format, args...)))
}

// Heading prints a line that begins something new.
func (t *Terminal) Heading(text string) { fmt.Fprintf(t.out, "\n%s\n", t.paint(bold, text)) }

// Diff prints a unified diff.
func (t *Terminal) Diff(unified string) {
	styles := map[byte]string{'+': green, '-': red, '@': faint}
	for line := range strings.Lines(unified) {
		if !strings.HasPrefix(line, "diff ") {
			fmt.Fprintln(t.out, t.paint(styles[line[0]], strings.TrimSuffix(line, "\n")))
		}
	}
}

// Wait shows what is being done, and for how long, until done is called.
func (t *Terminal) Wait(doing string) (done func()) {
	if t.editor == nil {
		t.Say("%s…", doing)
		return func() {}
	}
	var clock sync.WaitGroup
	stop, start := make(chan struct{}), time.Now()
	clock.Go(func() {
		defer func() { _, _ = io.WriteString(t.out, "\r\x1b[K") }()
		for tick := time.Tick(time.Second); ; {
			fmt.Fprintf(t.out, "\r%s\x1b[K", t.paint(faint, fmt.Sprintf("%s… %v", doing, time.Since(start).Round(time.Second))))
			select {
			case <-tick:
			case <-stop:
				return
			}
		}
	})
	return func() {
		close(stop)
		clock.Wait()
	}
}
