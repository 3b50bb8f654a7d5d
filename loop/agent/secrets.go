package agent

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

var secretName = regexp.MustCompile(`(?i)key|token|secret|passw|credential|auth|cookie`)

// Secrets returns the keys, login tokens and MCP secrets as they are now.
func (t *Team) Secrets() []string {
	var secrets []string
	var add func(name string, value any)
	add = func(name string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, v := range value {
				add(name, v)
			}
		case map[string]string:
			for name, v := range value {
				add(name, v)
			}
		case string:
			// The last word leaves out "Bearer". A short value would be found everywhere.
			if word := value[strings.LastIndex(value, " ")+1:]; secretName.MatchString(name) && len(word) >= 8 && !strings.HasPrefix(word, "$") {
				secrets = append(secrets, word)
			}
		}
	}
	for _, e := range t.engines {
		add("key", e.Key)
		add("", e.Env)
		if e.login != nil {
			add("token", os.Getenv(e.login.tokenVar))
			add("", e.login.read())
		}
	}
	for _, s := range t.servers {
		add("", s.Env)
		add("", s.Headers)
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}
