package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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

	vendor
	login *login
}

func kindOf(name string) (kind, bool) {
	k, ok := map[string]kind{
		"claude": {
			drive: driveClaude, ownsAnswer: true, ownsCost: true,
			model: "sonnet", strongModel: "opus", install: "@anthropic-ai/claude-code", vendor: anthropic, login: &claudeLogin,
		},
		// Codex has no aliases, and so keeps its own default model.
		"codex":   {drive: driveCodex, install: "@openai/codex", vendor: openAI, login: &codexLogin},
		"gemini":  {drive: driveGemini, model: "flash", strongModel: "pro", install: "@google/gemini-cli", vendor: google, login: &geminiLogin},
		"acp":     {drive: driveACP},
		"api":     {drive: driveAPI, vendor: openAI},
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
	if k.vendor == (vendor{}) {
		k.vendor = vendorOf(c)
	}
	k.findKey(&c)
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
		return nil, fmt.Errorf("the command of the engine %q starts %s, which can't run inside fsd's sandbox: %s", name, command.container, containerHint)
	}
	e.line, e.visible = command.line, command.visible
	return e, nil
}

const containerHint = "name the agent itself, and set sandbox.kind to container and sandbox.image to your image"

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
