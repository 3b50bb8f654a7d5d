package sandbox_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fsd/config"
	"fsd/loop/sandbox"
	"fsd/loop/sandbox/sandboxtest"
	"fsd/loop/tooltest"
)

func TestTheMachinesRegistriesWorkInABoxThatNeverSeesTheirPassword(t *testing.T) {
	tooltest.Program(t, "npm")
	tooltest.Program(t, "go")
	tooltest.Program(t, "curl")
	registry, caFile := privateRegistry(t)
	host := registry.Listener.Addr().String()
	auth := base64.StdEncoding.EncodeToString([]byte("reader:planted-password"))
	home := t.TempDir()
	setHome(t, home)
	write(t, home, ".npmrc", fmt.Sprintf("registry=https://%s/npm/\n//%[1]s/npm/:_auth=%s\n", host, auth))
	write(t, home, ".config/go/env", "GOSUMDB=off\nGOPROXY=https://reader:planted-password@"+host+"/go\n")

	b := sandboxtest.Start(t, open(t, config.Sandbox{Registries: true, CAFile: caFile}), sandbox.Spec{})
	want(t, b, "npm view greet version; go list -m example.test/greet@v1.0.0", "1.0.0\nexample.test/greet v1.0.0")
	want(t, b, `curl -sS -X PUT -d package "$1/npm/greet"`, "who are you?", registry.URL)
	if seen := sh(t, b, "env; cat ~/.npmrc /box/etc/*"); strings.Contains(seen, "planted-password") || strings.Contains(seen, auth) {
		t.Error("the box sees the password")
	}
	if got := b.Reached(); !slices.Equal(got, []string{host}) {
		t.Errorf("reached %q", got)
	}

	closed := sandboxtest.Start(t, open(t, config.Sandbox{CAFile: caFile}), sandbox.Spec{})
	fails(t, closed, `curl -sS --noproxy '' "$1/npm/greet"`, registry.URL)
}

func TestABoxTrustsTheExtraCA(t *testing.T) {
	t.Parallel()
	tooltest.Program(t, "curl")
	server, caFile := privateRegistry(t)
	cfg := config.Sandbox{Hosts: []string{server.URL}}
	fails(t, sandboxtest.Start(t, open(t, cfg), sandbox.Spec{}), `curl -sS "$1"`, server.URL)

	certificate, err := os.ReadFile(caFile)
	must(t, err)
	cfg.CAFile = write(t, t.TempDir(), "both.pem", string(certificate)+"-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n")
	b := sandboxtest.Start(t, open(t, cfg), sandbox.Spec{Routes: []sandbox.Route{{Name: "model", Upstream: server.URL}}})
	want(t, b, `curl -sS "$1" "$2"`, "who are you?\nwho are you?", server.URL, b.URL("model"))
	fails(t, b, "grep -r PRIVATE /box/etc")

	cfg.CAFile = write(t, t.TempDir(), "ca.der", "not PEM")
	_, err = sandbox.Open(t.Context(), cfg)
	wantError(t, err, "ca_file", "holds no certificate")
}

func TestABoxGoesOutThroughTheCompanysProxy(t *testing.T) {
	tooltest.Program(t, "curl")
	company := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, r.URL, r.Header.Get("Proxy-Authorization") != "")
	}))
	defer company.Close()
	t.Setenv("HTTP_PROXY", "http://user:planted-password@"+company.Listener.Addr().String())
	t.Setenv("NO_PROXY", "other.test")
	b := sandboxtest.Start(t, open(t, config.Sandbox{Hosts: []string{"packages.test"}}), sandbox.Spec{})
	want(t, b, `curl -sS http://packages.test/a; env | grep planted-password || :`, "http://packages.test/a true")
}

func TestAProjectsTestsCanUsePostgreSQL(t *testing.T) {
	t.Parallel()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		found = []string{tooltest.Program(t, "initdb")}
	}
	spec := sandbox.Spec{Env: []string{"PG=" + filepath.Dir(found[0]), "PGHOST=localhost", "PGUSER=postgres"}}
	services := []config.Service{{
		Name:  "postgres",
		Run:   `$PG/initdb --no-sync -U postgres /tmp/pg && exec $PG/postgres -D /tmp/pg -k /tmp -F`,
		Ready: `$PG/pg_isready`,
	}}
	// Both boxes use the same port at the same time, and each has a database of its own.
	s := open(t, config.Sandbox{})
	for range 2 {
		b := sandboxtest.Start(t, s, spec)
		must(t, b.Serve(t.Context(), services))
		want(t, b, `$PG/psql -qAt -c 'create table t as select 42' -c 'table t'`, "42")
	}
}

func TestAServiceThatFailsSaysWhy(t *testing.T) {
	each(t, native, func(t *testing.T, s *sandbox.Sandbox) {
		b := sandboxtest.Start(t, s, sandbox.Spec{})
		err := b.Serve(t.Context(), []config.Service{{Name: "db", Run: "echo no space left; exit 1", Ready: "false"}})
		wantError(t, err, "the service db ended before it was ready", "no space left")
	})
}
