package standin_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	gh "github.com/google/go-github/v62/github"

	"fsd/bot/github/standin"
	"fsd/bot/github/standin/conform"
)

func TestWebhooksAreSignedAndCanGoAstray(t *testing.T) {
	s := newSite(t, conform.Start(t))
	arrived := make(chan string, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := gh.ValidatePayload(r, []byte("secret"))
		s.equal(err, nil)
		arrived <- strings.TrimSuffix(gh.WebHookType(r)+"."+answer{body: string(body)}.get("action"), ".")
	}))
	defer receiver.Close()
	expect := func(want string) {
		t.Helper()
		s.equal(s.hub.FlushWebhooks(t.Context()), nil)
		var got []string
		for len(arrived) > 0 {
			got = append(got, <-arrived)
		}
		s.equal(strings.Join(got, " "), want)
	}
	in := s.hub.AddApp(standin.AppConfig{WebhookURL: receiver.URL, Secret: "secret"}).Install("acme")
	s.alice.OpenIssue("Greet", "", "fsd")
	expect("installation.created issues.opened issues.labeled")

	s.hub.HoldWebhooks()
	s.alice.Close(1)
	s.alice.Reopen(1)
	expect("")
	s.hub.ReleaseWebhooks(slices.Reverse)
	expect("issues.reopened issues.closed")

	s.hub.FilterWebhooks(func(w standin.Webhook) int { return map[string]int{"created": 2}[w.Action] })
	s.alice.EditComment(s.alice.Comment(1, "One."), "Two.")
	expect("issue_comment.created issue_comment.created")
	s.hub.FilterWebhooks(nil)

	s.alice.Commit("work", "Fix #1", standin.Files{"b.txt": "b\n"})
	s.alice.Merge(s.alice.OpenPull("work", "main", "Work", ""), "rebase")
	expect("push pull_request.opened pull_request.closed push issues.closed")

	in.Select(s.repo, false)
	s.alice.Reopen(1)
	expect("installation_repositories.removed")
}

func TestCIWaitsForAReadyPullIntoTheDefaultBranch(t *testing.T) {
	s := newSite(t, conform.Start(t))
	s.alice.Commit("parent", "Begin", standin.Files{"b.txt": "b\n"})
	s.alice.ForcePush("child", "parent", "Go on", standin.Files{"c.txt": "c\n"})
	s.repo.SetCI(standin.CI{SkipDrafts: true, DefaultBaseOnly: true, Run: func(context.Context, standin.Job) standin.Result { return standin.Result{} }})
	s.repo.Configure(func(set *standin.Settings) { set.DeleteOnMerge = true })
	parent, child := s.alice.OpenPull("parent", "main", "Parent", ""), s.alice.OpenPull("child", "parent", "Child", "")
	s.alice.SetDraft(child, true)
	s.alice.Merge(parent, "squash")
	s.equal([]any{s.repo.Pull(child).BaseRef, s.repo.Head("parent"), len(s.repo.CheckRuns("child"))}, []any{"main", "", 0})

	s.alice.UpdateBranch(child)
	s.equal(s.repo.CheckRuns("child")[0].Conclusion, "skipped")
	s.alice.SetDraft(child, false)
	s.equal(s.hub.Wait(t.Context(), func() bool { return s.repo.CheckRuns("child")[1].Conclusion == "success" }), nil)
}
