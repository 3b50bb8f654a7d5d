package console

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/a-h/templ"
	"mvdan.cc/sh/v3/shell"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/agent"
)

// A safety is a mode, as people are offered it.
type safety struct {
	Mode       config.Mode
	Name, Does string
}

// modes lists the strictest first.
var modes = []safety{
	{config.ModePlan, "Plan", "Reads only, until you approve an approach."},
	{config.ModeDefault, "Ask", "Asks before each edit and each command."},
	{config.ModeAutoEdit, "Auto-edit", "Edits freely, and asks before commands."},
	{config.ModeYolo, "Yolo", "Never asks. The sandbox is the only fence."},
}

// maxSkillProjects is how many projects the settings page looks for skills in. Each has a page of its own too.
const maxSkillProjects = 5

type settings struct {
	config.Machine
	Problem string // why no agent can run
	Engines []string
	Players map[config.Role]agent.Player
	Skills  []skill
	Probes  map[string]probe
}

// A skill is one of a project's, and whether the machine switches it on.
type skill struct {
	loop.Skill
	On, Own bool // Own: the project's own settings switch it on
	In      string
}

func (s *Server) settings(r *http.Request, f *frame) (templ.Component, error) {
	f.Title, f.Place = "Settings", "settings"
	m, err := s.opts.Machine()
	if err != nil {
		return nil, err
	}
	v := settings{Machine: m, Players: map[config.Role]agent.Player{}, Probes: s.allProbes()}
	if team, err := agent.NewTeam(m); err != nil {
		v.Problem = err.Error()
	} else {
		v.Engines = team.Engines()
		for _, role := range config.Roles {
			v.Players[role], _ = team.Cast(role, nil) // the team has every engine that the machine names
		}
	}
	v.Skills = skillsOf(r, m, first(f.Projects, maxSkillProjects)...)
	return settingsPage(v), nil
}

func (s *Server) projectSettings(r *http.Request, f *frame) (templ.Component, error) {
	f.Title, f.Place = f.Project.Name, "project settings"
	m, err := s.opts.Machine()
	return projectSettingsPage(f, f.Project.inForce(), skillsOf(r, m, f.Project)), err
}

// skillsOf lists the skills on the projects' default branches. That may take a
// fetch, so a stream leaves them as the page first showed them.
func skillsOf(r *http.Request, m config.Machine, projects ...project) (skills []skill) {
	if streaming(r) {
		return nil
	}
	ctx := r.Context()
	for _, p := range projects {
		now, err := p.driver.Project(ctx, p.ID)
		if err != nil {
			continue // the project's own page says what is wrong
		}
		entries, _ := now.Mirror.List(ctx, now.Trunk, "skills") // the folder need not exist
		for _, e := range entries {
			src, err := now.Mirror.Read(ctx, now.Trunk, loop.SkillPath(e.Name))
			if err != nil || slices.ContainsFunc(skills, func(s skill) bool { return s.ID == e.Name }) {
				continue
			}
			on := slices.Contains(m.Skills, e.Name)
			skills = append(skills, skill{loop.ParseSkill(e.Name, src), on, !on && slices.Contains(now.Settings.Skills, e.Name), p.Name})
		}
	}
	return skills
}

// editURL is where a GitHub repository's own settings are edited.
func (p project) editURL() string { return p.URL + "/edit/HEAD/" + config.RepoFile }

// save changes the machine's file, and gives the result to every driver.
func (s *Server) save(ctx context.Context, values map[string]any) (outcome, error) {
	m, err := s.opts.Machine()
	if err != nil {
		return outcome{}, err
	}
	if m.File == "" {
		return outcome{}, refusal("this fsd has no settings file, so nothing can be changed here")
	}
	err = config.SetAll(m.File, values)
	if mistake, ok := errors.AsType[*config.Error](err); ok {
		return outcome{}, refusal(mistake.Msg)
	} else if err != nil {
		return outcome{}, err
	}
	if m, err = s.opts.Machine(); err != nil {
		return outcome{}, err
	}
	s.change(func() {})
	for _, d := range s.allDrivers() {
		if err := d.Runner().Configure(m); err != nil {
			return outcome{}, refusal("it is saved, but not in force: " + err.Error())
		}
	}
	projects, err := s.projects(ctx)
	for _, p := range projects {
		err = cmp.Or(err, p.db().Poke(ctx, loop.LookAt(p.ID)))
	}
	return outcome{Note: "Saved. It applies from the next step."}, err
}

