package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"
)

// A CheckState is where a check stands.
type CheckState string

// The states of a check. Neutral and skipped runs pass, as they do for GitHub.
const (
	Pending CheckState = "pending"
	Passed  CheckState = "passed"
	Failed  CheckState = "failed"
)

// A Check is a check run or a commit status.
type Check struct {
	ID      int64
	Name    string
	State   CheckState
	Summary string
	URL     string

	// A commit status has none of these.
	AppID      int64
	AppSlug    string
	Conclusion string // GitHub's word: "skipped", "cancelled", "timed_out", …
	ExternalID string
	Title      string

	suite int64
}

// ofActions reports whether the check is a job of GitHub Actions.
func (c Check) ofActions() bool { return c.AppSlug == "github-actions" }

type checkRunJSON struct {
	ID                       int64
	Name, Status, Conclusion string
	ExternalID               string `json:"external_id"`
	URL                      string `json:"html_url"`
	Output                   struct{ Title, Summary string }
	Suite                    struct{ ID int64 } `json:"check_suite"`
	App                      struct {
		ID   int64
		Slug string
	}
}

func (w checkRunJSON) plain() Check {
	state := Failed
	switch {
	case w.Status != "completed":
		state = Pending
	case w.Conclusion == "success", w.Conclusion == "neutral", w.Conclusion == "skipped":
		state = Passed
	}
	return Check{
		ID: w.ID, Name: w.Name, State: state, Summary: w.Output.Summary, URL: w.URL,
		AppID: w.App.ID, AppSlug: w.App.Slug, Conclusion: w.Conclusion, ExternalID: w.ExternalID, Title: w.Output.Title,
		suite: w.Suite.ID,
	}
}

type statusJSON struct {
	ID                          int64
	Context, State, Description string
	URL                         string `json:"target_url"`
}

func (w statusJSON) plain() Check {
	state := cmp.Or(map[string]CheckState{"success": Passed, "pending": Pending}[w.State], Failed)
	return Check{ID: w.ID, Name: w.Context, State: state, Summary: w.Description, URL: w.URL}
}

// Checks lists the latest report of each check on a commit: check runs, then
// statuses. A required check that has yet to report is not among them.
func (r *Repo) Checks(ctx context.Context, sha string) ([]Check, error) {
	var runs, statuses []Check
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() (err error) {
		q := r.at("/commits/%s/check-runs", url.PathEscape(sha))
		q.field = "check_runs"
		if runs, err = list(ctx, r.s, q, checkRunJSON.plain); err != nil || !slices.ContainsFunc(runs, Check.ofActions) {
			return err
		}
		workflows, err := r.workflowRuns(ctx, sha)
		runs = workflows.correct(runs)
		return err
	})
	g.Go(func() (err error) {
		q := r.at("/commits/%s/status", url.PathEscape(sha))
		q.field = "statuses"
		statuses, err = list(ctx, r.s, q, statusJSON.plain)
		return err
	})
	if err := g.Wait(); err != nil {
		return nil, err
	}
	return append(runs, statuses...), nil
}

// A NewCheck is the result of a check on the commit SHA.
type NewCheck struct {
	Name, SHA      string
	Passed         bool
	Neutral        bool // neither passed nor failed, as when there was nothing to run
	Title, Summary string
	ExternalID     string // comes back in [Check]
}

// PostCheck posts a completed check run. It replaces any of the same name.
func (r *Repo) PostCheck(ctx context.Context, c NewCheck) (Check, error) {
	conclusion := "failure"
	if c.Neutral {
		conclusion = "neutral"
	} else if c.Passed {
		conclusion = "success"
	}
	var w checkRunJSON
	what := fmt.Sprintf("post the check %s on %.7s: %s", c.Name, c.SHA, conclusion)
	err := r.write(ctx, what, http.MethodPost, r.at("/check-runs"), given(fields{
		"name": c.Name, "head_sha": c.SHA, "status": "completed", "conclusion": conclusion, "external_id": c.ExternalID,
		"output": fields{"title": clip(cmp.Or(c.Title, c.Name), 255, "…"), "summary": clipSummary(c.Summary)},
	}), &w)
	return w.plain(), err
}
