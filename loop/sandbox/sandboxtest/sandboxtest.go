// Package sandboxtest gives other packages' tests a real sandbox.
package sandboxtest

import (
	"testing"

	"fsd/config"
	"fsd/loop/sandbox"
	"fsd/loop/tooltest"
)

// Open returns a bubblewrap sandbox that reaches no host, not even a package registry.
func Open(tb testing.TB) *sandbox.Sandbox {
	tb.Helper()
	tooltest.Program(tb, "bwrap")
	s, err := sandbox.Open(tb.Context(), config.Sandbox{Kind: sandbox.Bubblewrap})
	if err != nil {
		tooltest.Missing(tb, "a working bubblewrap ("+err.Error()+")")
	}
	return s
}

// Start returns a box that is closed when the test ends. An empty Dir or Home becomes a new folder.
func Start(tb testing.TB, s *sandbox.Sandbox, spec sandbox.Spec) *sandbox.Box {
	tb.Helper()
	if spec.Dir == "" {
		spec.Dir = Dir(tb)
	}
	if spec.Home == "" {
		spec.Home = Dir(tb)
	}
	b, err := s.Start(tb.Context(), spec)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := b.Close(); err != nil {
			tb.Error(err)
		}
	})
	return b
}

// Dir returns a temporary folder that is removed even if a box leaves read-only folders in it.
func Dir(tb testing.TB) string {
	dir := tb.TempDir()
	tb.Cleanup(func() {
		if err := sandbox.RemoveAll(dir); err != nil {
			tb.Error(err)
		}
	})
	return dir
}
