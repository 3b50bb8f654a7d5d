package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"fsd/config"
	"fsd/loop/sandbox"
	"fsd/loop/tooltest"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"fsd": main}) }

// scriptTools are the only programs on a script's PATH beside fsd, so that no
// script can find an agent CLI of the machine's.
var scriptTools = strings.Fields(`awk basename bash bwrap cat chmod cp cut date dirname env false find git grep head
	kill ln ls mkdir mv printf rm sed seq sh sleep sort tail tee test touch tr true wc`)

// exits is the scripts' command `exits CODE PROGRAM ARG...`. The program must exit with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// lifetime is how long one run of fsd may last. Killing it then ends any wait for its output.
const lifetime = 5 * time.Minute

// program returns a command that is killed if it hangs, or when the test ends.
func program(t *testing.T, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), lifetime)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, name, args...)
}

// pathOf returns a PATH that has these programs and no others.
func pathOf(t *testing.T, programs ...string) string {
	dir := t.TempDir()
	for _, name := range programs {
		if err := os.Symlink(tooltest.Program(t, name), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return "PATH=" + dir
}

// TestScripts runs each file of testdata/script, with a scratch HOME, FSD_HOME and PATH.
func TestScripts(t *testing.T) {
	fsd, err := exec.LookPath("fsd") // testscript.Main put it first
	if err != nil {
		t.Fatal(err)
	}
	tools := t.TempDir()
	for _, name := range scriptTools {
		if found, err := exec.LookPath(name); err == nil {
			if err := os.Symlink(found, filepath.Join(tools, name)); err != nil {
				t.Fatal(err)
			}
		}
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		RequireExplicitExec: true,
		// [sandbox] is the one condition. Where skips are failures, it always holds.
		Condition: func(string) (bool, error) {
			_, err := sandbox.Open(t.Context(), config.Sandbox{Kind: sandbox.Bubblewrap})
			return err == nil || os.Getenv("FSD_TEST_STRICT") != "", nil
		},
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			env.Vars = append(env.Vars,
				"HOME="+home,
				"FSD_HOME="+filepath.Join(home, "fsd"),
				"PATH="+filepath.Dir(fsd)+string(os.PathListSeparator)+tools,
				"GORACE=atexit_sleep_ms=0", // or each run of fsd under -race takes a second
				"GIT_CONFIG_NOSYSTEM=1",
				"GIT_AUTHOR_NAME=Maintainer", "GIT_AUTHOR_EMAIL=maintainer@example.com",
				"GIT_COMMITTER_NAME=Maintainer", "GIT_COMMITTER_EMAIL=maintainer@example.com",
			)
			return os.MkdirAll(filepath.Join(home, "fsd"), 0o700)
		},
	})
}
