package repo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// inherited is all that git gets of fsd's environment: how to find programs and how to reach the network.
var inherited = []string{
	"PATH", "TMPDIR", "GIT_EXEC_PATH", "DEVELOPER_DIR",
	"HTTPS_PROXY", "https_proxy", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH",
}

// A call is one run of git.
type call struct {
	args   []string
	clone  string   // where to run, if not in the mirror: a clone that no agent has had
	config []string // names and values in turn, passed where ps does not show them
	env    []string
	stdin  io.Reader
	limit  int // the most bytes of output, if not maxOutput
}

const maxOutput = 64 << 20

// A gitError is git's exit with a status other than 0.
type gitError struct {
	command string
	status  int
	stderr  string
}

func (e *gitError) Error() string {
	return fmt.Sprintf("git %s: %s", e.command, cmp.Or(e.stderr, fmt.Sprint("exit status ", e.status)))
}

func (m *Mirror) git(ctx context.Context, args ...string) ([]byte, error) {
	return m.run(ctx, call{args: args})
}

// run runs git with no settings or hooks but fsd's. It returns the output even with an error.
func (m *Mirror) run(ctx context.Context, c call) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "git", c.args...)
	cmd.Dir, cmd.Env = m.dir, environment(m.dir, c.config)
	if c.clone != "" {
		cmd.Dir, cmd.Env = c.clone, environment(".git", c.config)
	}
	cmd.Env = append(cmd.Env, c.env...)
	stdout, stderr := &capped{limit: cmp.Or(c.limit, maxOutput)}, &capped{limit: 1 << 20}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.stdin, stdout, stderr
	// Asked to stop, git removes its lock files; its helpers are in its group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second

	err := cmd.Run()
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case stdout.full:
		err = fmt.Errorf("git %s: its output is %w", c.args[0], ErrTooLarge)
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
	case exited:
		said := bytes.TrimSpace(stderr.data)
		err = &gitError{c.args[0], exit.ExitCode(), string(said[:min(len(said), 4<<10)])}
	}
	return stdout.data, err
}

func environment(gitDir string, config []string) []string {
	env := []string{
		"GIT_DIR=" + gitDir, "HOME=" + os.DevNull, "LC_ALL=C",
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_ALLOW_PROTOCOL=file:http:https",
		// Go reads these names, and git only the others. Later entries win.
		"http_proxy=" + os.Getenv("HTTP_PROXY"),
	}
	for git, standard := range map[string]string{"GIT_SSL_CAINFO": "SSL_CERT_FILE", "GIT_SSL_CAPATH": "SSL_CERT_DIR"} {
		if value := os.Getenv(standard); value != "" {
			env = append(env, git+"="+value)
		}
	}
	for _, name := range inherited {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	config = append([]string{"core.hooksPath", os.DevNull, "core.quotePath", "false", "gc.auto", "0", "maintenance.auto", "false"}, config...)
	for i := range len(config) / 2 {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, config[2*i]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, config[2*i+1]))
	}
	return append(env, fmt.Sprint("GIT_CONFIG_COUNT=", len(config)/2))
}

// An answer is what git said to a question about fixed objects.
type answer struct {
	text string
	no   bool // it exited with 1 and no complaint: a conflict, or no such commit
}

// maxAnswer is the most bytes of an answer that is remembered.
const maxAnswer = 16 << 10

// ask runs a command whose answer can never change, and remembers it if it is short.
func (m *Mirror) ask(ctx context.Context, args ...string) (answer, error) {
	key := strings.Join(args, " ")
	if a, ok := m.answers.Get(key); ok {
		return a, nil
	}
	out, err := m.git(ctx, args...)
	failure, failed := errors.AsType[*gitError](err)
	a := answer{string(out), failed && failure.status == 1 && (len(out) > 0 || failure.stderr == "")}
	if err != nil && !a.no {
		return answer{}, err
	}
	if len(a.text) <= maxAnswer {
		m.answers.Add(key, a)
	}
	return a, nil
}

// capped keeps what is written to it up to a limit, and then fails.
type capped struct {
	data  []byte
	limit int
	full  bool
}

func (c *capped) Write(p []byte) (int, error) {
	n := min(len(p), c.limit-len(c.data))
	c.data = append(c.data, p[:n]...)
	if n < len(p) {
		c.full = true
		return n, ErrTooLarge
	}
	return n, nil
}

// fields splits output whose every field ends in NUL.
func fields(text string) []string {
	parts := strings.Split(text, "\x00")
	return parts[:len(parts)-1]
}
