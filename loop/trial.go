package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"fsd/config"
	"fsd/loop/sandbox"
)

// What the gate is run for.
const (
	TestHead    Purpose = "head"
	TestBase    Purpose = "base"    // is the base red too?
	TestProof   Purpose = "proof"   // do the change's tests fail without it?
	TestLanding Purpose = "landing" // the merge, on the base as it stands
	TestAhead   Purpose = "ahead"   // the merge, on the base as it soon may
	TestWhole   Purpose = "whole"   // a commit, whatever changed
)

// A Trial is one run of the gate. Its first five fields are a recipe that gives
// the same passes on any machine.
type Trial struct {
	Purpose Purpose
	Commit  string
	Footing string   `json:",omitzero"` // what the change is measured from
	Onto    string   `json:",omitzero"` // the base to merge Commit into first
	Found   []string `json:",omitzero"` // the tester's commands

	Key   string // the same for trials that must give the same verdict
	Tree  string // that is on trial
	Empty bool   `json:",omitzero"` // there is nothing to run

	passes []pass
}

// A pass is some commands, run on a clean checkout. A change to the gate makes two: the old gate and the new.
type pass struct {
	Tree     string
	Commands []string
}

// newTrial works out what a recipe runs.
func newTrial(ctx context.Context, p Project, t Trial) (*Trial, error) {
	mirror := p.Mirror
	merged, err := Merge{Ours: t.Commit, Theirs: t.Onto}.run(ctx, mirror)
	if err != nil {
		return nil, err
	}
	t.Tree, t.passes = merged.Tree, nil
	var changed []string
	if t.Footing != "" {
		if changed, err = changedPaths(ctx, p, t.Footing, t.Tree); err != nil {
			return nil, err
		}
	}
	old := gateAt(ctx, p, p.Trunk, p.Settings.Test, t.Found)
	var redefined []string
	switch t.Purpose {
	case TestBase:
		t.Tree, err = mirror.Tree(ctx, t.Footing)
	case TestProof:
		tests := slices.DeleteFunc(slices.Clone(changed), func(path string) bool { return !isTest(path) })
		if len(tests) == 0 || len(tests) == len(changed) {
			old = gate{}
		} else {
			t.Tree, err = mirror.Restore(ctx, t.Footing, t.Commit, tests...)
		}
	case TestHead, TestLanding, TestAhead:
		redefined = old.redefined(filesAt(ctx, p, t.Footing), filesAt(ctx, p, t.Tree))
		t.addNewGate(ctx, p, old, changed, len(redefined) > 0)
	}
	if err != nil {
		return nil, err
	}
	if commands := old.applying(changed); len(commands) > 0 {
		tree, err := old.impose(ctx, p, t.Tree, redefined)
		if err != nil {
			return nil, err
		}
		t.passes = slices.Insert(t.passes, 0, pass{tree, commands})
	}
	t.Empty = len(t.passes) == 0
	return &t, t.name(ctx, p)
}

// addNewGate adds the pass that a change to the gate, or a first gate, calls for.
func (t *Trial) addNewGate(ctx context.Context, p Project, old gate, changed []string, redefined bool) {
	configured := p.Settings.Test
	if slices.Contains(changed, config.RepoFile) {
		// Settings with a mistake in them define no gate, and a person must approve them anyway.
		if settings, err := config.Default().ForRepo("", filesAt(ctx, p, t.Tree)(config.RepoFile)); err == nil {
			configured = settings.Test
		}
	}
	commands := gateAt(ctx, p, t.Tree, configured, t.Found).applying(changed)
	if !redefined {
		known := commandsOf(old.commands)
		before := commandsOf(gateAt(ctx, p, t.Footing, p.Settings.Test, t.Found).commands)
		commands = slices.DeleteFunc(commands, func(c string) bool {
			return slices.Contains(known, c) || len(known) > 0 && slices.Contains(before, c)
		})
	}
	if len(commands) > 0 {
		t.passes = append(t.passes, pass{t.Tree, commands})
	}
}

