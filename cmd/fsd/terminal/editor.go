package terminal

import (
	"bytes"
	"errors"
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
	}{keys{in}, out}, "")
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
	var text strings.Builder
	for {
		line, err := e.term.ReadLine()
		text.WriteString(line)
		if !errors.Is(err, term.ErrPasteIndicator) {
			e.midLine.Store(err != nil)
			return text.String(), err
		}
		text.WriteString("\n")
	}
}

// keys makes Ctrl+C the signal that it is when the terminal is not raw.
type keys struct{ in io.Reader }

func (k keys) Read(p []byte) (int, error) {
	n, err := k.in.Read(p)
	if bytes.IndexByte(p[:n], 'C'&0x1f) >= 0 {
		return 0, syscall.Kill(os.Getpid(), syscall.SIGINT)
	}
	return n, err
}
