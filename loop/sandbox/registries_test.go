package sandbox

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"fsd/config"
	"fsd/loop/tooltest"
)

// emptyHome leaves the package managers with no settings but those in the folder that it returns.
func emptyHome(t *testing.T) string {
	for _, v := range os.Environ() {
		if name, _, _ := strings.Cut(v, "="); name != "PATH" && name != "TMPDIR" && name != "FSD_TEST_STRICT" {
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	return home
}

func TestRegistriesAreReadFromEachManagersSettings(t *testing.T) {
	files := map[string]string{
		".config/go/env": "GOPROXY=https://me:se,cret@go.test/mod|https://second.test,direct\nGOPRIVATE=git.test/*\n",
		".npmrc": "; ours\nregistry = \"https://npm.test/all/\"\n@team:registry=https://team.test/npm/team\n" +
			"//npm.test/all/:_authToken=${TOKEN}\n//team.test/:username=me\n//team.test/:_password=c2VjcmV0\n//unused.test/:_authToken=secret\n",
		".config/pip/pip.conf": "[global]\nindex-url = https://me:secret@pip.test/main/simple/\nextra-index-url =\n  https://a.test/simple\n  https://b.test/simple\n",
		".cargo/config.toml": "[source.crates-io]\nreplace-with = 'ours'\n[source.ours]\nregistry = 'sparse+https://cargo.test/index/'\n" +
			"[registries.team]\nindex = 'sparse+https://crates.test/'\ntoken = 'secret'\n",
		".m2/settings.xml": "<settings><servers><server><password>secret</password></server></servers>" +
			"<mirrors><mirror><id>ours</id><url>https://maven.test/all</url><mirrorOf>*</mirrorOf></mirror></mirrors></settings>",
	}
	for name, saved := range map[string]func(string) string{
		"clean":   func(s string) string { return s },
		"Windows": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			home := emptyHome(t)
			t.Setenv("TOKEN", "secret")
			for name, text := range files {
				plant(t, home, map[string]string{name: saved(text)})
			}
			r := readRegistries(home)

			urls := []string{
				"https://a.test/simple", "https://b.test/simple", "https://cargo.test/index/", "https://crates.test/", "https://go.test/mod", "https://maven.test/all",
				"https://npm.test/all/", "https://pip.test/main/simple/", "https://second.test", "https://team.test/npm/team",
			}
			if got := slices.Sorted(slices.Values(r.urls)); !slices.Equal(got, urls) {
				t.Errorf("found %q", got)
			}
			if !slices.Equal(r.credentials, []config.Credential{
				{URL: "https://go.test/mod", Username: "me", Password: "se,cret"},
				{URL: "https://team.test", Username: "me", Password: "secret"},
				{URL: "https://npm.test/all", Password: "secret"},
				{URL: "https://pip.test/main/", Username: "me", Password: "secret"},
			}) {
				t.Errorf("found the credentials %q", r.credentials)
			}
			given := fmt.Sprint(r.env, slices.Collect(maps.Values(r.files(view{home: "/home"}))))
			for _, want := range append(urls, "GOPROXY=https://go.test/mod|https://second.test,direct", "GOPRIVATE=git.test/*", "replace-with") {
				if !strings.Contains(given, want) {
					t.Errorf("a box is not given %s", want)
				}
			}
			if strings.Contains(given, "cret") {
				t.Errorf("a box is given a password: %s", given)
			}
		})
	}
}

func TestDefaultRegistriesAreLearntFromTheManagers(t *testing.T) {
	// Or go would leave a process behind that writes there while the folder is being removed.
	plant(t, emptyHome(t), map[string]string{".config/go/telemetry/mode": "off"})
	t.Setenv("PIP_INDEX_URL", "https://a-name-that-is-long-enough-to-be-wrapped.packages.test/all-of-them/simple")
	t.Setenv("npm_config_update_notifier", "false")
	learnt := strings.Join(askManagers(), "\n") + "\n"
	for _, args := range [][]string{{"go", "env", "GOSUMDB"}, {"go", "env", "GOPROXY"}, {"npm", "config", "get", "registry"}} {
		out, err := exec.Command(tooltest.Program(t, args[0]), args[1:]...).Output()
		if first, _, _ := strings.Cut(strings.TrimSpace(string(out)), ","); err != nil || first == "" || !strings.Contains(learnt, first+"\n") {
			t.Errorf("%s says %q (%v), but fsd learnt:\n%s", args[0], out, err, learnt)
		}
	}
	if exec.Command("python3", "-c", "import pip").Run() == nil && !strings.Contains(learnt, os.Getenv("PIP_INDEX_URL")+"\n") {
		t.Errorf("pip's index is not among:\n%s", learnt)
	}
}

func TestTheProxyObeysNoProxy(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://proxy.test:3128")
	t.Setenv("NO_PROXY", ".inside.test")
	out, err := Transport("")
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]string{"outside.test:443": "http://proxy.test:3128", "a.inside.test:443": "<nil>"} {
		if via, err := out.Proxy(&http.Request{URL: &url.URL{Scheme: "https", Host: host}}); err != nil || fmt.Sprint(via) != want {
			t.Errorf("%s goes by %v (%v), want %s", host, via, err, want)
		}
	}
}
