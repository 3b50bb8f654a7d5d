package github_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fsd/bot/github"
	"fsd/bot/github/standin"
)

func TestTheAppKnowsItself(t *testing.T) {
	w := newWorld(t)
	self := must(w.app.Self(w.ctx))
	w.equal([]any{self.Login, regexp.MustCompile(`^\d+\+fsd\[bot\]@`).MatchString(self.CommitEmail)}, []any{"fsd[bot]", true})
	w.equal(must(w.app.Installations(w.ctx))[0].Account, "acme")
	w.equal(must(w.app.Repos(w.ctx, w.install.ID))[0].CloneURL, w.site.CloneURL())
	w.site.AddUser("tina", standin.Triage)
	for login, want := range map[string]bool{"alice": true, "tina": false, "oscar": false, "nobody": false} {
		w.equal(must(w.repo.CanWrite(w.ctx, login)), want)
	}

	w.equal(must(w.app.Hook(w.ctx)), github.Hook{})
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	w.ok(w.hub.FlushWebhooks(w.ctx))
	w.registered.SetWebhookURL(receiver.URL)
	w.alice.OpenIssue("Greet", "")
	w.ok(w.hub.FlushWebhooks(w.ctx))
	w.equal(must(w.app.Hook(w.ctx)), github.Hook{URL: receiver.URL, HasSecret: true})
	d := must(w.app.Deliveries(w.ctx))[0]
	w.equal([]any{d.Event, d.Action, d.StatusCode}, []any{"issues", "opened", 404})
}

func TestRepositoriesAndInstallationsChange(t *testing.T) {
	w := newWorld(t)
	w.site.Rename("web")
	must(w.repo.CreateIssue(w.ctx, "After the rename", ""))
	w.equal([]any{len(w.site.Issues()), must(w.repo.Info(w.ctx)).Name}, []any{1, "web"})

	w.alice.ForcePush("trunk", "main", "", nil)
	w.site.Configure(func(s *standin.Settings) {
		s.Archived, s.DefaultBranch, s.MergeMethods = true, "trunk", []string{"rebase"}
	})
	info := must(w.repo.Info(w.ctx))
	w.equal([]any{info.Archived, info.DefaultBranch, info.MergeMethods}, []any{true, "trunk", []github.MergeMethod{github.Rebase}})
	w.refused(errOf(w.repo.Comment(w.ctx, 1, "Hello.")), github.ErrForbidden, "archived")
	w.site.Configure(func(s *standin.Settings) { s.Archived = false })

	w.install.SetPermission("issues", "read")
	w.refused(errOf(w.repo.CreateIssue(w.ctx, "More", "")), github.ErrForbidden, "issues=write")
	w.install.Suspend(true)
	w.refused(errOf(w.repo.Info(w.ctx)), github.ErrSuspended, "")
	w.install.Suspend(false)
	other := w.registered.Install("other")
	w.site.Transfer("other")
	w.refused(errOf(w.repo.Info(w.ctx)), github.ErrNotFound, "")
	w.equal(must(w.app.Repos(w.ctx, other.ID))[0].ID, w.site.ID)
	w.install.Remove()
	w.refused(errOf(w.repo.Info(w.ctx)), github.ErrUninstalled, "")

	empty := must(w.hub.CreateRepo("other/empty", nil))
	w.refused(errOf(w.app.Repo(other.ID, empty.ID, "other", "empty").Branch(w.ctx, "main")), github.ErrNotFound, "")
}

func TestFaults(t *testing.T) {
	w := newWorld(t)
	n := w.alice.OpenIssue("Greet", "")
	comment := func() error { return errOf(w.repo.Comment(w.ctx, n, "Hello.")) }
	once := func(f standin.Fault) func(standin.Request) standin.Fault {
		var spent atomic.Bool
		return func(standin.Request) standin.Fault {
			if spent.Swap(true) {
				return standin.Fault{}
			}
			return f
		}
	}
	w.ok(comment())
	w.hub.ExpireTokens()
	w.ok(comment())
	w.hub.SetClock(2 * time.Hour)
	w.ok(comment())

	w.hub.Before(once(standin.Fault{Status: 502}))
	w.refused(comment(), nil, "502")
	w.equal(len(w.site.Comments(n)), 3)
	w.hub.After(once(standin.Fault{Status: 502}))
	w.refused(comment(), nil, "502")
	w.hub.Before(once(standin.Fault{Hangup: true}))
	w.equal(len(must(w.repo.Comments(w.ctx, n))), 4)

	w.hub.Before(func(standin.Request) standin.Fault { return standin.Fault{Stale: true} })
	must(w.repo.Issue(w.ctx, n))
	w.alice.Close(n)
	w.equal(must(w.repo.Issue(w.ctx, n)).Open, true)

	w.hub.Before(once(standin.Fault{Status: 403, Exhausted: true, RetryAfter: time.Hour}))
	if limited, ok := errors.AsType[*github.Limited](comment()); !ok || time.Until(limited.Until).Round(10*time.Minute) != time.Hour {
		t.Errorf("got the limit %v, want one of an hour", limited)
	}
}

