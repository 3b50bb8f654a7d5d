package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/loop/sandbox"
)

// An owner runs the real fsd on a machine of their own, against a stand-in GitHub that has acme/site.
type owner struct {
	*testing.T
	hub   *standin.Server
	repo  *standin.Repo
	alice standin.Actor
	app   *standin.App // nil until register
	home  string
	env   []string
}

func newOwner(t *testing.T) *owner {
	t.Parallel()
	o := &owner{T: t, env: newcomer(t)}
	var err error
	o.hub, err = standin.Start(standin.Options{Refused: func(err error) { t.Error(err) }})
	o.must(err)
	t.Cleanup(o.hub.Close)
	o.repo, err = o.hub.CreateRepo("acme/site", bottest.Project)
	o.must(err)
	o.alice, o.home = o.repo.AddUser("alice", standin.Write), homeOf(o.env)
	t.Cleanup(func() { o.must(sandbox.RemoveAll(o.home)) })
	o.setenv("FSD_GITHUB_URL="+o.hub.APIURL, "FSD_LISTEN=127.0.0.1:0", "FSD_CONSOLE=127.0.0.1:0")
	return o
}

func (o *owner) must(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o *owner) setenv(entries ...string) { o.env = append(o.env, entries...) }

// write makes a file in the owner's home, and returns its path.
func (o *owner) write(name, text string) string {
	o.Helper()
	file := filepath.Join(o.home, name)
	o.must(os.WriteFile(file, []byte(text), 0o600))
	return file
}

// tool is where a program is on the owner's PATH.
func (o *owner) tool(name string) string {
	return filepath.Join(strings.TrimPrefix(o.env[2], "PATH="), name)
}

// register gives the owner an App, by the environment alone.
func (o *owner) register(c standin.AppConfig) *standin.Installation {
	o.app = o.hub.AddApp(c)
	o.setenv(fmt.Sprint("FSD_APP_ID=", o.app.ID), "FSD_PRIVATE_KEY_FILE="+o.write("key.pem", string(o.app.Key)), "FSD_WEBHOOK_SECRET="+o.app.Secret)
	return o.app.Install("acme")
}

// scriptedAgent is the flag that makes the scripted agent play every role.
var scriptedAgent = "--agent-cmd=" + bottest.Agent

func (o *owner) await(what string, done func() bool) {
	o.Helper()
	if o.hub.Wait(patiently(o.T), done) != nil {
		o.Fatal("waited in vain until " + what)
	}
}

func (o *owner) awaitPull() {
	o.Helper()
	o.await("a pull request is open", func() bool { return len(o.repo.Pulls()) > 0 })
}

// A process is one run of fsd, with no terminal.
type process struct {
	*owner
	cmd   *exec.Cmd
	input io.WriteCloser
	lines *bufio.Reader
	said  string
}

func (o *owner) start(args ...string) *process {
	o.Helper()
	p := &process{owner: o, cmd: program(o.T, "fsd", args...)}
	read, write, err := os.Pipe()
	o.must(err)
	defer write.Close()
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr, p.lines = o.home, o.env, write, write, bufio.NewReader(read)
	p.input, err = p.cmd.StdinPipe()
	o.must(err)
	o.must(p.cmd.Start())
	o.Cleanup(func() {
		_ = p.cmd.Wait() // the test's context has ended, which kills it
		if rest, _ := io.ReadAll(p.lines); o.Failed() {
			o.Logf("fsd %s said:\n%s%s", args[0], p.said, rest)
		}
		read.Close()
	})
	return p
}

// says waits for a line that matches, and returns the pattern's last group.
func (p *process) says(pattern string) string {
	p.Helper()
	for want := regexp.MustCompile(pattern); ; {
		line, err := p.lines.ReadString('\n')
		p.said += line
		if match := want.FindStringSubmatch(line); match != nil {
			return match[len(match)-1]
		} else if err != nil {
			p.Fatalf("fsd ended without saying %s", pattern)
		}
	}
}

// exits waits for an exit code, and checks that all that was said matches each pattern.
func (p *process) exits(code int, patterns ...string) string {
	p.Helper()
	rest, _ := io.ReadAll(p.lines)
	p.said += string(rest)
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != code {
		p.Fatalf("fsd ended with %v, want exit code %d", err, code)
	}
	p.matches(p.said, patterns...)
	return p.said
}

func (o *owner) matches(text string, patterns ...string) {
	o.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			o.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
	}
}

func (p *process) signal() { p.Helper(); p.must(p.cmd.Process.Signal(syscall.SIGTERM)) }

func (p *process) stop() string { p.Helper(); p.signal(); return p.exits(0) }

// listens waits for a server's listener, and returns its address.
func (p *process) listens() string { p.Helper(); return p.says(`listening.*(http://[\d.:]+)`) }

// serve starts a server that webhooks reach, and waits until it is ready.
func (o *owner) serve(args ...string) (p *process, url string) {
	o.Helper()
	p = o.start(append([]string{"serve"}, args...)...)
	url = p.listens()
	o.app.SetWebhookURL(url + "/webhook")
	p.says("serving")
	return p, url
}

// transport is not the default one, whose connections any test's server may close, and
// which sends a body after a second whether or not the server has agreed to take it.
var transport = &http.Transport{DisableKeepAlives: true, ExpectContinueTimeout: bottest.Patience}

// answers makes a request, which must get the status, and returns the reply. Headers are names and values in turn.
func (o *owner) answers(status int, method, url string, body io.Reader, headers ...string) string {
	o.Helper()
	req, err := http.NewRequestWithContext(patiently(o.T), method, url, body)
	o.must(err)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := transport.RoundTrip(req)
	o.must(err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	o.must(err)
	if resp.StatusCode != status {
		o.Fatalf("%s %s: %s, want %d: %s", method, url, resp.Status, status, reply)
	}
	return resp.Header.Get("Location") + string(reply)
}

// patiently returns a context that ends when a test has waited long enough for anything.
func patiently(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), bottest.Patience)
	t.Cleanup(cancel)
	return ctx
}
