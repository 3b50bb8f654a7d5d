package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/coder/acp-go-sdk"
)

const interrupted = "You were interrupted before your last step, to be given this message. Heed it, and carry on with your work.\n\n"

// converse gives the session a prompt, and then each correction that arrives.
func (a *acpAgent) converse(ctx context.Context, prompt string) error {
	for given := 0; ; {
		err := a.ask(ctx, prompt)
		corrections, stopped := a.waiting(err == nil)
		if err != nil && (!stopped || !errors.Is(err, errCancelled) || ctx.Err() != nil) {
			if given+len(corrections) > 0 {
				a.missed()
			}
			return err
		}
		for range given {
			a.heard()
		}
		if given = len(corrections); given == 0 {
			return nil
		}
		if prompt = a.withSchema(strings.Join(corrections, "\n\n")); err != nil {
			prompt = interrupted + prompt
		}
	}
}

// interrupt ends the agent's turn if a correction is waiting, as the protocol has
// no way to add to one. It is called when the agent asks for permission, since at
// other times a command would be cut short, and Gemini would forget the whole turn.
func (a *acpAgent) interrupt(ctx context.Context, session acp.SessionId) bool {
	a.state.Lock()
	if a.live {
		a.takeCorrection()
	}
	waiting := len(a.corrections) > 0
	a.state.Unlock()
	if waiting {
		_ = a.conn.SendNotification(ctx, acp.AgentMethodSessionCancel, acp.CancelNotification{SessionId: session})
	}
	return waiting
}

// waiting returns the corrections to give next, and whether the agent was
// interrupted for them. With more, it takes one that has only just arrived.
func (a *acpAgent) waiting(more bool) (corrections []string, interrupted bool) {
	a.state.Lock()
	defer a.state.Unlock()
	if interrupted = len(a.corrections) > 0; more {
		a.takeCorrection()
	}
	corrections, a.corrections, a.live = a.corrections, nil, false
	return corrections, interrupted
}

func (a *acpAgent) takeCorrection() {
	if text, ok := a.correction(); ok {
		a.corrections = append(a.corrections, text)
	}
}

var errCancelled = errors.New("it stopped early (cancelled)")

// ask gives the session a prompt, and returns when the agent stops.
func (a *acpAgent) ask(ctx context.Context, prompt string) error {
	session := acp.SessionId(a.session)
	a.listen()
	// A cancelled agent gets a moment to stop its commands and report its usage.
	patient := context.WithoutCancel(ctx)
	defer context.AfterFunc(ctx, func() {
		_ = a.conn.SendNotification(patient, acp.AgentMethodSessionCancel, acp.CancelNotification{SessionId: session})
	})()
	reply, err := acp.SendRequest[acp.PromptResponse](a.conn, patient, acp.AgentMethodSessionPrompt,
		acp.PromptRequest{SessionId: session, Prompt: []acp.ContentBlock{acp.TextBlock(notACommand(prompt))}})
	if err != nil {
		return a.failure(ctx, err)
	}
	a.settle(reply.Usage)
	switch reply.StopReason {
	case acp.StopReasonEndTurn:
		return nil
	case acp.StopReasonCancelled:
		return errCancelled
	}
	return fmt.Errorf("it stopped early (%s)", reply.StopReason)
}

// failure classifies an error by its code, where Gemini puts the API's status.
func (a *acpAgent) failure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	select {
	case <-a.conn.Done():
		return a.crash(a.peer.process)
	case <-a.peer.exited: // before it read the request
		return a.crash(a.peer.process)
	default:
	}
	var refused *acp.RequestError
	switch {
	case !errors.As(err, &refused):
	case refused.Code == acp.NewAuthRequired(nil).Code:
		return a.engine.statusFailure(http.StatusForbidden, refused.Message) // which keeps the reason
	case refused.Code >= 400 && refused.Code < 600:
		return a.engine.statusFailure(refused.Code, refused.Message)
	}
	return errors.New(clip(err.Error(), 500))
}
