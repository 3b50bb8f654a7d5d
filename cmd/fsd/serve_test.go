package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/loop"
	"fsd/loop/store"
	"fsd/loop/store/storetest"
	"fsd/loop/tooltest"
)

func (o *owner) consoleLink() string {
	o.Helper()
	link, err := os.ReadFile(filepath.Join(o.home, "console-link"))
	o.must(err)
	return strings.TrimSpace(string(link))
}

// probeWebhook sends what a listener must refuse, and what it must take.
func (o *owner) probeWebhook(url string) {
	o.Helper()
	send := func(status int, secret string, body []byte) {
		o.Helper()
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		o.answers(status, http.MethodPost, url+"/webhook", bytes.NewReader(body), "X-GitHub-Event", "novelty",
			"Content-Type", "application/json", "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	}
	o.answers(http.StatusUnauthorized, http.MethodPost, url+"/webhook", strings.NewReader("{}"))
	send(http.StatusUnauthorized, "another secret", []byte("{}"))
	send(http.StatusAccepted, o.app.Secret, []byte("{}"))
}

func TestServeRunsOnThePublicVariablesAlone(t *testing.T) {
	o := newOwner(t)
	o.register(standin.AppConfig{})
	p, url := o.serve(scriptedAgent, "--log-format=json", "--log-level=debug")
	o.answers(http.StatusOK, http.MethodGet, url+"/healthz", nil)
	o.answers(http.StatusOK, http.MethodGet, url+"/readyz", nil)
	o.answers(http.StatusNotFound, http.MethodGet, url+"/metrics", nil)
	o.probeWebhook(url)
	o.answers(http.StatusRequestEntityTooLarge, http.MethodPost, url+"/webhook", bytes.NewReader(make([]byte, 27<<20)),
		"X-Hub-Signature-256", "sha256="+strings.Repeat("0", 64), "Expect", "100-continue")
	o.start("serve", scriptedAgent).exits(1, "another `fsd serve` is using .*fsd.db")

	said := make(chan string)
	go func() { rest, _ := p.lines.ReadString(0); said <- p.said + rest }() // a debug log would fill the pipe
	o.alice.OpenIssue("Greet", "Say hello.", "fsd")
	o.awaitPull()
	console, token, _ := strings.Cut(o.consoleLink(), "?token=")
	o.answers(http.StatusUnauthorized, http.MethodGet, console+"metrics", nil)
	o.matches(o.answers(http.StatusOK, http.MethodGet, console+"metrics", nil, "Authorization", "Bearer "+token),
		`^fsd_database_up 1`, `^fsd_webhooks_total [1-9]`, `^fsd_github_requests_total\{kind="write",status="201"\} [1-9]`,
		`^fsd_tasks\{repository="acme/site",stage=".+"\} 1`, `^fsd_budget_day_dollars 50`, `^go_goroutines`)
	p.signal()
	log := <-said
	p.exits(0)
	o.matches(log, `"sandbox":"bubblewrap"`, `command runs your command, with whatever account`)
	for line := range strings.Lines(log) {
		if !json.Valid([]byte(line)) || strings.Contains(line, token) || strings.Contains(line, o.app.Secret) || strings.Contains(line, "ghs_") {
			t.Errorf("not JSON, or a secret: %s", line)
		}
	}

	p, _ = o.serve(scriptedAgent)
	if !strings.HasSuffix(o.consoleLink(), token) {
		t.Error("a restart changed the console's token")
	}
	p.stop()
}

func TestServeRefusesWhatNoWaitCanMend(t *testing.T) {
	o := newOwner(t)
	o.start("serve", scriptedAgent).exits(1, "`fsd setup` registers one")
	o.register(standin.AppConfig{})
	o.start("serve").exits(1, "no coding agent is installed")
	o.start("serve", scriptedAgent, "--worker-only").exits(1, "set FSD_DATABASE_URL")
	for entry, fix := range map[string]string{
		"FSD_WEBHOOK_SECRET=": "no webhook without a secret",
		"FSD_APP_ID=987654":   "(?s)answered 40.*App 987654",
		"FSD_PRIVATE_KEY_FILE=" + o.write("notes.txt", "hello"): "notes.txt: .*not the .pem file.*settings page",
	} {
		sound := o.env
		o.setenv(entry)
		o.start("serve", scriptedAgent).exits(1, fix)
		o.env = sound
	}
}

func TestServeWaitsForASandboxAndForGitHub(t *testing.T) {
	o := newOwner(t)
	o.register(standin.AppConfig{})
	o.alice.OpenIssue("Greet", "Say hello.", "fsd")
	var mended atomic.Bool
	o.hub.Before(func(standin.Request) standin.Fault { return standin.Fault{Hangup: !mended.Load()} })
	o.must(os.Remove(o.tool("bwrap")))

	p := o.start("serve", scriptedAgent)
	url := p.listens()
	p.says("no working sandbox.*install.*bubblewrap")
	o.matches(o.answers(http.StatusServiceUnavailable, http.MethodGet, url+"/readyz", nil), "sandbox")
	o.answers(http.StatusOK, http.MethodGet, url+"/healthz", nil)
	o.probeWebhook(url)
	if _, err := os.Stat(filepath.Join(o.home, "work")); err == nil {
		t.Error("work began without a sandbox")
	}

	o.must(os.Symlink(tooltest.Program(t, "bwrap"), o.tool("bwrap")))
	p.says("GitHub cannot be reached")
	o.matches(o.answers(http.StatusServiceUnavailable, http.MethodGet, url+"/readyz", nil), "GitHub")
	mended.Store(true)
	p.says("serving")
	o.answers(http.StatusOK, http.MethodGet, url+"/readyz", nil)
	o.awaitPull()
	p.stop()
}

// developer waits until the step of issue 1's developer, in the given database, is as wanted.
func (o *owner) developer(database string, wanted func(*store.Store, store.Step) bool) {
	o.Helper()
	db, err := store.OpenReader(o.Context(), database)
	o.must(err)
	defer db.Close()
	for deadline := patiently(o.T); ; {
		changed := db.Changed()
		steps, err := db.Steps(o.Context(), fmt.Sprint(o.repo.ID), "1")
		o.must(err)
		if slices.ContainsFunc(steps, func(s store.Step) bool { return s.Kind == loop.KindDevelop && wanted(db, s) }) {
			return
		}
		select {
		case <-changed:
		case <-deadline.Done():
			o.Fatalf("waited in vain for the developer, among the steps %+v", steps)
		}
	}
}

func isDone(_ *store.Store, s store.Step) bool { return s.State == store.Done }

// draining signals a server whose agent is at work, and will be until finish is called.
func (o *owner) draining(limit string) (p *process, url string, finish func()) {
	o.Helper()
	o.register(standin.AppConfig{})
	signals := o.TempDir()
	settings, err := json.Marshal(map[string]any{
		"sandbox": map[string]any{"paths": []string{signals}, "registries": false},
		"engines": map[string]any{"command": map[string]any{"command": bottest.Agent, "env": map[string]string{"SIGNALS": signals}}},
	})
	o.must(err)
	o.write("config.yml", string(settings))
	o.alice.OpenIssue("Greet", "do: echo begun; await go; echo hello >src/hello; echo finished", "fsd")
	p, url = o.serve("--drain", limit)
	// A step is running well before its agent is, and a clone that is being made would outlive a killed server.
	o.developer(filepath.Join(o.home, "fsd.db"), func(db *store.Store, s store.Step) bool {
		events, err := db.Events(o.Context(), s.ID, 0, 0)
		o.must(err)
		return slices.ContainsFunc(events, func(e store.Event) bool { return strings.TrimSpace(e.Text) == "begun" })
	})
	p.signal()
	p.says("letting running work finish")
	return p, url, func() { o.must(os.WriteFile(filepath.Join(signals, "go"), nil, 0o644)) }
}

func TestASignalLetsRunningWorkFinish(t *testing.T) {
	o := newOwner(t)
	p, url, finish := o.draining("1h")
	o.answers(http.StatusServiceUnavailable, http.MethodGet, url+"/readyz", nil)
	finish()
	p.exits(0)
	o.developer(filepath.Join(o.home, "fsd.db"), isDone)
}

func TestLogsShowTheServersTasks(t *testing.T) {
	o := newOwner(t)
	o.start("logs", "acme/site").exits(1, "no database yet")
	p, _, finish := o.draining("1h")
	follower := o.start("logs", "-f")
	follower.says(`^== acme/site, `)
	follower.says(`\[Greet\] develop prompt`)
	finish()
	follower.says(`^    finished\n`)
	p.exits(0)
	follower.signal()
	if said := follower.exits(exitInterrupted); strings.Count(said, "develop prompt") != 1 {
		t.Errorf("it repeated itself:\n%s", said)
	}
	o.start("logs").exits(0, `^    finished$`)
	o.start("logs", "acme/site#1").exits(0, `^    finished$`)
	o.start("logs", "acme/site#2").exits(1, "no transcript")
	o.start("logs", "acme/shop").exits(1, "no repository acme/shop")
}

func TestWorkThatASignalCutShortStartsAgain(t *testing.T) {
	o := newOwner(t)
	p, _, finish := o.draining("10ms")
	p.exits(0, "stopping work that has not finished")
	finish()
	p, _ = o.serve()
	o.awaitPull()
	p.stop()
}

func TestASecondSignalEndsTheServerAtOnce(t *testing.T) {
	p, _, _ := newOwner(t).draining("1h")
	p.signal()
	if p.exits(-1); p.cmd.ProcessState.String() != "signal: terminated" {
		t.Errorf("it ended by %s", p.cmd.ProcessState)
	}
}

func TestADryRunWritesNothing(t *testing.T) {
	o := newOwner(t)
	o.register(standin.AppConfig{})
	o.alice.Commit("main", "Plan", standin.Files{".github/fsd.yml": "", "PLAN.md": "- [ ] Wave\n- [ ] Bow\n"})
	o.alice.OpenIssue("Greet", "Say hello.", "fsd")
	o.start("serve", "--dry-run", scriptedAgent).exits(0, `^acme/site: .*Wave`, `^acme/site: .*Bow`, `^acme/site: run the develop step of "Greet"`, "Nothing was written")
	if left, _ := os.ReadDir(o.home); len(left) != 1 || len(o.hub.Writes()) > 0 {
		t.Errorf("it left %v beside the key, and wrote %v", left, o.hub.Writes())
	}
}

func TestFromOneMachineToAFrontAndAWorker(t *testing.T) {
	o := newOwner(t)
	postgres := storetest.Postgres(t)
	o.register(standin.AppConfig{})
	o.start("db", "backup", "early.db").exits(1, "no database yet")
	o.alice.OpenIssue("Greet", "Say hello.", "fsd")
	p, _ := o.serve(scriptedAgent)
	o.awaitPull()
	o.start("db", "backup", "copy.db").exits(0)
	o.developer(filepath.Join(o.home, "copy.db"), isDone)
	o.start("db", "backup", "copy.db").exits(1, "exists")
	o.start("db", "copy", postgres).exits(1, "stop it first")
	p.stop()
	o.start("db", "copy", postgres).exits(0, "Copied")
	o.developer(postgres, isDone)
	o.start("db", "copy", postgres).exits(1, "needs an empty one")

	o.setenv("FSD_DATABASE_URL=" + postgres)
	front, _ := o.serve(scriptedAgent, "--front-only")
	o.setenv("FSD_HOME="+filepath.Join(o.home, "worker"), "FSD_WEBHOOK_SECRET=")
	worker := o.start("serve", scriptedAgent, "--worker-only")
	o.answers(http.StatusNotFound, http.MethodPost, worker.listens()+"/webhook", nil)
	o.alice.OpenIssue("Wave", "Wave too.", "fsd")
	o.await("the worker's pull request is open", func() bool { return len(o.repo.Pulls()) == 2 })
	front.stop()
	worker.stop()
}
