package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"time"

	"fsd/config"
	"fsd/loop/sandbox"
)

const (
	alertTries   = 3
	alertTimeout = 5 * time.Second
	alertQuiet   = 6 * time.Hour // before the same words are sent again
)

// An alerter tells the machine's owner what only they can mend.
type alerter struct {
	url     string
	client  *http.Client
	log     *slog.Logger
	sent    sync.Map // message → when
	sending sync.WaitGroup
}

func newAlerter(m config.Machine, log *slog.Logger) (*alerter, error) {
	transport, err := sandbox.Transport(m.CAFile)
	if err != nil {
		return nil, err
	}
	return &alerter{url: m.AlertURL, log: log, client: &http.Client{Transport: transport, Timeout: alertTimeout}}, nil
}

// raise logs a message and, without waiting, sends it to the alert URL if there is one.
func (a *alerter) raise(message string) {
	a.log.Warn("alert", "text", message)
	now := time.Now()
	last, again := a.sent.LoadOrStore(message, now)
	if a.url == "" || again && (now.Sub(last.(time.Time)) < alertQuiet || !a.sent.CompareAndSwap(message, last, now)) {
		return
	}
	a.sending.Go(func() {
		err := a.post(message)
		for try := 1; err != nil && try < alertTries; try++ {
			time.Sleep(time.Duration(try) * 500 * time.Millisecond)
			err = a.post(message)
		}
		if err != nil {
			a.sent.Delete(message)
			a.log.Error("cannot send an alert to alert_url", "error", err)
		}
	})
}

func (a *alerter) post(message string) error {
	body, err := json.Marshal(map[string]string{"text": "fsd: " + message})
	if err != nil {
		return err
	}
	resp, err := a.client.Post(a.url, "application/json", bytes.NewReader(body))
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // the URL is a secret
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return errors.New("it answered " + resp.Status)
	}
	return nil
}

// close waits for the alerts that are on their way.
func (a *alerter) close() error {
	a.sending.Wait()
	a.client.CloseIdleConnections()
	return nil
}
