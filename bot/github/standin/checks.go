package standin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

type checkRun struct {
	checkReport
	repo               *Repo
	id                 int64
	app                *App
	annotations        []Annotation
	started, completed time.Time
	log                string // of a job
}

// suite returns the id of the run's check suite. An App has one on a commit,
// but each run of a workflow has its own.
func (run *checkRun) suite() int64 { return pick(run.app == run.repo.s.actions, run.id, run.app.ID) }

// A checkReport is what an App says of a check run.
type checkReport struct {
	Name, Status, Conclusion string
	SHA                      string `json:"head_sha"`
	ExternalID               string `json:"external_id"`
	Output                   struct {
		Title, Summary, Text string
		Annotations          []Annotation
	}
}

// An Annotation is a check's remark on a line.
type Annotation struct {
	Path    string `json:"path"`
	Line    int    `json:"start_line"`
	Level   string `json:"annotation_level"` // the default is "failure"
	Message string `json:"message"`
}

// report makes or updates a check run.
func (r *Repo) report(app *App, run *checkRun, in checkReport) *checkRun {
	now, isNew := r.s.now(), run == nil
	if isNew {
		run = &checkRun{repo: r, id: r.s.newID(), app: app, started: now}
		r.runs[run.id], r.checks[in.SHA] = run, append(r.checks[in.SHA], run)
	}
	in.Status = pick(in.Conclusion != "", "completed", cmp.Or(in.Status, "queued"))
	run.annotations, in.Output.Annotations = append(run.annotations, in.Output.Annotations...), nil
	run.checkReport, run.completed = in, pick(in.Conclusion != "", now, time.Time{})
	payload := func() obj { return obj{"check_run": run.json()} }
	if isNew {
		r.emit(app.bot, "check_run", "created", payload)
	}
	if in.Conclusion != "" {
		r.emit(app.bot, "check_run", "completed", payload)
	}
	return run
}

func (c *call) putCheckRun() (any, error) {
	var in checkReport
	run := c.repo.runs[c.id("check_run_id")]
	if run != nil {
		in = run.checkReport
	}
	err, out := c.decode(&in), &in.Output
	switch {
	case c.app == nil || run != nil && run.app != c.app:
		return nil, refuse(403, "You must authenticate via the GitHub App that the check run is for.")
	case run == nil && c.params["check_run_id"] != "":
		return nil, errNotFound
	case err != nil:
		return nil, err
	case c.repo.commit(in.SHA) == nil:
		return nil, refuse(422, "No commit found for SHA: %s", in.SHA)
	case in.Status == "completed" && in.Conclusion == "",
		!slices.Contains(strings.Split(",success,failure,neutral,skipped,cancelled,timed_out,action_required", ","), in.Conclusion):
		return nil, invalid("conclusion", "%q is not a conclusion", in.Conclusion)
	case len(out.Annotations) > 50:
		return nil, invalid("annotations", "No more than 50 annotations are allowed in a request")
	}
	if err := cmp.Or(filled("name", in.Name, maxBody), within("summary", out.Summary, maxSummary), within("text", out.Text, maxSummary)); err != nil {
		return nil, err
	}
	return c.repo.report(c.app, run, in).json(), nil
}

func (run *checkRun) json() obj {
	r := run.repo
	api, web := fmt.Sprintf("%s/check-runs/%d", r.api(), run.id), fmt.Sprintf("%s/runs/%d", r.web(), run.id)
	return obj{
		"id": run.id, "node_id": nodeID("CR", run.id), "name": run.Name, "head_sha": run.SHA, "external_id": run.ExternalID,
		"status": run.Status, "conclusion": orNull(run.Conclusion), "started_at": run.started, "completed_at": orNull(run.completed),
		"url": api, "html_url": web, "details_url": web, "app": run.app.json(), "check_suite": obj{"id": run.suite()}, "pull_requests": []obj{},
		"output": obj{
			"title": orNull(run.Output.Title), "summary": orNull(run.Output.Summary), "text": orNull(run.Output.Text),
			"annotations_count": len(run.annotations), "annotations_url": api + "/annotations",
		},
	}
}

// latest returns the last item for each key, oldest first.
func latest[T any](items []T, key func(T) string) []T {
	last := map[string]int{}
	for i, item := range items {
		last[key(item)] = i
	}
	var out []T
	for i, item := range items {
		if last[key(item)] == i {
			out = append(out, item)
		}
	}
	return out
}

