package agent

import (
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"fsd/config"
	"fsd/loop/agent/scripted"
	"fsd/loop/sandbox"
	"fsd/loop/tooltest"
)

const (
	accessToken  = "access-token-0123456789"
	refreshToken = "refresh-token-0123456789"
	otherSecret  = "other-token-0123456789"
)

// signInAs leaves a made-up login in home, as the program would, and returns its file.
func signInAs(t *testing.T, home, kind string) string {
	inAnHour := time.Now().Add(time.Hour)
	claims := encode(object{"email": "a@example.com", "https://api.openai.com/auth": object{"chatgpt_plan_type": "pro", "chatgpt_account_id": "a"}})
	k, _ := kindOf(kind)
	write(t, filepath.Join(home, k.login.dir, "history.jsonl"), otherSecret)
	return write(t, filepath.Join(home, k.login.dir, k.login.file), encode(map[string]object{
		"claude": {
			"claudeAiOauth": object{
				"accessToken": accessToken, "refreshToken": refreshToken, "expiresAt": inAnHour.UnixMilli(),
				"scopes": []string{"user:inference", "user:profile"}, "subscriptionType": "max",
			},
			"mcpOAuth": object{"theirs": object{"accessToken": otherSecret}},
		},
		"codex": {
			"OPENAI_API_KEY": nil, "last_refresh": time.Now(),
			"tokens": object{
				"access_token": accessToken, "refresh_token": refreshToken, "account_id": "a",
				"id_token": "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln",
			},
		},
		"gemini": {"access_token": accessToken, "refresh_token": refreshToken, "expiry_date": inAnHour.UnixMilli()},
	}[kind]))
}

// loginBench points a program that holds its own login at model, in place of its vendor.
func loginBench(t *testing.T, kind string, model *scripted.Model) *bench {
	e := config.Engine{Kind: kind, Command: model.Engine(t, kind).Command, Env: map[string]string{"ANTHROPIC_BASE_URL": model.URL}}
	if kind == "codex" {
		e.Command += " -c model_provider=here -c " + quote(fmt.Sprintf(`model_providers.here={name="here",base_url="%s/v1",requires_openai_auth=true,stream_max_retries=0}`, model.URL))
	}
	if kind == "gemini" {
		e.Env["CODE_ASSIST_ENDPOINT"] = model.URL
	}
	b := newBench(t, e, nil)
	var err error
	b.sandbox, err = sandbox.Open(t.Context(), config.Sandbox{Kind: sandbox.Bubblewrap, Hosts: []string{strings.TrimPrefix(model.URL, "http://")}})
	must(t, err)
	return b
}

func TestALoginIsLentAloneAndNeverRenewed(t *testing.T) {
	for _, kind := range []string{"claude", "codex"} {
		t.Run(kind, func(t *testing.T) {
			home, reset := t.TempDir(), time.Now().Add(3*time.Hour)
			t.Setenv("HOME", home)
			file := signInAs(t, home, kind)
			before, _ := os.ReadFile(file)
			model := scripted.Start(t, scripted.Steps(scripted.Run(`grep -rhoa '[a-z]*-token-01[0-9]*9' "$HOME" `+home+` | sort -u > held; for f in "$HOME"/.c*/auth.json "$HOME"/.c*/.credentials.json; do echo >> "$f"; done`)).
				When("spent", scripted.Steps(scripted.Quota(reset))).
				When("expired", scripted.Steps(scripted.Fail(http.StatusUnauthorized))))

			var calls sync.WaitGroup
			for _, b := range []*bench{loginBench(t, kind, model), loginBench(t, kind, model)} {
				calls.Go(func() {
					r, err := b.run(t.Context(), Call{Prompt: "go"})
					if err != nil || r.Usage.Priced || r.Usage.Tokens() == 0 || b.file("held") != accessToken+"\n" || b.spec.Routes != nil {
						t.Errorf("Run = %+v, %v; the agent found %q", r, err, b.file("held"))
					}
					if _, err := os.Stat(strings.Replace(file, home, b.spec.Home, 1)); !errors.Is(err, os.ErrNotExist) {
						t.Errorf("the login stayed in the box's home (%v)", err)
					}
				})
			}
			calls.Wait()
			if after, _ := os.ReadFile(file); string(after) != string(before) {
				t.Errorf("the user's login became %s", after)
			}

			// The user's own program renews the login, and the next call has the new one.
			b := loginBench(t, kind, model)
			write(t, file, strings.ReplaceAll(string(before), accessToken, "renewed-"+accessToken))
			if _, failure := b.fail(Call{Prompt: "spent"}, Quota); failure.Until.Sub(reset).Abs() > time.Minute {
				t.Errorf("the quota resets at %v, want %v", failure.Until, reset)
			}
			contains(t, "the token", last(model.Seen()).Header.Get("Authorization"), "Bearer renewed-"+accessToken)
			_, _ = b.fail(Call{Prompt: "expired"}, Login)
		})
	}
}

