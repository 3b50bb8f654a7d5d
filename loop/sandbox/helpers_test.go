package sandbox_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fsd/config"
	"fsd/loop/sandbox"
	"fsd/loop/sandbox/sandboxtest"
)

// open returns the sandbox that cfg asks for, by default bubblewrap.
func open(tb testing.TB, cfg config.Sandbox) *sandbox.Sandbox {
	tb.Helper()
	if cfg.Kind == "" || cfg.Kind == sandbox.Bubblewrap {
		sandboxtest.Open(tb)
	}
	s, err := sandbox.Open(tb.Context(), cfg)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

// eachKind runs test with a boundary and without one.
func eachKind(t *testing.T, test func(*testing.T, *sandbox.Sandbox)) {
	for _, kind := range []string{sandbox.Bubblewrap, sandbox.None} {
		t.Run(kind, func(t *testing.T) { test(t, open(t, config.Sandbox{Kind: kind})) })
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
