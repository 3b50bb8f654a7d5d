// Package agent calls coding agents, whichever program or API they are.
//
// A [Team] is the machine's engines. It casts a [Player] for a role, which
// amends a sandbox's spec ([Player.Prepare]) and then makes calls in that
// sandbox ([Player.Run]).
//
// An engine (claude.go, codex.go, gemini.go, acp.go, api.go, command.go) only
// translates: it drives one program for one turn, and reports to a turn what
// the agent says, uses and wants to do. All that must mean the same
// on every engine is written once around them: retries and the nudge (run.go,
// failure.go), budgets (usage.go, meter.go), time limits (watchdog.go), safety
// modes (mode.go), checked answers (answer.go), and who pays (account.go), with
// a key (vendor.go, reach.go) or a login (login.go).
//
// The host opens no file that a sandbox could have written. It reads and writes
// a box's files by running commands there (files.go).
package agent

import (
	"context"
	"encoding/json"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"fsd/config"
)

// A Call is one job for an agent. A zero limit is no limit.
type Call struct {
	Role config.Role
	Task string // the title

	System, Prompt string
	Schema         *jsonschema.Schema // of the answer; nil means free text
	Mode           config.Mode        // empty means [config.ModeDefault]

	// Session is a conversation to resume. It lives in the box's home. Where it
	// can't be resumed, Fresh, if there is one, is used in place of Prompt.
	Session, Fresh string

	MaxCost   float64 // applies while the call's usage is priced
	MaxTokens int64   // applies while it is not
	// Neither Timeout nor Silence counts the wait for Ask, and a running command is not silence.
	Timeout, Silence time.Duration

	// Ask is called when the mode says to ask, one request at a time. It must
	// return when its context ends. Nil denies.
	Ask func(context.Context, Request) bool
	// Emit is called from one goroutine at a time, and never after Run returns.
	Emit func(Event)
	// Say carries corrections for the running agent. The first [Result.Heard]
	// reached it; the caller keeps the rest for the next call.
	Say <-chan string
}

// A Request is something that an agent wants to do.
type Request struct {
	Kind   string // edit, command or tool
	Title  string
	Detail string // the diff, the command or the tool's arguments
}

// An Event is a line of a call's transcript.
type Event struct {
	Kind        string // text, tool, output, usage or notice
	Title, Text string
	Usage       *Usage // the call's running total
}

// Usage is what one call used, leaving out the conversation that it resumed.
type Usage struct {
	Input, Cached, Output int64 // Input leaves out Cached
	Written               int64 // the part of Input that was written to the cache
	Cost                  float64
	Priced                bool // false: the cost is unknown, or a subscription pays

	Context, Window int64 // the conversation's size and its limit; zero if unknown
}

// Tokens is the figure that token caps limit.
func (u Usage) Tokens() int64 { return u.Input + u.Cached + u.Output }

// Crowded reports whether the conversation is too near its limit to be resumed.
func (u Usage) Crowded() bool { return u.Window > 0 && u.Context*4 > u.Window*3 }

// A Result is what a call came to.
type Result struct {
	Text    string          // the agent's last message
	JSON    json.RawMessage // the answer, if there is one and it fits the schema
	Problem string          // why there is no JSON
	Session string
	Usage   Usage
	Heard   int
}

// A Failure is why a call did not finish.
type Failure struct {
	Kind    FailureKind
	Until   time.Time // for Quota: the reset, or when to try again if the engine names none
	Message string    // names the fix
}

func (f *Failure) Error() string { return f.Message }

// A FailureKind comes from the engine's or its API's own report, never from the
// agent's words: an agent may quote any error message.
type FailureKind string

// The kinds of failure.
const (
	Network   FailureKind = "network" // still failing after the retries
	Quota     FailureKind = "quota"
	Login     FailureKind = "login"
	Budget    FailureKind = "budget"
	Timeout   FailureKind = "timeout"
	Silent    FailureKind = "silent"
	CannotAsk FailureKind = "cannot ask"
	Crashed   FailureKind = "crashed"
)
