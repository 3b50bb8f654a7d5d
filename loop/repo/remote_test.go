package repo

import (
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

type branches = map[string]string

func TestFetchFollowsTheRemote(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	g := f.another()
	fetch := func() branches {
		check(t, g.Fetch(f.ctx, f.remote, "main", "trunk", "fsd/*"))
		return must(g.Branches(f.ctx))
	}
	equal(t, "empty", fetch(), branches{})

	c := f.commit("", "a", "1")
	const odd = `fsd/-é'"$(x);`
	check(t, f.Push(f.ctx, f.remote, Update{"main", c, ""}, Update{"maintenance", c, ""}, Update{odd, c, ""}, Update{"-x", c, ""}))
	equal(t, "fetched", fetch(), branches{"main": c, odd: c})

	// Enough files to arrive as a pack, which the reader has yet to hear of.
	var many []string
	for i := range 120 {
		many = append(many, fmt.Sprint("f", i), fmt.Sprint(i))
	}
	d := f.commit(c, many...)
	equal(t, "has it early", must(g.Has(f.ctx, d)), false)
	check(t, f.Push(f.ctx, f.remote, Update{"main", "", c}, Update{odd, "", c}, Update{"trunk", d, ""}))
	equal(t, "pruned", fetch(), branches{"trunk": d})
	equal(t, "from the pack", string(must(g.Read(f.ctx, d, "f7"))), "7")

	loose := g.commit(d, "unpushed", "1")
	check(t, g.Compact(f.ctx))
	equal(t, "compacted", []any{fetch(), string(must(g.Read(f.ctx, loose, "unpushed")))}, []any{branches{"trunk": d}, "1"})

	sh(t, f.remote.URL, "git update-ref refs/pull/7/head "+c)
	equal(t, "pull", must(g.FetchCommit(f.ctx, f.remote, "refs/pull/7/head")), c)
	is(t, errOf(g.FetchCommit(f.ctx, f.remote, "refs/pull/8/head")), ErrMissing)
	is(t, errOf(g.FetchCommit(f.ctx, f.remote, strings.Repeat("1", 40))), ErrMissing)
	for _, name := range []string{"a:b", "a\nb", "../../HEAD", ""} {
		if g.Fetch(f.ctx, f.remote, name) == nil || g.Push(f.ctx, f.remote, Update{name, c, ""}) == nil {
			t.Errorf("took %q for a branch", name)
		}
	}
	if g.Fetch(f.ctx, Remote{URL: t.TempDir()}, "trunk") == nil || len(must(g.Branches(f.ctx))) != 1 {
		t.Error("took a missing repository for an empty one")
	}
}

func TestPushNeverDiscardsWork(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	base := f.commit("", "a", "1")
	ours, theirs := f.commit(base, "a", "ours"), f.commit(base, "a", "theirs")
	check(t, f.Push(f.ctx, f.remote, Update{"b", base, ""}))
	for range 2 {
		check(t, f.Push(f.ctx, f.remote, Update{"b", theirs, base}))
	}
	is(t, f.Push(f.ctx, f.remote, Update{"b", ours, base}), ErrMoved)
	is(t, f.Push(f.ctx, f.remote, Update{"b", ours, ""}), ErrMoved)
	is(t, f.Push(f.ctx, f.remote, Update{"b", "", base}), ErrMoved)
	is(t, f.Push(f.ctx, f.remote, Update{"b", "", ""}), ErrMoved)
	is(t, f.Push(f.ctx, f.remote, Update{"b", ours, theirs}), ErrNotFastForward)
	is(t, f.Push(f.ctx, f.remote, Update{"a", ours, ""}, Update{"b", ours, base}), ErrMoved)
	equal(t, "remote", sh(t, f.remote.URL, "git show-ref"), theirs+" refs/heads/b")
	equal(t, "mirror", must(f.Branches(f.ctx)), branches{"b": theirs})
	for range 2 {
		check(t, f.Push(f.ctx, f.remote, Update{"b", "", theirs}))
		equal(t, "mirror", must(f.Branches(f.ctx)), branches{})
	}
}

func TestPushSaysWhyItWasRefused(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	c := f.commit("", "a", "1")
	for message, want := range map[string]error{
		"GH013: Repository rule violations found for refs/heads/main.":                                        ErrRefused,
		"refusing to allow a GitHub App to create or update workflow `ci.yml` without `workflows` permission": ErrWorkflow,
	} {
		sh(t, f.remote.URL, "mkdir -p hooks; cat >hooks/pre-receive <<'END'\n#!/bin/sh\necho 'error: "+message+"'; exit 1\nEND\nchmod +x hooks/*")
		err := f.Push(f.ctx, f.remote, Update{"main", c, ""})
		is(t, err, want)
		if e, ok := errors.AsType[*PushError](err); !ok || e.Branch != "main" || !strings.HasPrefix(e.Message, message) {
			t.Errorf("got %#v", err)
		}
	}
	equal(t, "mirror", must(f.Branches(f.ctx)), branches{})
}

func TestARefusalForASecretSaysWhere(t *testing.T) {
	err := rejection("!\tabc:refs/heads/main\t[remote rejected] (push declined due to repository rule violations)\n", `
remote:     - Push cannot contain secrets
remote:        locations:
remote:          - commit: 8728dbe67
remote:            path: src/a key.txt:4        
remote:          - commit: 03d69e5d3
remote:            path: src/a key.txt:4
`)
	is(t, err, ErrSecret)
	equal(t, "places", SecretPlaces(err), []string{"src/a key.txt:4"})
}

func TestTheRemotesOwnTroubleIsNoRefusal(t *testing.T) {
	for _, why := range []string{
		"Internal Server Error", "failure",
		"Unable to determine if workflow can be created or updated due to timeout; `workflows` scope may be required.",
	} {
		if got := rejection("!\tabc:refs/heads/main\t[remote rejected] ("+why+")\n", ""); got != nil {
			t.Error(got)
		}
	}
}

func TestTheTokenGoesToTheRemoteAndNowhereElse(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	backend := &cgi.Handler{
		Path: must(exec.LookPath("git")), Args: []string{"http-backend"}, Stderr: t.Output(),
		Env: []string{"GIT_PROJECT_ROOT=" + f.remote.URL, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=fsd"},
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if rest, moved := strings.CutPrefix(r.RequestURI, "/moved"); moved {
			http.Redirect(w, r, rest, http.StatusFound)
		} else if _, token, _ := r.BasicAuth(); token != "open-sesame" {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			backend.ServeHTTP(w, r)
		}
	}))
	defer server.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))

	c, g, remote := f.commit("", "a", "1"), f.another(), Remote{server.URL, "open-sesame", ca}
	check(t, f.Push(f.ctx, remote, Update{"main", c, ""}))
	check(t, g.Fetch(f.ctx, remote, "main"))
	equal(t, "fetched", must(g.Branches(f.ctx)), branches{"main": c})
	equal(t, "files that name the remote", sh(t, g.dir, "grep -rlE 'sesame|Authorization|127.0.0.1' . || :"), "")
	for _, bad := range []Remote{{server.URL, "wrong", ca}, {server.URL + "/moved", remote.Token, ca}, {server.URL, remote.Token, ""}} {
		if err := g.Fetch(f.ctx, bad, "main"); err == nil || strings.Contains(err.Error(), bad.Token) {
			t.Errorf("fetching from %v: %v", bad, err)
		}
	}
}

