package agent

import (
	"maps"
	"os/exec"
	"slices"

	"fsd/config"
)

// programs are the engines that fsd looks for, in order of preference.
var programs = []string{"claude", "codex", "gemini"}

// roster names the engines that the owner has agreed to, the default first. It may repeat a name.
//
// An engine that the owner chose for one role, or as a fallback, doesn't take
// the other roles while there is another: that would send code to a vendor, and
// spend an account, that was meant for less.
func roster(m config.Machine) []string {
	var written, reserved []string
	for _, name := range slices.Concat(programs, slices.Sorted(maps.Keys(m.Engines))) {
		if e, ok := m.Engines[name]; ok && (!e.Implied || e.Command != "") {
			written, reserved = append(written, name), append(reserved, e.Fallback)
		}
	}
	for _, role := range config.Roles {
		reserved = append(reserved, m.Roles[role].Engine)
		for _, rule := range m.Repos {
			reserved = append(reserved, rule.Defaults.Roles[role].Engine, rule.Overrides.Roles[role].Engine)
		}
	}
	names := slices.Concat([]string{m.Engine, m.Roles[config.Developer].Engine}, without(written, reserved...))
	if len(without(names, "")) == 0 {
		found := slices.Concat(installed(m))
		names = found[:min(len(found), 1)]
	}
	names = slices.Concat(names, written, reserved)
	if m.SecondVendor {
		ready, _ := installed(m)
		names = append(names, ready...)
	}
	return without(names, "")
}

// installed returns the programs on PATH that have a key or a login, and the others.
func installed(m config.Machine) (ready, others []string) {
	for _, name := range programs {
		if _, err := exec.LookPath(name); err != nil {
			continue
		}
		if e, err := newEngine(name, m.Engines[name]); err == nil && e.account() != nobody {
			ready = append(ready, name)
		} else {
			others = append(others, name)
		}
	}
	return ready, others
}

func without(names []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}
