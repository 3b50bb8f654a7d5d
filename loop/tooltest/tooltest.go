// Package tooltest finds the real programs that tests need.
//
// A test whose tool is missing is skipped, and the skip names the tool. With
// FSD_TEST_STRICT set, as it is in CI, the test fails instead.
package tooltest

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing ends a test that cannot run without what.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("FSD_TEST_STRICT") != "" {
		tb.Fatalf("needs %s", what)
	}
	tb.Skipf("needs %s, which .ci/run installs", what)
}

// Program returns the path of a program on PATH. Agent CLIs never come from there: see [Pinned].
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name)
	}
	return path
}

// Pinned returns the path of a file in the project's own pinned npm packages,
// such as ".bin/claude" or "@octokit/openapi/generated/api.github.com.json".
func Pinned(tb testing.TB, name string) string {
	tb.Helper()
	path, ok := FindPinned(name)
	if !ok {
		Missing(tb, name+" from .ci/tools")
	}
	return path
}

// packageDir is where `go test` starts a test, which may then move.
var packageDir, _ = os.Getwd()

// FindPinned is [Pinned] for a test that has something to show without the file.
func FindPinned(name string) (path string, ok bool) {
	for dir := packageDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if modules, err := filepath.EvalSymlinks(filepath.Join(dir, ".ci/tools/node_modules")); err == nil {
			path = filepath.Join(modules, name)
			_, err = os.Stat(path)
			return path, err == nil
		}
	}
	return "", false
}
