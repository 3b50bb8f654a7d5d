package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"

	"fsd/config"
	"fsd/loop/agent"
	"fsd/loop/sandbox"
)

// megathinkEvery is how many cycles of a plan go by for one on the strong model.
const megathinkEvery = 4

// Work is what the developer is asked to do in one call.
type Work struct {
	Role config.Role
	// Start is the commit to start from where that is not the head: a rejected attempt.
	Start string `json:",omitzero"`
	Join  *join  `json:",omitzero"` // the merge whose conflicts it resolves
	// Onto is the parents of its commit, where that replaces commits that could not be pushed.
	Onto []string `json:",omitzero"`

	Feedback []Feedback `json:",omitzero"`
	Failed   *Run       `json:",omitzero"` // the gate's command that failed
	RedBase  bool       `json:",omitzero"`
	Review   *Review    `json:",omitzero"`
	CI       *CIFailure `json:",omitzero"`
	Rejected string     `json:",omitzero"`
	Agreed   string     `json:",omitzero"` // the approach that a person approved
	Lessons  []string   `json:",omitzero"` // what people corrected in other tasks

	Session, Engine string `json:",omitzero"` // the conversation to resume
}

func (w *Work) has(feedbackID string) bool {
	return slices.ContainsFunc(w.Feedback, func(fb Feedback) bool { return fb.ID == feedbackID })
}

// develop starts the developer, with all that it must know written into the step.
func (c *cycle) develop(ctx context.Context, why Purpose) error {
	w := &Work{Role: config.Developer, Feedback: c.feedback}
	last, resumes := c.last(0, reported)
	switch why {
	case Fix:
		if c.facts.Gate == Red {
			w.Failed, w.RedBase = c.gate.Out.Gate.Failed(), c.facts.Base == Red
		}
		if c.facts.Review == Red {
			w.Review = c.review.Out.Review
		}
	case Resolve:
		w.Join = c.join
	case Repair:
		w.CI = &CIFailure{Name: c.t.CI.Name, Log: Excerpt(c.t.CI.Log)}
	case Redo:
		if w.Rejected = c.facts.Redo; resumes && last.Out.Report.Rejected != "" {
			w.Start, w.Join = last.Out.Report.Scrap, last.In.Work.Join
		}
	}
	// A conversation near the end of its context is restarted from the summaries.
	if resumes && !(agent.Usage{Context: last.Context, Window: last.Window}).Crowded() {
		w.Session, w.Engine = last.Out.Report.Session, last.Engine
	}
	if resumes && last.In.Purpose == Sketch && why != Sketch {
		w.Agreed = last.Out.Report.Summary
	}
	var err error
	if len(c.feedback) > 0 {
		if w.Lessons, err = c.lessons(ctx); err != nil {
			return err
		}
	}
	if w.Join == nil {
		if w.Onto, err = c.onto(ctx); err != nil {
			return err
		}
	}
	if why == Build {
		if w.Role, err = c.thinker(ctx); err != nil {
			return err
		}
	}
	in := c.input(why)
	if in.Work = w; c.head == "" {
		in.Footing = c.t.Base
	}
	return c.start(ctx, KindDevelop, "", in)
}

// thinker counts a cycle of the task's plan, once, and says who develops it.
func (c *cycle) thinker(ctx context.Context) (config.Role, error) {
	if first, ok := c.last(0, func(s Step) bool { return s.In.Purpose == Build }); ok {
		return first.In.Work.Role, nil
	}
	if c.t.Plan == "" {
		return config.Developer, nil
	}
	var cycles struct {
		Count int
		Last  string
	}
	key := "cycles/" + c.t.Plan
	if _, err := c.r.db.Get(ctx, c.p.ID, key, &cycles); err != nil {
		return "", err
	}
	if cycles.Last != c.t.Key {
		cycles.Count, cycles.Last = cycles.Count+1, c.t.Key
	}
	role := config.Developer
	if cycles.Count%megathinkEvery == 0 {
		role = config.Megathinker
	}
	return role, c.r.db.Put(ctx, c.p.ID, key, cycles)
}

