package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"fsd/config"
	"fsd/loop/sandbox"
)

// ErrNoEngine is [NewTeam]'s error on a machine with no engine at all.
var ErrNoEngine = errors.New("no coding agent is installed: run `npm install -g @anthropic-ai/claude-code`, or name another with `fsd config setup` or --agent-cmd")

// A Team is the machine's engines. It is safe for concurrent use.
type Team struct {
	machine config.Machine
	engines map[string]*engine
	order   []string // the default engine comes first
	servers []server
	backoff []time.Duration  // the wait before each retry
	now     func() time.Time // by which a call is overlong or silent

	transport http.RoundTripper // for what the host itself asks of a model or an MCP server
}

// A Player is an engine, model and effort, cast for a role.
// An empty Model or Effort leaves the choice to the engine.
type Player struct {
	Engine, Model, Effort string

	team   *Team
	engine *engine
	role   config.Role
}

// NewTeam returns the engines that m configures or names or, failing that, an
// installed one. It starts no program.
func NewTeam(m config.Machine) (*Team, error) {
	t := &Team{machine: m, engines: map[string]*engine{}, now: time.Now}
	// Together they outlast a minute, which is what the vendors' rate limits count by.
	t.backoff = []time.Duration{time.Second, 4 * time.Second, 16 * time.Second, 45 * time.Second}
	for _, name := range roster(m) {
		if t.engines[name] != nil {
			continue
		}
		e, err := newEngine(name, m.Engines[name])
		if err != nil {
			return nil, err
		}
		t.engines[name], t.order = e, append(t.order, name)
	}
	if len(t.order) == 0 {
		return nil, ErrNoEngine
	}
	var err error
	if t.transport, err = sandbox.Transport(m.CAFile); err != nil {
		return nil, err
	}
	if t.servers, err = newServers(m.MCP); err != nil {
		return nil, err
	}
	return t, nil
}

// Cast chooses who plays role. The repository's roles come before the
// machine's, but can name only an engine that the machine's owner has.
func (t *Team) Cast(role config.Role, roles map[config.Role]config.Choice) (Player, error) {
	choice := t.choice(role, roles)
	if choice.Engine == "" {
		choice.Engine = t.order[0]
		developer := cmp.Or(t.choice(config.Developer, roles).Engine, t.order[0])
		switch {
		case role == config.Megathinker:
			choice.Engine = developer
		case role == config.Reviewer && choice.Model == "":
			choice.Engine = cmp.Or(t.rival(developer), choice.Engine)
		}
	}
	e := t.engines[choice.Engine]
	if e == nil {
		return Player{}, fmt.Errorf("roles.%s names the engine %q, which this machine doesn't have: choose from %s, or add it under `engines` with `fsd config`",
			role, choice.Engine, strings.Join(t.order, ", "))
	}
	p := t.player(e, role)
	p.Model, p.Effort = cmp.Or(choice.Model, p.Model), cmp.Or(choice.Effort, p.Effort)
	return p, nil
}

func (t *Team) choice(role config.Role, roles map[config.Role]config.Choice) config.Choice {
	repo, machine := roles[role], t.machine.Roles[role]
	if repo.Engine != "" && repo.Engine != cmp.Or(machine.Engine, t.order[0]) {
		machine.Model = "" // it is another engine's
	}
	return config.Choice{
		Engine: cmp.Or(repo.Engine, machine.Engine),
		Model:  cmp.Or(repo.Model, machine.Model),
		Effort: cmp.Or(repo.Effort, machine.Effort),
	}
}

// rival names a usable engine of another vendor, if the owner has agreed to one.
func (t *Team) rival(name string) string {
	first := t.engines[name]
	if !t.machine.SecondVendor || first == nil {
		return ""
	}
	for _, name := range t.order {
		if e := t.engines[name]; (e.Kind != first.Kind || e.BaseURL != first.BaseURL) && e.account() != nobody {
			return name
		}
	}
	return ""
}

// player returns e with role's default model and effort.
func (t *Team) player(e *engine, role config.Role) Player {
	p := Player{Engine: e.name, Model: e.Model, team: t, engine: e, role: role}
	switch role {
	case config.Planner, config.Interviewer:
		p.Model = e.StrongModel
	case config.Megathinker:
		p.Model, p.Effort = e.StrongModel, "high"
	case config.Reviewer:
		p.Effort = "high"
	}
	return p
}

// Fallback returns who stands in for p while its quota is spent. Fallbacks may
// form a ring, so a caller that follows them must know when to stop.
func (t *Team) Fallback(p Player) (Player, bool) {
	e := t.engines[p.engine.Fallback]
	if e == nil || e == p.engine {
		return Player{}, false
	}
	next := t.player(e, p.role)
	next.Effort = p.Effort
	return next, true
}

// Critic returns a second vendor's engine to play p's role, if the owner has agreed to one.
func (t *Team) Critic(p Player) (Player, bool) {
	e := t.engines[t.rival(p.Engine)]
	if e == nil {
		return Player{}, false
	}
	return t.player(e, p.role), true
}

// Engines returns the engines' names, the default first.
func (t *Team) Engines() []string { return slices.Clone(t.order) }
