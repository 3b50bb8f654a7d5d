// Fsd turns a repository's PLAN.md into reviewed, tested changes.
//
// Each command has a file of its own, which only wires other packages together
// and adds itself with [register].
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode"
)

// The exit codes, other than 0.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func main() { os.Exit(run()) }

func run() int {
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	// A second signal ends the process at once. That holds before any command hears of the first.
	context.AfterFunc(signalled, func() { stop(); cancel() })

	cmd, err := newRoot().ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		fmt.Fprintln(os.Stderr, "fsd: interrupted")
		return exitInterrupted
	}
	if _, usage := errors.AsType[usageError](err); usage {
		fmt.Fprintf(os.Stderr, "fsd: %s; see `%s --help`\n", printable(err.Error()), cmd.CommandPath())
		return exitUsage
	}
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintln(os.Stderr, "fsd:", printable(strings.TrimSuffix(line, "\n")))
	}
	if signalled.Err() != nil { // what a signal cuts short, such as a query, may fail in words of its own
		return exitInterrupted
	}
	return exitFailure
}

// printable makes other people's text one line that cannot steer a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.IsControl(r), unicode.Is(unicode.Bidi_Control, r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
