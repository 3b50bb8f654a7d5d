package standin_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"

	"go.yaml.in/yaml/v4"

	"fsd/bot/github/standin"
	"fsd/bot/github/standin/conform"
)

// A site is a repository that Alice maintains, and to which Oscar is an outsider.
type site struct {
	testing.TB
	hub          *standin.Server
	repo         *standin.Repo
	alice, oscar standin.Actor
}

func newSite(tb testing.TB, hub *standin.Server) site {
	repo, err := hub.CreateRepo("acme/site", standin.Files{"docs/a.txt": "a\n"})
	if err != nil {
		tb.Fatal(err)
	}
	return site{tb, hub, repo, repo.AddUser("alice", standin.Write), repo.As("oscar")}
}

type answer struct {
	http.Header
	body string
}

// get returns the part of the answer's JSON at a path such as "0.user.login".
func (a answer) get(path string) string {
	part := json.RawMessage(a.body)
	for key := range strings.SplitSeq(path, ".") {
		var (
			object = map[string]json.RawMessage{}
			list   []json.RawMessage
		)
		if json.Unmarshal(part, &list) != nil && json.Unmarshal(part, &object) != nil {
			return ""
		}
		for i, item := range list {
			object[fmt.Sprint(i)] = item
		}
		part = object[key]
	}
	return strings.Trim(string(part), `"`)
}

