package agent

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fsd/config"
	"fsd/loop/agent/scripted"
)

func TestFailuresAreClassified(t *testing.T) {
	t.Parallel()
	eachEngine(t, butTheUnknown, func(t *testing.T, kind string) {
		var requests atomic.Int32
		b, _ := scriptedBench(t, kind, func(c scripted.Conversation) scripted.Move {
			requests.Add(1)
			switch strings.TrimSpace(c.Prompts[0]) {
			case "login":
				return scripted.Fail(401)
			case "quota":
				return scripted.Quota(time.Now().Add(3 * time.Hour))
			case "blip":
				// Not by count, as Claude may ask once more by itself, depending on how far the answer got.
				if strings.Contains(c.Prompt(), carryOn) {
					return scripted.Say("API Error: 429 rate_limit. You have exhausted your daily quota.")
				}
				return c.Play(scripted.Run("echo once >> log"), scripted.Drop())
			}
			return scripted.Fail(500)
		})

		_, failure := b.fail(Call{Prompt: "login"}, Login)
		contains(t, "the message", failure.Message, "engines."+kind+".key")
		if n := requests.Swap(0); n != 1 {
			t.Errorf("a bad key was tried %d times", n)
		}

		r := b.succeed(Call{Prompt: "blip"})
		if !b.saw("notice", "trying again") || b.file("log") != "once\n" || r.Usage.Cached != 2*scripted.CachedTokens {
			t.Errorf("after a lost connection: log = %q, result = %+v", b.file("log"), r)
		}

		if kind == "gemini" { // which is slow to start
			b.team.backoff = nil
		}
		until := time.Now().Add(quotaWait) // a key's limit may be raised at any time
		if _, failure = b.fail(Call{Prompt: "quota"}, Quota); failure.Until.Sub(until).Abs() > 5*time.Minute {
			t.Errorf("the quota resets at %v, want %v", failure.Until, until)
		}
		requests.Store(0)
		_, failure = b.fail(Call{Prompt: "outage"}, Network)
		contains(t, "the message", failure.Message, "check the network")
		if n := int(requests.Load()); n != 1+len(b.team.backoff) {
			t.Errorf("an outage was tried %d times", n)
		}
	})
}

func TestExtraUsageIsNoSpentQuota(t *testing.T) {
	t.Parallel()
	turn, ctx := loneTurn(t, "claude", config.ModeYolo)
	c := &claude{turn: turn}
	_, _ = c.receive(ctx, []byte(`{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":4102444800,"isUsingOverage":true}}`))
	_, err := c.receive(ctx, []byte(`{"type":"result","is_error":true,"terminal_reason":"api_error","api_error_status":529}`))
	if passing := new(passingFailure); !errors.As(err, &passing) || passing.Kind != Network {
		t.Errorf("error = %#v, want one that is retried", err)
	}
}

func TestABudgetStopsARunningAgent(t *testing.T) {
	t.Parallel()
	eachEngine(t, butACP, func(t *testing.T, kind string) {
		model := scripted.Start(t, func(c scripted.Conversation) scripted.Move {
			return scripted.Run("echo " + strings.Repeat("x", len(c.Results)) + " >> log")
		})
		e := model.Engine(t, kind)
		if kind == "codex" {
			e.Price = config.Price{Input: 3, Cached: 0.3, Output: 15}
		}
		// Either cap allows about three requests.
		r, failure := newBench(t, e, nil).fail(Call{Prompt: "go", MaxCost: 0.008, MaxTokens: 3000}, Budget)
		priced := kind == "claude" || kind == "codex"
		if n := len(model.Seen()); n < 2 || n > 6 || r.Usage.Priced != priced || priced && r.Usage.Cost < 0.008 || strings.Contains(failure.Message, "$") != priced {
			t.Errorf("stopped after %d requests, with %+v: %v", n, r.Usage, failure)
		}
	})
}
