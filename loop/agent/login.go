package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
)

// A login is how a program keeps its user's subscription.
//
// A box never gets its refresh token. Claude's and Codex's work only once, so to
// use one there would log the user out, and Gemini's opens their Google Cloud for good.
type login struct {
	dir, dirVar, file string // the file is dir/file in the home folder, or $dirVar/file
	section, refresh  string // where the file keeps its tokens, and the refresh token among them
	accessVar         string // takes the access token, in place of the file
	tokenVar          string // holds a long-lived token
	hosts             []string
	renew, terms      string
}

var (
	claudeLogin = login{
		dir: ".claude", dirVar: "CLAUDE_CONFIG_DIR", file: ".credentials.json", section: "claudeAiOauth", refresh: "refreshToken",
		tokenVar: "CLAUDE_CODE_OAUTH_TOKEN", hosts: []string{"api.anthropic.com"},
		renew: "run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN", terms: "https://www.anthropic.com/legal/consumer-terms",
	}
	codexLogin = login{
		dir: ".codex", dirVar: "CODEX_HOME", file: "auth.json", section: "tokens", refresh: "refresh_token",
		hosts: []string{"chatgpt.com"},
		renew: "run `codex login`", terms: "https://openai.com/policies/terms-of-use",
	}
	geminiLogin = login{
		dir: ".gemini", file: "oauth_creds.json", accessVar: "GOOGLE_CLOUD_ACCESS_TOKEN",
		hosts: []string{"cloudcode-pa.googleapis.com"},
		renew: "run `gemini` to renew its login for an hour", terms: "https://policies.google.com/terms",
	}
)

// read returns the user's login as it is now, or nil.
func (l *login) read() object {
	if l == nil {
		return nil
	}
	dir := cmp.Or(os.Getenv(l.dirVar), filepath.Join(os.Getenv("HOME"), l.dir))
	var saved object
	if data, err := os.ReadFile(filepath.Join(dir, l.file)); err != nil || json.Unmarshal(data, &saved) != nil {
		return nil
	}
	return saved
}

// lent returns the part of the login that a box may hold, or "". Whatever else
// the file keeps, such as the tokens of the user's own MCP servers, stays out.
func (l *login) lent() string {
	saved := l.read()
	if saved == nil {
		return ""
	}
	if l.accessVar != "" {
		token, _ := saved["access_token"].(string)
		return token
	}
	tokens, ok := saved[l.section].(object)
	if !ok {
		return ""
	}
	tokens[l.refresh] = ""
	lent := object{l.section: tokens}
	if when, ok := saved["last_refresh"]; ok {
		lent["last_refresh"] = when
	}
	return encode(lent)
}

// lend gives the login to the turn's program. takeBack keeps it from resting in a kept home.
func (l *login) lend(ctx context.Context, t *turn) (takeBack func(), err error) {
	if l.accessVar != "" {
		t.setenv(l.accessVar, l.lent())
		return func() {}, nil
	}
	file := path.Join(t.box.Home, l.dir, l.file)
	return func() { _, _ = shell(context.WithoutCancel(ctx), t.box, "", `rm -f "$1"`, file) }, put(ctx, t.box, file, l.lent())
}
