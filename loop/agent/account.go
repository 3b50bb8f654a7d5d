package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fsd/loop/sandbox"
)

// A login is how a program keeps its user's subscription.
type login struct {
	dir, dirVar, file string // the file is dir/file in the home folder, or $dirVar/file
	tokenVar          string // holds a long-lived token
	hosts             []string
	// refresh is the path to a refresh token that works only once. A box never
	// gets it: to use it there would log the user out.
	refresh      []string
	renew, terms string
}

var (
	claudeLogin = login{
		dir: ".claude", dirVar: "CLAUDE_CONFIG_DIR", file: ".credentials.json", tokenVar: "CLAUDE_CODE_OAUTH_TOKEN",
		hosts: []string{"api.anthropic.com"}, refresh: []string{"claudeAiOauth", "refreshToken"},
		renew: "run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN", terms: "https://www.anthropic.com/legal/consumer-terms",
	}
	codexLogin = login{
		dir: ".codex", dirVar: "CODEX_HOME", file: "auth.json",
		hosts: []string{"chatgpt.com"}, refresh: []string{"tokens", "refresh_token"},
		renew: "run `codex login`", terms: "https://openai.com/policies/terms-of-use",
	}
	geminiLogin = login{
		dir: ".gemini", file: "oauth_creds.json",
		hosts: []string{"cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"},
		renew: "run `gemini` and sign in", terms: "https://policies.google.com/terms",
	}
)

// read returns the user's login as it is now, or nil.
func (l *login) read() map[string]any {
	if l == nil {
		return nil
	}
	dir := cmp.Or(os.Getenv(l.dirVar), filepath.Join(os.Getenv("HOME"), l.dir))
	var saved map[string]any
	if data, err := os.ReadFile(filepath.Join(dir, l.file)); err != nil || json.Unmarshal(data, &saved) != nil {
		return nil
	}
	return saved
}

// lent returns the part of the login that a box may hold, or nil. Whatever else
// the file keeps, such as the tokens of the user's own MCP servers, stays out.
func (l *login) lent() map[string]any {
	saved := l.read()
	if saved == nil || l.refresh == nil {
		return saved
	}
	tokens, ok := saved[l.refresh[0]].(map[string]any)
	if !ok {
		return nil
	}
	tokens[l.refresh[1]] = ""
	lent := map[string]any{l.refresh[0]: tokens}
	if when, ok := saved["last_refresh"]; ok {
		lent["last_refresh"] = when
	}
	return lent
}

// An account is how an engine's calls are paid for.
type account int

const (
	nobody  account = iota
	byProxy         // a key, or an API that needs none
	byToken         // the program's long-lived token
	byLogin
	byItself // whatever the owner's command and variables arrange
)

func (e *engine) account() account {
	switch {
	case e.Key != "" || e.BaseURL != "":
		return byProxy
	case e.KeyEnv != "":
		return nobody
	case e.login != nil && cmp.Or(e.Env[e.login.tokenVar], os.Getenv(e.login.tokenVar)) != "":
		return byToken
	case e.login.lent() != nil:
		return byLogin
	case e.Kind == "command" || e.Kind == "acp" || e.wrapped && len(e.Hosts) > 0:
		return byItself
	}
	return nobody
}

// placeholder is what a program is given for a key. The proxy replaces it.
const placeholder = "fsd-proxy-holds-the-key"

// signIn gives the turn's program its way to the model. The function that it
// returns takes a login back, so that it doesn't rest in a kept home.
func (t *turn) signIn(ctx context.Context) (signOut func(), err error) {
	e := t.engine
	switch t.account {
	case byProxy:
		if e.Kind == "api" {
			break
		}
		t.setenv("FSD_MODEL_URL", t.box.URL(modelRoute))
		if e.urlVar != "" {
			t.setenv(e.urlVar, t.box.URL(modelRoute))
		}
		t.setenv(cmp.Or(e.keyVar, e.KeyEnv, "FSD_MODEL_KEY"), placeholder)
	case byToken:
		t.setenv(e.login.tokenVar, os.Getenv(e.login.tokenVar))
	case byLogin:
		file := path.Join(t.box.Home, e.login.dir, e.login.file)
		return func() { _, _ = shell(context.WithoutCancel(ctx), t.box, "", `rm -f "$1"`, file) },
			put(ctx, t.box, file, encode(e.login.lent()))
	}
	return func() {}, nil
}

func (e *engine) loginFailure(what string) *Failure {
	fix := fmt.Sprintf("set %s, or engines.%s.key", cmp.Or(e.KeyEnv, e.keyVar, "engines."+e.name+".key_env"), e.name)
	if e.login != nil && e.Key == "" && e.KeyEnv == "" && e.BaseURL == "" {
		fix = fmt.Sprintf("set %s, or %s (a login in a keychain can't be used; see %s)", e.keyVar, e.login.renew, e.login.terms)
	}
	return &Failure{Kind: Login, Message: fmt.Sprintf("%s %s: %s", e.name, what, fix)}
}

// Accounts says, in one sentence for each engine, which account pays.
func (t *Team) Accounts() []string {
	var lines []string
	for _, name := range t.order {
		lines = append(lines, t.engines[name].whoPays()+".")
	}
	return lines
}

func (e *engine) whoPays() string {
	switch e.account() {
	case byProxy:
		host := cmp.Or(e.BaseURL, e.baseURL)
		if u, err := url.Parse(host); err == nil {
			host = u.Host
		}
		if e.Key == "" {
			return fmt.Sprintf("%s uses %s, with no key", e.name, host)
		}
		return fmt.Sprintf("%s is paid for by your API key for %s, which agents never see", e.name, host)
	case byToken:
		return fmt.Sprintf("%s is paid for by the subscription of %s, which agents can read (see %s)", e.name, e.login.tokenVar, e.login.terms)
	case byLogin:
		lasts := ""
		if e.login.refresh != nil {
			lasts = " and fsd never renews"
		}
		better := "set " + e.keyVar
		if e.login.tokenVar != "" {
			better += ", or " + e.login.renew
		}
		return fmt.Sprintf("%s is paid for by your login, which agents can read%s: for unattended work, %s (see %s)", e.name, lasts, better, e.login.terms)
	case byItself:
		return e.name + " runs your command, with whatever account its variables give it"
	}
	return e.loginFailure("has no key and no login").Message
}

// Check returns a [Failure] if p's engine has neither a key nor a login.
func (p Player) Check() error { return p.Prepare(new(sandbox.Spec)) }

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
