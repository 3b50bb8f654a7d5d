package sandbox_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"fsd/config"
	"fsd/loop/sandbox"
	"fsd/loop/sandbox/sandboxtest"
	"fsd/loop/tooltest"
)

// get is a script that sends a GET for $2 to the loopback's port $1, or to the proxy, and prints the answer.
const get = `bash -c 'exec 3<>"/dev/tcp/127.0.0.1/${1:-${HTTP_PROXY##*:}}" && printf "GET %s HTTP/1.0\r\n\r\n" "$2" >&3 && cat <&3' bash "$@"`

func port(server *httptest.Server) string {
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	return port
}

func TestAnAgentHoldsNothingWorthStealing(t *testing.T) {
	const key = "planted-model-key"
	t.Setenv("PLANTED_API_KEY", key)
	for _, kind := range contained {
		t.Run(kind, func(t *testing.T) {
			var visits, keyed atomic.Int32
			listener := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
			defer listener.Close()
			model := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if r.Header.Get("X-Api-Key") == key {
					keyed.Add(1)
				}
			}))
			defer model.Close()
			host := t.TempDir()
			planted := write(t, host, "secret", "secret")
			theirs := write(t, host, "other-clone/work.txt", "another task's")
			mirror := write(t, host, "mirror/object", "object")
			write(t, host, "clone/README", "ours")
			must(t, os.Symlink(planted, filepath.Join(host, "clone/link")))

			b := sandboxtest.Start(t, open(t, config.Sandbox{Kind: kind}), sandbox.Spec{
				Dir: filepath.Join(host, "clone"), ReadOnly: []string{filepath.Dir(mirror)},
				Routes: []sandbox.Route{{Name: "model", Upstream: model.URL, Header: http.Header{"X-Api-Key": {key}}}},
			})
			want(t, b, `cat README "$1"; echo new >new; echo new >~/new; echo new >/tmp/new`, "oursobject", mirror)

			for _, path := range []string{planted, theirs, "link", "../other-clone/work.txt", "/proc/1/root" + planted} {
				fails(t, b, `cat "$1"`, path)
			}
			for _, path := range []string{mirror, "/bin/planted", "/box/fsd-box", "/box/etc/gitconfig", "/planted"} {
				fails(t, b, `echo x >>"$1"`, path)
			}
			want(t, b, `grep -c '^Cap\(Eff\|Prm\):.0*$' /proc/self/status; grep NoNewPrivs /proc/self/status`, "2\nNoNewPrivs:\t1")

			seen, _ := try(t, b, `export; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /box/etc/*`)
			if strings.Contains(seen, key) || !strings.Contains(seen, "HTTPS_PROXY") {
				t.Errorf("the box sees the key, or not even its own variables:\n%.2000s", seen)
			}
			if sh(t, b, get, "", b.URL("model")+"/messages"); keyed.Load() != 1 {
				t.Error("the model did not get its key")
			}

			fails(t, b, get, port(listener), "/")
			if answer := sh(t, b, get, "", listener.URL); !strings.Contains(answer, " 403 ") || visits.Load() > 0 {
				t.Errorf("the host's listener had %d visits, and the proxy said:\n%s", visits.Load(), answer)
			}
			if got := b.Refused(); !slices.Equal(got, []string{listener.Listener.Addr().String()}) {
				t.Errorf("refused %q, want the listener", got)
			}
		})
	}
}

func TestBoxesDoNotShareALoopbackOrARoute(t *testing.T) {
	each(t, native, func(t *testing.T, s *sandbox.Sandbox) {
		model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "answered") }))
		defer model.Close()
		agent := sandboxtest.Start(t, s, sandbox.Spec{Routes: []sandbox.Route{{Name: "model", Upstream: model.URL}}})
		gate := sandboxtest.Start(t, s, sandbox.Spec{})
		for b, answered := range map[*sandbox.Box]bool{agent: true, gate: false} {
			if out := sh(t, b, get, "", b.URL("model")); strings.Contains(out, "answered") != answered {
				t.Errorf("answered is not %v:\n%s", answered, out)
			}
		}
		if s.Contained() {
			agentsPort := sh(t, agent, `echo "${HTTP_PROXY##*:}"`)
			if out, _ := try(t, gate, get, agentsPort, agent.URL("model")); strings.Contains(out, "answered") {
				t.Error("the gate reached the agent's model")
			}
		}
	})
}

