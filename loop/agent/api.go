package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

const apiSystem = "You are a software engineer, working alone in the git repository at %s. " +
	"Use the tools to read, change and test it. When you have finished, reply without calling a tool.\n\n%s"

// A chat is fsd's own agent, for any API that speaks OpenAI's chat completions.
// It calls the model from the host, and its tools act in the box.
type chat struct {
	*turn
	tools    map[string]tool
	offered  []object      // the tools, as the model is told of them
	messages []chatMessage // without the system prompt
}

func driveAPI(ctx context.Context, t *turn) (err error) {
	c := &chat{turn: t}
	if err := c.load(ctx); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, put(context.WithoutCancel(ctx), t.box, c.file(), encode(c.messages))) }()
	disconnect := c.equip(ctx)
	defer disconnect()

	c.messages = append(c.messages, fromUser(t.prompt))
	for {
		if err := c.condense(ctx); err != nil {
			return err
		}
		reply, err := c.complete(ctx)
		if err != nil {
			return err
		}
		c.messages = append(c.messages, reply)
		t.said(reply.Content)
		if len(reply.ToolCalls) == 0 {
			return nil
		}
		for _, call := range reply.ToolCalls {
			c.messages = append(c.messages, chatMessage{Role: "tool", Answers: call.ID, Content: c.use(ctx, call.ID, call.Function.Name, call.Function.Arguments)})
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for text, ok := t.correction(); ok; text, ok = t.correction() {
			c.messages = append(c.messages, fromUser(text))
			t.heard()
		}
	}
}

func (c *chat) file() string {
	return path.Join(c.box.Home, ".fsd/chats", path.Base(c.session)+".json")
}

func (c *chat) load(ctx context.Context) error {
	if c.session == "" {
		c.session = rand.Text()
		return nil
	}
	saved, err := get(ctx, c.box, c.file(), maxLine)
	if err != nil || json.Unmarshal([]byte(saved), &c.messages) != nil {
		return cmp.Or(ctx.Err(), errNoSession)
	}
	return nil
}

const (
	summarise = "This conversation is nearly full, and will be restarted from your summary. Call no tool. " +
		"Say what you were asked, with every correction, what you have done and learned, and what is left."
	summarised = "\n\n# Your summary of the work so far\n\n"
)

// condense restarts a crowded conversation from its first prompt and the model's summary of the rest.
func (c *chat) condense(ctx context.Context) error {
	const fewest = 5 // messages; a shorter conversation is as short as it gets
	if !c.usage().Crowded() || len(c.messages) < fewest {
		return nil
	}
	whole := c.messages
	c.messages = append(c.messages, fromUser(summarise))
	reply, err := c.complete(ctx)
	if c.messages = whole; err != nil || strings.TrimSpace(reply.Content) == "" {
		return err
	}
	task, _, _ := strings.Cut(whole[0].Content, summarised)
	c.messages = []chatMessage{fromUser(task + summarised + reply.Content)}
	c.emit(Event{Kind: "notice", Title: "the conversation was restarted from this summary", Text: reply.Content})
	return nil
}

func fromUser(text string) chatMessage { return chatMessage{Role: "user", Content: text} }

// complete asks the model for its next message.
func (c *chat) complete(ctx context.Context) (chatMessage, error) {
	system := chatMessage{Role: "system", Content: fmt.Sprintf(apiSystem, c.box.Dir, c.System)}
	body := encode(completionRequest{
		Model: c.Model, Effort: c.Effort, Messages: append([]chatMessage{system}, c.messages...), Tools: c.offered,
		Stream: true, StreamOptions: object{"include_usage": true},
	})
	url := strings.TrimSuffix(cmp.Or(c.engine.BaseURL, c.engine.baseURL), "/") + "/chat/completions"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return chatMessage{}, err
	}
	if request.Header.Set("Content-Type", "application/json"); c.engine.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.engine.Key)
	}
	response, err := (&http.Client{Transport: c.team.transport}).Do(request)
	if err != nil {
		return chatMessage{}, c.engine.statusFailure(0, err.Error())
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		said, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status says enough without it
		if response.StatusCode == http.StatusBadRequest && c.easeEffort(string(said)) {
			return c.complete(ctx)
		}
		return chatMessage{}, c.failure(response, said)
	}
	stream := &io.LimitedReader{R: response.Body, N: maxReply}
	reply, err := readCompletion(stream, c.alive)
	switch {
	case stream.N == 0:
		return chatMessage{}, c.tooMuch(maxReply, "in one reply")
	case err != nil:
		return chatMessage{}, c.engine.statusFailure(0, err.Error())
	case !reply.finished:
		return chatMessage{}, c.engine.statusFailure(0, "the reply was cut short, or is not a chat completion")
	}
	used := reply.usage
	if used.Input+used.Cached == 0 { // a server that doesn't count must not escape the cap
		used.Input, used.Output = int64(len(body)/bytesInAToken), int64(len(encode(reply.chatMessage))/bytesInAToken)
	}
	used.Context, used.Priced = used.Tokens(), used.Cost > 0
	c.spend(used)
	return reply.chatMessage, nil
}

// easeEffort changes the effort that the API may have refused, and reports whether to ask again.
func (c *chat) easeEffort(refusal string) bool {
	switch {
	case c.Effort == "none":
		return false
	case strings.Contains(refusal, "reasoning_effort to 'none'"):
		c.Effort = "none"
		c.emit(Event{Kind: "notice", Text: c.Model + " works without reasoning here, as this API allows it no tools otherwise: the codex engine has no such limit"})
		return true
	}
	had := c.Effort != ""
	c.Effort = "" // models that don't reason refuse to be given one
	return had
}

func (c *chat) failure(response *http.Response, said []byte) error {
	var refusal struct{ Error apiError }
	_ = json.Unmarshal(said, &refusal) // a gateway may answer in prose
	var until time.Time
	if seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")); seconds > 60 && response.StatusCode == http.StatusTooManyRequests {
		until = time.Now().Add(time.Duration(seconds) * time.Second)
	}
	switch e := refusal.Error; {
	case e.Type == "insufficient_quota" || !until.IsZero():
		return c.engine.quotaFailure(until)
	case e.Code == "context_length_exceeded":
		return fmt.Errorf("the conversation outgrew the model: set engines.%s.context to its size in tokens, so that fsd can summarise in time", c.Engine)
	}
	return c.engine.statusFailure(response.StatusCode, cmp.Or(refusal.Error.Message, string(said)))
}
