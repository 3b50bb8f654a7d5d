package sandbox

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/xml"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"gopkg.in/ini.v1"

	"fsd/config"
)

// Each package manager's settings are read here. Only where to download from
// is passed on to a box. A file that is missing or broken says nothing.

// readINI returns the keys of these sections. Later files and sections win.
func readINI(options ini.LoadOptions, sections []string, files ...string) map[string]string {
	options.IgnoreInlineComment, options.SkipUnrecognizableLines = true, true
	values := map[string]string{}
	for _, name := range files {
		file, err := ini.LoadSources(options, name)
		if err != nil {
			continue
		}
		for _, section := range sections {
			for _, key := range file.Section(section).Keys() {
				values[key.Name()] = key.Value()
			}
		}
	}
	return values
}

// readPairs reads a file of key=value lines.
func readPairs(file string) map[string]string {
	return readINI(ini.LoadOptions{KeyValueDelimiters: "="}, []string{ini.DefaultSection}, file)
}

// pass gives boxes a variable, unless it is empty.
func (r *registries) pass(name, value string) {
	if value != "" {
		r.env = append(r.env, name+"="+r.add(value))
	}
}

func (r *registries) readGo() {
	settings, _ := os.UserConfigDir()
	saved := readPairs(cmp.Or(os.Getenv("GOENV"), filepath.Join(settings, "go/env")))
	for _, name := range []string{"GOPROXY", "GOSUMDB", "GOPRIVATE", "GONOPROXY", "GONOSUMDB"} {
		r.pass(name, cmp.Or(os.Getenv(name), saved[name]))
	}
}

var npmVariable = regexp.MustCompile(`\$\{(\w+)\??\}`)

func (r *registries) readNpm(home string) {
	variable := func(name string) string {
		return cmp.Or(os.Getenv("npm_config_"+name), os.Getenv("NPM_CONFIG_"+strings.ToUpper(name)))
	}
	saved := readPairs(cmp.Or(variable("userconfig"), filepath.Join(home, ".npmrc")))
	for key, value := range saved {
		saved[key] = npmVariable.ReplaceAllStringFunc(value, func(v string) string { return os.Getenv(strings.Trim(v, "${?}")) })
	}
	saved["registry"] = cmp.Or(variable("registry"), saved["registry"])
	for _, key := range slices.Sorted(maps.Keys(saved)) {
		if key != "registry" && !strings.HasSuffix(key, ":registry") || saved[key] == "" {
			continue
		}
		registry := r.add(saved[key])
		r.homeFiles[".npmrc"] += key + "=" + registry + "\n"
		if c, ok := npmCredential(saved, registry); ok {
			r.credentials = append(r.credentials, c)
		}
	}
	r.pass("COREPACK_NPM_REGISTRY", os.Getenv("COREPACK_NPM_REGISTRY"))
}

// npmCredential finds a registry's credential as npm does: under its URL, or the nearest above it.
func npmCredential(saved map[string]string, registry string) (config.Credential, bool) {
	decode := func(s string) string {
		data, _ := base64.StdEncoding.DecodeString(s)
		return string(data)
	}
	scheme, place, _ := strings.Cut(strings.TrimSuffix(registry, "/"), "://")
	for parts := strings.Split(place, "/"); len(parts) > 0; parts = parts[:len(parts)-1] {
		prefix := "//" + strings.Join(parts, "/")
		get := func(key string) string { return cmp.Or(saved[prefix+"/:"+key], saved[prefix+":"+key]) }
		c := config.Credential{URL: scheme + ":" + prefix, Password: get("_authToken")}
		if c.Password == "" {
			c.Username, c.Password, _ = strings.Cut(cmp.Or(decode(get("_auth")), get("username")+":"+decode(get("_password"))), ":")
		}
		if c.Password != "" {
			return c, scheme == "http" || scheme == "https"
		}
	}
	return config.Credential{}, false
}

func (r *registries) readPip(home string) {
	settings, _ := os.UserConfigDir()
	saved := readINI(ini.LoadOptions{AllowPythonMultilineValues: true}, []string{"global", "install"},
		"/etc/pip.conf", filepath.Join(home, ".pip/pip.conf"), filepath.Join(home, ".config/pip/pip.conf"),
		filepath.Join(settings, "pip/pip.conf"), os.Getenv("PIP_CONFIG_FILE"))
	for _, key := range []string{"index_url", "extra_index_url", "trusted_host"} {
		name := "PIP_" + strings.ToUpper(key)
		value := cmp.Or(os.Getenv(name), saved[strings.ReplaceAll(key, "_", "-")], saved[key])
		r.pass(name, strings.Join(strings.Fields(value), " "))
	}
	for _, name := range []string{"UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"} {
		r.pass(name, os.Getenv(name))
	}
}

func (r *registries) readCargo(home string) {
	type source struct {
		Registry    string `toml:"registry,omitempty"`
		Index       string `toml:"index,omitempty"`
		ReplaceWith string `toml:"replace-with,omitempty"`
	}
	var saved struct {
		Source     map[string]*source `toml:"source,omitempty"`
		Registries map[string]*source `toml:"registries,omitempty"`
	}
	data, _ := os.ReadFile(filepath.Join(cmp.Or(os.Getenv("CARGO_HOME"), filepath.Join(home, ".cargo")), "config.toml"))
	if toml.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &saved) != nil {
		return
	}
	before := len(r.urls)
	for _, table := range []map[string]*source{saved.Source, saved.Registries} {
		for _, s := range table {
			s.Registry, s.Index = r.add(s.Registry), r.add(s.Index)
		}
	}
	if len(r.urls) > before {
		data, _ = toml.Marshal(saved) // strings only
		r.cargo = string(data)
	}
}

func (r *registries) readMaven(home string) {
	type mirror struct {
		ID  string `xml:"id"`
		URL string `xml:"url"`
		Of  string `xml:"mirrorOf"`
	}
	var saved struct {
		XMLName xml.Name `xml:"settings"`
		Mirrors []mirror `xml:"mirrors>mirror"`
	}
	data, _ := os.ReadFile(filepath.Join(home, ".m2/settings.xml"))
	if xml.Unmarshal(data, &saved) != nil || len(saved.Mirrors) == 0 {
		return
	}
	for i, m := range saved.Mirrors {
		saved.Mirrors[i].URL = r.add(m.URL)
	}
	data, _ = xml.Marshal(saved) // strings only
	r.homeFiles[".m2/settings.xml"] = string(data)
}
