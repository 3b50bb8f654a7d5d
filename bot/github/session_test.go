package github

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v4"
)

var issueOne = say(200, `{"number":1,"title":"one"}`)

func TestReadsAreRetriedAndWritesAreNot(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		ctx := s.Context()
		s.on("GET ~/issues/1", say(502, "<html>"), silence, issueOne)
		equal(s, "title", must(s.repo.Issue(ctx, 1)).Title, "one")

		s.on("GET ~/issues/1", say(500, ""))
		equal(s, "gives up", answered(failure(s.repo.Issue(ctx, 1)), 500), true)
		equal(s, "requests", len(s.seen), 6)

		s.on("POST ~/issues", say(502, ""), silence)
		for range 2 {
			err := failure(s.repo.CreateIssue(ctx, "t", "b"))
			equal(s, "fails, and not as the caller's deadline", err != nil && !errors.Is(err, context.DeadlineExceeded), true)
		}
		equal(s, "requests", len(s.seen), 8)
	})
}

func TestTokens(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		ctx := s.Context()
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() { equal(s, "shared token", must(s.app.Repo(7, 43, "o", "other").Token(ctx)), "t1") })
		}
		callers.Wait()

		s.on("POST ~/issues", say(401, `{"message":"Bad credentials"}`), say(201, `{}`))
		must(s.repo.CreateIssue(ctx, "t", "b"))
		equal(s, "token after a 401", s.last().Header.Get("Authorization"), "Bearer t2")
		equal(s, "body sent again", s.last().body, s.seen[0].body)

		time.Sleep(51 * time.Minute)
		must(s.repo.CreateIssue(ctx, "t", "b"))
		equal(s, "token for a call", s.last().Header.Get("Authorization"), "Bearer t2")
		equal(s, "token for git", must(s.repo.Token(ctx)), "t3")
	})
}

func TestLostInstallationIsNotAMissingIssue(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		for status, want := range map[int]error{403: ErrSuspended, 404: ErrUninstalled} {
			s.on("POST /app/installations/7/access_tokens", say(status, `{"message":"no"}`))
			if err := s.repo.RemoveLabel(s.Context(), 1, "x"); !errors.Is(err, want) || errors.Is(err, ErrNotFound) {
				s.Errorf("after a %d: %v", status, err)
			}
		}
	})
}

func TestSignatureFollowsGitHubsClock(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		s.on("GET /app/installations", func(w http.ResponseWriter, r *http.Request) {
			now := time.Now().Add(-time.Hour)
			w.Header().Set("Date", now.UTC().Format(http.TimeFormat))
			var c jwt.RegisteredClaims
			_, _, err := jwt.NewParser().ParseUnverified(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), &c)
			if err != nil || c.IssuedAt.After(now) || c.ExpiresAt.Before(now) || c.ExpiresAt.Sub(now) > 10*time.Minute {
				say(401, `{}`)(w, r)
				return
			}
			say(200, `[{"id":7}]`)(w, r)
		})
		equal(s, "installations", len(must(s.app.Installations(s.Context()))), 1)
	})
}

func TestRedirects(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		edit := func(to string) error {
			s.on("PATCH ~/issues/1", say(301, "", "Location", to))
			return failure(s.repo.UpdateIssue(s.Context(), 1, IssueEdit{Title: "new"}))
		}
		s.on("PATCH /repositories/42/issues/1", issueOne)
		equal(s, "renamed", edit("https://api.github.test/repositories/42/issues/1"), nil)
		equal(s, "body", s.last().body, `{"title":"new"}`)
		equal(s, "transferred", errors.Is(edit("https://api.github.test/repositories/43/issues/9"), ErrNotFound), true)

		for _, to := range []string{"https://elsewhere.test", "http://api.github.test", "https://api.github.test:8443", "//elsewhere.test"} {
			s.seen = nil
			if err := edit(to + "/repositories/42/issues/1"); err == nil || len(s.seen) != 1 {
				s.Errorf("followed to %s: %v", to, err)
			}
		}
		s.on("GET ~/issues/1/comments", say(200, "[]", "Link", `<https://elsewhere.test/2>; rel="next"`))
		equal(s, "link to another host refused", failure(s.repo.Comments(s.Context(), 1)) != nil, true)
	})
}

func TestRateLimits(t *testing.T) {
	const secondary = `{"message":"You have exceeded a secondary rate limit."}`
	reset := fmt.Sprint(time.Date(2000, 1, 1, 0, 30, 0, 0, time.UTC).Unix()) // by the fake clock
	for name, c := range map[string]struct {
		reply http.HandlerFunc
		waits []time.Duration
	}{
		"primary":         {say(403, `{}`, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", reset), []time.Duration{30 * time.Minute}},
		"retry-after":     {say(429, `{}`, "Retry-After", "90"), []time.Duration{90 * time.Second, 90 * time.Second}},
		"with quota left": {say(403, secondary, "X-RateLimit-Remaining", "9", "X-RateLimit-Reset", reset), []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute}},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, Options{}, func(s *script) {
				s.on("GET ~/issues/1", c.reply)
				s.on("GET /repos/p/q/issues/1", issueOne)
				for _, wait := range c.waits {
					s.seen = nil
					want := &Limited{Until: time.Now().Add(wait)}
					equal[error](s, "first call", failure(s.repo.Issue(s.Context(), 1)), want)
					equal[error](s, "next call", s.repo.AddLabel(s.Context(), 1, "x"), want)
					equal(s, "requests", len(s.seen), 1)
					must(s.app.Repo(8, 1, "p", "q").Issue(s.Context(), 1))
					time.Sleep(wait)
				}
				s.on("GET ~/issues/1", issueOne)
				must(s.repo.Issue(s.Context(), 1))
			})
		})
	}
}

