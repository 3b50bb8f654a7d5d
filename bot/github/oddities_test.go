package github

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestClippingKeepsMarks(t *testing.T) {
	const marks = "<!-- fsd:task 1 -->\n<!-- fsd:spend 2 -->\n"
	fits := strings.Repeat("é", maxBody-len(marks)) + marks
	equal(t, "a body at the limit is whole", clipBody(fits) == fits, true)

	body := clipBody("<!-- fsd:early -->" + fits)
	equal(t, "characters", utf8.RuneCountInString(body), maxBody)
	equal(t, "end", strings.HasSuffix(body, "é…\n\n"+marks), true)
	equal(t, "clipped twice", clipBody(body) == body, true)

	summary := clipSummary("x" + fits)
	equal(t, "summary", len(summary) <= 65535 && utf8.ValidString(summary) && strings.HasSuffix(summary, marks), true)
	equal(t, "title", clipTitle(strings.Repeat("語", 300)), strings.Repeat("語", 255)+"…")
}

const testDiff = `diff --git a/a.go b/a.go
--- a/a.go
+++ b/a.go
@@ -10,3 +10,3 @@ func f() {
 ten
-old
+++ b/looks like a header
 twelve
@@ -40 +40 @@
-old
\ No newline at end of file
+forty
--- /dev/null
+++ "b/caf\303\251 x.md"	
@@ -0,0 +1,2 @@
+one
+two
--- a/gone.go
+++ /dev/null
@@ -1 +0,0 @@
-gone
`

func TestFindingsOutsideTheDiffMoveToTheBody(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		s.on("POST ~/pulls/2/reviews", say(422, `{"message":"Unprocessable","errors":["Line could not be resolved"]}`), say(200, `{"id":5}`))
		review := must(s.repo.CreateReview(s.Context(), 2, NewReview{Commit: "abc", Body: "Mostly fine.\n\n<!-- fsd:review -->", Diff: testDiff, Findings: []Finding{
			{"a.go", 12, "A"}, {"a.go", 13, "B\nmore"}, {"a.go", 40, "C"}, {"café x.md", 2, "D"}, {"gone.go", 1, "E"}, {"", 0, "F"},
		}}))
		equal(s, "review", review.ID, 5)
		var sent [2]struct {
			Body     string
			Comments []Finding
		}
		for i := range sent {
			equal(s, "JSON", json.Unmarshal([]byte(s.seen[i].body), &sent[i]), nil)
		}
		equal(s, "inline", sent[0].Comments, []Finding{{"a.go", 12, "A"}, {"a.go", 40, "C"}, {"café x.md", 2, "D"}})
		equal(s, "body", sent[0].Body, "Mostly fine.\n\n- `a.go:13`: B\n  more\n- `gone.go:1`: E\n- F\n\n<!-- fsd:review -->")
		equal(s, "after a refusal, inline and in the body", []int{len(sent[1].Comments), strings.Count(sent[1].Body, "\n- ")}, []int{0, 6})
	})
}

func TestDraftFallback(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		refusal := func(why string) string { return `{"message":"Validation Failed","errors":[{"message":"` + why + `"}]}` }
		s.on("POST ~/pulls", say(422, refusal("Draft pull requests are not supported in this repository.")),
			say(201, `{"number":2,"merge_commit_sha":"trial"}`), say(422, refusal("A pull request already exists for o:b.")))
		p := NewPull{Title: "t", Head: "b", Base: "main", Draft: true}
		equal(s, "pull", must(s.repo.CreatePull(s.Context(), p)), Pull{Number: 2})
		equal(s, "asked for no draft", strings.Contains(s.last().body, `"draft":false`), true)
		equal(s, "a second", errors.Is(failure(s.repo.CreatePull(s.Context(), p)), ErrInvalid), true)
	})
}

func TestEnqueue(t *testing.T) {
	const pending = `{"status":"pending","details":{"uuid":"u"}}`
	scripted(t, Options{}, func(s *script) {
		enqueue := func() (bool, error) { return s.repo.Enqueue(s.Context(), 2, "abc") }
		s.on("PUT ~/pulls/2/merge-async", say(202, pending))
		s.on("GET ~/pulls/2/merge-async/u", say(200, pending), say(200, `{"status":"enqueued"}`),
			say(200, `{"status":"failed","details":{"message":"needs a review"}}`), say(200, pending))
		equal(s, "queued", must(enqueue()), true)
		err := failure(enqueue())
		equal(s, "refused later", errors.Is(err, ErrMergeRefused) && Message(err) == "needs a review", true)
		equal(s, "undecided", must(enqueue()), false)

		s.on("PUT ~/pulls/2/merge-async", say(409, pending), say(400, `{"status":"failed","details":{"message":"a draft"}}`))
		equal(s, "asked twice", must(enqueue()), false)
		err = failure(enqueue())
		equal(s, "refused at once", errors.Is(err, ErrMergeRefused) && Message(err) == "a draft", true)
	})
}

