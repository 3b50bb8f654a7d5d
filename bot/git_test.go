package bot_test

import (
	"os/exec"
	"strings"
	"testing"

	"fsd/bot/github/standin"
)

func git(t testing.TB, repo *standin.Repo, args ...string) string {
	t.Helper()
	out, err := exec.Command("git", append([]string{"-C", repo.Dir()}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return string(out)
}

// gateAlong runs the project's own gate at every commit of main, and says "green" or "red" for each.
func gateAlong(t testing.TB, repo *standin.Repo) (verdicts string) {
	t.Helper()
	for commit := range strings.FieldsSeq(git(t, repo, "rev-list", "--first-parent", "main")) {
		gate := exec.Command("sh", "-c", `git -C "$0" archive "$1" | tar -x && ./unit-test`, repo.Dir(), commit)
		gate.Dir = t.TempDir()
		verdicts += map[bool]string{true: "green ", false: "red "}[gate.Run() == nil]
	}
	return verdicts
}
