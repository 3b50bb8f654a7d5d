package github

import (
	"strings"
	"testing"
)

func TestWorkflowRunsCorrectTheListOfChecks(t *testing.T) {
	run := func(id, workflow int64, event, conclusion string) workflowRun {
		status := map[bool]string{true: "queued", false: "completed"}[conclusion == ""]
		return workflowRun{ID: id, Suite: id, Workflow: workflow, Name: "CI", Event: event, Status: status, Conclusion: conclusion}
	}
	job := func(run int64, name, conclusion string) Check {
		w := checkRunJSON{Name: name, Status: "completed", Conclusion: conclusion}
		w.App.Slug, w.Suite.ID = "github-actions", run
		return w.plain()
	}
	for name, c := range map[string]struct {
		runs workflowRuns
		jobs []Check
		want string
	}{
		"a later run passes": {
			workflowRuns{run(1, 7, "pull_request", "failure"), run(2, 7, "pull_request", "success")},
			[]Check{job(1, "title", "failure"), job(2, "title", "success")}, "title passed",
		},
		"a later run skips the job that failed": {
			workflowRuns{run(1, 7, "pull_request", "failure"), run(2, 7, "pull_request", "success")},
			[]Check{job(1, "test", "failure"), job(2, "test", "skipped")}, "test failed, test passed",
		},
		"another workflow has a job of that name": {
			workflowRuns{run(1, 7, "push", "failure"), run(2, 8, "push", "success")},
			[]Check{job(1, "test", "failure"), job(2, "test", "success")}, "test failed, test passed",
		},
		"it passes for another event": {
			workflowRuns{run(1, 7, "pull_request", "failure"), run(2, 7, "push", "success")},
			[]Check{job(1, "test", "failure"), job(2, "test", "success")}, "test failed, test passed",
		},
		"a run that has no job yet cancelled it": {
			workflowRuns{run(1, 7, "push", "cancelled"), run(2, 7, "pull_request", "")},
			[]Check{job(1, "test (${{ matrix.os }})", "cancelled"), job(1, "all green", "failure")}, "CI pending",
		},
		"nothing replaced a cancelled run": {
			workflowRuns{run(1, 7, "push", "cancelled")}, []Check{job(1, "test", "cancelled")}, "test failed",
		},
		"the next job has yet to appear": {
			workflowRuns{run(1, 7, "push", "")}, []Check{job(1, "build", "success")}, "build passed, CI pending",
		},
		"the runs cannot be read": {nil, []Check{job(1, "test", "failure"), job(2, "test", "success")}, "test failed, test passed"},
	} {
		var got []string
		for _, check := range c.runs.correct(c.jobs) {
			got = append(got, check.Name+" "+string(check.State))
		}
		equal(t, name, strings.Join(got, ", "), c.want)
	}
}