func TestLocksLeftByAKilledGitAreRemoved(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	c, g := f.commit("", "a", "1"), f.another()
	check(t, f.Push(f.ctx, f.remote, Update{"main", c, ""}))
	sh(t, g.dir, "touch refs/heads/main.lock packed-refs.lock")
	equal(t, "before", must(g.Branches(f.ctx)), branches{})
	sh(t, g.dir, "touch refs/heads/main.lock packed-refs.lock")
	check(t, g.Fetch(f.ctx, f.remote, "main", "gone"))
	equal(t, "after", must(g.Branches(f.ctx)), branches{"main": c})
}

func TestAMirrorCanBeUsedByManyAtOnce(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	base := f.commit("", "a", "1")
	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			name := fmt.Sprint("fsd/", i)
			c := f.commit(base, name, "1")
			err := errors.Join(f.Fetch(f.ctx, f.remote, "fsd/*"), f.Push(f.ctx, f.remote, Update{name, c, ""}))
			equal(t, name, []any{must(f.Branches(f.ctx))[name], err}, []any{c, nil})
		})
	}
	all.Wait()
}

func TestAShallowRepositoryWorks(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	c := f.commit(f.commit("", "a", "1"), "a", "2")
	check(t, f.Push(f.ctx, f.remote, Update{"main", c, ""}))
	g, shallow := f.another(), Remote{URL: t.TempDir()}
	sh(t, shallow.URL, "git clone -q -b main --depth 1 'file://"+f.remote.URL+"' .")
	check(t, g.Fetch(f.ctx, shallow, "main"))
	equal(t, "log", len(must(g.Log(f.ctx, c, 9))), 1)
	equal(t, "the clone's log", sh(t, g.clone(c), "git log --format=%H"), c)
	check(t, g.Push(f.ctx, shallow, Update{"work", g.commit(c, "a", "3"), ""}))
}

func TestTheUsersGitSettingsAreShutOut(t *testing.T) {
	f := setUp(t)
	c, home := f.commit("", "a", "1\n"), t.TempDir()
	check(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[core]\nautocrlf = true\n"), 0o600))
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_PARAMETERS", "'core.autocrlf=true'")
	t.Setenv("GIT_INDEX_FILE", filepath.Join(home, "index"))
	equal(t, "file", string(must(os.ReadFile(filepath.Join(f.clone(c), "a")))), "1\n")
	equal(t, "home", sh(t, home, "ls"), "")
}