// orUnset returns a form's field as a setting's value, where empty removes the setting.
func orUnset(r *http.Request, field string) any {
	if value := strings.TrimSpace(r.PostFormValue(field)); value != "" {
		return value
	}
	return nil
}

func (s *Server) saveMode(r *http.Request) (outcome, error) {
	return s.save(r.Context(), map[string]any{"mode": orUnset(r, "mode")})
}

// saveRoles saves the one choice that was changed, so that what a flag or a variable set stays out of the file.
func (s *Server) saveRoles(r *http.Request) (outcome, error) {
	role, field := config.Role(r.PostFormValue("role")), r.PostFormValue("changed")
	if !slices.Contains(config.Roles, role) || !slices.Contains([]string{"engine", "model", "effort"}, field) {
		return outcome{}, refusal("there is no such role or choice")
	}
	s.change(func() { delete(s.probes, roleProbe(role)) })
	return s.save(r.Context(), map[string]any{"roles." + string(role) + "." + field: orUnset(r, field)})
}

func (s *Server) switchSkill(r *http.Request) (outcome, error) {
	m, err := s.opts.Machine()
	if err != nil {
		return outcome{}, err
	}
	id := r.PostFormValue("id")
	ids := slices.DeleteFunc(slices.Clone(m.Skills), func(other string) bool { return other == id })
	if r.PostFormValue("on") != "" {
		ids = append(ids, id)
	}
	if len(ids) == 0 {
		return s.save(r.Context(), map[string]any{"skills": nil})
	}
	return s.save(r.Context(), map[string]any{"skills": ids})
}

var serverName = regexp.MustCompile(`^[\w-]{1,64}$`)

func (s *Server) addServer(r *http.Request) (outcome, error) {
	m, err := s.opts.Machine()
	if err != nil {
		return outcome{}, err
	}
	name := strings.TrimSpace(r.PostFormValue("name"))
	if _, taken := m.MCP[name]; taken {
		return outcome{}, refusal("there is a server of that name already")
	} else if !serverName.MatchString(name) {
		return outcome{}, refusal("a server's name is made of letters, digits, - and _")
	}
	server, err := parseServer(strings.TrimSpace(r.PostFormValue("target")), r.PostFormValue("values"))
	if err != nil {
		return outcome{}, err
	}
	out, err := s.save(r.Context(), map[string]any{"mcp." + name: server})
	if err == nil && len(s.allDrivers()) > 0 {
		_, err = s.testServer(r)
	}
	return out, err
}

// parseServer reads a URL with its headers, or a command line with its variables.
func parseServer(target, values string) (config.MCPServer, error) {
	pairs := map[string]string{}
	for line := range strings.Lines(strings.TrimSpace(values)) {
		at := strings.IndexAny(line, "=:")
		if at < 1 {
			return config.MCPServer{}, refusal("write each variable or header on a line of its own, as NAME=value")
		}
		pairs[strings.TrimSpace(line[:at])] = strings.TrimSpace(line[at+1:])
	}
	if strings.HasPrefix(target, "http://") || strings.HasPrefix(target, "https://") {
		return config.MCPServer{URL: target, Headers: pairs}, nil
	}
	words, err := shell.Fields(target, func(string) string { return "" })
	if err != nil || len(words) == 0 || strings.Contains(target, "$") {
		return config.MCPServer{}, refusal("give a URL, or one command with its arguments and no $variables")
	}
	return config.MCPServer{Command: words[0], Args: words[1:], Env: pairs}, nil
}

func (s *Server) removeServer(r *http.Request) (outcome, error) {
	name := r.PostFormValue("name")
	if !serverName.MatchString(name) {
		return outcome{}, refusal("there is no such server")
	}
	s.change(func() { delete(s.probes, serverProbe(name)) })
	return s.save(r.Context(), map[string]any{"mcp." + name: nil})
}

func (v settings) servers() []string { return slices.Sorted(maps.Keys(v.MCP)) }

// target names an MCP server. It leaves out arguments, paths and queries, where keys are often put.
func target(server config.MCPServer) string {
	if u, err := url.Parse(server.URL); err == nil && u.Host != "" {
		return u.Scheme + "://" + u.Host
	}
	if len(server.Args) == 0 {
		return server.Command
	}
	return server.Command + ", with " + loop.Count(len(server.Args), "argument")
}
