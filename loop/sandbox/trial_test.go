package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"fsd/config"
)

func plant(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWithNoWorkingSandboxOpenSaysWhatToDo(t *testing.T) {
	for name, c := range map[string]struct {
		cfg      config.Sandbox
		programs map[string]string
		want     string
	}{
		"missing":           {config.Sandbox{Kind: Bubblewrap}, nil, "sudo apt-get install bubblewrap"},
		"missing on Fedora": {config.Sandbox{Kind: Bubblewrap}, map[string]string{"dnf": ""}, "sudo dnf install bubblewrap"},
		"forbidden": {
			config.Sandbox{Kind: Bubblewrap}, map[string]string{"bwrap": "#!/bin/sh\necho 'setting up uid map: Permission denied' >&2; exit 1"},
			"bubblewrap does not work here: starting the sandbox: it ended at once: setting up uid map: Permission denied\n",
		},
		"no image":   {config.Sandbox{Kind: Container}, nil, "needs sandbox.image"},
		"no runtime": {config.Sandbox{Kind: Container, Image: "tools"}, nil, "install podman"},
		"not a Mac":  {config.Sandbox{Kind: Seatbelt}, nil, "comes with macOS"},
		"a profile that does not hold": {
			config.Sandbox{Kind: Seatbelt}, map[string]string{"sandbox-exec": lenient}, "does not hold here: starting the sandbox: it ended at once: it could reach a port",
		},
		"nor for files": {
			config.Sandbox{Kind: Seatbelt, Hosts: []string{"localhost:*"}}, map[string]string{"sandbox-exec": lenient}, "it could read a file outside",
		},
		"unknown": {config.Sandbox{Kind: "jail"}, nil, "use auto, bubblewrap"},
	} {
		t.Run(name, func(t *testing.T) {
			bin := t.TempDir()
			plant(t, bin, c.programs)
			t.Setenv("PATH", bin)
			if _, err := Open(t.Context(), c.cfg); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

// lenient is a sandbox-exec that ignores its profile.
const lenient = "#!/bin/sh\nshift $(($# - 2)); exec \"$@\""

func TestRestrictedNamespacesAreDiagnosed(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "sudo apparmor_parser -r"},
		{"/proc/sys/kernel/unprivileged_userns_clone", "0\n", "sudo sysctl kernel.unprivileged_userns_clone=1"},
		{"/proc/sys/user/max_user_namespaces", "0\n", "sudo sysctl user.max_user_namespaces="},
		{"/.dockerenv", "", "seccomp profile"},
		{"/proc/self/environ", "HOME=/\x00container=podman\x00", "deploy folder"},
		{"/proc/sys/user/max_user_namespaces", "63000\n", "RestrictNamespaces"},
	} {
		got := diagnose(func(name string) ([]byte, error) {
			if name != c.file {
				return nil, fs.ErrNotExist
			}
			return []byte(c.text), nil
		})
		if !strings.Contains(got, c.want) {
			t.Errorf("with %s at %q: %s", c.file, c.text, got)
		}
	}
}

func TestTheMacProfileDeniesByDefault(t *testing.T) {
	s := &Sandbox{self: "/apps/fsd", tools: toolchains{folders: []string{"/tools"}, secrets: []mask{{path: "/tools/.npmrc"}}}}
	const clone = `/state/a") (allow default) ("`
	p := s.seatbeltProfile(
		view{dir: clone, home: "/state/home", etc: "/box/etc", tmp: "/box/tmp", readOnly: []string{"/state/mirror"}},
		[]string{"4000", "", `1")) (allow network*`})

	own, ok := strings.CutPrefix(p.text, seatbeltBase)
	if !ok || !strings.HasPrefix(seatbeltBase, "(version 1)\n(deny default)\n") || strings.Count(p.text, "(") != strings.Count(p.text, ")") {
		t.Fatalf("the profile is not whole:\n%s", p.text)
	}
	for _, wide := range []string{"allow default", "network*", "network-outbound", "file-write*", `"/Users`, "SecurityServer", "launchservices", "appleevent"} {
		if strings.Contains(seatbeltBase, wide) {
			t.Errorf("every box gets %s", wide)
		}
	}
	if !strings.Contains(seatbeltBase, "(deny system-fcntl") {
		t.Error("a box could empty any file that it can read")
	}
	if strings.Contains(own, "/") {
		t.Errorf("a path is written into the rules:\n%s", own)
	}
	for parameter := range slices.Chunk(p.parameters, 2) {
		name, path, _ := strings.Cut(parameter[1], "=")
		own = strings.ReplaceAll(own, `(subpath (param "`+name+`"))`, strings.Replace(path, clone, "CLONE", 1))
	}
	const want = `(allow file-read* file-map-executable /tools)
(deny file-read-data file-write* /tools/.npmrc)
(allow file-read* file-read-data file-map-executable /state/mirror)
(allow file-read* file-read-data file-map-executable /apps/fsd)
(allow file-read* file-read-data file-map-executable /box/etc)
(allow file-read* file-read-data file-write* file-map-executable CLONE)
(allow file-read* file-read-data file-write* file-map-executable /state/home)
(allow file-read* file-read-data file-write* file-map-executable /box/tmp)
(allow network-bind network-inbound network-outbound CLONE)
(allow network-bind network-inbound network-outbound /state/home)
(allow network-bind network-inbound network-outbound /box/tmp)
(allow network-outbound (remote ip "localhost:4000"))
`
	if got := strings.SplitAfterN(own, "\n", len(systemFolders)+1)[len(systemFolders)]; got != want {
		t.Errorf("after the system's folders come:\n%s\nwant:\n%s", got, want)
	}
}

func TestAContainerRefusesAPathThatWouldBeMisread(t *testing.T) {
	dir := t.TempDir()
	plant(t, dir, map[string]string{"passwd": "", "group": "", "hosts": "", "a:rw": ""})
	_, err := (&Sandbox{self: dir}).containerArgs("box", view{dir: dir, home: dir, etc: dir, readOnly: []string{dir + "/a:rw"}})
	if err == nil || !strings.Contains(err.Error(), "colon") {
		t.Errorf("got %v", err)
	}
}

func TestFoldersLeftByACrashAreSwept(t *testing.T) {
	tmp := t.TempDir()
	plant(t, tmp, map[string]string{"fsd-box-left/a": "", "fsd-box-used/a": "", "fsd-box-new/a": "", "other/a": ""})
	used, err := lockScratch(filepath.Join(tmp, "fsd-box-used"))
	if err != nil {
		t.Fatal(err)
	}
	defer used.lock.Close()
	for _, name := range []string{"fsd-box-left", "fsd-box-used", "other"} {
		if err := os.Chtimes(filepath.Join(tmp, name), time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	sweep(tmp)
	if got, _ := fs.Glob(os.DirFS(tmp), "*"); !slices.Equal(got, []string{"fsd-box-new", "fsd-box-used", "other"}) {
		t.Errorf("kept %q", got)
	}
}
