package standin_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"

	"fsd/bot/github/standin"
	"fsd/bot/github/standin/conform"
)

// sign returns the App's signature, good for life.
func (s site) sign(app *standin.App, life time.Duration) string {
	key, err := jwt.ParseRSAPrivateKeyFromPEM(app.Key)
	s.equal(err, nil)
	claims := jwt.MapClaims{"iss": app.ID, "iat": time.Now().Add(-time.Minute).Unix(), "exp": time.Now().Add(life).Unix()}
	signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)
	s.equal(err, nil)
	return signed
}

func TestTokensAreNarrowAndEnd(t *testing.T) {
	s := newSite(t, conform.Start(t))
	app := s.hub.AddApp(standin.AppConfig{})
	mint := fmt.Sprintf("POST /app/installations/%d/access_tokens ", app.Install("acme").ID)
	signed := s.sign(app, 9*time.Minute)
	s.ask(s.sign(app, time.Hour), 401, mint)
	s.ask(signed, 401, "GET issues")
	s.ask(signed, 422, mint+`{"permissions":{"workflows":"write"}}`)

	narrow := s.ask(signed, 201, mint+`{"repositories":["site"],"permissions":{"issues":"read"}}`).get("token")
	s.ask(narrow, 200, "GET issues")
	s.equal(s.ask(narrow, 403, "GET pulls").Get("X-Accepted-GitHub-Permissions"), "pull_requests=read")
	s.ask(narrow, 204, "DELETE /installation/token")
	s.ask(narrow, 401, "GET issues")

	token := s.ask(signed, 201, mint).get("token")
	s.equal(len(token) > 500, true)
	s.ask(token, 403, "GET /user")
	s.hub.SetClock(time.Hour)
	s.ask(token, 401, "GET issues")
	s.ask(signed, 401, mint)
}

func TestAnAppUpdatesOnlyItsOwnChecks(t *testing.T) {
	s := newSite(t, conform.Start(t))
	app := s.hub.AddApp(standin.AppConfig{})
	token := s.ask(s.sign(app, time.Minute), 201, fmt.Sprintf("POST /app/installations/%d/access_tokens", app.Install("acme").ID)).get("token")
	run := "check-runs/" + s.ask(token, 201, `POST check-runs {"name":"lint","head_sha":"`+s.repo.Head("main")+`"}`).get("id")
	s.ask(token, 200, "PATCH "+run+` {"conclusion":"neutral"}`)
	s.equal(s.ask(token, 200, "GET "+run).get("status"), "completed")

	s.repo.SetCI(standin.CI{Run: func(ctx context.Context, _ standin.Job) standin.Result {
		<-ctx.Done()
		return standin.Result{}
	}})
	s.repo.RunCI("main")
	job := s.repo.CheckRuns("main")[1].ID
	s.equal(s.ask(token, 200, fmt.Sprint("GET actions/jobs/", job)).get("status"), "in_progress")
	s.ask(token, 403, fmt.Sprintf(`PATCH check-runs/%d {"conclusion":"success"}`, job))
}

func TestARedeliveryKeepsItsGUID(t *testing.T) {
	s := newSite(t, conform.Start(t))
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	app := s.hub.AddApp(standin.AppConfig{})
	signed := s.sign(app, time.Minute)
	s.ask(signed, 200, `PATCH /app/hook/config {"url":"`+receiver.URL+`"}`)
	deliveries := func() answer {
		s.equal(s.hub.FlushWebhooks(t.Context()), nil)
		return s.ask(signed, 200, "GET /app/hook/deliveries")
	}
	app.Install("acme")
	s.ask(signed, 202, "POST /app/hook/deliveries/"+deliveries().get("0.id")+"/attempts")
	both := deliveries()
	s.equal([]string{both.get("0.guid"), both.get("0.redelivery")}, []string{both.get("1.guid"), "true"})
}
