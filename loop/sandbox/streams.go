package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// lingering is how long after a command's end its children may still add to its output.
	lingering = 100 * time.Millisecond
	// pipeSize is the most that a pipe can hold.
	pipeSize = 1 << 20
	// maxOutput is the default of [Cmd.MaxOutput].
	maxOutput = 256 << 20
)

// streams are the pipes to and from a command.
type streams struct {
	theirs  [3]*os.File
	ours    [3]*os.File // the last is nil when one writer takes both outputs
	stdin   io.Reader
	writers [3]io.Writer
	limit   int64
	written atomic.Int64
	copied  chan error
}

func openStreams(c Cmd) (s *streams, err error) {
	s = &streams{stdin: c.Stdin, writers: [3]io.Writer{1: c.Stdout, 2: c.Stderr}, copied: make(chan error, 2)}
	s.limit = cmp.Or(c.MaxOutput, maxOutput)
	if s.theirs[0], s.ours[0], err = os.Pipe(); err == nil {
		s.ours[1], s.theirs[1], err = os.Pipe()
	}
	if c.Stdout == nil && c.Stderr == nil || c.Stdout != nil && reflect.ValueOf(c.Stdout).Comparable() && c.Stdout == c.Stderr {
		s.theirs[2] = s.theirs[1]
	} else if err == nil {
		s.ours[2], s.theirs[2], err = os.Pipe()
	}
	if err != nil {
		s.handedOver()
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *streams) handedOver() {
	for _, f := range s.theirs {
		f.Close()
	}
}

func (s *streams) close() {
	for _, f := range s.ours {
		f.Close()
	}
}

// copy starts moving bytes. It calls stop if there are too many.
func (s *streams) copy(stop func()) {
	go func() {
		defer s.ours[0].Close()
		if s.stdin != nil {
			_, _ = io.Copy(s.ours[0], s.stdin) // a command need not read it all
		}
	}()
	for i := 1; i < 3; i++ {
		if s.ours[i] == nil {
			s.copied <- nil
			continue
		}
		w := io.Discard
		if s.writers[i] != nil {
			w = capped{s.writers[i], s, stop}
		}
		go s.copyOut(w, s.ours[i])
	}
}

// capped is a writer that counts against its command's limit.
type capped struct {
	w    io.Writer
	s    *streams
	stop func()
}

func (c capped) Write(p []byte) (int, error) {
	if c.s.written.Add(int64(len(p))) > c.s.limit {
		c.stop()
		return 0, &ExitError{Code: 128 + int(syscall.SIGKILL), Reason: fmt.Sprintf("the command printed more than %d MB", c.s.limit>>20)}
	}
	return c.w.Write(p)
}

func (s *streams) copyOut(w io.Writer, pipe *os.File) {
	defer pipe.Close()
	_, err := io.Copy(w, struct{ io.Reader }{pipe})
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		s.copied <- err
		return
	}
	// Time is up, but a slow writer may have left the command's last words in the pipe.
	_ = pipe.SetReadDeadline(time.Time{})
	_, err = io.Copy(w, io.LimitReader(waiting{pipe}, pipeSize))
	s.copied <- err
	// What the command left running must not die of a broken pipe.
	_, _ = io.Copy(io.Discard, pipe)
}

// waiting reads what is in a pipe now, and no more.
type waiting struct{ pipe *os.File }

func (w waiting) Read(p []byte) (n int, err error) {
	raw, err := w.pipe.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) })
	}
	if err != nil || n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}

// finish waits for the output of a command that has ended. Once running has ended, it gives up on a writer that blocks.
func (s *streams) finish(running context.Context) (err error) {
	s.ours[0].Close()
	for _, pipe := range s.ours[1:] {
		_ = pipe.SetReadDeadline(time.Now().Add(lingering))
	}
	stopped := running.Done()
	var giveUp <-chan time.Time
	for left := 2; left > 0; {
		select {
		case failed := <-s.copied:
			err, left = cmp.Or(err, failed), left-1
		case <-stopped:
			stopped, giveUp = nil, time.After(2*time.Second)
		case <-giveUp:
			s.close()
			return err
		}
	}
	return err
}

// A tail keeps the end of a command's output, to explain a failure.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const size = 4096
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-size):]
	return len(p), nil
}

// explain adds the output to err.
func (t *tail) explain(err error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if text := strings.TrimSpace(strings.ToValidUTF8(string(t.data), "")); text != "" {
		return fmt.Errorf("%w: %s", err, text)
	}
	return err
}