func TestRulesAreFolded(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		s.on("GET ~/rules/branches/v%2F1", say(200, `[
			{"type":"code_scanning","parameters":{"code_scanning_tools":[{}]}},
			{"type":"pull_request","parameters":{"required_approving_review_count":1,"allowed_merge_methods":["merge","rebase"]}},
			{"type":"required_status_checks","parameters":{"required_status_checks":[{"context":"ci","integration_id":3}]}},
			{"type":"required_linear_history"}, {"type":"required_signatures"}]`))
		s.on("GET ~/branches/v%2F1", say(200, `{"protection":{"enabled":true,"required_status_checks":{"enforcement_level":"everyone","contexts":["lint"]}}}`))
		want := Rules{
			PullRequired: true, Approvals: 1, SignedCommits: true, Partial: true,
			RequiredChecks: []RequiredCheck{{"ci", 3}, {"lint", 0}}, MergeMethods: []MergeMethod{Rebase},
		}
		equal(s, "rules", must(s.repo.Rules(s.Context(), "v/1")), want)
	})
}

func TestFailureLogIsBoundedAndFetchedWithoutTheToken(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		const stamp = "2026-01-02T03:04:05.1234567Z "
		s.on("GET ~/check-runs/5/annotations", say(200, `[{"path":"a.go","start_line":3,"annotation_level":"failure","message":"undefined: x"}]`))
		s.on("GET ~/actions/jobs/5/logs", say(302, "", "Location", "https://storage.test/log?sig=1"), say(410, "{}"))
		s.on("GET /log", say(200, strings.Repeat(stamp+"ok\n", 100_000)+stamp+"\x1b[31mFAIL\x1b[0m\n"+stamp+"##[error]exit 1\n"+strings.Repeat(stamp+"cleaning up\n", 2000)))
		check := Check{ID: 5, AppID: 1, AppSlug: "github-actions"}
		log := must(s.repo.FailureLog(s.Context(), check))
		equal(s, "token", s.last().Header.Get("Authorization"), "")
		if !strings.HasPrefix(log, "a.go:3: failure: undefined: x\n\nok\n") || !strings.HasSuffix(log, "ok\nFAIL\n##[error]exit 1") || len(log) > maxLog+100 {
			s.Errorf("%d bytes: %.60q … %q", len(log), log, lastLines(log, 60))
		}
		equal(s, "once the log has expired", must(s.repo.FailureLog(s.Context(), check)), "a.go:3: failure: undefined: x")
	})
}

func TestRepliesThatNeedCare(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		ctx := s.Context()
		s.on("GET ~", say(200, `{"id":99,"name":"r"}`))
		s.on("GET /repositories/42", say(200, `{"id":42,"name":"renamed","custom_properties":{"teams":["a","b"]}}`))
		equal(s, "name, once the old one is reused", must(s.repo.Info(ctx)).Name, "renamed")

		s.on("DELETE ~/issues/1/labels/a%2Fb%23c", say(404, "{}"))
		equal(s, "removing an odd, absent label", s.repo.RemoveLabel(ctx, 1, "a/b#c"), nil)

		s.on("GET ~/issues/1/dependencies/blocked_by", say(404, "{}"))
		equal(s, "no dependencies", must(s.repo.BlockedBy(ctx, 1)), nil)

		s.on("GET ~/git/ref/heads/main", say(409, `{"message":"Git Repository is empty."}`))
		equal(s, "empty repository", errors.Is(failure(s.repo.Branch(ctx, "main")), ErrNotFound), true)

		s.on("PUT ~/pulls/2/merge", say(409, `{"message":"Head branch is out of date. Review and try the merge again."}`))
		equal(s, "a lagging head has not moved", errors.Is(failure(s.repo.Merge(ctx, 2, "abc", Squash)), ErrMergeRefused), true)

		s.on("POST /graphql", say(200, `{"data":{"repository":{"issue":{"versions":{"nodes":[{"by":{"__typename":"Bot","login":"alice"}},{"by":null}]}}}}}`))
		equal(s, "edits with no first writing, by a ghost and a person's namesake", must(s.repo.History(ctx, 1)).Edits, []Edit{{}, {Editor: User{"alice[bot]", true}}})
	})
}
