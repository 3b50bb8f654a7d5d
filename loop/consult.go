package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"fsd/config"
	"fsd/loop/agent"
	"fsd/loop/sandbox"
	"fsd/loop/store"
)

// A Consult is a question for an agent, in a clone that is thrown away.
type Consult struct {
	Role   config.Role
	Title  string // what people see it as
	Commit string // to look at; empty means the project's trunk
	// System follows the project's skills, instructions and documents.
	System, Prompt string
	Schema         *jsonschema.Schema `json:",omitzero"` // nil for free text
	// Engine and Effort, if set, override the role's.
	Engine, Effort string `json:",omitzero"`
	// Runs lets the agent run commands, under the project's safety mode. Otherwise it only reads.
	Runs bool `json:",omitzero"`
	// Fresh, if set, keeps the conversation for the next consultation under the same key.
	// Session resumes it, with Fresh as the prompt where that can't be done.
	Session, Fresh string `json:",omitzero"`
}

// A Reply is what a consulted agent said.
type Reply struct {
	Text    string          `json:",omitzero"`
	JSON    json.RawMessage `json:",omitzero"` // fits the schema; nil if it gave nothing that does
	Problem string          `json:",omitzero"` // why JSON is nil
	Session string          `json:",omitzero"`
}

// Consult puts a question once, under the log of the given key. Like a look,
// it does not wait: the reply is nil until a later call with the same key. The
// error is a *Failure if the call has failed for good or, with a Cause, for now.
func (r *Runner) Consult(ctx context.Context, p Project, key string, q Consult) (*Reply, error) {
	c, err := r.open(ctx, p, Task{Key: key, Title: q.Title})
	if err != nil {
		return nil, err
	}
	switch s, _ := c.last(c.renewed, ofKind(KindConsult)); {
	case s.Active():
		return nil, nil
	case s.finished():
		return s.Out.Reply, nil
	}
	c.suffer(ofKind(KindConsult))
	switch failed := cmp.Or(c.facts.Failed, capped(p.Settings.Budget, c.used)); {
	case failed != "":
		return nil, &Failure{Message: failed}
	case c.facts.Postponed != "":
		return nil, errors.Join(&c.hold, r.db.PokeAt(ctx, LookAt(p.ID), c.hold.Until))
	}
	in := c.input("")
	in.Consult = &q
	return nil, c.start(ctx, KindConsult, "", in)
}

// Converse is [Runner.Consult] for a person who is waiting: it makes the call
// here and now, each time. Its transcript streams to the key's log.
func (r *Runner) Converse(ctx context.Context, p Project, key string, q Consult) (*Reply, error) {
	b := p.Settings.Budget
	in := Input{Project: p, Title: q.Title, Consult: &q, Allowance: store.Spend{Cost: b.Task, Unpriced: b.TaskTokens}}
	step, _, err := r.db.AddStep(ctx, store.Step{
		Project: p.ID, Task: key, Kind: KindConsult, Key: fmt.Sprint("turn ", time.Now().UnixNano()),
		State: store.Queued, Input: encode(in),
	}, nil)
	if err != nil {
		return nil, err
	}
	j := &job{r: r, conversing: true}
	out, err := j.run(ctx, step.ID, 0)
	switch {
	case out.Failure != nil:
		return nil, out.Failure
	case err != nil || out.Reply == nil:
		return nil, errors.Join(cmp.Or(err, context.Canceled), r.db.CancelStep(context.WithoutCancel(ctx), step.ID))
	}
	return out.Reply, nil
}

func (j *job) consult(ctx context.Context) (Result, error) {
	q := j.In.Consult
	system, _, err := j.page(ctx).render("project")
	if err != nil {
		return Result{}, err
	}
	choice := j.p.Settings.Roles[q.Role]
	if q.Engine != "" {
		choice = config.Choice{Engine: q.Engine}
	}
	choice.Effort = cmp.Or(q.Effort, choice.Effort)
	j.p.Settings.Roles = maps.Collect(maps.All(j.p.Settings.Roles)) // a copy that is never nil
	j.p.Settings.Roles[q.Role] = choice
	call := agent.Call{Role: q.Role, System: system + "\n\n" + q.System, Prompt: q.Prompt, Schema: q.Schema, Session: q.Session, Fresh: q.Fresh}
	answer, err := j.read(ctx, cmp.Or(q.Commit, j.p.Trunk), call, q.Runs)
	if err != nil {
		return Result{}, err
	}
	reply := &Reply{Text: j.r.Scrub(answer.Text), Problem: answer.Problem, Session: answer.Session}
	if answer.JSON != nil {
		reply.JSON = j.r.scrubJSON(answer.JSON)
	}
	return Result{Reply: reply}, nil
}

// read calls an agent in a clone that is thrown away, so it changes nothing whatever it does.
func (j *job) read(ctx context.Context, commit string, call agent.Call, runs bool) (called, error) {
	w, err := j.checkout(ctx, commit)
	if err != nil {
		return called{}, err
	}
	defer j.discard(w)
	if j.conversing {
		j.r.makeSpare(j.p.Mirror, commit)
	}
	b := brief{Call: call}
	b.Mode = config.ModePlan
	if runs && j.p.Settings.Mode != config.ModePlan {
		b.Mode = j.mode()
		b.before = func(ctx context.Context, box *sandbox.Box) error {
			_, err := j.furnish(ctx, box, commit)
			return err
		}
		if err := j.warm(ctx, w); err != nil {
			return called{}, err
		}
	}
	if call.Fresh != "" {
		w.spec.Home = j.r.homeOf(j.Project, j.Task)
		if err := os.MkdirAll(w.spec.Home, 0o700); err != nil {
			return called{}, err
		}
	}
	return j.call(ctx, w, b)
}
