package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/shared"
)

const apiSystem = "You are a software engineer, working alone in the git repository at %s. " +
	"Use the tools to read, change and test it. When you have finished, reply without calling a tool.\n\n%s"

// A chat is fsd's own agent, for any API that speaks OpenAI's chat completions.
// It calls the model from the host, and its tools act in the box.
type chat struct {
	*turn
	api      openai.ChatCompletionService
	tools    map[string]tool
	params   openai.ChatCompletionNewParams
	messages []openai.ChatCompletionMessageParamUnion // without the system prompt
}

func driveAPI(ctx context.Context, t *turn) (err error) {
	// Not openai.NewClient, which would send the environment's OpenAI key to any base URL.
	options := []option.RequestOption{option.WithBaseURL(cmp.Or(t.engine.BaseURL, t.engine.baseURL)), option.WithMaxRetries(0)}
	if t.engine.Key != "" {
		options = append(options, option.WithAPIKey(t.engine.Key))
	}
	c := &chat{turn: t, api: openai.NewChatCompletionService(options...)}
	if err := c.load(ctx); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, put(context.WithoutCancel(ctx), t.box, c.file(), encode(c.messages))) }()
	disconnect := c.equip(ctx)
	defer disconnect()

	c.messages = append(c.messages, openai.UserMessage(t.prompt))
	for {
		if err := c.condense(ctx); err != nil {
			return err
		}
		reply, err := c.complete(ctx)
		if err != nil {
			return err
		}
		c.messages = append(c.messages, reply.ToParam())
		t.said(reply.Content)
		if len(reply.ToolCalls) == 0 {
			return nil
		}
		for _, call := range reply.ToolCalls {
			c.messages = append(c.messages, openai.ToolMessage(c.use(ctx, call.ID, call.Function.Name, call.Function.Arguments), call.ID))
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for text, ok := t.correction(); ok; text, ok = t.correction() {
			c.messages = append(c.messages, openai.UserMessage(text))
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
	if !c.usage().Crowded() || len(c.messages) < fewest || c.messages[0].OfUser == nil {
		return nil
	}
	whole := c.messages
	c.messages = append(c.messages, openai.UserMessage(summarise))
	reply, err := c.complete(ctx)
	if c.messages = whole; err != nil || strings.TrimSpace(reply.Content) == "" {
		return err
	}
	task, _, _ := strings.Cut(whole[0].OfUser.Content.OfString.Value, summarised)
	c.messages = []openai.ChatCompletionMessageParamUnion{openai.UserMessage(task + summarised + reply.Content)}
	c.emit(Event{Kind: "notice", Title: "the conversation was restarted from this summary", Text: reply.Content})
	return nil
}

// complete asks the model for its next message.
func (c *chat) complete(ctx context.Context) (openai.ChatCompletionMessage, error) {
	params := c.params
	params.Model = c.Model
	params.ReasoningEffort = shared.ReasoningEffort(c.Effort)
	params.StreamOptions.IncludeUsage = openai.Bool(true)
	params.Messages = append([]openai.ChatCompletionMessageParamUnion{openai.SystemMessage(fmt.Sprintf(apiSystem, c.box.Dir, c.System))}, c.messages...)
	stream := c.api.NewStreaming(ctx, params)
	defer stream.Close()
	var reply openai.ChatCompletionAccumulator
	var usage openai.CompletionUsage
	size := 0
	for stream.Next() {
		chunk := stream.Current()
		if size += len(chunk.RawJSON()); size > maxReply {
			return openai.ChatCompletionMessage{}, c.tooMuch(maxReply, "in one reply")
		}
		if chunk.Usage.TotalTokens > 0 {
			usage = chunk.Usage
		}
		chunk.ID = "reply" // the accumulator drops a chunk with another id, and some servers vary it
		reply.AddChunk(chunk)
		c.alive()
	}
	var refused *openai.Error
	switch err := stream.Err(); {
	case errors.As(err, &refused) && refused.StatusCode == http.StatusBadRequest && c.Effort != "":
		c.Effort = "" // models that don't reason refuse to be given one
		return c.complete(ctx)
	case errors.As(err, &refused):
		return openai.ChatCompletionMessage{}, c.failure(refused)
	case err != nil:
		return openai.ChatCompletionMessage{}, c.engine.statusFailure(0, err.Error())
	case len(reply.Choices) == 0 || reply.Choices[0].FinishReason == "":
		return openai.ChatCompletionMessage{}, c.engine.statusFailure(0, "the reply was cut short, or is not a chat completion")
	}
	message := reply.Choices[0].Message
	if usage.TotalTokens == 0 { // a server that doesn't count must not escape the cap
		usage.PromptTokens, usage.CompletionTokens = int64(len(encode(params.Messages))/4), int64(len(encode(message.ToParam()))/4)
	}
	cached := usage.PromptTokensDetails.CachedTokens
	more := Usage{Input: usage.PromptTokens - cached, Cached: cached, Output: usage.CompletionTokens}
	more.Context = more.Tokens()
	if cost, err := strconv.ParseFloat(usage.JSON.ExtraFields["cost"].Raw(), 64); err == nil { // OpenRouter's
		more.Cost, more.Priced = cost, cost > 0
	}
	c.spend(more)
	return message, nil
}

func (c *chat) failure(e *openai.Error) error {
	var until time.Time
	if seconds, _ := strconv.Atoi(e.Response.Header.Get("Retry-After")); seconds > 60 && e.StatusCode == http.StatusTooManyRequests {
		until = time.Now().Add(time.Duration(seconds) * time.Second)
	}
	if e.Code == "insufficient_quota" || !until.IsZero() {
		return c.engine.quotaFailure(until)
	}
	if e.Code == "context_length_exceeded" {
		return fmt.Errorf("the conversation outgrew the model: set engines.%s.context to its size in tokens, so that fsd can summarise in time", c.Engine)
	}
	return c.engine.statusFailure(e.StatusCode, e.Message)
}
