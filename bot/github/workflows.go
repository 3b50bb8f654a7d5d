package github

import (
	"context"
	"net/http"
	"net/url"
	"slices"
)

// A workflowRun is one run of a workflow. Its jobs are the check runs of its suite.
type workflowRun struct {
	ID                              int64
	Workflow                        int64 `json:"workflow_id"`
	Suite                           int64 `json:"check_suite_id"`
	Name, Event, Status, Conclusion string
	URL                             string `json:"html_url"`
}

// workflowRuns are those on one commit.
type workflowRuns []workflowRun

// workflowRuns lists none if the App may not read them.
func (r *Repo) workflowRuns(ctx context.Context, sha string) (workflowRuns, error) {
	q := r.at("/actions/runs?head_sha=%s", url.QueryEscape(sha))
	q.field = "workflow_runs"
	runs, err := list(ctx, r.s, q, same[workflowRun])
	return runs, ignore(err, http.StatusForbidden, http.StatusNotFound)
}

// correct mends two faults in GitHub's list of check runs. It keeps the jobs of
// a workflow's earlier runs, as its filter works within each suite
// (lewagon/wait-on-check-action#156). And it lacks a job that is waiting for
// another, so a run that is not over can seem to have passed.
func (runs workflowRuns) correct(listed []Check) []Check {
	checks := slices.DeleteFunc(slices.Clone(listed), func(c Check) bool { return runs.supersede(c, listed) })
	for _, run := range runs {
		shown := slices.ContainsFunc(checks, func(c Check) bool { return c.suite == run.Suite && c.State == Pending })
		if run.Status != "completed" && !shown {
			checks = append(checks, Check{ID: run.ID, Name: run.Name, State: Pending, URL: run.URL})
		}
	}
	return checks
}

// supersede reports whether another run of a job's workflow speaks for it. Any
// that ran does for a cancelled run. Otherwise it takes the same job, run later
// for the same event: a push and a pull request test different trees.
func (runs workflowRuns) supersede(job Check, listed []Check) bool {
	i := slices.IndexFunc(runs, func(run workflowRun) bool { return run.Suite == job.suite })
	if i < 0 || !job.ofActions() {
		return false
	}
	own := runs[i]
	return slices.ContainsFunc(runs, func(other workflowRun) bool {
		if other.Workflow != own.Workflow || other.Conclusion == "cancelled" || other.Conclusion == "skipped" {
			return false
		}
		if own.Conclusion == "cancelled" || job.Conclusion == "cancelled" && other.ID > own.ID {
			return true
		}
		return other.ID > own.ID && other.Event == own.Event && slices.ContainsFunc(listed, func(c Check) bool {
			return c.suite == other.Suite && c.Name == job.Name && c.Conclusion != "skipped"
		})
	})
}
