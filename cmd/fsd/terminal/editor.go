package terminal

import (
	"io"
	"os"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/term"
)

// An editor reads a line with the usual keys, and takes pasted lines as part of it.
type editor struct {
	in, out *os.File
	term    *term.Terminal
	midLine atomic.Bool
}

func newEditor(in, out *os.File) *editor {
	e := &editor{in: in, out: out}
	e.term = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{&keys{in: in}, out}, "")
	return e
}

// begin puts the terminal in raw mode, until restore is called.
func (e *editor) begin(prompt string) (restore func(), err error) {
	state, err := term.MakeRaw(int(e.in.Fd()))
	if err != nil {
		return nil, err
	}
	if width, height, err := term.GetSize(int(e.out.Fd())); err == nil && width > 0 {
		_ = e.term.SetSize(width, height) // it fails only if writing does, which reading then reports
	}
	e.term.SetPrompt(prompt)
	e.term.SetBracketedPasteMode(true)
	e.midLine.Store(true)
	return func() {
		e.term.SetBracketedPasteMode(false)
		if e.midLine.Load() {
			_, _ = e.out.WriteString("\r\n")
		}
		_ = term.Restore(int(e.in.Fd()), state) // nothing more can be done for a terminal that is gone
	}, nil
}

func (e *editor) line() (string, error) {
	line, err := e.term.ReadLine()
	e.midLine.Store(err != nil)
	return strings.ReplaceAll(line, pastedBreak, "\n"), err
}

// pastedBreak stands for a line end that was pasted, which must not send the answer.
const pastedBreak = "↵"

// keys reads a byte at a time, so that what is typed ahead stays for the next reader.
type keys struct {
	in      io.Reader
	last    string // the last few bytes
	pasting bool
}

func (k *keys) Read(p []byte) (int, error) {
	const pasteStart, pasteEnd, ctrlC = "\x1b[200~", "\x1b[201~", 3
	if n, err := k.in.Read(p[:1]); n == 0 {
		return 0, err
	}
	k.last = k.last[max(0, len(k.last)-len(pasteEnd)+1):] + string(p[:1])
	k.pasting = k.last == pasteStart || k.pasting && k.last != pasteEnd
	switch {
	case p[0] == ctrlC: // the signal that it is when the terminal is not raw
		return 0, syscall.Kill(os.Getpid(), syscall.SIGINT)
	case k.pasting && strings.HasSuffix(k.last, "\r\n"):
		return 0, nil
	case k.pasting && (p[0] == '\r' || p[0] == '\n'):
		return copy(p, pastedBreak), nil
	}
	return 1, nil
}