// ask sends a request such as `POST issues {"title":"A"}`. A path without a
// first slash is the repository's. Headers follow as names and values.
func (s site) ask(token string, status int, request string, headers ...string) answer {
	s.Helper()
	parts := append(strings.SplitN(request, " ", 3), "")
	if !strings.HasPrefix(parts[1], "/") {
		parts[1] = "/repos/acme/site/" + parts[1]
	}
	req, err := http.NewRequestWithContext(s.Context(), parts[0], s.hub.URL+parts[1], strings.NewReader(parts[2]))
	if err != nil {
		s.Fatal(err)
	}
	req.Header.Set("Authorization", "token "+token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != status {
		s.Errorf("%.80s: got %d, want %d: %.200s (%v)", request, resp.StatusCode, status, body, err)
	}
	return answer{resp.Header, string(body)}
}

func (s site) equal(got, want any) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheDefaultAppIsThatOfAppYML(t *testing.T) {
	s := newSite(t, conform.Start(t))
	var want struct {
		Permissions map[string]string `yaml:"default_permissions"`
		Events      []string          `yaml:"default_events"`
	}
	text, err := os.ReadFile("../../../app.yml")
	if err != nil {
		t.Fatal(err)
	}
	s.equal(yaml.Unmarshal(text, &want), nil)
	got := s.hub.AddApp(standin.AppConfig{}).Config()
	s.equal([]any{got.Permissions, got.Events}, []any{want.Permissions, want.Events})
}

func TestAMaintainerWorksOverREST(t *testing.T) {
	s := newSite(t, conform.Start(t))
	s.hub.AddApp(standin.AppConfig{}).Install("acme")
	ask := func(status int, request string, headers ...string) answer {
		t.Helper()
		return s.ask(s.alice.Token, status, request, headers...)
	}
	s.equal(ask(200, "GET /api/v3/user").get("login"), "alice")
	ask(201, `POST labels {"name":"bug","color":"ff0000"}`)
	ask(201, `POST issues {"title":"Greet","labels":[{"name":"BUG"}]}`)
	s.equal(ask(200, `POST issues/1/labels ["fsd"]`).get("1.name"), "fsd")
	ask(200, `PUT issues/1/labels {"labels":["fsd"]}`)
	s.equal([]string{ask(200, "GET issues/1/labels").get("0.name"), ask(200, "GET labels").get("0.color")}, []string{"fsd", "ff0000"})
	comment := "issues/comments/" + ask(201, `POST issues/1/comments {"body":"Soon."}`).get("id")
	ask(204, "DELETE "+comment+"/reactions/"+ask(201, "POST "+comment+`/reactions {"content":"+1"}`).get("id"))
	s.equal([]string{ask(200, "GET "+comment).get("reactions.total_count"), ask(200, "GET issues/comments").get("0.body")}, []string{"0", "Soon."})
	ask(201, `POST issues/1/reactions {"content":"eyes"}`)
	s.equal(ask(200, "GET issues/1/reactions").get("0.content"), "eyes")

	base := ask(200, "GET branches/main").get("commit.sha")
	ask(201, `POST git/refs {"ref":"refs/heads/x/y","sha":"`+base+`"}`)
	s.equal(ask(200, "GET contents").get("0.type"), "dir")
	put := fmt.Sprintf(`PUT contents/docs/a.txt {"message":"Say b","branch":"x/y","content":%q`, base64.StdEncoding.EncodeToString([]byte("b\n")))
	ask(422, put+"}")
	ask(409, put+`,"sha":"`+base+`"}`)
	blob := ask(200, put+`,"sha":"`+ask(200, "GET contents/docs/a.txt").get("sha")+`"}`).get("content.sha")
	ask(201, `PUT contents/new%20file {"message":"Add","branch":"x/y","content":""}`)
	s.equal(ask(200, "GET contents/docs/a.txt?ref=x/y", "Accept", "application/vnd.github.raw").body, "b\n")
	ask(422, `PATCH git/refs/heads/x/y {"sha":"`+base+`"}`)

	head := ask(201, `POST pulls {"title":"Greet","head":"acme:x/y","base":"main","body":"Fixes #1"}`).get("head.sha")
	files := ask(200, "GET pulls/2/files")
	s.equal([]string{files.get("0.patch"), files.get("1.filename"), files.get("1.status")}, []string{`@@ -1 +1 @@\n-a\n+b`, "new file", "added"})
	s.equal(strings.HasPrefix(ask(200, "GET pulls/2", "Accept", "application/vnd.github.diff").body, "diff --git a/docs/a.txt"), true)
	s.equal(ask(200, "GET pulls/2/commits").get("0.commit.message"), "Say b")
	s.equal([]string{ask(200, "GET commits?sha=x/y").get("0.sha"), ask(200, "GET commits/x/y").get("files.0.filename")}, []string{head, "new file"})
	thread := ask(201, `POST pulls/2/comments {"body":"Why?","path":"docs/a.txt","line":1,"side":"LEFT","commit_id":"`+head+`"}`).get("id")
	ask(201, `POST pulls/2/comments {"body":"All of it.","path":"new file","subject_type":"file","commit_id":"`+head+`"}`)
	s.equal(ask(200, "GET pulls/comments/"+thread).get("diff_hunk"), `@@ -1 +1 @@\n-a`)
	ask(201, "POST statuses/"+head+` {"state":"success"}`)
	s.equal([]string{ask(200, "GET commits/x/y/status").get("state"), ask(200, "GET commits/x/y/statuses").get("0.context")}, []string{"success", "default"})
	ask(404, "GET pulls/2/merge")
	ask(200, "PUT pulls/2/merge")
	ask(204, "GET pulls/2/merge")
	s.equal([]string{ask(200, "GET issues?state=closed").get("1.state_reason"), ask(200, "GET pulls/2").get("additions")}, []string{"completed", "1"})
	ask(200, "GET issues/1/timeline")
	ask(200, "GET issues/2/timeline")
	ask(204, "DELETE git/refs/heads/x/y")
	ask(201, `POST git/refs {"ref":"refs/heads/x","sha":"`+base+`"}`)
	s.equal(ask(200, "GET branches").get("1.name"), "x")
	ask(200, `DELETE contents/docs/a.txt {"message":"Drop","sha":"`+blob+`"}`)
	ask(404, "GET contents/docs")
	s.equal(s.hub.FlushWebhooks(t.Context()), nil)
}

func TestRefusals(t *testing.T) {
	s := newSite(t, conform.Start(t))
	s.alice.OpenIssue("Greet", "")
	comment := s.alice.Comment(1, "Mine.")
	s.alice.Commit("work", "Work", standin.Files{"b.txt": "b\n"})
	s.alice.OpenPull("work", "main", "Work", "")
	s.repo.Configure(func(set *standin.Settings) { set.MergeMethods = []string{"squash"} })
	alice, oscar := s.alice.Token, s.oscar.Token
	for _, c := range []struct {
		token          string
		status         int
		request, words string
	}{
		{"wrong", 401, "GET issues", "Bad credentials"},
		{"", 401, `POST issues {"title":"A"}`, "Requires authentication"},
		{alice, 401, "GET /app", ""},
		{oscar, 403, `POST issues/1/labels {"labels":["fsd"]}`, "triage"},
		{oscar, 403, `PATCH issues/1 {"state":"closed"}`, ""},
		{oscar, 403, fmt.Sprintf(`PATCH issues/comments/%d {"body":"/approve"}`, comment), ""},
		{oscar, 403, "PUT pulls/2/merge", ""},
		{alice, 403, `POST check-runs {"name":"fsd/test","head_sha":"x"}`, "GitHub App"},
		{alice, 404, "GET pulls/1", ""},
		{alice, 405, "PUT pulls/2/merge", "Merge commits are not allowed"},
		{alice, 422, `POST issues {"title":"` + strings.Repeat("x", 257) + `"}`, "too long"},
		{alice, 422, `POST issues/1/comments {"body":"` + strings.Repeat("x", 65537) + `"}`, "too long"},
		{alice, 422, `POST issues/1/labels {"labels":["` + strings.Repeat("x", 51) + `"]}`, "too long"},
		{alice, 422, `POST pulls {"title":"A","head":"main","base":"work"}`, "No commits between"},
		{alice, 422, `POST pulls/2/reviews {"event":"APPROVE"}`, "your own"},
		{oscar, 422, `POST pulls/2/reviews {"event":"COMMENT","comments":[{"path":"b.txt","line":2,"body":"A"}]}`, "Line could not be resolved"},
		{alice, 422, `PUT contents/.git/config {"message":"A","content":""}`, "malformed"},
		{alice, 422, `POST git/refs {"ref":"refs/heads/../x","sha":"` + s.repo.Head("main") + `"}`, "refname"},
		{alice, 422, "DELETE git/refs/heads/main", "current branch"},
	} {
		if got := s.ask(c.token, c.status, c.request).body; !strings.Contains(got, c.words) {
			t.Errorf("%.60s: got %s, want %q in it", c.request, got, c.words)
		}
	}
	s.equal(s.hub.Counts().Writes, 0)
	s.equal(s.ask(oscar, 201, `POST issues {"title":"Mine","labels":["fsd"]}`).get("labels"), "[]")
	s.equal(s.oscar.Try(func(a standin.Actor) { a.Commit("main", "Mine", standin.Files{"c": ""}) }) != nil, true)
	s.repo.Configure(func(set *standin.Settings) { set.Private = true })
	s.ask(oscar, 404, "GET issues")
}

func TestPagesETagsAndQuota(t *testing.T) {
	hub, err := standin.Start(standin.Options{RateLimit: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer hub.Close()
	s := newSite(t, hub)
	for range 3 {
		s.alice.OpenIssue("Greet", "")
	}
	const list = "GET issues?per_page=2"
	page := s.ask(s.alice.Token, 200, list)
	next := fmt.Sprintf("/repositories/%d/issues?page=2&per_page=2", s.repo.ID)
	s.equal(strings.HasPrefix(page.Get("Link"), "<"+hub.URL+next+`>; rel="next"`), true)
	s.equal(s.ask(s.alice.Token, 304, list, "If-None-Match", page.Get("ETag")).Get("X-RateLimit-Remaining"), "1")
	s.ask(s.oscar.Token, 200, list, "If-None-Match", page.Get("ETag"))
	s.equal(s.ask(s.alice.Token, 200, "GET "+next).get("0.number"), "1")
	s.equal(s.ask(s.alice.Token, 403, list).Get("X-RateLimit-Remaining"), "0")
	s.equal(hub.Counts(), standin.Counts{Requests: 5, Counted: 4})
}

func TestPagesShowTextAsText(t *testing.T) {
	s := newSite(t, conform.Start(t))
	s.alice.Commit("work", "Work", standin.Files{"b.txt": "<i>diff\n"})
	n := s.alice.OpenPull("work", "main", "<i>title", "<i>body")
	s.oscar.Comment(n, "<i>comment")
	s.oscar.Review(n, "COMMENT", "<i>review", standin.Inline{Path: "b.txt", Line: 1, Body: "<i>inline"})
	page := s.ask("", 200, "GET "+strings.TrimPrefix(s.repo.Pull(n).URL, s.hub.URL)).body
	for word := range strings.FieldsSeq("title body comment review inline diff") {
		s.equal([]bool{strings.Contains(page, "&lt;i&gt;"+word), strings.Contains(page, "<i>")}, []bool{true, false})
	}
	s.equal(strings.Contains(s.ask("", 200, "GET /acme/site").body, s.repo.Pull(n).URL), true)
	s.equal(s.ask("", 200, "GET /acme/site/blob/main/docs/a.txt").body, "a\n")
	s.ask("", 404, "GET /acme/site/issues/9")
}

func TestMergesAtOnceAllLand(t *testing.T) {
	s := newSite(t, conform.Start(t))
	var wg sync.WaitGroup
	for i := range 9 {
		wg.Go(func() {
			name := fmt.Sprint("work", i)
			s.alice.Commit(name, "Work", standin.Files{name: name})
			n := s.alice.OpenPull(name, "main", name, "")
			s.ask(s.alice.Token, 200, fmt.Sprint("GET pulls/", n))
			s.alice.Merge(n, []string{"merge", "squash", "rebase"}[i%3])
		})
	}
	wg.Wait()
	for _, p := range s.repo.Pulls() {
		s.equal([]any{p.Merged, s.repo.File("main", p.HeadRef)}, []any{true, p.HeadRef})
	}
}

// BenchmarkREST works among 100 repositories, in one with 10,000 issues and a
// thread of 1,000 comments.
func BenchmarkREST(b *testing.B) {
	hub, err := standin.Start(standin.Options{RateLimit: 1 << 30})
	if err != nil {
		b.Fatal(err)
	}
	defer hub.Close()
	for i := range 99 {
		if _, err := hub.CreateRepo(fmt.Sprint("acme/r", i), standin.Files{"a": "a"}); err != nil {
			b.Fatal(err)
		}
	}
	s := newSite(b, hub)
	for i := range 10000 {
		if s.alice.OpenIssue("Greet", "Say hello."); i < 1000 {
			s.alice.Comment(1, "More.")
		}
	}
	s.alice.Commit("work", "Work", standin.Files{"b.txt": "b\n"})
	s.alice.OpenPull("work", "main", "Work", "")
	for name, request := range map[string]string{
		"issue": "GET issues/5000", "pull": "GET pulls/10001", "edit": `PATCH issues/2 {"body":"Again."}`,
		"100 issues": "GET issues?sort=updated&per_page=100", "100 comments": "GET issues/1/comments?per_page=100&page=10",
	} {
		b.Run(name, func(b *testing.B) {
			s.TB = b
			for b.Loop() {
				s.ask(s.alice.Token, 200, request)
			}
		})
	}
}
