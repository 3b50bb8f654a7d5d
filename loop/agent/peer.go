package agent

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"slices"
	"time"
)

// A peer is a process that speaks JSON, one message a line.
type peer struct {
	*process
	lines  chan []byte // closed when the output ends
	outbox chan string
}

func (t *turn) dial(ctx context.Context, args ...string) (*peer, error) {
	process, err := t.start(ctx, args...)
	if err != nil {
		return nil, err
	}
	p := &peer{process: process, lines: make(chan []byte), outbox: make(chan string, 256)}
	go func() {
		defer close(p.lines)
		scanner := bufio.NewScanner(p.stdout)
		scanner.Buffer(nil, maxLine)
		for noise := 0; scanner.Scan(); {
			if line := scanner.Bytes(); bytes.HasPrefix(line, []byte("{")) {
				p.lines <- slices.Clone(line)
			} else if noise += len(line) + 1; noise > maxText {
				t.stop(t.tooMuch(maxText, "outside its protocol"))
				return
			}
		}
		if scanner.Err() != nil {
			t.stop(t.tooMuch(maxLine, "in one line"))
		}
	}()
	go func() {
		defer p.stdin.Close()
		for line := range p.outbox {
			_, _ = io.WriteString(p.stdin, line) // a program that has gone is noticed by its output
		}
	}()
	return p, nil
}

// send never waits, since a program that has stopped reading must not stop fsd.
func (p *peer) send(message any) {
	select {
	case p.outbox <- encode(message) + "\n":
	default:
		p.kill()
	}
}

// hangUp ends the program, after letting it leave by itself for a while.
func (p *peer) hangUp(patience time.Duration) {
	close(p.outbox)
	go func() {
		for range p.lines {
		}
	}()
	p.close(patience)
}

// A protocol is a driver's side of the talk with a peer.
type protocol interface {
	// receive handles one line, and reports whether it ended the turn.
	receive(ctx context.Context, line []byte) (done bool, err error)
	// listening reports whether the agent can be told a correction now.
	listening() bool
	tell(correction string)
}

// follow runs a turn to its end. When ctx ends it interrupts the agent before it
// kills it, since only a turn that ends reports all that it used.
func (p *peer) follow(ctx context.Context, t *turn, talk protocol, interrupt func()) error {
	var giveUp <-chan time.Time
	for stopping := ctx.Done(); ; {
		var say <-chan string
		if talk.listening() && giveUp == nil {
			say = t.Say
		}
		select {
		case line, ok := <-p.lines:
			if !ok && ctx.Err() != nil {
				p.kill()
				return ctx.Err()
			} else if !ok {
				return t.crash(p.process)
			}
			if done, err := talk.receive(ctx, line); done {
				return err
			}
		case text, ok := <-say:
			if ok {
				talk.tell(text)
			} else {
				t.Say = nil
			}
		case <-stopping:
			interrupt()
			stopping, giveUp = nil, time.After(grace)
		case <-giveUp:
			p.kill()
			return ctx.Err()
		}
	}
}