// lessons remembers this task's corrections, and returns those made in other
// tasks, so that the developer can tell one that people keep repeating.
func (c *cycle) lessons(ctx context.Context) ([]string, error) {
	type lesson struct{ Task, Text string }
	var all []lesson
	if _, err := c.r.db.Get(ctx, c.p.ID, "lessons", &all); err != nil {
		return nil, err
	}
	var others []string
	for _, l := range all {
		if l.Task != c.t.Key {
			others = append(others, l.Text)
		}
	}
	for _, fb := range c.feedback {
		if l := (lesson{c.t.Key, Clip(fb.Text, 300)}); !slices.Contains(all, l) && fb.ID != "reworded" {
			all = append(all, l)
		}
	}
	return others, c.r.db.Put(ctx, c.p.ID, "lessons", newest(all, 40))
}

// develop calls the developer, and commits what it leaves.
func (j *job) develop(ctx context.Context) (Result, error) {
	start, conflicts, err := j.startingPoint(ctx)
	if err != nil {
		return Result{}, err
	}
	w, err := j.checkout(ctx, start)
	if err != nil {
		return Result{}, err
	}
	defer j.discard(w)
	w.spec.Home = j.r.homeOf(j.Project, j.Task) // kept between rounds, for the conversation
	if err := errors.Join(os.MkdirAll(w.spec.Home, 0o700), j.warm(ctx, w)); err != nil {
		return Result{}, err
	}
	b, err := j.developerBrief(ctx, start, conflicts)
	if err != nil {
		return Result{}, err
	}
	answer, err := j.call(ctx, w, b)
	var failure *Failure
	if err != nil {
		// What was paid for before a quota or a budget cut the call short is kept. A crashed call's is not to be trusted.
		if !errors.As(err, &failure) || failure.Cause == "" || answer.Usage == (agent.Usage{}) || j.In.Purpose == Sketch {
			return Result{}, err
		}
	}
	report := j.readReport(answer)
	if j.In.Purpose == Sketch {
		return Result{Report: report}, nil
	}
	out, err := j.commit(ctx, w, start, conflicts, report)
	if failure != nil {
		out.Report = nil
		return out, failure
	}
	return out, err
}

// startingPoint returns the commit that the developer's clone is at, and the files in conflict there.
func (j *job) startingPoint(ctx context.Context) (commit string, conflicts []string, err error) {
	work := j.In.Work
	if work.Join == nil {
		return cmp.Or(work.Start, j.In.Head, j.In.Footing), nil, nil
	}
	merged, err := work.Join.Merge.run(ctx, j.p.Mirror)
	if err != nil || work.Start != "" {
		return work.Start, merged.Conflicts, err
	}
	commit, err = scratch(ctx, j.p, merged.Tree, work.Join.Merge.parents()...)
	return commit, merged.Conflicts, err
}

func (j *job) developerBrief(ctx context.Context, start string, conflicts []string) (brief, error) {
	work := j.In.Work
	b := brief{Call: agent.Call{Role: work.Role, Schema: reportSchema, Mode: j.mode(), Session: work.Session}, resumes: work.Engine}
	page := j.page(ctx)
	page.Conflicts = conflicts
	page.House = readHouseStyle(ctx, j.p)
	page.Gate = commandsOf(gateAt(ctx, j.p, j.p.Trunk, j.p.Settings.Test, nil).commands)
	if work.Failed != nil {
		page.Places = trace(ctx, j.p.Mirror, start, work.Failed.Output)
	}
	var err error
	if b.System, b.Fresh, err = page.render("developer"); err != nil {
		return b, err
	}
	if b.Prompt = b.Fresh; b.Session != "" {
		page.Resumed = true
		if _, b.Prompt, err = page.render("developer"); err != nil {
			return b, err
		}
	}
	if j.In.Purpose == Sketch {
		b.Mode = config.ModePlan
		return b, nil
	}
	b.before = func(ctx context.Context, box *sandbox.Box) error {
		_, err := j.furnish(ctx, box, start) // a failure is in the transcript, and may be the very task
		return err
	}
	b.during = j.showChanges
	return b, nil
}

// readReport makes sense of what the developer said, which may be nothing.
func (j *job) readReport(answer called) *Report {
	report := &Report{}
	if answer.JSON == nil || json.Unmarshal(j.r.scrubJSON(answer.JSON), &report.said) != nil {
		report.said = said{Summary: j.r.Scrub(Clip(answer.Text, 4000))}
	}
	report.Session, report.Heard = answer.Session, answer.heard
	return report
}
