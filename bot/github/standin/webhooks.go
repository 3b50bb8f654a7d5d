package standin

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// A Webhook is an event on its way to an App.
type Webhook struct {
	Event, Action string
	GUID          string
	Body          []byte

	install *Installation
	repoID  int64
	again   bool // asked for by the App
}

type outbox struct {
	queue    []Webhook
	held     bool
	sending  bool
	filter   func(Webhook) int
	watchers []func(Webhook)
}

// A delivery is one attempt to send a webhook.
type delivery struct {
	Webhook
	id     int64
	at     time.Time
	status int // 0 if nothing answered
}

// FilterWebhooks has f say how many times to send each webhook as its turn
// comes: 0 drops it and 2 repeats it. Nil sends each once.
func (s *Server) FilterWebhooks(f func(Webhook) (times int)) {
	defer s.change()()
	s.outbox.filter = f
}

// WebhooksOff drops every webhook, until FilterWebhooks(nil).
func (s *Server) WebhooksOff() { s.FilterWebhooks(func(Webhook) int { return 0 }) }

// HoldWebhooks keeps webhooks back until [Server.ReleaseWebhooks].
func (s *Server) HoldWebhooks() {
	defer s.change()()
	s.outbox.held = true
}

// ReleaseWebhooks lets held webhooks go. If reorder is not nil, it may first
// shuffle them in place, as [slices.Reverse] does. It must not use the server.
func (s *Server) ReleaseWebhooks(reorder func([]Webhook)) {
	defer s.change()()
	if s.outbox.held = false; reorder != nil {
		reorder(s.outbox.queue)
	}
}

// FlushWebhooks waits until every webhook that is not held has been answered.
func (s *Server) FlushWebhooks(ctx context.Context) error {
	return s.Wait(ctx, func() bool {
		defer s.read()()
		return !s.outbox.sending && !s.outbox.ready()
	})
}

// WatchWebhooks shows f each webhook as its turn comes, whether or not it is sent.
func (s *Server) WatchWebhooks(f func(Webhook)) {
	defer s.read()()
	s.outbox.watchers = append(s.outbox.watchers, f)
}

func (o *outbox) ready() bool { return !o.held && len(o.queue) > 0 }

// emit tells the Apps that listen of an event in r.
func (r *Repo) emit(by *user, event, action string, payload func() obj) {
	for _, in := range r.installations() {
		if in.app.listens() && slices.Contains(in.app.config.Events, event) {
			r.s.post(in, r, event, action, obj{
				"repository": r.json(), "sender": by.json(), "installation": obj{"id": in.ID, "node_id": nodeID("N", in.ID)},
			}.with(payload()))
		}
	}
}

func (a *App) listens() bool { return a.config.WebhookURL != "" || len(a.s.outbox.watchers) > 0 }

func (s *Server) post(in *Installation, r *Repo, event, action string, payload obj) {
	if !in.app.listens() {
		return
	}
	if action != "" {
		payload["action"] = action
	}
	w := Webhook{Event: event, Action: action, GUID: newUUID(), Body: encode(payload), install: in}
	if r != nil {
		w.repoID = r.ID
	}
	s.outbox.queue = append(s.outbox.queue, w)
}

func newUUID() string {
	b := make([]byte, 16)
	rand.Read(b)
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// deliver sends webhooks, one at a time, until the server closes.
func (s *Server) deliver() {
	client := &http.Client{
		Timeout:       10 * time.Second,
		Transport:     &http.Transport{DialContext: (&net.Dialer{Control: onlyLoopback}).DialContext},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	var (
		box outbox
		url string
	)
	take := func() bool {
		defer s.read()()
		if box = s.outbox; !box.ready() || s.ctx.Err() != nil {
			return false
		}
		s.outbox.queue, s.outbox.sending = box.queue[1:], true
		url = box.queue[0].install.app.config.WebhookURL
		return true
	}
	for s.Wait(s.ctx, take) == nil {
		w, times := box.queue[0], 1
		for _, watch := range box.watchers {
			watch(w)
		}
		if box.filter != nil {
			times = box.filter(w)
		}
		var statuses []int
		for ; times > 0 && url != ""; times-- {
			statuses = append(statuses, s.send(client, url, w))
		}
		done := s.change()
		for _, status := range statuses {
			app := w.install.app
			app.deliveries = append(app.deliveries[max(len(app.deliveries)-maxDeliveries, 0):], &delivery{w, s.newID(), s.now(), status})
		}
		s.outbox.sending = false
		done()
	}
}

const maxDeliveries = 300

// onlyLoopback keeps the stand-in on this machine, whatever URL an App gives.
func onlyLoopback(_, address string, _ syscall.RawConn) error {
	if host, _, _ := net.SplitHostPort(address); !net.ParseIP(host).IsLoopback() {
		return errors.New("the stand-in delivers only to loopback")
	}
	return nil
}

func (s *Server) send(client *http.Client, url string, w Webhook) (status int) {
	req, err := http.NewRequestWithContext(s.ctx, http.MethodPost, url, bytes.NewReader(w.Body))
	if err != nil {
		return 0
	}
	mac := hmac.New(sha256.New, []byte(w.install.app.Secret))
	mac.Write(w.Body)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "GitHub-Hookshot/standin")
	req.Header.Set("X-GitHub-Event", w.Event)
	req.Header.Set("X-GitHub-Delivery", w.GUID)
	req.Header.Set("X-GitHub-Hook-Installation-Target-Type", "integration")
	req.Header.Set("X-GitHub-Hook-Installation-Target-ID", strconv.FormatInt(w.install.app.ID, 10))
	req.Header.Set("X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	resp, err := client.Do(req)
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body) // so that the connection is used again
	return resp.StatusCode
}

func (c *call) getHook() (any, error) {
	if c.app.config.WebhookURL == "" {
		return nil, errNotFound
	}
	return obj{"url": c.app.config.WebhookURL, "content_type": "json", "secret": "********", "insecure_ssl": "0"}, nil
}

func (c *call) updateHook() (any, error) {
	hook := struct{ URL string }{c.app.config.WebhookURL}
	if err := c.decode(&hook); err != nil {
		return nil, err
	}
	c.app.config.WebhookURL = hook.URL
	return c.getHook()
}

func (c *call) listDeliveries() (any, error) {
	newest := slices.Clone(c.app.deliveries)
	slices.Reverse(newest)
	return page(c, newest, func(d *delivery) obj {
		status := "OK"
		if d.status == 0 {
			status = "failed to connect to host"
		} else if d.status >= 300 {
			status = fmt.Sprintf("Invalid HTTP Response: %d", d.status)
		}
		return obj{
			"id": d.id, "guid": d.GUID, "delivered_at": d.at, "redelivery": d.again, "duration": 0, "status": status, "status_code": d.status,
			"event": d.Event, "action": orNull(d.Action), "installation_id": d.install.ID, "repository_id": orNull(d.repoID),
		}
	}), nil
}

func (c *call) redeliver() (any, error) {
	d := first(c.app.deliveries, func(d *delivery) bool { return d.id == c.id("delivery_id") })
	if d == nil {
		return nil, errNotFound
	}
	w := d.Webhook
	w.again = true
	c.s.outbox.queue = append(c.s.outbox.queue, w)
	return obj{}, nil
}
