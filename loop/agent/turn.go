package agent

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"fsd/loop/sandbox"
)

// Limits on what an agent may print.
const (
	maxLine  = 32 << 20 // one message of a protocol, which may hold an image
	maxReply = 64 << 20 // a model's reply, as it is streamed
	maxText  = 1 << 20  // a last message or an answer
	maxEvent = 32 << 10 // the text of an event, or of a tool's result
)

// A turn is a call in progress, as its driver sees it. Its methods are safe for
// concurrent use; the fields above mu belong to the goroutine that drives.
type turn struct {
	Player
	Call
	box     *sandbox.Box
	account account
	stop    context.CancelCauseFunc
	env     []string

	prompt, session string
	following       bool   // this is not the call's first turn
	answer          []byte // from a driver that owns the answer

	asking sync.Mutex

	mu       sync.Mutex
	result   Result
	reported Usage   // by the engine
	metered  Usage   // by the proxy, which also sees what an engine leaves out
	billed   float64 // the weight of the tokens that the engine's cost is for
	finished bool
	lastSign time.Time       // of life
	running  map[string]bool // the tools at work, by id
	holds    int             // waits that are not the agent's doing
	heldAt   time.Time
	deadline time.Time
}

func newTurn(p Player, box *sandbox.Box, c Call, stop context.CancelCauseFunc) *turn {
	t := &turn{
		Player: p, Call: c, box: box, account: p.engine.account(), stop: stop, session: c.Session,
		lastSign: p.team.now(), deadline: p.team.now().Add(c.Timeout), running: map[string]bool{},
	}
	t.reported.Window = int64(p.engine.Context)
	t.result.Usage = t.reported
	return t
}

func (t *turn) setenv(name, value string) { t.env = append(t.env, name+"="+value) }

func (t *turn) locked(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
}

// begin readies t for its driver.
func (t *turn) begin(prompt string) {
	t.prompt, t.answer = t.withSchema(prompt), nil
	t.locked(func() {
		clear(t.running)
		t.result.Text, t.lastSign = "", t.team.now()
	})
}

// withSchema asks for the answer in the last message, where there is no other place for it.
func (t *turn) withSchema(prompt string) string {
	if t.Schema == nil || t.engine.ownsAnswer {
		return prompt
	}
	return prompt + fmt.Sprintf(answerInMessage, encode(t.Schema))
}

// withSystem puts the system prompt before a call's first prompt, where there is no other place for it.
func (t *turn) withSystem(prompt string) string {
	if t.System == "" || t.following {
		return prompt
	}
	return t.System + "\n\n" + prompt
}

// notACommand keeps a program from taking text for one of its own commands, such as /logout.
func notACommand(text string) string {
	if start := strings.TrimSpace(text); strings.HasPrefix(start, "/") || strings.HasPrefix(start, "$") {
		return "Message: " + text
	}
	return text
}

func (t *turn) finish() (r Result) {
	t.locked(func() { t.finished, r = true, t.result })
	r.Session = t.session
	return r
}

func (t *turn) emit(e Event) {
	e.Title, e.Text = clip(e.Title, 200), clip(e.Text, maxEvent)
	t.locked(func() { t.emitLocked(e) })
}

func (t *turn) emitLocked(e Event) {
	if t.Emit != nil && !t.finished {
		t.Emit(e)
	}
}

// said records a whole message of the agent's.
func (t *turn) said(text string) {
	if strings.TrimSpace(text) != "" {
		t.locked(func() { t.result.Text = clip(text, maxText) })
		t.emit(Event{Kind: "text", Text: text})
	}
}

// started records that a tool is at work, until ended is called with its id.
func (t *turn) started(id string, a action) {
	t.locked(func() { t.running[id] = true })
	t.emit(Event{Kind: "tool", Title: a.Title, Text: a.Detail})
}

func (t *turn) ended(id, output string) {
	t.locked(func() {
		delete(t.running, id)
		t.lastSign = t.team.now()
	})
	if output != "" {
		t.emit(Event{Kind: "output", Text: output})
	}
}

// correction returns a correction that is waiting, if there is one.
func (t *turn) correction() (string, bool) {
	select {
	case text, ok := <-t.Say:
		return text, ok
	default:
		return "", false
	}
}

func (t *turn) heard() { t.locked(func() { t.result.Heard++ }) }

// missed records that a correction was taken but not delivered. No later one is
// taken, so that those heard are always the first.
func (t *turn) missed() { t.Say = nil }

// clip shortens text to about limit bytes, keeping both ends.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit/2] + "\n[…]\n" + text[len(text)-limit/2:]
	}
	return strings.ToValidUTF8(text, "")
}
