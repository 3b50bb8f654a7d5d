package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"fsd/config"
	"fsd/loop/agent"
	"fsd/loop/sandbox"
	"fsd/loop/store"
)

// A brief is one call to an agent, and what to do in its sandbox around it.
type brief struct {
	agent.Call
	// resumes names the engine that Call.Session belongs to.
	resumes string
	// before runs in the box ahead of the agent, and during beside it.
	before func(context.Context, *sandbox.Box) error
	during func(context.Context, *sandbox.Box)
}

// called is what came of a call. Heard lists the console messages that reached the agent.
type called struct {
	agent.Result
	heard []string
}

// call is the one place that starts an agent. It returns a *Failure if the
// call could not be made or did not end well.
func (j *job) call(ctx context.Context, w *workspace, b brief) (called, error) {
	go detector() // compiles its rules while the agent works
	player, err := j.cast(ctx, b.Role)
	if err != nil {
		return called{}, err
	}
	allowance, err := j.reserve(ctx)
	if err != nil {
		return called{}, err
	}
	spec := w.spec
	if err := player.Prepare(&spec); err != nil {
		return called{}, j.explain(ctx, player, err, agent.Usage{})
	}
	box, leave, err := j.enter(ctx, spec)
	if err != nil {
		return called{}, err
	}
	defer leave()
	if b.before != nil {
		if err := b.before(ctx, box); err != nil {
			return called{}, err
		}
	}

	if b.resumes != "" && b.resumes != player.Engine {
		b.Session, b.Prompt = "", cmp.Or(b.Fresh, b.Prompt)
	}
	limits := j.p.Settings.Budget
	b.Task, b.Timeout, b.Silence = j.In.Title, limits.CallTimeout, limits.Silence
	b.MaxCost, b.MaxTokens = allowance.Cost, allowance.Unpriced
	b.Ask = j.permit
	m := &meter{job: j, player: player}
	b.Emit = func(e agent.Event) {
		if e.Usage != nil {
			m.record(ctx, *e.Usage)
		} else {
			j.say(e.Kind, e.Title, e.Text)
		}
	}
	j.say("prompt", fmt.Sprintf("%s on %s %s", b.Role, player.Engine, player.Model), b.Prompt)

	var beside sync.WaitGroup
	var sent []string
	live, end := context.WithCancel(ctx)
	if b.during != nil {
		say := make(chan string)
		b.Say = say
		beside.Go(func() { b.during(live, box) })
		beside.Go(func() { sent = j.relay(live, say) })
	}
	result, err := player.Run(ctx, box, b.Call)
	end()
	beside.Wait()
	m.record(ctx, result.Usage)
	if err != nil && ctx.Err() == nil {
		err = j.explain(ctx, player, err, result.Usage)
	}
	return called{result, sent[:min(len(sent), result.Heard)]}, err
}

// relay hands the running developer what is typed for its task in the console.
// It returns the ids of the messages that the engine took, in order.
func (j *job) relay(ctx context.Context, say chan<- string) (sent []string) {
	every(ctx, watchEvery, func() {
		messages, _ := j.r.db.Messages(ctx, j.Project) // a message that is missed is the next round
		for _, m := range messages {
			fb := asFeedback(m)
			if m.Task != j.Task || m.Kind != MessageSay || j.In.Work.has(fb.ID) || slices.Contains(sent, fb.ID) {
				continue
			}
			select {
			case say <- m.Text:
				sent = append(sent, fb.ID)
				j.say("prompt", "a correction", m.Text)
			case <-ctx.Done():
			}
		}
	})
	return sent
}

// An EnginePause is an engine that no call is made to for now.
type EnginePause struct {
	Engine string
	Since  time.Time
	Failure
}

// PausePrefix begins the key of the store's note, under no project, that holds an [EnginePause].
const PausePrefix = "engine/"

