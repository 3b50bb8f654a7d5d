package standin

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
)

// A CI stands in for a GitHub Actions workflow with one job. It runs on each
// new head of the default branch and of an open pull request.
type CI struct {
	Name string // of its check; the default is "ci"
	// Run decides the job's end, on a goroutine of its own. The check is in
	// progress until it returns, which it must once ctx ends.
	Run func(ctx context.Context, job Job) Result
	// SkipDrafts reports "skipped" on a draft, and runs once it is marked ready.
	SkipDrafts bool
	// DefaultBaseOnly ignores pull requests into other branches. Retargeting one
	// does not start it; the next push does.
	DefaultBaseOnly bool
	// FiltersPaths ignores a commit that changes no file, as a filter on a push does.
	FiltersPaths bool
}

// A Job is one run of a [CI].
type Job struct {
	Repo           *Repo
	Commit, Branch string
	Pull           int // 0 on the default branch
}

// File returns a file of the job's commit, or "" if there is none.
func (j Job) File(path string) string { return j.Repo.File(j.Commit, path) }

// A Result is how a [Job] ends. The zero value is a success.
type Result struct {
	Conclusion  string // "success", "failure", "cancelled", …
	Log         string
	Annotations []Annotation
}

// SetCI replaces the repository's workflows. It starts none.
func (r *Repo) SetCI(workflows ...CI) {
	defer r.s.change()()
	r.ci = workflows
}

// RunCI starts the workflows afresh on a branch's head.
func (r *Repo) RunCI(branch string) {
	defer r.s.change()()
	is := first(r.pulls, func(is *issue) bool { return is.open() && is.pull.from(branch) })
	r.startCI(branch, r.resolve(branch), is, false)
}

// startCI runs the workflows for a pull request, or a push if is is nil. When
// a draft was just readied, only those that skipped it run.
func (r *Repo) startCI(branch, sha string, is *issue, readied bool) {
	for _, ci := range r.ci {
		job, in := Job{Repo: r, Commit: sha, Branch: branch}, checkReport{Name: cmp.Or(ci.Name, "ci"), SHA: sha, Status: "in_progress"}
		if is != nil {
			job.Pull = is.number
		}
		switch {
		case r.s.ctx.Err() != nil, readied && !ci.SkipDrafts, ci.FiltersPaths && r.changesNothing(sha):
		case is != nil && ci.DefaultBaseOnly && is.pull.baseRef != r.settings.DefaultBranch:
		case is != nil && ci.SkipDrafts && is.pull.draft:
			in.Conclusion = "skipped"
			r.report(r.s.actions, nil, in)
		default:
			run := r.report(r.s.actions, nil, in)
			r.s.work.Go(func() {
				result := ci.Run(r.s.ctx, job)
				defer r.s.change()()
				in.Conclusion, in.Output.Annotations = cmp.Or(result.Conclusion, "success"), result.Annotations
				var log strings.Builder
				for line := range strings.Lines(result.Log) {
					log.WriteString(r.s.now().Format("2006-01-02T15:04:05.0000000Z ") + line)
				}
				run.log = log.String()
				r.report(r.s.actions, run, in)
			})
		}
	}
}

func (r *Repo) changesNothing(sha string) bool {
	c := r.commit(sha)
	return len(c.ParentHashes) == 1 && r.commit(c.ParentHashes[0].String()).TreeHash == c.TreeHash
}

// listWorkflowRuns lists the runs on one commit. Each has one job, and shares its id.
func (c *call) listWorkflowRuns() (any, error) {
	r := c.repo
	jobs := where(r.checks[c.query.Get("head_sha")], func(run *checkRun) bool { return run.app == c.s.actions })
	slices.Reverse(jobs)
	return obj{"total_count": len(jobs), "workflow_runs": page(c, jobs, func(job *checkRun) obj {
		api := fmt.Sprintf("%s/actions/runs/%d", r.api(), job.id)
		return obj{
			"id": job.id, "node_id": nodeID("WFR", job.id), "run_number": job.id, "check_suite_id": job.suite(),
			"workflow_id": crc32.ChecksumIEEE([]byte(job.Name)), "name": job.Name, "display_title": job.Name, "path": ".github/workflows/" + job.Name + ".yml",
			"event": "pull_request", "status": job.Status, "conclusion": orNull(job.Conclusion), "created_at": job.started, "updated_at": job.started,
			"head_sha": job.SHA, "head_branch": nil, "head_commit": nil, "repository": r.json(), "head_repository": r.json(), "pull_requests": []obj{},
			"url": api, "html_url": fmt.Sprintf("%s/actions/runs/%d", r.web(), job.id),
		}.links(api, "jobs logs check_suite cancel rerun artifacts workflow")
	})}, nil
}

// job returns the job in the call's path, which shares its check run's id, or nil.
func (c *call) job() *checkRun {
	if run := c.repo.runs[c.id("job_id")]; run != nil && run.app == c.s.actions {
		return run
	}
	return nil
}

func (c *call) getJob() (any, error) {
	run := c.job()
	if run == nil {
		return nil, errNotFound
	}
	o := run.json()
	return o.with(obj{
		"run_id": run.id, "run_url": o["url"], "check_run_url": o["url"], "workflow_name": run.Name, "created_at": run.started, "labels": []string{},
		"head_branch": nil, "runner_id": nil, "runner_name": nil, "runner_group_id": nil, "runner_group_name": nil,
	}), nil
}

func (c *call) getJobLog() (any, error) {
	run := c.job()
	if run == nil || run.Conclusion == "" {
		return nil, errNotFound
	}
	secret := rand.Text()
	c.s.logs[secret] = run.log
	c.header.Set("Location", fmt.Sprintf("%s/-/logs?secret=%s", c.s.URL, secret))
	return nil, nil
}
