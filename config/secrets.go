package config

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	secretPath = regexp.MustCompile(`^alert_url$|\.(?:key|webhook_secret|password)$|\.(?:env|headers)\.`)
	secretName = regexp.MustCompile(`(?i)key|token|secret|pass|auth|credential|cookie`)
	// A password in a URL, and a value given to a secret's name in a query or on a command line.
	secretPart = regexp.MustCompile(`(?i)://[^/:@\s]*:(\S+)@|(?:key|token|secret|password)=([^\s&]+)|--[\w-]*(?:key|token|secret|password) (\S+)`)
)

// Secrets returns the values that must never reach a log or GitHub, longest
// first. Those under 8 bytes are left out: they would match ordinary text.
func (m Machine) Secrets() []string {
	var secrets []string
	m.each(func(path, value string) {
		name := path[strings.LastIndexByte(path, '.')+1:]
		if path == "alert_url" || secretPath.MatchString(path) && secretName.MatchString(name) {
			secrets = append(secrets, value, strings.TrimPrefix(value, "Bearer "))
		}
		for _, part := range secretParts(value) {
			plain, _ := url.PathUnescape(part) // empty, if it is not escaped
			secrets = append(secrets, part, plain)
		}
	})
	secrets = unique(slices.DeleteFunc(secrets, func(s string) bool { return len(s) < 8 }))
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

func secretParts(value string) (parts []string) {
	for _, m := range secretPart.FindAllStringSubmatch(value, -1) {
		parts = append(parts, m[1]+m[2]+m[3])
	}
	return parts
}

// Masked stands where a secret was.
const Masked = "[secret]"

// Masker returns a replacer that hides the given secrets. Put the longest first.
func Masker(secrets []string) *strings.Replacer {
	var pairs []string
	for _, secret := range secrets {
		pairs = append(pairs, secret, Masked)
	}
	return strings.NewReplacer(pairs...)
}