// honours reports whether a pause is still in force. A restart lifts it, since the owner may have mended its cause.
func (r *Runner) honours(p EnginePause) bool {
	return time.Now().Before(p.Until) && !p.Since.Before(r.started)
}

// Pauses returns the pauses that are in force, by the engine's name.
func (r *Runner) Pauses(ctx context.Context) (pauses []EnginePause, err error) {
	notes, err := r.db.List(ctx, "", PausePrefix)
	for _, key := range slices.Sorted(maps.Keys(notes)) {
		var pause EnginePause
		if err := json.Unmarshal(notes[key], &pause); err != nil {
			return nil, err
		}
		if r.honours(pause) {
			pauses = append(pauses, pause)
		}
	}
	return pauses, err
}

// cast picks who plays a role, passing over engines that are paused.
func (j *job) cast(ctx context.Context, role config.Role) (agent.Player, error) {
	team := j.r.Team()
	player, err := team.Cast(role, j.p.Settings.Roles)
	if err != nil {
		return player, err
	}
	var first *Failure
	for tried := map[string]bool{}; !tried[player.Engine]; {
		tried[player.Engine] = true
		var pause EnginePause
		if _, err := j.r.db.Get(ctx, "", PausePrefix+player.Engine, &pause); err != nil {
			return player, err
		}
		if !j.r.honours(pause) {
			return player, nil
		}
		first = cmp.Or(first, &pause.Failure)
		next, ok := team.Fallback(player)
		if !ok || pause.Cause != CauseQuota {
			break
		}
		player = next
	}
	return player, first
}

// explain turns an engine's failure into what it means for the task.
func (j *job) explain(ctx context.Context, player agent.Player, err error, used agent.Usage) error {
	var failed *agent.Failure
	if !errors.As(err, &failed) {
		return err
	}
	f, now := Failure{Message: failed.Message}, time.Now()
	switch failed.Kind {
	case agent.Network:
		f.Cause, f.Until = CauseNetwork, now.Add(5*time.Minute)
	case agent.Budget:
		if used.Input+used.Output > 0 || used.Cost > 0 {
			f.Cause = CauseAllowance // the next look finds whether any is left
		}
	case agent.Login:
		f.Cause, f.Until = CauseLogin, now.Add(10*time.Minute)
	case agent.Quota:
		f.Cause, f.Until = CauseQuota, failed.Until
		f.Message = fmt.Sprintf("the quota of %s is used up until %s", player.Engine, f.Until.UTC().Format("Jan 2 15:04 MST"))
	}
	if f.Cause != CauseLogin && f.Cause != CauseQuota {
		return &f
	}
	f.Message = j.r.Scrub(f.Message)
	j.r.alert(f.Message)
	if err := j.r.db.Put(ctx, "", PausePrefix+player.Engine, EnginePause{player.Engine, now, f}); err != nil {
		return err
	}
	if _, ok := j.r.Team().Fallback(player); ok && f.Cause == CauseQuota {
		f.Until = time.Time{}
	}
	return &f
}

// A meter records a call's spend as it grows, so that a crash forgets none of it.
type meter struct {
	*job
	player agent.Player
	sofar  store.Spend
}

func (m *meter) record(ctx context.Context, u agent.Usage) {
	total := store.Spend{Cost: u.Cost, Tokens: u.Tokens()}
	if !u.Priced {
		total.Cost, total.Unpriced = 0, total.Tokens
	}
	delta := store.Spend{Cost: total.Cost - m.sofar.Cost, Tokens: total.Tokens - m.sofar.Tokens, Unpriced: total.Unpriced - m.sofar.Unpriced}
	err := m.r.db.Meter(context.WithoutCancel(ctx), m.ID, store.Meter{
		Engine: m.player.Engine, Model: m.player.Model, Delta: delta, Context: u.Context, Window: u.Window,
	})
	if err != nil {
		m.r.log.Error("cannot record spend", "step", m.ID, "error", err)
		return
	}
	m.sofar = total
}
