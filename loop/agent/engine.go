package agent

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"fsd/config"
	"fsd/loop/sandbox"
)

// A driver runs one turn on one kind of engine: it gives t.prompt to the
// conversation t.session, or to a new one, and returns when the agent stops.
// It returns errNoSession, before anything is spent, if it can't resume.
type driver func(ctx context.Context, t *turn) error

// A kind is what fsd knows about one kind of engine.
type kind struct {
	drive      driver
	ownsAnswer bool // the driver tells the agent how to answer, and collects it
	ownsCost   bool // the engine reports what a key is charged
	cannotAsk  bool

	model, strongModel string
	install            string // the npm package

	keyVar, urlVar     string // the vendor's usual variables
	baseURL, keyHeader string
	login              *login
}

func kindOf(name string) (kind, bool) {
	k, ok := map[string]kind{
		"claude": {
			drive: driveClaude, ownsAnswer: true, ownsCost: true,
			model: "sonnet", strongModel: "opus", install: "@anthropic-ai/claude-code",
			keyVar: "ANTHROPIC_API_KEY", urlVar: "ANTHROPIC_BASE_URL",
			baseURL: "https://api.anthropic.com", keyHeader: "X-Api-Key", login: &claudeLogin,
		},
		"codex": {
			drive: driveCodex, install: "@openai/codex", // which has no aliases, and so keeps its own default model
			keyVar: "OPENAI_API_KEY", urlVar: "OPENAI_BASE_URL", baseURL: "https://api.openai.com/v1", login: &codexLogin,
		},
		"gemini": {
			drive: driveGemini, model: "flash", strongModel: "pro", install: "@google/gemini-cli",
			keyVar: "GEMINI_API_KEY", urlVar: "GOOGLE_GEMINI_BASE_URL",
			baseURL: "https://generativelanguage.googleapis.com", keyHeader: "X-Goog-Api-Key", login: &geminiLogin,
		},
		"acp":     {drive: driveACP},
		"api":     {drive: driveAPI, keyVar: "OPENAI_API_KEY", urlVar: "OPENAI_BASE_URL", baseURL: "https://api.openai.com/v1"},
		"command": {drive: driveCommand, ownsAnswer: true, cannotAsk: true},
	}[name]
	return k, ok
}

// An engine is one entry of the `engines` setting, with its defaults filled in.
type engine struct {
	config.Engine
	kind
	name    string
	wrapped bool     // the owner gave the command
	line    string   // the command, for sh, with the program's real path
	visible []string // what the box must see to run it
}

func newEngine(name string, c config.Engine) (*engine, error) {
	c.Kind = cmp.Or(c.Kind, name)
	k, ok := kindOf(c.Kind)
	if !ok {
		return nil, fmt.Errorf("the engine %q is of no known kind: set engines.%s.kind to claude, codex, gemini, acp, command or api", name, name)
	}
	if c.Key == "" && c.KeyEnv != "" {
		c.Key = os.Getenv(c.KeyEnv)
	} else if c.Key == "" && c.BaseURL == "" {
		// The vendor's variables go together: its key is never sent to another base_url.
		c.Key, c.BaseURL = os.Getenv(k.keyVar), os.Getenv(k.urlVar)
	}
	c.StrongModel = cmp.Or(c.StrongModel, k.strongModel)
	if c.Model != "" && c.StrongModel == k.strongModel && c.BaseURL != "" {
		c.StrongModel = c.Model // a gateway may not know the vendor's aliases
	}
	c.Model = cmp.Or(c.Model, k.model)
	c.StrongModel = cmp.Or(c.StrongModel, c.Model)
	e := &engine{Engine: c, kind: k, name: name, wrapped: c.Command != ""}

	switch {
	case c.Kind == "api" && c.Model == "":
		return nil, fmt.Errorf("the engine %q has no model: set engines.%s.model", name, name)
	case c.Kind == "api":
		return e, nil
	case c.Command == "" && k.install == "":
		return nil, fmt.Errorf("the engine %q has no command: set engines.%s.command", name, name)
	case c.Key != "" && cmp.Or(c.BaseURL, k.baseURL) == "":
		return nil, fmt.Errorf("the engine %q has a key but no API to send it to: set engines.%s.base_url", name, name)
	}
	command, err := parseCommand(cmp.Or(c.Command, c.Kind))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the command of the engine %q is not valid shell: %w", name, err)
	case command.container != "" && c.Kind != "command":
		return nil, fmt.Errorf("the command of the engine %q starts %s, which can't run inside fsd's sandbox: name the agent itself, and set sandbox.kind to container and sandbox.image to your image", name, command.container)
	}
	e.line, e.visible = command.line, command.visible
	return e, nil
}

// modelRoute is the proxy's route to the engine's API.
const modelRoute = "model"

// Prepare adds to spec what p needs: the installs of its program and of the MCP
// servers, and the ways to its model and to them. It hides nothing in the clone.
// The error, if any, is a [Failure].
func (p Player) Prepare(spec *sandbox.Spec) error {
	e := p.engine
	spec.ReadOnly = slices.Concat(spec.ReadOnly, e.visible)
	spec.Hosts = slices.Concat(spec.Hosts, e.Hosts)
	for _, s := range p.team.servers {
		s.prepare(spec)
	}
	switch e.account() {
	case nobody:
		return e.loginFailure("has no key and no login")
	case byLogin, byToken:
		spec.Hosts = append(spec.Hosts, e.login.hosts...)
	case byProxy:
		if e.Kind != "api" { // which calls its model from the host
			spec.Routes = append(slices.Clip(spec.Routes), e.route())
		}
	}
	return nil
}

func (e *engine) route() sandbox.Route {
	header := http.Header{}
	switch {
	case e.Key == "":
	case e.keyHeader != "":
		header.Set(e.keyHeader, e.Key)
	default:
		header.Set("Authorization", "Bearer "+e.Key)
	}
	return sandbox.Route{Name: modelRoute, Upstream: cmp.Or(e.BaseURL, e.baseURL), Header: header, Allow: inference}
}

// inference reports whether a request only asks a model for text. A key can do
// much else, such as list an account's files or start batches that outlive the call.
func inference(method, path string) bool {
	if method != http.MethodPost {
		return false
	}
	path = strings.TrimPrefix(path, "/v1/")
	if model, ok := strings.CutPrefix(path, "/v1beta/models/"); ok {
		model, path, _ = strings.Cut(model, ":")
		return !strings.Contains(model, "/") && slices.Contains([]string{"generateContent", "streamGenerateContent", "countTokens"}, path)
	}
	return slices.Contains([]string{"messages", "messages/count_tokens", "responses", "responses/compact", "chat/completions"}, strings.TrimPrefix(path, "/"))
}
