// Package scripted is a stand-in model for tests. It listens on loopback and
// speaks the Anthropic, OpenAI and Gemini APIs, so that the real agent programs
// can play one engine-neutral [Script]:
//
//	model := scripted.Start(t, scripted.Steps(scripted.Write("a.txt", "hi\n"), scripted.Say("Done.")))
//	machine.Engines = map[string]config.Engine{"claude": model.Engine(t, "claude")}
//
// A story gives each role a script, and runs on any of the [Kinds]:
//
//	model := scripted.Start(t, scripted.Roles(map[config.Role]scripted.Script{
//		config.Developer: scripted.Steps(
//			scripted.Write("a.txt", "hi\n"), scripted.Run("make"),
//			scripted.Answer(`{"outcome":"changed","summary":"Greets."}`),
//		).When("A finding", scripted.Steps(…)),
//		config.Reviewer: scripted.Steps(scripted.Answer(`{"verdict":"approve","summary":"Fine."}`)),
//	}))
//	os.WriteFile(filepath.Join(fsdHome, "config.yml"), model.Settings(t, "codex"), 0o600)
package scripted

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Key is the dummy key that [Model.Engine] configures.
const Key = "scripted-key-0123456789abcdef"

// What each reply claims to have used. InputTokens excludes CachedTokens.
const (
	InputTokens  = 800
	CachedTokens = 200
	OutputTokens = 50
)

// A Model is a running scripted model.
type Model struct {
	URL string

	script Script
	calls  atomic.Int64 // numbers messages and tool calls
	mu     sync.Mutex
	seen   []Conversation
}

// Start serves script until the test ends. Parallel agents call it at once.
func Start(tb testing.TB, script Script) *Model {
	m := &Model{script: script}
	server := httptest.NewServer(http.HandlerFunc(m.serve))
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.URL = server.URL
	return m
}

// Seen returns what the script has been shown so far, oldest first.
func (m *Model) Seen() []Conversation {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.seen)
}

// A dialect is one vendor's request, decoded, which knows how to answer itself.
type dialect interface {
	conversation() Conversation
	reply(w http.ResponseWriter, id string, move Move)
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request) {
	var request dialect
	switch path := r.URL.Path; {
	case path == "/v1/messages":
		request = new(anthropic)
	case path == "/v1/responses":
		request = new(responses)
	case path == "/v1/chat/completions":
		request = new(chat)
	case path == "/v1internal:loadCodeAssist":
		loadCodeAssist(w, r)
		return
	case path == "/v1internal:streamGenerateContent":
		request = new(codeAssist)
	case strings.HasSuffix(path, ":streamGenerateContent"):
		request = &gemini{model: strings.TrimSuffix(path[strings.LastIndex(path, "/")+1:], ":streamGenerateContent")}
	default:
		http.NotFound(w, r)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = json.Unmarshal(body, request)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if request, ok := request.(*chat); ok && request.fault() != "" {
		refuse(w, http.StatusBadRequest, object{"error": object{"message": request.fault()}})
		return
	}
	c := request.conversation()
	c.Header, c.Body = r.Header, string(body)
	move := c.forced
	if move == nil {
		m.mu.Lock()
		m.seen = append(m.seen, c)
		m.mu.Unlock()
		move = new(m.script(c))
	}
	switch move.kind {
	case hang:
		<-r.Context().Done()
	case drop:
		stream(w)
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	default:
		move.byLogin = strings.Contains(r.Header.Get("Anthropic-Beta"), "oauth") || r.Header.Get("Chatgpt-Account-Id") != ""
		request.reply(w, fmt.Sprint(m.calls.Add(1)), *move)
	}
}

type object = map[string]any

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // a mistake in the script
	}
	return string(data)
}

// stream writes server-sent events, each named by its "type" field if it has one.
func stream(w http.ResponseWriter, events ...object) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

func refuse(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprint(w, encode(body))
}

// blocks is message content, which every API gives as a string or as a list.
type blocks []block

type block struct {
	Type, Text, ID, Name string
	Input                json.RawMessage
	Content              blocks
	ToolUseID            string `json:"tool_use_id"`
	IsError              bool   `json:"is_error"`
}

func (b *blocks) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*b = blocks{{Type: "text", Text: text}}
		return nil
	}
	return json.Unmarshal(data, (*[]block)(b))
}

func (b blocks) String() string {
	var texts []string
	for _, block := range b {
		texts = append(texts, block.Text)
	}
	return strings.Join(texts, "\n")
}
