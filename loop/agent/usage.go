package agent

import (
	"cmp"
	"fmt"

	"fsd/config"
)

func (t *turn) usage() (u Usage) {
	t.locked(func() { u = t.result.Usage })
	return u
}

// progress returns a count that grows whenever the engine itself has heard from its model.
func (t *turn) progress() (tokens int64) {
	t.locked(func() { tokens = t.reported.Tokens() })
	return tokens
}

// spend adds what the engine says that it has used. more.Priced says that it knows the cost of all so far.
func (t *turn) spend(more Usage) {
	t.tally(func() {
		u := &t.reported
		u.Input += plausible(more.Input)
		u.Cached += plausible(more.Cached)
		u.Written += plausible(more.Written)
		u.Output += plausible(more.Output)
		if more.Context > 0 {
			u.Context = more.Context
		}
		if more.Window > 0 && t.engine.Context == 0 {
			u.Window = more.Window
		}
		if more.Priced {
			u.Cost += max(more.Cost, 0)
		}
		u.Priced = more.Priced || u.Priced && more.Tokens() == 0
	})
}

// plausible keeps a wrong count from lowering a total, by its sign or by overflow.
func plausible(tokens int64) int64 { return min(max(tokens, 0), 1<<32) }

// tally makes a change to the engine's count or the proxy's, prices the greater, and stops the call at its budget.
func (t *turn) tally(change func()) {
	var u Usage
	var unpriced int64 // the tokens whose cost is unknown, or only a guess
	t.locked(func() {
		change()
		u = t.reported
		if m := t.metered; m.Tokens() >= u.Tokens() {
			u.Input, u.Cached, u.Written, u.Output = m.Input, m.Cached, m.Written, m.Output
		}
		switch price := t.engine.Price; {
		case t.subscribed():
			u.Cost, u.Priced = 0, false
		case price != config.Price{} && u.Tokens() > 0:
			u.Cost, u.Priced = u.at(price), true
		case t.billed > 0: // what the engine has left out is priced like the rest
			u.Cost, u.Priced = u.Cost*max(1, t.metered.weight()/t.billed), true
		}
		if t.enginePrices() {
			unpriced = u.Tokens() - t.reported.Tokens() // the agent's own commands can reach the model too
		} else if !u.Priced {
			unpriced = u.Tokens()
		}
		t.result.Usage = u
		t.emitLocked(Event{Kind: "usage", Usage: &u})
	})
	switch {
	case u.Priced && t.MaxCost > 0 && u.Cost >= t.MaxCost:
		t.stop(t.overCost())
	case t.MaxTokens > 0 && unpriced >= t.MaxTokens:
		t.stop(&Failure{Kind: Budget, Message: fmt.Sprintf("the agent reached the %d tokens left in its budget: raise budget.task_tokens or budget.day_tokens", t.MaxTokens)})
	}
}

// at returns what u's tokens cost at a price. Vendors that count writes to the cache add a quarter for them.
func (u Usage) at(p config.Price) float64 {
	written := min(u.Written, u.Input)
	return (float64(u.Input-written)*p.Input + float64(written)*cmp.Or(p.CacheWrite, 1.25*p.Input) +
		float64(u.Cached)*cmp.Or(p.Cached, p.Input) + float64(u.Output)*p.Output) / 1e6
}

// weight sums u's tokens in the proportions of Anthropic's prices.
func (u Usage) weight() float64 { return u.at(config.Price{Input: 1, Cached: 0.1, Output: 5}) }

func (t *turn) subscribed() bool { return t.account == byLogin || t.account == byToken }

// enginePrices reports whether the cost will come from the engine.
func (t *turn) enginePrices() bool {
	return t.engine.ownsCost && !t.subscribed() && t.engine.Price == config.Price{}
}

func (t *turn) overCost() *Failure {
	return &Failure{Kind: Budget, Message: fmt.Sprintf("the agent reached the $%.2f left in its budget: raise budget.task or budget.day", t.MaxCost)}
}
