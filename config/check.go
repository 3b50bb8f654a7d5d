package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // so that a timezone means the same on every machine

	"github.com/bmatcuk/doublestar/v4"
	"github.com/robfig/cron/v3"
)

// A check returns a value in its usual form, or an error that reads on from the setting's name.
type check func(text string) (string, error)

var engineKinds = []string{"claude", "codex", "gemini", "acp", "command", "api"}

// checks holds the check of each field that has one. A map's is for its keys.
var checks = map[string]check{
	"Machine.Listen": address(""), "Machine.Console": address("127.0.0.1"),
	"Machine.Engines": identifier, "Machine.MCP": identifier, "Machine.Skills": identifier,
	"Machine.Roles": role, "Machine.Mode": oneOf(modes...),
	"Machine.Allow": repoPattern, "Machine.AlertURL": webURL,

	"GitHub.URL":     webURL,
	"Engine.Kind":    oneOf(engineKinds...),
	"Engine.BaseURL": webURL, "Engine.Env": variable, "Engine.KeyEnv": keyVariable,
	"Sandbox.Kind":   oneOf("auto", "bubblewrap", "container", "sandbox-exec", "none"),
	"Credential.URL": webURL,
	"MCPServer.URL":  webURL, "MCPServer.Env": variable,
	"RepoRule.Match": repoPattern,

	"Repo.Plans": planPath, "Repo.Setup": command, "Repo.Env": repoVariable,
	"Repo.Schedule": schedule, "Repo.Timezone": timezone,
	"Repo.Merge": oneOf("approve", "auto"), "Repo.Listen": oneOf("all", "mention"),
	"Repo.Roles": role, "Repo.Mode": oneOf(modes...), "Repo.Skills": identifier,

	"Command.Run": command, "Command.Paths": glob,
	"Service.Run": command,
	"Budget.Task": aboveZero, "Budget.Day": aboveZero,
	"Choice.Effort": oneOf("low", "medium", "high"), "Choice.Model": model,
}

func (c Command) complete() error    { return needs("run", c.Run) }
func (s Service) complete() error    { return needs("run", s.Run) }
func (r RepoRule) complete() error   { return needs("match", r.Match) }
func (c Credential) complete() error { return needs("url", c.URL) }

func (s MCPServer) complete() error {
	if (s.Command == "") == (s.URL == "") {
		return errors.New(`needs either "command" or "url"`)
	}
	return nil
}

func needs(key, value string) error {
	if value == "" {
		return fmt.Errorf("needs %q", key)
	}
	return nil
}

func oneOf[S ~string](choices ...S) check {
	return func(text string) (string, error) {
		if lower := strings.ToLower(text); slices.Contains(choices, S(lower)) {
			return lower, nil
		}
		return "", fmt.Errorf("cannot be %.40q; %s", text, suggest(text, choices))
	}
}

func role(text string) (string, error) {
	if !slices.Contains(Roles, Role(text)) {
		return "", fmt.Errorf("has no role %.40q; %s", text, suggest(text, Roles))
	}
	return text, nil
}

func matching(pattern, want string) check {
	re := regexp.MustCompile(pattern)
	return func(text string) (string, error) {
		if !re.MatchString(text) {
			return "", fmt.Errorf("cannot hold %.40q: %s", text, want)
		}
		return text, nil
	}
}

var (
	identifier = matching(`^[\pL\d][\pL\d_.-]*$`, "a name is made of letters, digits, dots, hyphens and underscores")
	variable   = matching(`^[A-Za-z_]\w*$`, "a variable's name is made of letters, digits and underscores")
	// A model's name goes on an engine's command line.
	model = matching(`^(?:\w[\w.:/@+\[\]-]*)?$`, "that is not a model's name")

	reserved = regexp.MustCompile(`(?i)^(?:PATH|HOME|SHELL|ENV|BASH_ENV|TMPDIR|NODE_OPTIONS|NODE_PATH|NODE_TLS_\w+|BUN_OPTIONS|` +
		`\w+_PROXY|\w*CA_BUNDLE|\w*CA_CERTS|CLAUDE\w*|(?:FSD|ANTHROPIC|OPENAI|CODEX|GEMINI|GOOGLE_GEMINI|GOOGLE_GENAI|OTEL_EXPORTER|LD|DYLD|GIT|XDG|SSL_CERT)_\w*)$`)
	clock = regexp.MustCompile(`^(\d\d?):(\d\d)$`)
)

