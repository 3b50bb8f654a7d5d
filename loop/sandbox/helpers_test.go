package sandbox_test

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"fsd/config"
	"fsd/loop/sandbox"
	"fsd/loop/tooltest"
)

// open returns the sandbox that cfg asks for, by default bubblewrap.
func open(tb testing.TB, cfg config.Sandbox) *sandbox.Sandbox {
	tb.Helper()
	switch cfg.Kind = cmp.Or(cfg.Kind, sandbox.Bubblewrap); cfg.Kind {
	case sandbox.Bubblewrap:
		tooltest.Program(tb, "bwrap")
	case sandbox.Container:
		cfg.Runtime, cfg.Image = "podman", testImage(tb)
	}
	s, err := sandbox.Open(tb.Context(), cfg)
	must(tb, err)
	return s
}

var (
	contained = []string{sandbox.Bubblewrap, sandbox.Container}
	native    = []string{sandbox.Bubblewrap, sandbox.None}
	allKinds  = []string{sandbox.Bubblewrap, sandbox.Container, sandbox.None}

	opened sync.Map // sandboxes with default settings, by kind
)

// each runs test on a sandbox of each kind.
func each(t *testing.T, kinds []string, test func(*testing.T, *sandbox.Sandbox)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			s, ok := opened.Load(kind)
			if !ok {
				s, _ = opened.LoadOrStore(kind, open(t, config.Sandbox{Kind: kind}))
			}
			test(t, s.(*sandbox.Sandbox))
		})
	}
}

// try runs a shell script, and returns all that it printed.
func try(tb testing.TB, b *sandbox.Box, script string, args ...string) (string, error) {
	var out strings.Builder
	err := b.Run(tb.Context(), sandbox.Cmd{Args: append([]string{"sh", "-c", script, "sh"}, args...), Stdout: &out, Stderr: &out})
	return strings.TrimSpace(out.String()), err
}

// sh is try for a script that must succeed.
func sh(tb testing.TB, b *sandbox.Box, script string, args ...string) string {
	tb.Helper()
	out, err := try(tb, b, script, args...)
	if err != nil {
		tb.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

func want(tb testing.TB, b *sandbox.Box, script, output string, args ...string) {
	tb.Helper()
	if got := sh(tb, b, script, args...); got != output {
		tb.Errorf("%s printed %q, want %q", script, got, output)
	}
}

// fails checks that a script does not succeed, and that the shell ran it.
func fails(tb testing.TB, b *sandbox.Box, script string, args ...string) {
	tb.Helper()
	out, err := try(tb, b, script, args...)
	if exit := new(sandbox.ExitError); !errors.As(err, &exit) || exit.Code == 127 {
		tb.Errorf("%s %q ended with %v, want a refusal\n%s", script, args, err, out)
	}
}

func wantError(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			tb.Errorf("the error is %v, want one with %q", err, part)
		}
	}
}

func write(tb testing.TB, dir, name, text string) string {
	tb.Helper()
	path := filepath.Join(dir, name)
	must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	must(tb, os.WriteFile(path, []byte(text), 0o755))
	return path
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
