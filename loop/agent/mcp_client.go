package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"fsd/loop/sandbox"
)

// A Tool is something that an MCP server offers.
type Tool struct{ Name, Description string }

// Tools starts or calls the named MCP server, and lists its tools.
func (t *Team) Tools(ctx context.Context, s *sandbox.Sandbox, name string) ([]Tool, error) {
	i := slices.IndexFunc(t.servers, func(s server) bool { return s.name == name })
	if i < 0 {
		return nil, fmt.Errorf("there is no MCP server %q: add it under `mcp` in the machine's settings", name)
	}
	server := t.servers[i]
	var box *sandbox.Box
	if server.URL == "" {
		dir, err := os.MkdirTemp("", "fsd-mcp")
		if err != nil {
			return nil, err
		}
		defer func() { _ = sandbox.RemoveAll(dir) }()
		spec := sandbox.Spec{Dir: filepath.Join(dir, "work"), Home: filepath.Join(dir, "home")}
		server.prepare(&spec)
		if box, err = s.Start(ctx, spec); err != nil {
			return nil, err
		}
		defer box.Close()
	}
	conn, err := server.connect(ctx, box, t.transport)
	if err != nil {
		return nil, err
	}
	defer conn.close()
	var tools []Tool
	for _, tool := range conn.tools {
		tools = append(tools, Tool{tool.Name, tool.Description})
	}
	return tools, nil
}

// A connection is fsd's own session with an MCP server.
type connection struct {
	session *mcp.ClientSession
	process *process // nil over HTTP
	tools   []*mcp.Tool
}

// connect starts the server in box, or calls its URL from the host.
func (s server) connect(ctx context.Context, box *sandbox.Box, via http.RoundTripper) (_ *connection, err error) {
	c := new(connection)
	defer func() {
		if err == nil {
			return
		}
		c.close()
		if c.process != nil {
			err = fmt.Errorf("%w %s", err, clip(c.process.stderr.String(), 1000))
		}
		err = fmt.Errorf("the MCP server %s did not start: %w", s.name, err)
	}()
	var transport mcp.Transport = &mcp.StreamableClientTransport{
		Endpoint: s.URL, DisableStandaloneSSE: true,
		HTTPClient: &http.Client{
			Transport:     withHeaders{via, s.Headers},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the headers are for this URL
		},
	}
	if s.URL == "" {
		cmd := sandbox.Cmd{Args: append([]string{s.Command}, s.Args...)}
		for name, value := range s.Env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		if c.process, err = launch(ctx, box, cmd, io.Discard); err != nil {
			return nil, err
		}
		transport = &mcp.IOTransport{Reader: c.process.stdout, Writer: c.process.stdin}
	}
	ctx, cancel := context.WithTimeout(ctx, serverStart)
	defer cancel()
	if c.session, err = mcp.NewClient(&mcp.Implementation{Name: "fsd", Version: "0"}, nil).Connect(ctx, transport, nil); err != nil {
		return nil, err
	}
	for tool, err := range c.session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if c.tools = append(c.tools, tool); len(c.tools) > 1000 {
			return nil, errors.New("it lists more than 1000 tools")
		}
	}
	return c, nil
}

// call returns the text of a tool's result.
func (c *connection) call(ctx context.Context, params *mcp.CallToolParams) (string, error) {
	result, err := c.session.CallTool(ctx, params)
	if err != nil {
		return "", err
	}
	var texts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		} else {
			texts = append(texts, "[Content that is not text was left out.]")
		}
	}
	if result.IsError {
		err = errors.New("the tool failed")
	}
	return strings.Join(texts, "\n"), err
}

func (c *connection) close() {
	if c.process != nil {
		c.process.close(0)
	}
	if c.session != nil {
		c.session.Close()
	}
}

type withHeaders struct {
	via     http.RoundTripper
	headers map[string]string
}

func (h withHeaders) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	for name, value := range h.headers {
		r.Header.Set(name, value)
	}
	return h.via.RoundTrip(r)
}