// latestRuns keeps the last run of each name in each suite, and so those of a workflow's earlier runs too.
func (r *Repo) latestRuns(sha string) []*checkRun {
	return latest(r.checks[sha], func(run *checkRun) string { return fmt.Sprint(run.suite(), "/", run.Name) })
}

func (r *Repo) latestStatuses(sha string) []*status {
	return latest(r.statuses[sha], func(st *status) string { return st.Context })
}

// checkStates returns "success", "failure" or "pending" for each check on a commit.
func (r *Repo) checkStates(sha string) map[string]string {
	states := map[string]string{}
	for _, st := range r.statuses[sha] {
		states[st.Context] = pick(st.State == "error", "failure", st.State)
	}
	for _, run := range r.checks[sha] {
		states[run.Name] = cmp.Or(map[string]string{"": "pending", "success": "success", "neutral": "success", "skipped": "success"}[run.Conclusion], "failure")
	}
	return states
}

func (c *call) getCheckRun() (any, error) {
	if run := c.repo.runs[c.id("check_run_id")]; run != nil {
		return run.json(), nil
	}
	return nil, errNotFound
}

func (c *call) listCheckRuns() (any, error) {
	sha, err := c.target(c.params["ref"])
	name := c.query.Get("check_name")
	runs := where(pick(c.query.Get("filter") == "all", c.repo.checks[sha], c.repo.latestRuns(sha)), func(run *checkRun) bool { return name == "" || run.Name == name })
	slices.Reverse(runs)
	return obj{"total_count": len(runs), "check_runs": page(c, runs, (*checkRun).json)}, err
}

func (c *call) listAnnotations() (any, error) {
	run := c.repo.runs[c.id("check_run_id")]
	if run == nil {
		return nil, errNotFound
	}
	return page(c, run.annotations, func(a Annotation) obj {
		return obj{
			"path": a.Path, "start_line": a.Line, "end_line": a.Line, "annotation_level": cmp.Or(a.Level, "failure"), "message": a.Message,
			"blob_href": c.repo.web() + "/blob/" + run.SHA + "/" + escapePath(a.Path), "start_column": nil, "end_column": nil, "title": nil, "raw_details": nil,
		}
	}), nil
}

// A status is a commit status, the older kind of check.
type status struct {
	State, Context, Description string
	URL                         string `json:"target_url"`

	id int64
	by *user
	at time.Time
}

func (r *Repo) statusJSON(st *status) obj {
	return obj{
		"id": st.id, "node_id": nodeID("SC", st.id), "url": fmt.Sprintf("%s/statuses/%d", r.api(), st.id), "avatar_url": nil, "creator": st.by.json(),
		"state": st.State, "context": st.Context, "description": orNull(st.Description), "target_url": orNull(st.URL), "created_at": st.at, "updated_at": st.at,
	}
}

func (c *call) createStatus() (any, error) {
	r, st := c.repo, &status{Context: "default", id: c.s.newID(), by: c.user, at: c.s.now()}
	sha, err := c.target(c.params["sha"])
	if err := cmp.Or(err, c.decode(st), within("description", st.Description, 140)); err != nil {
		return nil, err
	}
	if !slices.Contains([]string{"success", "pending", "failure", "error"}, st.State) {
		return nil, invalid("state", "%q is not a state", st.State)
	}
	r.statuses[sha] = append(r.statuses[sha], st)
	r.emit(c.user, "status", "", func() obj {
		return r.statusJSON(st).with(obj{"sha": sha, "name": r.fullName(), "commit": r.commitJSON(r.commit(sha)), "branches": []obj{}})
	})
	return r.statusJSON(st), nil
}

func (c *call) listStatuses() (any, error) {
	sha, err := c.target(c.params["ref"])
	newest := slices.Clone(c.repo.statuses[sha])
	slices.Reverse(newest)
	return page(c, newest, c.repo.statusJSON), err
}

func (c *call) getCombinedStatus() (any, error) {
	r := c.repo
	sha, err := c.target(c.params["ref"])
	statuses := r.latestStatuses(sha)
	states, state := each(statuses, func(st *status) string { return st.State }), "success"
	if slices.Contains(states, "failure") || slices.Contains(states, "error") {
		state = "failure"
	} else if len(states) == 0 || slices.Contains(states, "pending") {
		state = "pending"
	}
	return obj{
		"state": state, "sha": sha, "total_count": len(statuses), "statuses": page(c, statuses, r.statusJSON),
		"repository": r.json(), "commit_url": r.api() + "/commits/" + sha, "url": r.api() + "/commits/" + sha + "/status",
	}, err
}
