package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"fsd/loop/sandbox"
)

// grace is how long a program gets to save its conversation and report its cost.
const grace = 3 * time.Second

// A process is a program in a box, spoken to over its standard streams.
type process struct {
	stdin  *io.PipeWriter
	stdout *io.PipeReader
	stderr tail
	kill   context.CancelFunc
	exited chan struct{}
	err    error // how it exited
}

// launch starts cmd, which runs until close. Every byte that it prints goes to watcher too.
func launch(ctx context.Context, box *sandbox.Box, cmd sandbox.Cmd, watcher io.Writer) (*process, error) {
	ctx, kill := context.WithCancel(context.WithoutCancel(ctx))
	p := &process{kill: kill, exited: make(chan struct{})}
	stdin, toStdin := io.Pipe()
	fromStdout, stdout := io.Pipe()
	p.stdin, p.stdout = toStdin, fromStdout
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, io.MultiWriter(watcher, stdout), io.MultiWriter(watcher, &p.stderr)
	running, err := box.Start(ctx, cmd)
	if err != nil {
		kill()
		return nil, err
	}
	go func() {
		p.err = running.Wait()
		close(p.exited)
		stdin.Close()
		stdout.Close()
	}()
	return p, nil
}

// start launches the engine's program with further arguments.
func (t *turn) start(ctx context.Context, args ...string) (*process, error) {
	cmd := t.command(t.engine.line + ` "$@"`)
	cmd.Args = append(cmd.Args, args...)
	return launch(ctx, t.box, cmd, pulse{t})
}

// command runs a line of shell with the turn's variables, then the owner's.
func (t *turn) command(line string) sandbox.Cmd {
	env := slices.Clone(t.env)
	for _, name := range slices.Sorted(maps.Keys(t.engine.Env)) {
		value := t.engine.Env[name]
		if t.account == byProxy {
			value = strings.ReplaceAll(value, "$FSD_MODEL_URL", t.box.URL(modelRoute))
		}
		env = append(env, name+"="+value)
	}
	return sandbox.Cmd{Args: []string{"sh", "-c", line, "sh"}, Env: env}
}

// close ends the program and its children, after letting it leave by itself for a while.
func (p *process) close(patience time.Duration) {
	p.stdin.Close()
	go func() { _, _ = io.Copy(io.Discard, p.stdout) }()
	select {
	case <-p.exited:
	case <-time.After(patience):
	}
	p.kill()
	<-p.exited
}

// crash explains why the program's output ended early.
func (t *turn) crash(p *process) error {
	p.close(grace)
	return t.exitFailure(cmp.Or(p.err, errors.New("it ended before its turn did")), p.stderr.String())
}

var containerProgram = regexp.MustCompile(`(?i)\b(docker|podman)\b`)

func (t *turn) exitFailure(err error, output string) *Failure {
	message := fmt.Sprintf("%s stopped (%v)", t.Engine, err)
	if output = strings.TrimSpace(output); output != "" {
		message += ": " + clip(output, 2000)
	}
	if t.engine.wrapped && t.engine.Kind != "command" && containerProgram.MatchString(output) {
		message += "; a wrapper can't start a container inside fsd's sandbox: " + containerHint
	} else if exit := new(sandbox.ExitError); errors.As(err, &exit) && exit.Code == 127 {
		message += "; check the engine's command, and add what it needs to sandbox.paths"
		if t.engine.install != "" && !t.engine.wrapped {
			message = fmt.Sprintf("%s is not installed: run `npm install -g %s`", t.engine.Kind, t.engine.install)
		}
	}
	return &Failure{Kind: Crashed, Message: message}
}

// A pulse takes a program's output as a sign of life. The sandbox caps how much there can be.
type pulse struct{ turn *turn }

func (p pulse) Write(data []byte) (int, error) {
	p.turn.alive()
	return len(data), nil
}

func (t *turn) tooMuch(limit int, where string) *Failure {
	return &Failure{Kind: Crashed, Message: fmt.Sprintf("%s printed more than %d MB %s, and was stopped: run its command yourself to see why", t.Engine, limit>>20, where)}
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
	cut  bool
}

func (b *tail) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.data = append(b.data, data...)
	if extra := len(b.data) - maxEvent; extra > 0 {
		b.data, b.cut = b.data[extra:], true
	}
	return len(data), nil
}

func (b *tail) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	text := strings.ToValidUTF8(string(b.data), "")
	if b.cut {
		return "[…]\n" + text
	}
	return text
}
