package server

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"fsd/bot/bottest"
	"fsd/config"
)

func TestLogsHideSecrets(t *testing.T) {
	m := config.Default()
	m.GitHub.WebhookSecret, m.DatabaseURL = `quoted"secret`, "postgres://fsd:database-password@db.test/fsd"
	for _, json := range []bool{false, true} {
		var out strings.Builder
		NewLog(&out, m, json, slog.LevelInfo).With("url", m.DatabaseURL).Info("signed with "+m.GitHub.WebhookSecret, "error", errors.New("ghs_"+strings.Repeat("a", 40)))
		if got := out.String(); strings.Count(got, config.Masked) != 3 || strings.Contains(got, "quoted") || strings.Contains(got, "password") {
			t.Error(got)
		}
	}
}

func TestAnAlertIsRetriedButNotRepeated(t *testing.T) {
	var posts atomic.Int32
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if posts.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer hook.Close()
	a, err := newAlerter(config.Machine{AlertURL: hook.URL}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	a.raise("the login has expired")
	a.raise("the login has expired")
	if err := a.close(); err != nil || posts.Load() != 2 {
		t.Errorf("%d posts, %v", posts.Load(), err)
	}
}

func TestNotReadyOnceTheDatabaseIsGone(t *testing.T) {
	w := bottest.New(t, nil)
	w.Start()
	var f front
	f.bot.Store(w.Bot)
	f.unready("")
	if err := f.ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	w.Stop()
	if err := f.ready(t.Context()); err == nil || err.Error() != noDatabase {
		t.Errorf("with its database closed: %v", err)
	}
}
