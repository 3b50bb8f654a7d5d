package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"fsd/config"
	"fsd/loop/sandbox"
)

var errNoSession = errors.New("the conversation can't be resumed")

// quotaWait is how long an engine rests when it doesn't say when its quota resets.
const quotaWait = 15 * time.Minute

// Run makes one call in box, whose spec p has prepared. The result's usage and
// session hold on errors too. The error is ctx's if it ended, and otherwise a [Failure].
func (p Player) Run(ctx context.Context, box *sandbox.Box, c Call) (Result, error) {
	c.Mode = cmp.Or(c.Mode, config.ModeDefault)
	if p.engine.cannotAsk && (c.Mode == config.ModeDefault || c.Mode == config.ModeAutoEdit) {
		return Result{}, p.engine.cannotAskFailure(c.Mode)
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	t := newTurn(p, box, c, stop)
	go t.watch(running)
	defer box.Watch(modelRoute, t.meter)()

	err := t.converse(running)
	if err != nil && running.Err() != nil {
		err = context.Cause(running)
	}
	var failure *Failure
	switch {
	case err != nil && ctx.Err() != nil:
		err = ctx.Err()
	case errors.As(err, &failure):
		if failure.Kind == Quota && failure.Until.Before(time.Now()) {
			failure.Until = time.Now().Add(quotaWait)
		}
	case err != nil:
		err = &Failure{Kind: Crashed, Message: fmt.Sprintf("%s failed: %v", p.Engine, err)}
	}
	return t.finish(), err
}

// converse takes turns until the agent has stopped, heard every correction, and
// answered or been reminded once.
func (t *turn) converse(ctx context.Context) error {
	signOut, err := t.signIn(ctx)
	defer signOut()
	if err != nil {
		return err
	}
	if err := t.take(ctx, t.Prompt); err != nil {
		return err
	}
	for nudged := false; ; {
		t.checkAnswer()
		if t.session == "" || ctx.Err() != nil {
			return nil
		}
		t.Fresh = ""
		prompt, corrected := t.correction()
		if !corrected {
			if t.Schema == nil || t.result.JSON != nil || nudged {
				return nil
			}
			prompt, nudged = fmt.Sprintf(nudge, t.result.Problem), true
		}
		t.following = true
		var text string
		t.locked(func() { text = t.result.Text })
		if err := t.take(ctx, prompt); errors.Is(err, errNoSession) {
			t.locked(func() { t.result.Text = text })
			return nil
		} else if err != nil {
			return err
		}
		if corrected {
			t.heard()
		}
	}
}

const carryOn = "The connection to the model was lost. Carry on from where you were."

// take runs one turn to its end, through network failures. Progress renews the retries.
func (t *turn) take(ctx context.Context, prompt string) error {
	for retries := 0; ; {
		session, before := t.session, t.progress()
		t.begin(prompt)
		err := t.engine.drive(ctx, t)
		if errors.Is(err, errNoSession) && !t.following && session != "" {
			t.session, prompt = "", cmp.Or(t.Fresh, t.Prompt)
			continue
		}
		var passing *passingFailure
		if !errors.As(err, &passing) || ctx.Err() != nil {
			return err
		}
		if t.progress() > before && t.session != "" {
			prompt, retries = carryOn, 0
		} else {
			t.session = session
		}
		if retries == len(t.team.backoff) {
			return passing.Failure
		}
		wait := t.team.backoff[retries]
		retries++
		t.emit(Event{Kind: "notice", Text: fmt.Sprintf("%s; trying again in %v", passing.reason, wait)})
		done := t.hold()
		select {
		case <-time.After(wait):
			done()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
