package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// A visit is one run of fsd in a real terminal.
type visit struct {
	t      *testing.T
	cmd    *exec.Cmd
	tty    *os.File
	screen string
	read   int // how much of the screen the test has looked at
}

func startVisit(t *testing.T, dir string, env []string, args ...string) *visit {
	t.Helper()
	v := &visit{t: t, cmd: program(t, "fsd", args...)}
	v.cmd.Dir, v.cmd.Env = dir, env
	var err error
	if v.tty, err = pty.StartWithSize(v.cmd, &pty.Winsize{Rows: 40, Cols: 120}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { v.tty.Close() })
	return v
}

func (v *visit) look() bool {
	buf := make([]byte, 4096)
	n, err := v.tty.Read(buf)
	v.screen += string(buf[:n])
	return err == nil
}

// at waits for some text, and then types.
func (v *visit) at(text, keys string) {
	v.t.Helper()
	for !strings.Contains(v.screen[v.read:], text) {
		if !v.look() {
			v.t.Fatalf("fsd ended without showing %q:\n%s", text, v.screen)
		}
	}
	v.read += strings.Index(v.screen[v.read:], text) + len(text)
	if _, err := v.tty.WriteString(keys); err != nil {
		v.t.Fatal(err)
	}
}

func (v *visit) exits(code int) {
	v.t.Helper()
	for v.look() {
	}
	if err := v.cmd.Wait(); v.cmd.ProcessState.ExitCode() != code {
		v.t.Fatalf("fsd ended with %v, want exit code %d:\n%s", err, code, v.screen)
	}
}

// newcomer returns the environment of someone with no settings and no agent CLI.
func newcomer(t *testing.T, programs ...string) []string {
	home, path := t.TempDir(), pathOf(t, append(programs, "sh", "git", "bwrap")...)
	return []string{"HOME=" + home, "FSD_HOME=" + home, path, "TERM=xterm", "GIT_CONFIG_NOSYSTEM=1", "GORACE=atexit_sleep_ms=0"}
}

func TestFromAnEmptyFolderToAGreenProject(t *testing.T) {
	t.Parallel()
	const enter, ctrlC, paste, pasted = "\r", "\x03", "\x1b[200~", "\x1b[201~"
	env, dir := newcomer(t), t.TempDir()
	agent := filepath.Join(t.TempDir(), "agent.sh")
	script, err := os.ReadFile("testdata/journey.sh")
	if err := cmp.Or(err, os.WriteFile(agent, script, 0o700)); err != nil {
		t.Fatal(err)
	}

	v := startVisit(t, dir, env)
	v.at("None is installed", "")
	v.at("[1]:", "4"+enter)
	v.at("The command:", agent+enter)
	v.at("There is no brief yet.", "")
	v.at("[1]:", enter)
	v.at("What do you want to build?", "A script that greets"+enter)
	v.at("git init", enter)
	v.at("Answer questions about the brief", "")
	v.at("[1]:", enter)
	v.at("Whom should it greet?", "")
	v.at("> ", "Anyone: "+paste+"Ada\rand Alan"+pasted+enter)
	v.at("What if no name is given?", "")
	v.at("> ", "half an ans"+ctrlC)
	v.exits(exitInterrupted)
	if !strings.Contains(v.screen, "\x1b[1m") {
		t.Error("no heading is bold")
	}

	v = startVisit(t, dir, append(env, "NO_COLOR=1"))
	v.at("The interview stopped after 1 answer.", "")
	v.at("[1]:", enter)
	v.at("What if no name is given?", "")
	v.at("> ", "Greet the world"+enter)
	v.at("There are requirements", "")
	v.at("[1]:", enter)
	v.at("0 of 2 tasks done", "")
	v.at("[1]:", "2"+enter)
	v.at("> ", "Say goodbye too"+enter)
	v.at("+- [ ] Say goodbye", "")
	v.at("[y/N]", "y"+enter)
	v.at("> ", "done"+enter)
	v.at("0 of 3 tasks done", "")
	v.at("[1]:", enter)
	v.at("3 of 3 tasks done, 0 to do now", "")
	v.at("[1]:", "q"+enter)
	v.exits(0)
	if strings.Contains(v.screen, "\x1b[1m") || strings.Contains(v.screen, "\x1b[32m") {
		t.Errorf("colour, despite NO_COLOR:\n%q", v.screen)
	}

	check := exec.CommandContext(t.Context(), "sh", "-ec", `git clone -q . "$1"; cd "$1"; ./docs/unit-test; sh greet.sh; sh bye.sh`, "sh", t.TempDir())
	check.Dir, check.Env = dir, env
	if out, err := check.CombinedOutput(); err != nil || string(out) != "Hello, world\nGoodbye\n" {
		t.Errorf("the committed project gives %q, %v", out, err)
	}
	if answers, err := os.ReadFile(filepath.Join(dir, "docs", "QUESTIONS.md")); !strings.Contains(string(answers), "**Answer**: Anyone: Ada\nand Alan\n") {
		t.Errorf("the pasted answer is not whole: %s, %v", answers, err)
	}
}
