package sandbox_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"fsd/config"
	"fsd/loop/sandbox"
	"fsd/loop/sandbox/sandboxtest"
	"fsd/loop/tooltest"
)

func TestATaskCannotPoisonTheCache(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kind   string
		adjust func(*sandbox.Sandbox)
	}{
		"bubblewrap":        {sandbox.Bubblewrap, nil},
		"bubblewrap-old":    {sandbox.Bubblewrap, (*sandbox.Sandbox).AsOldBubblewrap},
		"bubblewrap-copied": {sandbox.Bubblewrap, (*sandbox.Sandbox).WithoutLayers},
		"container":         {sandbox.Container, nil},
	} {
		t.Run(name, func(t *testing.T) {
			s, cache := open(t, config.Sandbox{Kind: c.kind}), sandboxtest.Dir(t)
			if !s.Layers() {
				tooltest.Missing(t, "a kernel that lets this user mount overlays")
			}
			if c.adjust != nil {
				c.adjust(s)
			}
			setup := sandboxtest.Start(t, s, sandbox.Spec{Cache: cache, WriteCache: true})
			sh(t, setup, `mkdir -p $GOCACHE/dir && cd $GOCACHE && echo good >a && echo good >dir/b`)

			task := sandboxtest.Start(t, s, sandbox.Spec{Cache: cache})
			want(t, task, `cd $GOCACHE && cat a && echo bad >a && rm -r dir && echo bad >new && cat a`, "good\nbad")
			want(t, task, `grep -c '^Cap\(Eff\|Prm\):.0*$' /proc/self/status`, "2")
			fails(t, task, `ls "$1"`, cache)

			const look = `cd $GOCACHE && cat a dir/b && ls`
			want(t, sandboxtest.Start(t, s, sandbox.Spec{Cache: cache}), look, "good\ngood\na\ndir")
			want(t, setup, look, "good\ngood\na\ndir")
		})
	}
}

// privateRegistry serves one Go module and one npm package over HTTPS, to the user "reader" alone.
func privateRegistry(t *testing.T) (server *httptest.Server, caFile string) {
	var module, pkg bytes.Buffer
	z := zip.NewWriter(&module)
	for name, text := range map[string]string{"go.mod": "module example.test/greet\n", "greet.go": "package greet\nconst Word = `hello`\n"} {
		w, err := z.Create("example.test/greet@v1.0.0/" + name)
		must(t, err)
		fmt.Fprint(w, text)
	}
	must(t, z.Close())
	packed := gzip.NewWriter(&pkg)
	w := tar.NewWriter(packed)
	for name, text := range map[string]string{"package.json": `{"name":"greet","version":"1.0.0"}`, "index.js": `exports.word = "hello"`} {
		must(t, w.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(text))}))
		fmt.Fprint(w, text)
	}
	must(t, w.Close())
	must(t, packed.Close())
	sum := sha512.Sum512(pkg.Bytes())

	server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "reader" || password != "planted-password" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		body, ok := map[string]string{
			"/go/example.test/greet/@v/v1.0.0.info": `{"Version":"v1.0.0"}`,
			"/go/example.test/greet/@v/v1.0.0.mod":  "module example.test/greet\n",
			"/go/example.test/greet/@v/v1.0.0.zip":  module.String(),
			"/npm/greet.tgz":                        pkg.String(),
			"/npm/greet": `{"name":"greet","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":` +
				`{"name":"greet","version":"1.0.0","dist":{"integrity":"sha512-` + base64.StdEncoding.EncodeToString(sum[:]) + `",` +
				`"tarball":"https://` + r.Host + `/npm/greet.tgz"}}}}`,
		}[r.URL.Path]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server, write(t, t.TempDir(), "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

// warm runs setup in dir with a private registry, closes that, and returns a new box over the cache that setup filled.
func warm(t *testing.T, dir, setup string) *sandbox.Box {
	registry, caFile := privateRegistry(t)
	s := open(t, config.Sandbox{CAFile: caFile, Credentials: []config.Credential{{URL: registry.URL, Username: "reader", Password: "planted-password"}}})
	spec := sandbox.Spec{Dir: dir, Cache: sandboxtest.Dir(t), WriteCache: true, Env: []string{
		"GOPROXY=" + registry.URL + "/go", "GOSUMDB=off", "GOTOOLCHAIN=local",
		"GOFLAGS=-vet=off '-gcflags=all=-N -l'", // which halves the one cold build
		"npm_config_registry=" + registry.URL + "/npm/", "npm_config_audit=false", "npm_config_fetch_retries=0",
	}}
	b := sandboxtest.Start(t, s, spec)
	sh(t, b, setup)
	must(t, b.Close())
	registry.Close()
	spec.WriteCache = false
	return sandboxtest.Start(t, s, spec)
}

func TestGoTestCompilesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	tooltest.Program(t, "go")
	dir := t.TempDir()
	const test = "package p\nimport (\"testing\"; \"example.test/greet\")\nfunc TestWord(t *testing.T) { t.Log(greet.Word, %q) }\n"
	write(t, dir, "go.mod", "module p\ngo 1.21\nrequire example.test/greet v1.0.0\n")
	write(t, dir, "p_test.go", fmt.Sprintf(test, "base"))
	gate := warm(t, dir, "go mod tidy && go test ./...")

	write(t, dir, "p_test.go", fmt.Sprintf(test, "branch"))
	out := sh(t, gate, "go test -x -v ./...")
	if compiled := strings.Count(out, "/compile -o"); !strings.Contains(out, "hello branch") || compiled == 0 || compiled > 2 {
		t.Errorf("compiled %d packages, want the test and its main:\n%s", compiled, out[max(0, len(out)-2000):])
	}
}

func TestNpmTestNeedsNoDownload(t *testing.T) {
	t.Parallel()
	tooltest.Program(t, "npm")
	dir := t.TempDir()
	write(t, dir, "package.json", `{"scripts":{"test":"node -p 'require(\"greet\").word'"},"dependencies":{"greet":"1.0.0"}}`)
	gate := warm(t, dir, "npm install && rm -r node_modules")
	want(t, gate, "npm ci >/dev/null && npm test --silent", "hello")
}
