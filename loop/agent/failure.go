package agent

import (
	"fmt"
	"net/http"
	"regexp"
	"time"

	"fsd/config"
)

// A passingFailure is worth a retry. It becomes its Failure if it lasts.
type passingFailure struct {
	*Failure
	reason string
}

// Anthropic and Google answer 400 to these, and only their messages tell them from a faulty request.
var (
	spendingLimit = regexp.MustCompile(`reached your specified (workspace )?API usage limits|credit balance is too low|spend(ing)? cap`)
	badKey        = regexp.MustCompile(`API_KEY_INVALID|API key (not valid|expired)`)
)

// statusFailure classifies the model API's HTTP status, which is 0 if it never answered.
// Detail is the API's message, never the agent's.
func (e *engine) statusFailure(status int, detail string) error {
	detail = clip(detail, 500)
	reason := fmt.Sprintf("%s's API answered %d", e.name, status)
	switch {
	case status == http.StatusUnauthorized, status == http.StatusBadRequest && badKey.MatchString(detail):
		return e.loginFailure("was refused, as its key or login is wrong or has expired")
	case status == http.StatusPaymentRequired, status == http.StatusBadRequest && spendingLimit.MatchString(detail):
		return e.quotaFailure(time.Time{})
	case status == http.StatusTooManyRequests:
		return &passingFailure{e.quotaFailure(time.Time{}), reason}
	case status == 0:
		reason = e.name + " could not reach its API"
		fallthrough
	case status == http.StatusRequestTimeout || status >= 500:
		return &passingFailure{&Failure{Kind: Network, Message: fmt.Sprintf("%s, even after retries (%s): check the network and the vendor's status page", reason, detail)}, reason}
	case status == http.StatusForbidden:
		return e.loginFailure(fmt.Sprintf("was refused (%s)", detail))
	}
	return &Failure{Kind: Crashed, Message: fmt.Sprintf("%s (%s): check the engine's model and base_url", reason, detail)}
}

func (e *engine) quotaFailure(until time.Time) *Failure {
	return &Failure{Kind: Quota, Until: until, Message: fmt.Sprintf("%s has used up its quota: wait for the reset, add credit, or set engines.%s.fallback", e.name, e.name)}
}

func (e *engine) cannotAskFailure(mode config.Mode) *Failure {
	return &Failure{Kind: CannotAsk, Message: fmt.Sprintf("the engine %s can't ask before it acts, as the mode %s needs: set mode to yolo, or choose another engine", e.name, mode)}
}
