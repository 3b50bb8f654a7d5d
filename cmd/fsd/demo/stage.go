// Package demo runs the real server against the stand-in GitHub, in a
// temporary folder and on free loopback ports.
//
// [Play] tells a story (story.go, narrator.go) about a sample project (sample/)
// and a scripted agent (agent.sh). [Manual] leaves the people's parts to the
// user, on the sample or on a copy of their own project (copy.go).
package demo

import (
	"context"
	"embed"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"fsd/bot/github/standin"
	"fsd/cmd/fsd/server"
	"fsd/config"
	"fsd/loop/sandbox"
)

var (
	//go:embed all:sample
	sample embed.FS
	//go:embed agent.sh
	agentScript []byte
)

const (
	owner = "demo" // of the repository
	// plenty lifts the limits that GitHub's own make necessary.
	plenty = 1_000_000
	sweep  = 3 * time.Second
)

// A stage is a stand-in GitHub with one repository, and the fsd that serves it.
type stage struct {
	dir                  string // holds all that either writes
	hub                  *standin.Server
	repo                 *standin.Repo
	maintainer, outsider standin.Actor
	fsd                  *server.Server

	// ctx ends when the stage cannot go on, and its cause says why.
	ctx     context.Context
	fail    context.CancelCauseFunc
	stopped chan struct{} // closed once fsd has stopped running
}

// newStage starts the stand-in, with no repository yet.
func newStage(ctx context.Context) (*stage, error) {
	dir, err := os.MkdirTemp("", "fsd-demo-")
	if err != nil {
		return nil, err
	}
	s := &stage{}
	s.ctx, s.fail = context.WithCancelCause(ctx)
	if s.dir, err = filepath.Abs(dir); err == nil {
		s.hub, err = standin.Start(standin.Options{Dir: s.dir, Refused: s.fail, RateLimit: plenty})
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return s, nil
}

// close stops everything, and removes all that it wrote.
func (s *stage) close() (err error) {
	s.fail(nil)
	if s.fsd != nil {
		<-s.stopped
		err = s.fsd.Close()
	}
	s.hub.Close()
	return errors.Join(err, sandbox.RemoveAll(s.dir))
}

// host makes repo the stage's repository, and gives it its people.
func (s *stage) host(repo *standin.Repo) {
	s.repo = repo
	s.maintainer, s.outsider = repo.AddUser("maintainer", standin.Admin), repo.AddUser("outsider", standin.None)
}

func (s *stage) hostSample() error {
	files := standin.Files{}
	err := fs.WalkDir(sample, "sample", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := sample.ReadFile(name)
		files[strings.TrimPrefix(name, "sample/")] = string(text)
		return err
	})
	if err != nil {
		return err
	}
	repo, err := s.hub.CreateRepo(owner+"/greet", files)
	if err == nil {
		s.host(repo)
	}
	return err
}

// script gives every role to the scripted agent.
func (s *stage) script(m *config.Machine) error {
	file := filepath.Join(s.dir, "agent.sh")
	m.Engine, m.Roles = "script", map[config.Role]config.Choice{}
	m.Engines = map[string]config.Engine{"script": {Kind: "command", Command: "sh '" + strings.ReplaceAll(file, "'", `'\''`) + "'"}}
	return os.WriteFile(file, agentScript, 0o644)
}

// sampleMachine returns settings that owe nothing to the user's, for the
// scripted agent on the sample. Nothing else may go without a sandbox unasked.
// The sentence says which it is.
func (s *stage) sampleMachine() (m config.Machine, sentence string, err error) {
	m = config.Default()
	m.Mode, m.Sandbox.Registries = config.ModeYolo, false
	if box, err := sandbox.Open(s.ctx, m.Sandbox); err == nil {
		sentence = "The agent and the tests run in a sandbox (" + box.Kind() + ")."
	} else {
		m.Sandbox.Kind = sandbox.None
		sentence = "No sandbox works here, so the scripted agent and the sample's tests run without one. A real agent would not be started: `fsd doctor` says what is missing."
	}
	err = s.script(&m)
	return m, sentence, err
}

// serve installs the App and starts fsd. Of m it keeps the agents, the sandbox
// and the limits, and nothing that leads to the owner's own App or state.
func (s *stage) serve(m config.Machine, log io.Writer) error {
	app := s.hub.AddApp(standin.AppConfig{})
	app.Install(owner)
	m.File, m.StateDir, m.DatabaseURL = "", filepath.Join(s.dir, "state"), ""
	m.Listen, m.Console, m.Allow, m.AlertURL = "127.0.0.1:0", "127.0.0.1:0", nil, ""
	m.GitHub = config.GitHub{
		URL: s.hub.APIURL, AppID: app.ID, PrivateKeyFile: filepath.Join(s.dir, "app.pem"), WebhookSecret: app.Secret,
		Webhooks: true, Sweep: sweep, WritesPerMinute: plenty, WritesPerHour: plenty,
	}
	// A demo left open overnight spends nothing, unless its repository names a schedule.
	m.Repos = append(m.Repos[:len(m.Repos):len(m.Repos)], config.RepoRule{Match: "*", Defaults: config.Repo{Schedule: "off"}})
	if err := os.WriteFile(m.GitHub.PrivateKeyFile, app.Key, 0o600); err != nil {
		return err
	}
	fsd, err := server.Start(s.ctx, server.Options{
		Machine: m, Reload: func() (config.Machine, error) { return m, nil },
		Log: slog.New(slog.NewTextHandler(while{s.ctx, log}, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		return err
	}
	app.SetWebhookURL(fsd.URL + "/webhook")
	s.fsd, s.stopped = fsd, make(chan struct{})
	go func() {
		defer close(s.stopped)
		s.fail(errors.Join(errors.New("the server stopped"), fsd.Run(s.ctx)))
	}()
	return fsd.Bot.Sweep(s.ctx) // from here on, it knows whose webhooks these are
}

// stay waits until the user's ctx ends, which is no error, or the stage fails.
func (s *stage) stay(ctx context.Context) error {
	if <-s.ctx.Done(); ctx.Err() != nil {
		return nil
	}
	return context.Cause(s.ctx)
}

// while writes only until its context ends: what is cut short then is no news.
type while struct {
	ctx context.Context
	w   io.Writer
}

func (w while) Write(p []byte) (int, error) {
	if w.ctx.Err() != nil {
		return len(p), nil
	}
	return w.w.Write(p)
}