// name sets the key. The plans' box marks are left out of it, so that a tick doesn't undo a green result.
func (t *Trial) name(ctx context.Context, p Project) error {
	s := p.Settings
	parts := []any{s.Setup, s.Services, s.Env, s.Image}
	for _, pass := range t.passes {
		plans := map[string][]byte{}
		for _, path := range p.Plans {
			if file, ok := p.planFile(ctx, pass.Tree, path); ok {
				plans[file.Name], parts = nil, append(parts, file.Name, file.Mode, file.blank)
			}
		}
		var err error
		if pass.Tree, err = p.Mirror.Edit(ctx, pass.Tree, plans); err != nil {
			return err
		}
		parts = append(parts, pass)
	}
	t.Key = "test " + Digest(parts...)
	return nil
}

func changedPaths(ctx context.Context, p Project, from, to string) ([]string, error) {
	changes, err := p.Mirror.Changes(ctx, from, to)
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths, err
}

// A GateResult is what fsd saw when it ran the gate. It ends at the first command that failed.
type GateResult struct{ Runs []Run }

// A Run is one command and how it ended.
type Run struct {
	Command string
	Passed  bool
	Took    time.Duration
	Output  string `json:",omitzero"` // an excerpt, kept only if it failed
}

// Passed reports whether every command did.
func (g GateResult) Passed() bool { return g.Failed() == nil }

// Failed returns the run that failed, or nil.
func (g GateResult) Failed() *Run {
	if i := slices.IndexFunc(g.Runs, func(r Run) bool { return !r.Passed }); i >= 0 {
		return &g.Runs[i]
	}
	return nil
}

// test runs the gate, with no route to any model.
func (j *job) test(ctx context.Context) (Result, error) {
	trial, err := newTrial(ctx, j.p, *j.In.Trial)
	if err != nil {
		return Result{}, err
	}
	result := new(GateResult)
	for _, pass := range trial.passes {
		runs, err := j.pass(ctx, trial.Commit, pass)
		if err != nil {
			return Result{}, err
		}
		if result.Runs = append(result.Runs, runs...); !result.Passed() {
			break
		}
	}
	return Result{Gate: result}, nil
}

func (j *job) pass(ctx context.Context, commit string, pass pass) ([]Run, error) {
	tree, err := j.p.Mirror.Tree(ctx, commit)
	if err == nil && tree != pass.Tree {
		commit, err = scratch(ctx, j.p, pass.Tree, commit)
	}
	if err != nil {
		return nil, err
	}
	w, err := j.checkout(ctx, commit)
	if err != nil {
		return nil, err
	}
	defer j.discard(w)
	if err := j.warm(ctx, w); err != nil {
		return nil, err
	}
	box, leave, err := j.enter(ctx, w.spec)
	if err != nil {
		return nil, err
	}
	defer leave()
	failed, err := j.furnish(ctx, box, commit)
	if err != nil {
		return nil, err
	}
	if failed != nil {
		return []Run{*failed}, nil
	}
	return j.shell(ctx, box, pass.Commands)
}

// shell runs commands in a box until one fails, within the time limit for tests.
func (j *job) shell(ctx context.Context, box *sandbox.Box, commands []string) ([]Run, error) {
	limit := j.p.Settings.Budget.TestTimeout
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var runs []Run
	for _, command := range commands {
		j.say("tool", command, "")
		output, began := newExcerpt(), time.Now()
		err := box.Run(limited, sandbox.Cmd{Args: []string{"sh", "-c", command}, Env: []string{"CI=true"}, Stdout: output, Stderr: output})
		var exit *sandbox.ExitError
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil && limited.Err() != nil:
			fmt.Fprintf(output, "\nfsd ended the command at its time limit of %s.\n", limit)
		case errors.As(err, &exit):
			fmt.Fprintf(output, "\nexit status %d\n", exit.Code)
		case err != nil:
			return nil, err
		}
		j.say("output", command, output.String())
		run := Run{Command: command, Passed: err == nil, Took: time.Since(began)}
		if !run.Passed {
			run.Output = j.r.Scrub(output.String())
			return append(runs, run), nil
		}
		runs = append(runs, run)
	}
	return runs, nil
}
