package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/coder/acp-go-sdk"
)

func driveACP(ctx context.Context, t *turn) error {
	return runACP(ctx, t, t.withSystem(t.prompt)) // the protocol's own system prompt is optional
}

func runACP(ctx context.Context, t *turn, prompt string, args ...string) (err error) {
	putBack, err := setAside(ctx, t.box)
	defer func() { err = cmp.Or(err, putBack()) }()
	if err != nil {
		return err
	}
	a, err := dialACP(ctx, t, args...)
	if err != nil {
		return err
	}
	defer a.hangUp()
	if err := a.open(ctx); err != nil {
		return err
	}
	if err := putBack(); err != nil {
		return err
	}
	return a.converse(ctx, prompt)
}

// An acpAgent is a running program that speaks the Agent Client Protocol.
type acpAgent struct {
	*acpClient
	peer   *peer
	conn   *acp.Connection
	forget func() bool
	read   chan struct{} // closed when its output has been read to the end

	corrections []string // taken and not yet given, under state
}

func dialACP(ctx context.Context, t *turn, args ...string) (*acpAgent, error) {
	p, err := t.dial(ctx, args...)
	if err != nil {
		return nil, err
	}
	a := &acpAgent{acpClient: newACPClient(t), peer: p, read: make(chan struct{})}
	// A program that has stopped reading would block the SDK's writes for ever.
	a.forget = context.AfterFunc(ctx, func() { time.AfterFunc(grace, p.kill) })
	fromAgent, toConn := io.Pipe()
	a.conn = acp.NewConnection(func(_ context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
		var request acp.RequestPermissionRequest
		if method != acp.ClientMethodSessionRequestPermission || json.Unmarshal(params, &request) != nil {
			return nil, acp.NewMethodNotFound(method)
		}
		if a.interrupt(ctx, request.SessionId) {
			return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}, nil
		}
		return acp.RequestPermissionResponse{Outcome: a.decide(ctx, request)}, nil
	}, p.stdin, fromAgent)
	a.conn.SetLogger(slog.New(slog.DiscardHandler))
	go func() {
		<-a.conn.Done()
		fromAgent.Close()
	}()
	go func() {
		defer close(a.read)
		defer toConn.Close()
		// Updates are taken here, in order: the SDK hangs up when a burst of them outruns its queue.
		for line := range p.lines {
			if !a.receive(line) {
				_, _ = toConn.Write(append(line, '\n'))
			}
		}
	}()
	return a, nil
}

// hangUp doesn't wait for the program, as many stay when their input ends.
func (a *acpAgent) hangUp() {
	a.forget()
	a.peer.kill()
	<-a.read
	a.peer.hangUp(0)
	a.flush()
}

// open starts or loads the session, in a mode where the agent asks.
func (a *acpAgent) open(ctx context.Context) error {
	hello, err := acp.SendRequest[acp.InitializeResponse](a.conn, ctx, acp.AgentMethodInitialize, acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber})
	if err != nil {
		return a.failure(ctx, err)
	}
	servers := a.servers(hello.AgentCapabilities.McpCapabilities.Http)
	var session acp.NewSessionResponse
	if a.session == "" {
		session, err = acp.SendRequest[acp.NewSessionResponse](a.conn, ctx, acp.AgentMethodSessionNew, acp.NewSessionRequest{Cwd: a.box.Dir, McpServers: servers})
		if err != nil {
			return a.failure(ctx, err)
		}
		a.session = string(session.SessionId)
	} else {
		if !hello.AgentCapabilities.LoadSession {
			return errNoSession
		}
		loaded, err := acp.SendRequest[acp.LoadSessionResponse](a.conn, ctx, acp.AgentMethodSessionLoad,
			acp.LoadSessionRequest{SessionId: acp.SessionId(a.session), Cwd: a.box.Dir, McpServers: servers})
		if err != nil {
			return cmp.Or(ctx.Err(), errNoSession)
		}
		session = acp.NewSessionResponse{SessionId: acp.SessionId(a.session), Modes: loaded.Modes, ConfigOptions: loaded.ConfigOptions}
	}
	return a.configure(ctx, session)
}

// askingModes are the names that agents give to the mode in which the client decides.
var askingModes = []acp.SessionModeId{"default", "manual", "approve", "read-only"}

func (a *acpAgent) configure(ctx context.Context, session acp.NewSessionResponse) error {
	if modes := session.Modes; modes != nil && !slices.Contains(askingModes, modes.CurrentModeId) {
		if i := slices.IndexFunc(modes.AvailableModes, func(m acp.SessionMode) bool { return slices.Contains(askingModes, m.Id) }); i >= 0 {
			request := acp.SetSessionModeRequest{SessionId: session.SessionId, ModeId: modes.AvailableModes[i].Id}
			if _, err := acp.SendRequest[json.RawMessage](a.conn, ctx, acp.AgentMethodSessionSetMode, request); err != nil {
				return a.failure(ctx, err)
			}
		}
	}
	for _, option := range session.ConfigOptions {
		if a.engine.Kind != "acp" || option.Select == nil || option.Select.Category == nil {
			continue
		}
		value := map[string]string{"model": a.Model, "thought_level": a.Effort}[string(*option.Select.Category)]
		if value == "" {
			continue
		}
		request := object{"sessionId": session.SessionId, "configId": option.Select.Id, "value": value}
		if _, err := acp.SendRequest[json.RawMessage](a.conn, ctx, acp.AgentMethodSessionSetConfigOption, request); err != nil {
			a.emit(Event{Kind: "notice", Text: fmt.Sprintf("%s did not accept %q as its %s", a.Engine, value, option.Select.Name)})
		}
	}
	return nil
}

func (a *acpAgent) servers(speaksHTTP bool) []acp.McpServer {
	servers := []acp.McpServer{}
	for _, s := range a.team.servers {
		switch {
		case s.URL == "":
			env := []acp.EnvVariable{}
			for name, value := range s.Env {
				env = append(env, acp.EnvVariable{Name: name, Value: value})
			}
			servers = append(servers, acp.McpServer{Stdio: &acp.McpServerStdio{Name: s.name, Command: s.Command, Args: s.Args, Env: env}})
		case speaksHTTP:
			servers = append(servers, acp.McpServer{Http: &acp.McpServerHttpInline{Type: "http", Name: s.name, Url: a.box.URL(s.route()), Headers: []acp.HttpHeader{}}})
		default:
			a.emit(Event{Kind: "notice", Text: fmt.Sprintf("%s can't use the MCP server %s, which speaks HTTP", a.Engine, s.name)})
		}
	}
	return servers
}
