package scripted

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"fsd/config"
)

// A Script chooses the model's next move.
type Script func(Conversation) Move

// Steps plays moves in order after each prompt, then says "Done.".
func Steps(moves ...Move) Script {
	return func(c Conversation) Move { return c.Play(moves...) }
}

// When plays other in place of s if the last prompt contains text. Of several, the last that matches wins.
func (s Script) When(text string, other Script) Script {
	return func(c Conversation) Move {
		if strings.Contains(c.Prompt(), text) {
			return other(c)
		}
		return s(c)
	}
}

// Roles plays the script of the role that the agent was given. A role with none gets an error from the API.
func Roles(scripts map[config.Role]Script) Script {
	return func(c Conversation) Move {
		if script := scripts[c.Role()]; script != nil {
			return script(c)
		}
		return Fail(http.StatusBadRequest)
	}
}

// A Conversation is what the model has been told so far.
type Conversation struct {
	Model, Effort string
	System        string
	Prompts       []string // the user's messages, oldest first, without the programs' own reminders
	Results       []string // of the tools called since the last prompt

	Header http.Header // the request as it arrived
	Body   string

	forced *Move // a move that the program's own habits call for, hidden from the script
}

// Prompt returns the last prompt.
func (c Conversation) Prompt() string {
	if len(c.Prompts) == 0 {
		return ""
	}
	return c.Prompts[len(c.Prompts)-1]
}

var role = regexp.MustCompile(`You are the (planner|developer|reviewer|tester|interviewer)\b`)

// Role returns the role that fsd's prompts gave the agent, or "". The megathinker is a developer.
func (c Conversation) Role() config.Role {
	if m := role.FindStringSubmatch(c.System + "\n" + strings.Join(c.Prompts, "\n")); m != nil {
		return config.Role(m[1])
	}
	return ""
}

// Play returns the first of moves that has not been made since the last prompt.
func (c Conversation) Play(moves ...Move) Move {
	if len(c.Results) < len(moves) {
		return moves[len(c.Results)]
	}
	return Say("Done.")
}

var reminder = regexp.MustCompile(`^\s*<(system-reminder|environment_context|session_context|turn_aborted)>`)

func (c *Conversation) hear(text string) {
	if strings.TrimSpace(text) != "" && !reminder.MatchString(text) {
		c.Prompts, c.Results = append(c.Prompts, text), nil
	}
}

// A Move is one reply of the model.
type Move struct {
	kind         moveKind
	path, text   string
	server, tool string
	args         any
	status       int
	until        time.Time
	byLogin      bool // the vendors refuse a subscription in other ways than a key
}

type moveKind int

const (
	say moveKind = iota
	answer
	read
	write
	run
	callTool
	useTool
	fail
	drop
	hang
)

// Say ends the turn with text.
func Say(text string) Move { return Move{kind: say, text: text} }

// Answer ends the turn with v as its JSON result. A string is taken to be JSON already.
func Answer(v any) Move {
	text, ok := v.(string)
	if !ok {
		text = encode(v)
	}
	return Move{kind: answer, text: text}
}

// Read reads a file, whose path is relative to the clone.
func Read(path string) Move { return Move{kind: read, path: path} }

// Write creates or replaces a file. Codex always ends it with a newline.
func Write(path, content string) Move { return Move{kind: write, path: path, text: content} }

// Run runs a shell command.
func Run(command string) Move { return Move{kind: run, text: command} }

// Call calls a tool of an MCP server.
func Call(server, tool string, args map[string]any) Move {
	if args == nil {
		args = object{}
	}
	return Move{kind: callTool, server: server, tool: tool, args: args}
}

// Use calls one of a program's own tools, by the name that it has there.
func Use(tool string, args map[string]any) Move { return Move{kind: useTool, tool: tool, args: args} }

// Drop begins an answer and loses the connection.
func Drop() Move { return Move{kind: drop} }

// Fail answers with an HTTP error. 401 is the vendor's own way to refuse a key.
func Fail(status int) Move { return Move{kind: fail, status: status} }

// Quota says that the account's quota is spent, and until when in the APIs that can say so.
func Quota(until time.Time) Move {
	return Move{kind: fail, status: http.StatusTooManyRequests, until: until}
}

// Hang never answers.
func Hang() Move { return Move{kind: hang} }
