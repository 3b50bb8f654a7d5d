package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"fsd/loop/sandbox/inside"
)

// A Cmd is a command to run in a box, in the clone.
type Cmd struct {
	Args []string // the first is looked for on the box's PATH
	Env  []string // added to the box's
	// The command gets pipes, never these themselves, so files must stay open until it has ended.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// MaxOutput is how many bytes Stdout and Stderr take in all before the command is killed. Zero means 256 MB.
	MaxOutput int64
}

// An ExitError says that a command failed. As in a shell, Code is 127 for one
// that could not start, and 128 plus the signal for one that was killed.
type ExitError struct {
	Code   int
	Reason string // set when the sandbox knows: a missing program, a cap
}

func (e *ExitError) Error() string {
	if e.Reason != "" {
		return e.Reason
	}
	return fmt.Sprintf("exit status %d", e.Code)
}

// ErrClosed is the result of a command whose box ended first.
var ErrClosed = errors.New("the sandbox has ended")

// A Process is a command that has started.
type Process struct {
	stop context.CancelFunc
	done chan struct{}
	err  error
}

// Run starts c and waits for it.
func (b *Box) Run(ctx context.Context, c Cmd) error {
	p, err := b.Start(ctx, c)
	if err != nil {
		return err
	}
	return p.Wait()
}

// Start starts c. Ending ctx ends the command and its children. What a command
// leaves running when it ends by itself lasts until the box is closed.
func (b *Box) Start(ctx context.Context, c Cmd) (*Process, error) {
	if len(c.Args) == 0 {
		return nil, errors.New("no command to run")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	req := inside.Request{Args: c.Args, Env: lastWins(slices.Concat(b.env, c.Env)), Dir: b.Dir}
	s, err := openStreams(c)
	if err != nil {
		return nil, err
	}
	conn, err := b.send(req, s.theirs)
	s.handedOver()
	if err != nil {
		s.close()
		return nil, err
	}

	running, stop := context.WithCancel(ctx)
	context.AfterFunc(running, func() {
		_ = conn.CloseWrite()
		_ = conn.SetReadDeadline(time.Now().Add(patience))
	})
	replies := json.NewDecoder(io.LimitReader(conn, 1<<16))
	if err := result(replies); err != nil {
		stop()
		conn.Close()
		s.close()
		return nil, err
	}
	s.copy(stop)
	p := &Process{stop: stop, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		defer stop()
		p.err = result(replies)
		conn.Close()
		if p.err != nil && ctx.Err() != nil {
			p.err = ctx.Err()
		}
		// A writer that failed is why the command did, by a broken pipe.
		if err := s.finish(running); err != nil && ctx.Err() == nil {
			p.err = err
		}
	}()
	return p, nil
}

// send hands a command to the first process, and returns the socket on which that answers.
func (b *Box) send(req inside.Request, stdio [3]*os.File) (*net.UnixConn, error) {
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	rights := syscall.UnixRights(int(stdio[0].Fd()), int(stdio[1].Fd()), int(stdio[2].Fd()), int(theirs.Fd()))
	_, _, err = b.first.control.WriteMsgUnix([]byte{0}, rights, nil)
	theirs.Close()
	if err == nil {
		err = json.NewEncoder(conn).Encode(req)
	}
	if err != nil {
		conn.Close()
		return nil, ErrClosed
	}
	return conn, nil
}

func result(replies *json.Decoder) error {
	var r inside.Reply
	if err := replies.Decode(&r); err != nil {
		return ErrClosed
	}
	if r.Code != 0 {
		return &ExitError{Code: r.Code, Reason: r.Reason}
	}
	return nil
}

// Wait returns once the command has ended and its output is written. The error
// is an [*ExitError], the context's, a writer's, or [ErrClosed]. Wait may be
// called many times, and waits neither for Stdin nor for what the command left running.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stop kills the command and its children. It does not wait.
func (p *Process) Stop() { p.stop() }

// lastWins keeps the last value of each variable.
func lastWins(env []string) []string {
	var kept []string
	at := map[string]int{}
	for _, v := range env {
		name, _, _ := strings.Cut(v, "=")
		if i, ok := at[name]; ok {
			kept[i] = v
		} else {
			at[name], kept = len(kept), append(kept, v)
		}
	}
	return kept
}