// keyVariable does not repeat the value, which is often the key itself.
func keyVariable(text string) (string, error) {
	if _, err := variable(text); err != nil {
		return "", errors.New("must be the name of a variable, such as OPENAI_API_KEY")
	}
	return text, nil
}

func repoVariable(text string) (string, error) {
	if reserved.MatchString(text) {
		return "", fmt.Errorf("cannot set %.40s, which would reconfigure the agent, git or the proxy; set it in the command that needs it", text)
	}
	return variable(text)
}

func command(text string) (string, error) {
	switch text = strings.TrimSpace(text); {
	case text == "":
		return "", errors.New("is empty")
	case text != "false" && isOff(text):
		return "", fmt.Errorf("must be a command, not %q; leave the setting out if there is none", text)
	case strings.HasPrefix(text, "“") || strings.HasPrefix(text, "‘"):
		return "", errors.New("is in curly quotes; use straight ones")
	}
	return text, nil
}

func aboveZero(text string) (string, error) {
	if !strings.ContainsAny(text, "123456789") {
		return "", fmt.Errorf("must be an amount in dollars above 0, not %.40q", text)
	}
	return text, nil
}

// address takes a lone port to be on host.
func address(host string) check {
	return func(text string) (string, error) {
		full := text
		if !strings.Contains(text, ":") {
			full = net.JoinHostPort(host, text)
		}
		_, port, _ := net.SplitHostPort(full) // no port, if it fails
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return "", fmt.Errorf("must be an address such as 127.0.0.1:8080, not %.40q", text)
		}
		return full, nil
	}
}

func webURL(text string) (string, error) {
	if u, err := url.Parse(text); text != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return "", errors.New("must be a URL that starts with https:// or http://")
	}
	return text, nil
}

func repoPattern(text string) (string, error) {
	if _, err := path.Match(text, ""); err != nil || text != "*" && strings.Count(text, "/") != 1 {
		return "", fmt.Errorf(`must be like "owner/name" or "owner/*", not %.80q`, text)
	}
	return text, nil
}

func glob(text string) (string, error) {
	if text == "" || text[0] == '!' || strings.Contains(text, `\`) || strings.HasPrefix(text, "../") || !doublestar.ValidatePattern(text) {
		return "", fmt.Errorf(`must be a pattern such as "web/**" or "*.go", not %.80q`, text)
	}
	return text, nil
}

func planPath(text string) (string, error) {
	clean := path.Clean(strings.ReplaceAll(text, `\`, "/"))
	if text == "" || !fs.ValidPath(clean) || strings.ContainsAny(clean, ":\x00\n") || slices.Contains(strings.Split(strings.ToLower(clean), "/"), ".git") {
		return "", fmt.Errorf("must be a path inside the repository, such as docs/PLAN.md, not %.80q", text)
	}
	return clean, nil
}

func schedule(text string) (string, error) {
	line := strings.Join(strings.Fields(text), " ")
	switch m := clock.FindStringSubmatch(line); {
	case isOff(line):
		return "off", nil
	case line == "nightly":
		return nightly, nil
	case m != nil:
		line = m[2] + " " + m[1] + " * * *"
	case strings.Contains(line, "TZ="):
		return "", errors.New(`cannot name a zone; use the "timezone" setting`)
	}
	when, err := cron.ParseStandard(line)
	if err != nil {
		return "", fmt.Errorf(`must be a cron line such as "0 2 * * *", a time such as 02:00, or off, not %.40q`, text)
	}
	if when.Next(time.Unix(0, 0).UTC()).IsZero() {
		return "", fmt.Errorf("%.40q names a day that never comes", text)
	}
	return line, nil
}

func timezone(text string) (string, error) {
	if _, err := time.LoadLocation(text); err != nil || text == "" || text == "Local" {
		return "", fmt.Errorf("must be a zone's name, such as Europe/Berlin or UTC, not %.40q", text)
	}
	return text, nil
}