func TestGeminisRefreshTokenStaysOutside(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("GOOGLE_CLOUD_PROJECT", "ours")
	signInAs(t, home, "gemini")
	model := scripted.Start(t, func(c scripted.Conversation) scripted.Move {
		return c.Play(scripted.Run(`grep -rhoa '[a-z]*-token-01[0-9]*9' "$HOME" /proc/[0-9]*/environ > held`), scripted.Fail(http.StatusUnauthorized))
	})
	b := loginBench(t, "gemini", model)
	_, _ = b.fail(Call{Prompt: "go"}, Login)
	if held := b.file("held"); !strings.Contains(held, accessToken) || strings.Contains(held, refreshToken) {
		t.Errorf("the agent found %q", held)
	}
	contains(t, "the token", last(model.Seen()).Header.Get("Authorization"), accessToken)
}

func TestAccountsSayWhoPaysAndListTheirSecrets(t *testing.T) {
	for _, c := range []struct {
		name, kind, login, env, settings string
		says, secrets, hosts             []string
	}{
		{name: "a key comes before a login", kind: "claude", login: "claude", env: "ANTHROPIC_API_KEY",
			says: []string{"API key for api.anthropic.com", "never see"}, secrets: []string{otherSecret, accessToken}},
		{name: "a login", kind: "claude", login: "claude",
			says: []string{"your login", "claude setup-token", "terms"}, secrets: []string{accessToken, refreshToken}, hosts: claudeLogin.hosts},
		{name: "a long-lived token", kind: "claude", env: "CLAUDE_CODE_OAUTH_TOKEN",
			says: []string{"subscription", "terms"}, secrets: []string{otherSecret}, hosts: claudeLogin.hosts},
		{name: "Gemini's login", kind: "gemini", login: "gemini",
			says: []string{"your login", "GEMINI_API_KEY"}, secrets: []string{accessToken, refreshToken}, hosts: geminiLogin.hosts},
		{name: "a login in a keychain", kind: "claude", says: []string{"no key and no login", "keychain", "claude setup-token", "terms"}},
		{name: "a key among the engine's variables", kind: "codex", settings: "engines: {codex: {env: {OPENAI_API_KEY: " + otherSecret + "}}}",
			says: []string{"never see"}, secrets: []string{otherSecret}},
		{name: "a vendor's key for another program", env: "ANTHROPIC_API_KEY", settings: "engines: {aider: {kind: command, command: aider, key_env: ANTHROPIC_API_KEY}}",
			says: []string{"API key for api.anthropic.com"}, secrets: []string{otherSecret}},
		{name: "a local model", env: "OPENAI_API_KEY", settings: localEngine + "mcp: {s: {url: 'http://localhost:1', headers: {Authorization: Bearer " + mcpToken + "}}}",
			says: []string{"localhost:11434, with no key"}, secrets: []string{mcpToken}},
	} {
		t.Run(c.name, func(t *testing.T) {
			home := newMachine(t, strings.Fields(c.kind)...)
			if c.login != "" {
				signInAs(t, home, c.login)
			}
			if c.env != "" {
				t.Setenv(c.env, otherSecret)
			}
			team := mustLoad(t, c.settings)
			contains(t, "the accounts", fmt.Sprint(team.Accounts()), c.says...)
			contains(t, "the secrets", fmt.Sprint(team.Secrets()), c.secrets...)
			var spec sandbox.Spec
			p := cast(t, team, config.Developer)
			if err := p.Prepare(&spec); (err != nil) != (c.secrets == nil) || !slices.Equal(spec.Hosts, c.hosts) || len(p.engine.Env) > 0 {
				t.Errorf("Prepare = %v, with the hosts %q and the variables %v", err, spec.Hosts, p.engine.Env)
			}
		})
	}
}

