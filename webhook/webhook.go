// Package webhook takes GitHub's deliveries: it checks the signature, says what
// deserves a look, and answers. It keeps nothing of a payload but a few ids, so
// a delivery that is late, lost or repeated can do no harm.
package webhook

import (
	"context"
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"
)

// Options configures the handler that [New] builds.
type Options struct {
	// Deliver is told of each signed delivery, whatever its event. GitHub waits
	// while it runs, so it must not block. Nil turns webhooks off.
	Deliver func(Delivery)
	// Secret is the App's webhook secret. Deliver needs one.
	Secret string
	// Healthy and Ready answer /healthz and /readyz; nil means yes. An error
	// gives a 503 with its text, to whoever asks.
	Healthy, Ready func(context.Context) error
}

// ErrNoSecret is returned for webhooks without a secret, which anyone could send.
var ErrNoSecret = errors.New("webhooks need a secret")

// New returns the handler for POST /webhook, GET /healthz and GET /readyz.
func New(o Options) (http.Handler, error) {
	e := echo.New()
	reads := []string{http.MethodGet, http.MethodHead}
	e.Match(reads, "/healthz", probe(o.Healthy))
	e.Match(reads, "/readyz", probe(o.Ready))
	if o.Deliver != nil {
		if o.Secret == "" {
			return nil, ErrNoSecret
		}
		e.POST("/webhook", newIntake(o.Secret, o.Deliver).take)
	}
	return e, nil
}

func probe(check func(context.Context) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		if check != nil {
			if err := check(c.Request().Context()); err != nil {
				return c.String(http.StatusServiceUnavailable, err.Error()+"\n")
			}
		}
		return c.String(http.StatusOK, "ok\n")
	}
}