func TestToolchainsAreShownWithoutTheCredentialsBesideThem(t *testing.T) {
	home, opt := t.TempDir(), t.TempDir()
	tool := func(dir, name string) { write(t, dir, name, "#!/bin/sh\necho "+filepath.Base(name)) }
	tool(home, ".cargo/bin/from-cargo")
	tool(home, ".nvm/versions/node/v1/bin/from-nvm")
	tool(home, ".local/share/pipx/venvs/a/bin/from-pipx")
	tool(home, ".asdf/installs/a/1/from-asdf")
	tool(home, "bin/from-home")
	tool(opt, "kit/libexec/from-opt")
	tool(opt, "listed/from-paths")
	write(t, home, ".asdf/shims/from-asdf", `#!/bin/sh`+"\n"+`read -r name version <~/.tool-versions; exec "$ASDF_DATA_DIR/installs/$name/$version/from-asdf"`)
	write(t, home, ".tool-versions", "a 1\n")
	write(t, opt, "kit/bin/from-opt", "#!/bin/sh\nexec \"${0%/*}/../libexec/from-opt\"")
	write(t, home, ".nvm/versions/node/v1/include/node/node.h", "")
	must(t, os.MkdirAll(filepath.Join(home, ".local/bin"), 0o755))
	must(t, os.Symlink("../share/pipx/venvs/a/bin/from-pipx", filepath.Join(home, ".local/bin/from-pipx")))
	for _, name := range []string{
		".ssh/id_ed25519", ".npmrc", ".netrc", ".cargo/credentials.toml", ".nvm/.npmrc", ".nvm/versions/node/v1/etc/npmrc",
		".local/share/keyrings/login", ".config/gh/hosts.yml", ".asdf/fsd/config.yml", "Documents/notes.txt",
	} {
		write(t, home, name, "planted-token")
	}
	must(t, os.Symlink("../Documents", filepath.Join(home, "bin/docs")))
	write(t, opt, "kit/etc/token", "planted-token")

	path := []string{opt + "/kit/bin", ".", "/usr/bin", "/bin", filepath.Dir(tooltest.Program(t, "bwrap"))}
	for _, dir := range []string{"", ".cargo/bin", ".nvm/versions/node/v1/bin", ".local/bin", ".asdf/shims", "bin"} {
		path = append(path, filepath.Join(home, dir))
	}
	setHome(t, home)
	t.Setenv("FSD_HOME", filepath.Join(home, ".asdf/fsd"))
	t.Setenv("PATH", strings.Join(path, ":"))
	b := sandboxtest.Start(t, open(t, config.Sandbox{Paths: []string{opt + "/listed"}}), sandbox.Spec{})

	for _, name := range []string{"from-cargo", "from-nvm", "from-pipx", "from-asdf", "from-home", "from-opt", opt + "/listed/from-paths"} {
		want(t, b, `"$1"`, filepath.Base(name), name)
	}
	want(t, b, `grep -rl planted-token "$1" "$2" || :`, "", home, opt)
	fails(t, b, `echo x >"$1/.cargo/bin/from-cargo"`, home)
}

// setHome makes home the only place where the machine's tools keep their settings.
func setHome(t *testing.T, home string) {
	for _, v := range os.Environ() {
		name, _, _ := strings.Cut(v, "=")
		for _, prefix := range []string{"XDG_CONFIG", "CARGO_", "NVM_", "ASDF_", "PIP", "UV_", "NPM_", "COREPACK_", "GOPROXY", "GOENV"} {
			if strings.HasPrefix(strings.ToUpper(name), prefix) {
				t.Setenv(name, "")
			}
		}
	}
	t.Setenv("HOME", home)
}

// Root and a plain user get their namespaces in different ways.
func TestAPlainUserIsContainedToo(t *testing.T) {
	t.Parallel()
	tooltest.Program(t, "bwrap")
	dir, err := os.MkdirTemp("", "fsd-plain") //nolint:usetesting // the user must be able to enter it
	must(t, err)
	defer sandbox.RemoveAll(dir) //nolint:errcheck // a temporary folder
	self, err := os.ReadFile("/proc/self/exe")
	must(t, err)

	const tests = "AnAgentHolds|Hidden|NothingOutlives|ATaskCannotPoison|Caps|RemoveAll"
	cmd := exec.Command("sh", "-c", `cat >test && chmod +x test && exec ./test "$@"`, "sh", "-test.v", "-test.run", "("+tests+")/bubblewrap")
	cmd.Stdin = strings.NewReader(string(self))
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "FSD_TEST_STRICT=1"}
	if os.Getuid() == 0 {
		const nobody = 65534
		must(t, os.Chown(dir, nobody, nobody))
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: TestAnAgentHoldsNothingWorthStealing/bubblewrap") {
		t.Errorf("%v\n%s", err, out)
	}
}