func TestGitTakesTheAppsToken(t *testing.T) {
	w := newWorld(t)
	w.site.Configure(func(s *standin.Settings) { s.Private = true })
	dir := t.TempDir()
	as := func(token string) string {
		return strings.Replace(w.site.CloneURL(), "//", "//x-access-token:"+token+"@", 1)
	}
	w.refused(errOf(w.git(dir, "clone", w.site.CloneURL(), ".")), nil, "Username")
	must(w.git(dir, "clone", as(must(w.repo.Token(w.ctx))), "."))
	commit := func(path string) string {
		w.ok(os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
		w.ok(os.WriteFile(filepath.Join(dir, path), []byte(path), 0o644))
		must(w.git(dir, "add", "."))
		must(w.git(dir, "commit", "-m", "Add "+path))
		return must(w.git(dir, "rev-parse", "HEAD"))
	}
	push := func(args ...string) error { return errOf(w.git(dir, append([]string{"push"}, args...)...)) }

	// Enough for git to send a first push in chunks, and for it to be kept as a pack.
	for i := range 120 {
		noise := make([]byte, 10<<10)
		rand.Read(noise)
		w.ok(os.WriteFile(filepath.Join(dir, fmt.Sprint("noise", i)), noise, 0o644))
	}
	commit("b.txt")
	w.ok(push("origin", "HEAD:refs/heads/fsd/work"))
	must(w.repo.CreatePull(w.ctx, github.NewPull{Title: "Work", Head: "fsd/work", Base: "main"}))
	head := commit("c.txt")
	w.hub.After(func(standin.Request) standin.Fault { return standin.Fault{Status: 502} })
	w.refused(push("origin", "HEAD:fsd/work"), nil, "502")
	w.hub.After(nil)
	w.equal([]string{w.site.Pull(1).Head, must(w.git(dir, "ls-remote", "origin", "refs/pull/1/head"))[:40]}, []string{head, head})

	w.site.SetRules("main", standin.Rules{PullRequired: true})
	w.refused(push("origin", "HEAD:main"), nil, "through a pull request")
	w.refused(push("--atomic", "origin", "HEAD:main", "HEAD:refs/heads/other"), nil, "atomic")
	w.site.AddUser("oscar", standin.Read)
	w.refused(push(as(w.oscar.Token), "HEAD:refs/heads/other"), nil, "403")
	commit(".github/workflows/ci.yml")
	w.refused(push("origin", "HEAD:fsd/work"), nil, "`workflows` permission")
	w.ok(push(as(w.alice.Token), "HEAD:fsd/work"))
	w.ok(push("origin", ":fsd/work"))
	w.equal([]any{w.site.Pull(1).Open, w.site.Branches()}, []any{false, []string{"main"}})

	copied := must(w.hub.ImportRepo("acme/copy", dir))
	w.equal([]any{copied.File("main", "c.txt"), len(copied.Log("main"))}, []any{"c.txt", 4})
	shallow := t.TempDir()
	must(w.git(shallow, "clone", "--depth=1", copied.CloneURL(), "."))
	must(w.git(shallow, "switch", "-c", "trunk"))
	cut := must(w.hub.ImportRepo("acme/cut", shallow))
	must(w.git(t.TempDir(), "clone", cut.CloneURL(), "."))
	w.equal([]any{cut.Branches(), len(cut.Log("trunk"))}, []any{[]string{"trunk"}, 1})
	w.refused(errOf(w.hub.ImportRepo("acme/none", t.TempDir())), nil, "must be a git repository")
}

func TestManifestFlow(t *testing.T) {
	w := newWorld(t)
	browser := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	submit := func(to string, form url.Values) (page string, next url.Values) {
		resp, err := browser.PostForm(to, form)
		w.ok(err)
		defer resp.Body.Close()
		return string(must(io.ReadAll(resp.Body))), must(url.Parse(resp.Header.Get("Location"))).Query()
	}
	form := url.Values{"state": {"s"}, "manifest": {`{"name":"fsd","url":"u","redirect_url":"/back","setup_url":"/done","default_permissions":{"issues":"write"}}`}}
	page, _ := submit(w.hub.URL+"/organizations/acme/settings/apps/new", form)
	w.equal(strings.Contains(page, "Create GitHub App for acme"), true)
	page, _ = submit(w.hub.URL+"/settings/apps", form)
	w.equal(strings.Contains(page, "already taken"), true)
	form.Set("name", "Acme's fsd")
	_, back := submit(w.hub.URL+"/settings/apps", form)

	c := must(github.ConvertManifest(w.ctx, w.hub.URL, back.Get("code"), nil))
	w.equal([]string{back.Get("state"), c.Slug}, []string{"s", "acme-s-fsd"})
	w.refused(errOf(github.ConvertManifest(w.ctx, w.hub.URL, back.Get("code"), nil)), github.ErrNotFound, "")
	app := must(github.New(github.Options{URL: w.hub.URL, AppID: c.AppID, Key: []byte(c.Key)}))
	defer app.Close()
	_, done := submit(must(app.Self(w.ctx)).InstallationsURL, url.Values{"account": {"acme"}})
	w.equal([]any{done.Get("setup_action"), must(app.Installations(w.ctx))[0].Permissions}, []any{"install", map[string]string{"issues": "write"}})
}