func TestShortLimitIsSlept(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		s.on("POST ~/issues", say(403, "{}", "Retry-After", "1"), say(201, "{}"))
		start := time.Now()
		must(s.repo.CreateIssue(s.Context(), "t", "b"))
		equal(s, "slept", time.Since(start), time.Second)
	})
}

func TestLastOfTheQuota(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		reset := time.Now().Add(time.Hour)
		s.on("GET ~/issues/1", say(200, `{"number":1}`, "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", fmt.Sprint(reset.Unix())))
		must(s.repo.Issue(s.Context(), 1))
		limited, ok := errors.AsType[*Limited](failure(s.repo.Issue(s.Context(), 1)))
		equal(s, "limited until the reset", ok && limited.Until.Equal(reset), true)
	})
}

func TestDryRunWritesNothing(t *testing.T) {
	var said []string
	var exchanges []Exchange
	o := Options{DryRun: func(what string) { said = append(said, what) }, Observe: func(x Exchange) { exchanges = append(exchanges, x) }}
	scripted(t, o, func(s *script) {
		ctx := s.Context()
		equal(s, "issue", failure(s.repo.CreateIssue(ctx, "Greet", "b")), ErrDryRun)
		equal(s, "merge", failure(s.repo.Merge(ctx, 2, "0123456789", Squash)), ErrDryRun)
		equal(s, "mutation", s.repo.SetDraft(ctx, "PR_1", true), ErrDryRun)
		equal(s, "said", said, []string{`o/r: open the issue "Greet"`, "o/r: merge #2 at 0123456", "o/r: make a pull request a draft"})

		s.on("POST /graphql", say(200, `{"data":{"node":{"lastEditedAt":null}}}`, "X-RateLimit-Remaining", "9"))
		equal(s, "a query is a read", must(s.repo.CommentEdited(ctx, "IC_1")), false)
		equal(s, "exchanges", exchanges, []Exchange{
			{Method: "POST", Path: "/app/installations/7/access_tokens", Status: 201, Remaining: -1},
			{Installation: 7, Method: "POST", Path: "/graphql", Status: 200, Remaining: 9},
		})
	})
}

func TestParallelReadsKeepTheirConnections(t *testing.T) {
	var opened atomic.Int32
	var together sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			together.Done()
			together.Wait()
		}
		say(200, `{"number":1,"token":"t","expires_at":"2999-01-01T00:00:00Z"}`)(w, r)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	app := must(New(Options{URL: server.URL, AppID: 1, Key: testKey()}))
	defer app.Close()
	for range 3 {
		together.Add(maxParallel)
		var readers sync.WaitGroup
		for range maxParallel {
			readers.Go(func() { must(app.Repo(7, 42, "o", "r").Issue(t.Context(), 1)) })
		}
		readers.Wait()
	}
	if n := opened.Load(); n >= 2*maxParallel {
		t.Errorf("opened %d connections for three rounds of %d reads", n, maxParallel)
	}
}

func TestAddresses(t *testing.T) {
	for given, want := range map[string][2]string{
		"":                             {"https://api.github.com", "https://github.com"},
		"https://GitHub.com/":          {"https://api.github.com", "https://github.com"},
		"https://git.corp.test":        {"https://git.corp.test/api/v3", "https://git.corp.test"},
		"https://api.corp.test/api/v3": {"https://api.corp.test/api/v3", "https://api.corp.test"},
		"https://acme.ghe.com":         {"https://api.acme.ghe.com", "https://acme.ghe.com"},
		"http://127.0.0.1:8080/":       {"http://127.0.0.1:8080", "http://127.0.0.1:8080"},
		"github.com":                   {},
		"https://me:secret@github.com": {},
	} {
		api, err := APIURL(given)
		equal(t, given, [2]string{api, WebURL(given)}, want)
		equal(t, given+" refused", err != nil, want[0] == "")
	}
	scripted(t, Options{URL: "https://git.corp.test"}, func(s *script) {
		s.on("GET /api/v3~/issues/1", issueOne)
		s.on("POST /api/graphql", say(200, `{"data":{"node":null},"errors":[{"type":"NOT_FOUND","message":"gone"}]}`))
		must(s.repo.Issue(s.Context(), 1))
		equal(s, "GraphQL's refusal", errors.Is(failure(s.repo.CommentEdited(s.Context(), "x")), ErrNotFound), true)
	})
}
