package github_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"fsd/bot/github"
	"fsd/bot/github/standin"
	"fsd/bot/github/standin/conform"
)

// A world is the client, and a stand-in whose traffic is checked against
// GitHub's description. Alice maintains its repository, and Oscar is an outsider.
type world struct {
	*testing.T
	ctx          context.Context
	hub          *standin.Server
	registered   *standin.App
	install      *standin.Installation
	site         *standin.Repo
	alice, oscar standin.Actor

	app  *github.App
	repo *github.Repo
}

const tenLines = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n"

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{T: t, hub: conform.Start(t)}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	w.ctx, w.registered = ctx, w.hub.AddApp(standin.AppConfig{})
	w.site = must(w.hub.CreateRepo("acme/site", standin.Files{"a.txt": tenLines}))
	w.install = w.registered.Install("acme")
	w.alice, w.oscar = w.site.AddUser("alice", standin.Write), w.site.As("oscar")
	w.app = must(github.New(github.Options{URL: w.hub.APIURL, AppID: w.registered.ID, Key: w.registered.Key}))
	t.Cleanup(w.app.Close)
	w.repo = w.app.Repo(w.install.ID, w.site.ID, "acme", "site")
	t.Cleanup(func() { w.ok(w.hub.FlushWebhooks(context.WithoutCancel(ctx))) })
	return w
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) equal(got, want any) {
	w.Helper()
	if !reflect.DeepEqual(got, want) {
		w.Errorf("got %+v, want %+v", got, want)
	}
}

// refused checks that err is a case of kind, unless that is nil, and has words in it.
func (w *world) refused(err, kind error, words string) {
	w.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		w.Errorf("got the error %v, want %v with %q", err, kind, words)
	}
}

// propose has the App open a pull request from a commit of Alice's.
func (w *world) propose(branch, body string, files standin.Files) github.Pull {
	w.alice.Commit(branch, "Work on "+branch, files)
	return must(w.repo.CreatePull(w.ctx, github.NewPull{Title: branch, Body: body, Head: branch, Base: "main"}))
}

// git runs git in dir, with the output in its error.
func (w *world) git(dir string, args ...string) (string, error) {
	cmd := exec.CommandContext(w.ctx, "git", append([]string{"-c", "user.name=t", "-c", "user.email=t@example.test"}, args...)...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = errors.New(string(out))
	}
	return strings.TrimSpace(string(out)), err
}
