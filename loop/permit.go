package loop

import (
	"context"
	"strings"
	"time"

	"fsd/config"
	"fsd/loop/agent"
	"fsd/loop/store"
)

// permitWait is how long a request waits for a person. No answer means deny.
const permitWait = 30 * time.Minute

// mode returns the safety mode of an agent that is meant to change things.
// Plan mode holds work back until its approach is approved, and asks nothing after.
func (j *job) mode() config.Mode {
	switch mode := j.p.Settings.Mode; {
	case mode != "" && mode != config.ModePlan:
		return mode
	case mode == config.ModePlan && j.r.Machine().Mode != "" && j.r.Machine().Mode != config.ModePlan:
		return j.r.Machine().Mode
	case j.r.sandbox.Contained():
		return config.ModeYolo
	}
	return config.ModeDefault
}

// permit asks a person whether the agent may do something. Whoever answers
// first, on GitHub, in the terminal or in the console, answers for all.
func (j *job) permit(ctx context.Context, asked agent.Request) bool {
	db := j.r.db
	request := store.Request{
		Project: j.Project, Task: j.Task, Step: j.ID, Kind: asked.Kind,
		Title: j.r.Scrub(asked.Title), Detail: j.r.Scrub(asked.Detail),
	}
	// "Allow for this task" goes by the title, which holds only the start of a long command.
	if asked.Kind == "command" && !strings.HasSuffix(asked.Title, asked.Detail) {
		request.Title += " (" + Digest(asked.Detail) + ")"
	}
	if allowed, err := db.Allowed(ctx, request.Project, request.Task, request.Kind, request.Title); allowed && err == nil {
		return true
	}
	request, err := db.Ask(ctx, request)
	if err != nil {
		j.r.log.Error("cannot ask for permission", "step", j.ID, "error", err)
		return false
	}
	look := func() { _ = db.Poke(ctx, LookAt(j.Project)) } // the sweep makes up for a lost poke
	look()
	defer look()
	timeout := time.After(permitWait)
	for {
		changed := db.Changed()
		if now, err := db.Request(ctx, request.ID); err == nil && now.Answer != "" {
			j.say("notice", "permission", now.By+" answered "+now.Answer+": "+request.Title)
			return now.Answer != store.Deny
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		case <-timeout:
			if _, err := db.Answer(ctx, request.ID, store.Deny, "nobody"); err != nil {
				return false
			}
		}
	}
}
