package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// vendors holds, by the kind of its CLI, each vendor's usual variables and its own API.
var vendors = map[string]struct{ keyEnv, urlEnv, api string }{
	"claude": {"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "https://api.anthropic.com/"},
	"codex":  {"OPENAI_API_KEY", "OPENAI_BASE_URL", "https://api.openai.com/"},
	"gemini": {"GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com/"},
}

// checkEngines completes the engines, and checks all that names one.
func (m *Machine) checkEngines() error {
	named := map[string]bool{m.Engine: true}
	for _, choice := range m.Roles {
		named[choice.Engine] = true
	}
	for _, e := range m.Engines {
		named[e.Fallback] = true
	}
	for _, name := range slices.Sorted(maps.Keys(m.Engines)) {
		e, path := m.Engines[name], "engines."+name
		at, written := m.sources[path]
		e.Kind, e.Implied = cmp.Or(e.Kind, name), !written && !named[name]
		m.Engines[name] = e
		switch {
		case !slices.Contains(engineKinds, e.Kind):
			return at.errorf(`%s needs "kind", one of %s`, path, strings.Join(engineKinds, ", "))
		case e.Command == "" && (e.Kind == "command" || e.Kind == "acp"):
			return at.errorf(`%s needs "command"`, path)
		case e.Fallback == name:
			return m.sources[path+".fallback"].errorf("%s cannot fall back on itself", path)
		}
		if err := m.checkEngine(e.Fallback, path+".fallback", m.sources); err != nil {
			return err
		}
	}
	errs := []error{m.checkEngine(m.Engine, "engine", m.sources), m.checkRoles(m.Roles, "roles", m.sources)}
	for i, rule := range m.Repos {
		errs = append(errs,
			m.checkRoles(rule.Defaults.Roles, fmt.Sprintf("repos[%d].defaults.roles", i+1), m.sources),
			m.checkRoles(rule.Overrides.Roles, fmt.Sprintf("repos[%d].overrides.roles", i+1), m.sources))
	}
	return cmp.Or(errs...)
}

func (m *Machine) checkRoles(roles map[Role]Choice, path string, sources map[string]source) error {
	for _, role := range Roles {
		if err := m.checkEngine(roles[role].Engine, path+"."+string(role)+".engine", sources); err != nil {
			return err
		}
	}
	return nil
}

func (m *Machine) checkEngine(name, path string, sources map[string]source) error {
	if _, known := m.Engines[name]; known || name == "" {
		return nil
	}
	return sources[path].errorf("%s names %.40q, which is not an engine of this machine; %s", path, name, suggest(name, slices.Sorted(maps.Keys(m.Engines))))
}

// findKeys fills in keys from the environment. Unasked, a vendor's variable goes
// only to that vendor's API, or to the engine that bears its CLI's name.
func (m *Machine) findKeys() {
	for _, name := range slices.Sorted(maps.Keys(m.Engines)) {
		e, path := m.Engines[name], "engines."+name
		from := e.KeyEnv
		for kind, vendor := range vendors {
			own := e.Kind == kind && (name == kind || e.BaseURL == "")
			if e.KeyEnv != "" || e.Key != "" || !own && !strings.HasPrefix(e.BaseURL+"/", vendor.api) {
				continue
			}
			from = vendor.keyEnv
			// With the vendor's variable for a gateway set too, the key is the gateway's.
			if gateway := os.Getenv(vendor.urlEnv); gateway != "" && e.BaseURL == "" && os.Getenv(from) != "" {
				e.BaseURL, m.sources[path+".base_url"] = gateway, source{file: vendor.urlEnv}
			}
		}
		if key := strings.TrimSpace(os.Getenv(from)); key != "" {
			e.Key, m.sources[path+".key"] = key, source{file: from}
		} else if e.KeyEnv != "" && e.Key == "" {
			m.Notes = append(m.Notes, fmt.Sprintf("The engine %s has no key: the variable that its key_env names is not set.", name))
		}
		m.Engines[name] = e
	}
}
