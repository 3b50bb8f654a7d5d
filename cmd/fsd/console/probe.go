package console

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/agent"
)

// probeTimeout is how long an engine or an MCP server has to answer a test.
const probeTimeout = 2 * time.Minute

// A probe is the last test of a role's engine or of an MCP server.
type probe struct {
	Tone  string // busy, good or bad
	Text  string
	Tools []agent.Tool
}

func roleProbe(role config.Role) string { return "role " + string(role) }

func serverProbe(name string) string { return "mcp " + name }

func (s *Server) allProbes() map[string]probe {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.probes)
}

// probe runs a test in the background, in the first project that can run anything.
func (s *Server) probe(ctx context.Context, key string, test func(context.Context, project) (probe, error)) error {
	projects, err := s.projects(ctx)
	if err != nil {
		return err
	}
	if len(projects) == 0 {
		return refusal("a test runs in a project's sandbox, so add a project first")
	}
	p := projects[max(0, slices.IndexFunc(projects, func(p project) bool { return p.Problem == "" }))]
	s.change(func() { s.probes[key] = probe{Tone: "busy", Text: "Testing…"} })
	s.background(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		result, err := test(ctx, p)
		if ctx.Err() != nil {
			result = probe{Tone: "bad", Text: "It did not answer in time."}
		} else if err != nil {
			result = probe{Tone: "bad", Text: loop.Sentence(loop.Clip(p.scrub(err.Error()), 600))}
		}
		s.change(func() { s.probes[key] = result })
	})
	return nil
}

// testRole makes one small, real call as a role. It counts against the budget like any other.
func (s *Server) testRole(r *http.Request) (outcome, error) {
	role := config.Role(r.PostFormValue("role"))
	if !slices.Contains(config.Roles, role) {
		return outcome{}, refusal("there is no such role")
	}
	return outcome{}, s.probe(r.Context(), roleProbe(role), func(ctx context.Context, p project) (probe, error) {
		now, err := p.driver.Project(ctx, p.ID)
		if err != nil {
			return probe{}, err
		}
		now.Settings.Roles = nil // it is the machine's choice that is being tested
		player, err := p.driver.Runner().Team().Cast(role, nil)
		if err != nil {
			return probe{}, err
		}
		// A paused engine would not be called. If it still fails, it is paused again.
		if err := p.db().Delete(ctx, "", loop.PausePrefix+player.Engine); err != nil {
			return probe{}, err
		}
		began := time.Now()
		_, err = p.driver.Runner().Converse(ctx, now, "connection test", loop.Consult{
			Role: role, Title: "Test the connection", Prompt: "This is a test of the connection. Use no tools, and reply with the one word OK.",
		})
		return probe{Tone: "good", Text: "Answered in " + span(time.Since(began))}, err
	})
}

func (s *Server) testServer(r *http.Request) (outcome, error) {
	name := strings.TrimSpace(r.PostFormValue("name"))
	return outcome{}, s.probe(r.Context(), serverProbe(name), func(ctx context.Context, p project) (probe, error) {
		tools, err := p.driver.Runner().Tools(ctx, name)
		return probe{Tone: "good", Text: "Connected, with " + loop.Count(len(tools), "tool"), Tools: tools}, err
	})
}
