package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Self is what GitHub knows of the App.
type Self struct {
	ID               int64
	Slug, URL        string
	Owner            string
	Login            string // the author of all that the App writes: "slug[bot]"
	CommitEmail      string
	Permissions      map[string]string // "issues": "write"
	Events           []string
	Date             time.Time // GitHub's clock when it answered
	InstallationsURL string    // the page on which to install the App
}

// Self describes the App. If the bot user's id cannot be read, as on a private
// server with no installation yet, CommitEmail is in the form that lacks it.
func (a *App) Self(ctx context.Context) (Self, error) {
	var w struct {
		ID          int64
		Slug        string
		URL         string `json:"html_url"`
		Owner       userJSON
		Permissions map[string]string
		Events      []string
	}
	header, err := a.own.do(ctx, request{method: http.MethodGet, path: "app", fresh: true}, &w)
	if err != nil {
		return Self{}, err
	}
	login := w.Slug + "[bot]"
	date, _ := http.ParseTime(header.Get("Date"))
	return Self{
		ID: w.ID, Slug: w.Slug, URL: w.URL, Owner: w.Owner.Login,
		Login: login, CommitEmail: a.commitEmail(ctx, login),
		Permissions: w.Permissions, Events: w.Events, Date: date,
		InstallationsURL: w.URL + "/installations/new",
	}, nil
}

func (a *App) commitEmail(ctx context.Context, login string) string {
	email := login + "@users.noreply." + strings.TrimPrefix(a.api.Hostname(), "api.")
	// The App's own signature is no good for reading users, so borrow a token.
	s := a.newSession(0, a.opts.Transport)
	var some []installationJSON
	if a.own.get(ctx, "app/installations?per_page=100", &some) == nil {
		for _, in := range some {
			if in.SuspendedAt == nil {
				s = a.installation(in.ID)
				break
			}
		}
	}
	var user struct{ ID int64 }
	if s.get(ctx, "users/"+url.PathEscape(login), &user) != nil {
		return email
	}
	return fmt.Sprintf("%d+%s", user.ID, email)
}
