package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"fsd/bot/bottest"
	"fsd/cmd/fsd/demo"
)

// A visitor is someone with git and a shell, no git identity and no agent.
type visitor struct {
	*testing.T
	home, tmp string
	env       []string
}

func newVisitor(t *testing.T, more ...string) *visitor {
	t.Parallel()
	n, path := &visitor{T: t, home: t.TempDir(), tmp: t.TempDir()}, pathOf(t, append(strings.Fields("fsd git sh cat cut env grep head mkdir mv rm tr"), more...)...)
	n.env = []string{path, "HOME=" + n.home, "FSD_HOME=" + n.home, "TMPDIR=" + n.tmp, "GORACE=atexit_sleep_ms=0"}
	return n
}

func (n *visitor) must(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

func (n *visitor) command(script string) *exec.Cmd {
	cmd := program(n.T, "sh", "-ec", script)
	cmd.Dir, cmd.Env = n.home, n.env
	return cmd
}

// sh runs a script, which must succeed, and returns its output.
func (n *visitor) sh(script string) string {
	n.Helper()
	out, err := n.command(script).CombinedOutput()
	if err != nil {
		n.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func (n *visitor) sees(text string, patterns ...string) {
	n.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			n.Errorf("no %q in:\n%s", pattern, text)
		}
	}
}

// until runs a script until its output matches, as a client with no webhook would.
func (n *visitor) until(script, pattern string) {
	n.Helper()
	for end, tick := time.Now().Add(bottest.Patience), time.Tick(150*time.Millisecond); ; <-tick {
		if out := n.sh(script); regexp.MustCompile(pattern).MatchString(out) {
			return
		} else if time.Now().After(end) {
			n.Fatalf("%s never showed %q:\n%s", script, pattern, out)
		}
	}
}

func (n *visitor) findsNothingLeft() {
	n.Helper()
	if left, err := os.ReadDir(n.tmp); err != nil || len(left) > 0 {
		n.Errorf("left behind: %v %v", left, err)
	}
}

// start runs fsd. interrupt is Ctrl+C, and returns the exit code and what is still unread.
func (n *visitor) start(args string) (stdout *bufio.Reader, interrupt func() (code int, stdout, stderr string)) {
	var stderr strings.Builder
	cmd := n.command("exec fsd " + args)
	cmd.Stderr, cmd.SysProcAttr = &stderr, &syscall.SysProcAttr{Setpgid: true}
	pipe, err := cmd.StdoutPipe()
	n.must(err)
	n.must(cmd.Start())
	stdout = bufio.NewReader(pipe)
	return stdout, func() (int, string, string) {
		n.must(syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
		rest, _ := io.ReadAll(stdout)
		_ = cmd.Wait() // the code tells
		n.findsNothingLeft()
		return cmd.ProcessState.ExitCode(), string(rest), stderr.String()
	}
}

// manual starts `fsd demo --manual`, and gives later scripts its addresses and
// tokens, and the function "api". end returns what it said on standard error.
func (n *visitor) manual(args string) (end func() string) {
	stdout, interrupt := n.start("demo --manual " + args)
	line, _ := stdout.ReadBytes('\n')
	var a demo.Access
	if err := json.Unmarshal(line, &a); err != nil {
		_, _, stderr := interrupt()
		n.Fatalf("%v in %q\n%s", err, line, stderr)
	}
	n.sees(string(line), `^\{"api_url":"http[^"]+","repo":"demo/[\w-]+","clone_url":"http[^"]+","console_url":"http[^"]+","tokens":\{"maintainer":"\w+","outsider":"\w+"\}\}\n$`)
	n.env = append(n.env, "REPO="+a.APIURL+"/repos/"+a.Repo, "CLONE="+strings.TrimPrefix(a.CloneURL, "http://"), "CONSOLE="+a.ConsoleURL,
		"MAINTAINER="+a.Tokens.Maintainer, "OUTSIDER="+a.Tokens.Outsider)
	return func() string {
		code, rest, stderr := interrupt()
		if code != 0 || rest != "" || strings.Contains(stderr, "level=") {
			n.Errorf("exit code %d, further output %q, and:\n%s", code, rest, stderr)
		}
		return stderr
	}
}

// demoShell defines `api TOKEN PATH [BODY]` and `commit MESSAGE`.
const demoShell = `api() { curl -fsS -H "Authorization: Bearer $1" "$REPO/$2" ${3:+-d "$3"}; }
commit() { git add -A; git -c user.name=M -c user.email=m@example.com commit -qm "$1"; }
`

func TestDemoPlaysWithOnlyGit(t *testing.T) {
	n := newVisitor(t)
	// The settings would be refused if they were read, and the proxy, a name that cannot be parsed, if it were asked.
	out := n.sh(`echo 'nonsense: [' >config.yml; FSD_DATABASE_URL=nonsense http_proxy=:: fsd demo`)
	n.sees(out, `stand-ins`, `(?s)No\s+sandbox.*FAIL tests/world.sh.*surname.*Tests +✅ \./unit-test.*README now.*outsider.*approved by maintainer.*/approve stack.*\[x\] List`)
	if strings.ContainsAny(out, "\x1b") || strings.Contains(out, "level=") {
		t.Errorf("the output is not plain:\n%s", out)
	}
	n.sees(n.sh("echo *"), `^config.yml\n$`)
	n.findsNothingLeft()
}

func TestDemoCleansUpWhenInterrupted(t *testing.T) {
	n := newVisitor(t, "bwrap")
	stdout, interrupt := n.start("demo")
	var seen string
	for !strings.Contains(seen, "adds the label") {
		line, err := stdout.ReadString('\n')
		n.must(err)
		seen += line
	}
	n.sees(seen, `sandbox\s+\(bubblewrap\)`)
	if code, _, stderr := interrupt(); code != exitInterrupted {
		t.Errorf("exit code %d: %s", code, stderr)
	}
}

func TestDemoManualOverRESTAndGit(t *testing.T) {
	n := newVisitor(t, "bwrap", "curl")
	n.sh(demoShell + `git init -q -b trunk 'my site'; cd 'my site'; echo '- [ ] Old' >PLAN.md; commit Begin
		mkdir .github; echo 'test: test ! -e BROKEN' >.github/fsd.yml; echo '- [ ] Add a page' >PLAN.md; echo private >.env
		cat >../agent.sh <<'END'
case $FSD_ROLE in
developer) echo "$FSD_TASK" >>page.txt ;;
reviewer) echo '{"verdict":"approve"}' >"$FSD_RESULT" ;;
planner) echo '{"after":{}}' >"$FSD_RESULT" ;;
esac
END`)
	before := n.sh("cd 'my site'; git status --porcelain; git rev-parse HEAD")
	end := n.manual(`--repo 'my site' --agent-cmd "sh $HOME/agent.sh"`)
	n.until(demoShell+`api $OUTSIDER issues`, `Overview of`)
	n.sh(demoShell + `! api $OUTSIDER issues/1/labels '{"labels":["fsd"]}' || exit; api $MAINTAINER issues/1/labels '{"labels":["fsd"]}'`)
	n.until(demoShell+`api $MAINTAINER issues/1/comments`, "`/approve` on #3")
	n.sh(demoShell + `api $OUTSIDER issues/3/comments '{"body":"/approve"}'
		git clone -q -b fsd/1-add-a-page http://x:$OUTSIDER@$CLONE clone; cd clone; test ! -e .env; echo mine >mine.txt; commit Mine
		! git push -q || exit; git push -q http://x:$MAINTAINER@$CLONE HEAD`)
	n.until(demoShell+`api $MAINTAINER issues/3/comments`, n.sh("git -C clone rev-parse HEAD")[:7]+" is tested and reviewed")
	n.sh(demoShell + `api $MAINTAINER issues/3/comments '{"body":"/approve"}'`)
	n.until(`cd clone; git fetch -q; git show origin/trunk:PLAN.md`, `\[x\] Add a page`)
	n.sees(n.sh(`cd clone; git show origin/trunk:page.txt origin/trunk:mine.txt; curl -fsSL -b none "$CONSOLE"`), `^Add a page\nmine\n`, `demo/my-site`)
	n.sees(end(), `not committed: .*PLAN.md`, `left out of the copy: .\.env`)
	if after := n.sh("cd 'my site'; git status --porcelain; git rev-parse HEAD"); after != before {
		t.Errorf("the project has changed from\n%sto\n%s", before, after)
	}
}

func TestDemoManualScriptTakesAnyIssue(t *testing.T) {
	n := newVisitor(t, "bwrap", "curl")
	n.sh(`mkdir plain; cd plain; echo kept >kept.txt; echo private >.env; echo junk >.gitignore; echo x >junk`)
	end := n.manual("--repo plain")
	n.sh(demoShell + `api $MAINTAINER issues '{"title":"Say \"ü\" & $(more)","labels":["fsd"]}'`)
	n.until(demoShell+`api $MAINTAINER pulls`, `I am a script`)
	n.sees(n.sh(`git clone -q http://$CLONE clone; cd clone; git ls-tree -r --name-only $(git branch -r --list '*/fsd/*')`), `^\.gitignore\nkept.txt\nnotes/task-say-more.md\n$`)
	n.sees(end(), `no history of its own`, `no \.github/fsd\.yml`, `No coding agent is installed`)
	n.sees(n.sh(`cd plain; echo .git*`), `^\.gitignore\n$`)
}

func TestDemoRunsNothingElseWithoutASandbox(t *testing.T) {
	n := newVisitor(t)
	for args, want := range map[string]string{
		"--manual --agent-cmd true":            `bubblewrap is not installed(?s:.*)exit 1`,
		"--manual --repo .":                    `bubblewrap is not installed(?s:.*)exit 1`,
		"--manual --repo missing":              `there is no folder missing\nexit 1`,
		"--agent-cmd true":                     `needs --manual.*\nexit 2`,
		"--manual --repo '' --agent-cmd false": `--repo is empty.*\nexit 2`,
	} {
		n.sees(n.sh("fsd demo "+args+" || echo exit $?"), want)
	}
	n.findsNothingLeft()
	n.sh("echo 'sandbox: none' >config.yml")
	n.sees(n.manual("--agent-cmd true")(), `your own \(command\)`)
}
