package terminal

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Answer returns the next thing that is typed, pasted or piped in, or io.EOF.
func (t *Terminal) Answer(ctx context.Context) (string, error) { return t.read(ctx, "> ") }

// Ask puts a question that takes a line of text.
func (t *Terminal) Ask(ctx context.Context, question string) (string, error) {
	if !t.Interactive {
		return "", io.EOF
	}
	answer, err := t.read(ctx, question+" ")
	return strings.TrimSpace(answer), err
}

// Confirm puts a question that takes yes or no. Enter alone gives the usual answer.
func (t *Terminal) Confirm(ctx context.Context, question string, usual bool) (bool, error) {
	hint := " [y/N]"
	if usual {
		hint = " [Y/n]"
	}
	for {
		answer, err := t.Ask(ctx, question+hint)
		if err != nil {
			return false, err
		}
		switch strings.ToLower(answer) {
		case "":
			return usual, nil
		case "y", "yes":
			return true, nil
		case "n", "no":
			return false, nil
		}
	}
}

// Choose returns the index of one of the options. Enter alone takes the first, and "q" gives io.EOF.
func (t *Terminal) Choose(ctx context.Context, options []string) (int, error) {
	if !t.Interactive {
		return 0, io.EOF
	}
	for i, option := range options {
		t.Say("  %d  %s", i+1, option)
	}
	for {
		answer, err := t.Ask(ctx, fmt.Sprintf("Choose 1-%d, or q to quit [1]:", len(options)))
		switch n, _ := strconv.Atoi(answer); {
		case err != nil || answer == "":
			return 0, err
		case strings.EqualFold(answer, "q") || strings.EqualFold(answer, "quit"):
			return 0, io.EOF
		case n >= 1 && n <= len(options):
			return n - 1, nil
		}
	}
}

// read waits for a line, or for ctx to end. The terminal is of no further use after that.
func (t *Terminal) read(ctx context.Context, prompt string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	next := t.plainLine
	if t.editor != nil {
		restore, err := t.editor.begin(t.paint(bold, prompt))
		if err != nil {
			return "", err
		}
		defer restore()
		next = t.editor.line
	} else if t.Interactive {
		fmt.Fprint(t.out, t.paint("", prompt))
	}
	type result struct {
		line string
		err  error
	}
	got := make(chan result, 1)
	go func() {
		line, err := next()
		got <- result{line, err}
	}()
	select {
	case r := <-got:
		return r.line, r.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (t *Terminal) plainLine() (string, error) {
	line, err := t.lines.ReadString('\n')
	if errors.Is(err, io.EOF) && line != "" {
		err = nil
	}
	return strings.TrimPrefix(strings.TrimRight(line, "\r\n"), "\ufeff"), err
}