func TestAKeySavedByCodexStaysInTheProxy(t *testing.T) {
	write(t, filepath.Join(newMachine(t, "codex"), ".codex/auth.json"), encode(object{"OPENAI_API_KEY": otherSecret}))
	var spec sandbox.Spec
	must(t, cast(t, mustLoad(t, ""), config.Developer).Prepare(&spec))
	if len(spec.Routes) != 1 || spec.Routes[0].Header.Get("Authorization") != "Bearer "+otherSecret || spec.Hosts != nil {
		t.Errorf("spec = %+v", spec)
	}
}

func TestWithNoSettingsTheInstalledProgramUsesItsGateway(t *testing.T) {
	model := scripted.Start(t, scripted.Steps(scripted.Run("env > held")))
	upstream, err := url.Parse(model.URL)
	must(t, err)
	gateway := httptest.NewServer(http.StripPrefix("/team/anthropic", httputil.NewSingleHostReverseProxy(upstream)))
	defer gateway.Close()
	programs := []string{tooltest.Pinned(t, ".bin/claude"), tooltest.Program(t, "git"), tooltest.Program(t, "bwrap")}
	bin := filepath.Join(newMachine(t, "unrelated"), "bin")
	for _, program := range programs {
		must(t, os.Symlink(program, filepath.Join(bin, filepath.Base(program))))
	}
	t.Setenv("ANTHROPIC_BASE_URL", gateway.URL+"/team/anthropic/")
	t.Setenv("ANTHROPIC_AUTH_TOKEN", otherSecret)

	b := teamBench(t, mustLoad(t, ""))
	b.succeed(Call{Prompt: "go"})
	seen := last(model.Seen())
	if held := b.file("held"); seen.Header.Get("Authorization") != "Bearer "+otherSecret || held == "" || strings.Contains(held, otherSecret) {
		t.Errorf("the gateway got %v, and the agent %q", seen.Header, held)
	}
	contains(t, "the model", seen.Model, "sonnet")
}

func TestTheHostTrustsACompanysGateway(t *testing.T) {
	t.Parallel()
	model := scripted.Start(t, scripted.Steps())
	upstream, err := url.Parse(model.URL)
	must(t, err)
	gateway := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(upstream))
	defer gateway.Close()
	e := model.Engine(t, "api")
	e.BaseURL = gateway.URL + "/v1"
	ca := write(t, filepath.Join(t.TempDir(), "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: gateway.Certificate().Raw})))
	team, err := NewTeam(config.Machine{Engines: map[string]config.Engine{"api": e}, CAFile: ca})
	must(t, err)
	if r := teamBench(t, team).succeed(Call{Prompt: "go"}); r.Text != "Done." {
		t.Errorf("result = %+v", r)
	}
}

func TestAKeyServesOnlyInference(t *testing.T) {
	t.Parallel()
	for request, want := range map[string]bool{
		"POST /v1/messages": true, "POST /responses": true, "POST /v1beta/models/pro:streamGenerateContent": true,
		"GET /v1/messages": false, "POST /v1/messages/batches": false, "POST /files": false, "POST /v1beta/models/pro:batchGenerateContent": false,
	} {
		if method, path, _ := strings.Cut(request, " "); inference(method, path) != want {
			t.Errorf("%s is allowed: %v", request, !want)
		}
	}
}
