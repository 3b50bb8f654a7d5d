package github

import (
	"context"
	"net/http"
	"time"
)

// A Hook says where and how GitHub delivers the App's webhooks.
type Hook struct {
	URL       string // empty when there is none
	HasSecret bool
}

// Hook returns the App's webhook settings.
func (a *App) Hook(ctx context.Context) (Hook, error) {
	var w struct{ URL, Secret string }
	err := a.own.get(ctx, "app/hook/config", &w)
	return Hook{w.URL, w.Secret != ""}, ignore(err, http.StatusNotFound)
}

// SetHook says where the App's webhooks go, and what signs them. It cannot
// make an inactive webhook active: only the App's settings page can.
func (a *App) SetHook(ctx context.Context, address, secret string) error {
	_, err := a.own.do(ctx, request{
		method: http.MethodPatch, path: "app/hook/config", what: "set the App's webhook",
		body: fields{"url": address, "secret": secret, "content_type": "json"},
	}, nil)
	return err
}

// A Delivery is one attempt to deliver a webhook.
type Delivery struct {
	ID         int64     `json:"id"`
	Event      string    `json:"event"`
	Action     string    `json:"action"`
	At         time.Time `json:"delivered_at"`
	Status     string    `json:"status"`
	StatusCode int       `json:"status_code"` // 0 if nothing answered
}

// Deliveries lists the latest hundred attempts, newest first.
func (a *App) Deliveries(ctx context.Context) ([]Delivery, error) {
	var all []Delivery
	err := a.own.get(ctx, "app/hook/deliveries?per_page=100", &all)
	return all, ignore(err, http.StatusNotFound)
}
