package agent

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"fsd/config"
	"fsd/loop/sandbox"
)

// serverStart is how long an MCP server may take to start, which may include its download.
const serverStart = 2 * time.Minute

// A server is one of the machine's MCP servers, with its program's real path.
type server struct {
	config.MCPServer
	name    string
	visible []string
}

var serverName = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func newServers(settings map[string]config.MCPServer) ([]server, error) {
	var servers []server
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		s := server{MCPServer: settings[name], name: name}
		if !serverName.MatchString(name) {
			return nil, fmt.Errorf("the MCP server %q has a name that agents can't use: keep to letters, digits, - and _", name)
		}
		if (s.Command == "") == (s.URL == "") {
			return nil, fmt.Errorf("the MCP server %q needs either mcp.%s.command or mcp.%s.url", name, name, name)
		}
		if s.Command != "" {
			s.Command, s.visible = locate(s.Command)
		}
		s.Args = append([]string{}, s.Args...)
		for i, arg := range s.Args {
			if filepath.IsAbs(arg) {
				path, visible := locate(arg)
				s.Args[i], s.visible = path, append(s.visible, visible...)
			}
		}
		s.Env = maps.Collect(maps.All(s.Env)) // never nil, which would be null in JSON
		servers = append(servers, s)
	}
	return servers, nil
}

// lacks notes that the agent goes on without a server.
func (t *turn) lacks(server string) {
	t.emit(Event{Kind: "notice", Text: fmt.Sprintf("the MCP server %s did not start", server)})
}

func (s server) route() string { return "mcp-" + s.name }

// prepare shows a box the server's install, or gives it a route on which the proxy adds the headers.
func (s server) prepare(spec *sandbox.Spec) {
	if s.URL == "" {
		spec.ReadOnly = slices.Concat(spec.ReadOnly, s.visible)
		return
	}
	header := http.Header{}
	for name, value := range s.Headers {
		header.Set(name, value)
	}
	spec.Routes = append(slices.Clip(spec.Routes), sandbox.Route{
		Name: s.route(), Upstream: s.URL, Header: header,
		Allow: func(_, path string) bool { return path == "" || path == "/" },
	})
}
