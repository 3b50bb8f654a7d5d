package sandbox

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"sync"
	"time"

	"fsd/config"
)

// registries are where this machine's package managers download from.
//
// Their settings are read from their files, which is quick. Their built-in
// defaults only they can tell, which is slow, so that waits for the first need.
type registries struct {
	urls        []string
	credentials []config.Credential // found in those settings, and kept from boxes
	env         []string            // with the files, points a box's tools at the same registries
	homeFiles   map[string]string   // by path below a box's home
	cargo       string              // Cargo's config.toml
	defaults    func() []string
}

func noRegistries() registries {
	return registries{defaults: func() []string { return nil }}
}

func readRegistries(home string) registries {
	r := registries{homeFiles: map[string]string{}, defaults: sync.OnceValue(askManagers)}
	r.readGo()
	r.readNpm(home)
	r.readPip(home)
	r.readCargo(home)
	r.readMaven(home)
	return r
}

// add notes the registries in a setting's value, and returns that without their passwords.
func (r *registries) add(value string) string {
	return registryURL.ReplaceAllStringFunc(value, func(text string) string {
		u, err := url.Parse(text)
		if err != nil || u.Host == "" {
			return "" // it may hold a password that is badly escaped
		}
		if user := u.User; user != nil {
			u.User = nil
			password, _ := user.Password()
			// An index's files often lie beside it rather than below it.
			r.credentials = append(r.credentials, config.Credential{
				URL: simpleIndex.ReplaceAllString(u.String(), "/"), Username: user.Username(), Password: password,
			})
		}
		r.urls = append(r.urls, u.String())
		return u.String()
	})
}

var (
	// registryURL is a URL in a list. Its password may hold what parts the list.
	registryURL = regexp.MustCompile(`(https?://(?:[^\s/]*@)?[^\s,|]+)`)
	simpleIndex = regexp.MustCompile(`/\+?simple/?$`)
)

// files returns the settings to write in a box, by their paths there.
func (r *registries) files(v view) map[string]string {
	files := map[string]string{}
	for name, text := range r.homeFiles {
		files[path.Join(v.home, name)] = text
	}
	if r.cargo != "" && v.cache != "" {
		files[path.Join(v.cache, "cargo/config.toml")] = r.cargo
	} else if r.cargo != "" {
		files[path.Join(v.home, ".cargo/config.toml")] = r.cargo
	}
	return files
}

// questions make each package manager print its registries. answer finds them, in its first group.
var questions = []struct {
	args   []string
	answer *regexp.Regexp
}{
	{[]string{"go", "env", "GOPROXY"}, registryURL},
	{[]string{"go", "env", "GOSUMDB"}, regexp.MustCompile(`^([\w-]+\.[\w.-]+)\s*$`)},
	{[]string{"npm", "config", "get", "registry"}, registryURL},
	{[]string{"yarn", "config", "get", "registry"}, registryURL},
	{[]string{"python3", "-m", "pip", "install", "--help"}, regexp.MustCompile(`--index-url <url>[^(]*\(default\s+(\S+)\)`)},
	{[]string{"gem", "sources"}, registryURL},
}

// askManagers returns the registries that the installed package managers say they use.
func askManagers() []string {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	answers := make([][]string, len(questions))
	var wg sync.WaitGroup
	for i, q := range questions {
		wg.Go(func() {
			cmd := exec.CommandContext(ctx, q.args[0], q.args[1:]...)
			cmd.Dir, cmd.WaitDelay = "/", time.Second // where no project has a say
			cmd.Env = append(os.Environ(), "COLUMNS=400", "GOTOOLCHAIN=local", "COREPACK_ENABLE_NETWORK=0", "npm_config_update_notifier=false")
			out, _ := cmd.Output() // one that is missing or broken has no registry
			for _, m := range q.answer.FindAllSubmatch(out, -1) {
				answers[i] = append(answers[i], string(m[1]))
			}
		})
	}
	wg.Wait()
	return slices.Concat(answers...)
}
