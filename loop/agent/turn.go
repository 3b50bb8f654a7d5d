package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"fsd/config"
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
	t.result.Usage.Window = int64(p.engine.Context)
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
	t.locked(func() {
		if t.Emit != nil && !t.finished {
			t.Emit(e)
		}
	})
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

func (t *turn) usage() (u Usage) {
	t.locked(func() { u = t.result.Usage })
	return u
}

// spend adds more to the call's usage, prices it, and stops the call at its budget.
// more.Priced says that the engine itself knows the cost of all so far.
func (t *turn) spend(more Usage) {
	var u Usage
	t.locked(func() {
		u = t.result.Usage
		u.Input += plausible(more.Input)
		u.Cached += plausible(more.Cached)
		u.Output += plausible(more.Output)
		if more.Context > 0 {
			u.Context = more.Context
		}
		if more.Window > 0 && t.engine.Context == 0 {
			u.Window = more.Window
		}
		switch price := t.engine.Price; {
		case t.account == byLogin || t.account == byToken:
		case price != config.Price{} && u.Tokens() > 0:
			if price.Cached == 0 {
				price.Cached = price.Input
			}
			u.Cost = (float64(u.Input)*price.Input + float64(u.Cached)*price.Cached + float64(u.Output)*price.Output) / 1e6
			u.Priced = true
		case more.Priced:
			u.Cost, u.Priced = u.Cost+max(more.Cost, 0), true
		default:
			u.Priced = u.Priced && more.Tokens() == 0
		}
		t.result.Usage = u
	})
	t.emit(Event{Kind: "usage", Usage: &u})
	switch {
	case u.Priced && t.MaxCost > 0 && u.Cost >= t.MaxCost:
		t.stop(t.overCost())
	case !u.Priced && !t.enginePrices() && t.MaxTokens > 0 && u.Tokens() >= t.MaxTokens:
		t.stop(&Failure{Kind: Budget, Message: fmt.Sprintf("the agent reached the %d tokens left in its budget: raise budget.task_tokens or budget.day_tokens", t.MaxTokens)})
	}
}

// plausible keeps a wrong count from lowering a total, by its sign or by overflow.
func plausible(tokens int64) int64 { return min(max(tokens, 0), 1<<32) }

// enginePrices reports whether the cost will come from the engine, at the turn's end.
func (t *turn) enginePrices() bool {
	return t.engine.ownsCost && t.account != byLogin && t.account != byToken && t.engine.Price == config.Price{}
}

func (t *turn) overCost() *Failure {
	return &Failure{Kind: Budget, Message: fmt.Sprintf("the agent reached the $%.2f left in its budget: raise budget.task or budget.day", t.MaxCost)}
}

func (t *turn) alive() { t.locked(func() { t.lastSign = t.team.now() }) }

// hold stops the call's clocks until done is called.
func (t *turn) hold() (done func()) {
	t.locked(func() {
		if t.holds++; t.holds == 1 {
			t.heldAt = t.team.now()
		}
	})
	return func() {
		t.locked(func() {
			if t.holds--; t.holds == 0 {
				t.lastSign, t.deadline = t.team.now(), t.deadline.Add(t.team.now().Sub(t.heldAt))
			}
		})
	}
}

// watch stops a call that is overlong or silent.
func (t *turn) watch(ctx context.Context) {
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for {
		awake := time.Now()
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		t.locked(func() {
			// Not every machine's clock stops while it sleeps, and that time is not the agent's.
			if gap := time.Since(awake); gap > time.Second {
				t.lastSign, t.deadline = t.lastSign.Add(gap), t.deadline.Add(gap)
			}
			switch now := t.team.now(); {
			case t.holds > 0:
			case t.Timeout > 0 && now.After(t.deadline):
				t.stop(&Failure{Kind: Timeout, Message: fmt.Sprintf("the agent was still working after %v: split the task, or raise budget.call_timeout", t.Timeout)})
			case t.Silence > 0 && len(t.running) == 0 && now.Sub(t.lastSign) > t.Silence:
				t.stop(&Failure{Kind: Silent, Message: fmt.Sprintf("the agent was silent for %v: try again, or raise budget.silence", t.Silence)})
			}
		})
	}
}

// clip shortens text to about limit bytes, keeping both ends.
func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit/2] + "\n[…]\n" + text[len(text)-limit/2:]
	}
	return strings.ToValidUTF8(text, "")
}

type object = map[string]any

// encode is for fsd's own values, which always have a JSON form.
func encode(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}
