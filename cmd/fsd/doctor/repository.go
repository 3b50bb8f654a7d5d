package doctor

import (
	"context"
	"strings"
	"sync"

	"fsd/bot"
	"fsd/bot/github"
	"fsd/config"
	"fsd/loop"
)

func (d *doctor) repositories(b *bot.Bot, self github.Self) {
	all, err := b.Survey(d.ctx, config.Machine{Allow: d.Repos}.Allows)
	if err != nil {
		d.tell(Failure, "repositories", "%v", err)
	} else if len(all) == 0 {
		d.tell(Failure, "repositories", "there is none to try\nchoose some at %s, and see that the `allow` setting and any names given here match them", self.InstallationsURL)
	}
	// The bot's store is a throwaway one, so this runs only the gates that are asked for below.
	ctx, stop := context.WithCancel(d.ctx)
	var working sync.WaitGroup
	working.Go(func() { defer stop(); _ = b.Store().Work(ctx, b.Runner().Queues()) })
	defer working.Wait()
	defer stop()

	for _, s := range all {
		name := s.Info.Owner + "/" + s.Info.Name
		switch {
		case s.Err != nil:
			d.tell(Failure, name, "%v\ncheck the App's permissions, and that git can reach %s", s.Err, s.Info.CloneURL)
		case s.Problem != "":
			d.tell(Failure, name, "%s\nno task runs until a push to %s mends that", s.Problem, s.Info.DefaultBranch)
		default:
			d.settings(name, s)
			d.plans(name, s)
			d.gate(ctx, b, name, s.Project)
			d.rules(name, s)
		}
	}
}

func (d *doctor) settings(name string, s bot.Survey) {
	if !s.Info.HasIssues {
		d.tell(Failure, name, "issues are turned off\nturn them on at %s/settings", s.Info.URL)
	}
	if s.OptedIn {
		d.tell(OK, name, "%s has no mistake", config.RepoFile)
	} else {
		d.tell(Note, name, "only the label `fsd` starts work here\nadd %s, even empty, for plan sync and schedules", config.RepoFile)
	}
	for _, note := range s.Project.Settings.Notes {
		d.tell(Note, name, "%s", note)
	}
}

func (d *doctor) plans(name string, s bot.Survey) {
	if len(s.Plans) == 0 && s.OptedIn {
		d.tell(Note, name, "there is no PLAN.md\n`fsd create-plan` writes one")
	}
	for _, p := range s.Plans {
		switch {
		case p.Err != nil:
			d.tell(Failure, name, "%s cannot be read: %v\n`fsd tasks` in a clone shows when it is mended", p.Path, p.Err)
		case len(p.Notes) > 0:
			d.tell(Note, name, "%s has %s\n%s", p.Path, loop.Count(p.Tasks, "task"), strings.Join(p.Notes, "\n"))
		default:
			d.tell(OK, name, "%s has %s", p.Path, loop.Count(p.Tasks, "task"))
		}
	}
}

func (d *doctor) gate(ctx context.Context, b *bot.Bot, name string, p loop.Project) {
	commands := strings.Join(p.Gate(ctx), "; ")
	switch {
	case commands == "":
		d.tell(Note, name, "no test command was found, so an agent will look for one\nset `test` in %s", config.RepoFile)
		return
	case d.Quick || !d.boxWorks || p.Settings.Test.CI:
		d.tell(OK, name, "the gate, which was not run, is %s", commands)
		return
	}
	switch result, err := runGate(ctx, b, p); {
	case err != nil:
		d.tell(Failure, name, "the gate could not be run: %v", err)
	case result != nil && !result.Passed():
		run := result.Failed()
		d.tell(Failure, name, "the gate fails in the sandbox, at %s:\n%s\nmend the default branch, or set `setup` and `test` in %s",
			run.Command, loop.Clip(strings.TrimSpace(run.Output), 1500), config.RepoFile)
	default:
		d.tell(OK, name, "the gate passes in the sandbox: %s", commands)
	}
}

// runGate runs the gate on the default branch, as it would be run for a task.
func runGate(ctx context.Context, b *bot.Bot, p loop.Project) (*loop.GateResult, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*p.Settings.Budget.TestTimeout) // setup and the gate have limits of their own
	defer cancel()
	for {
		changed := b.Store().Changed()
		if verdict, result, err := b.Runner().Test(ctx, p, "doctor", p.Trunk); err != nil || verdict != loop.Pending {
			return result, err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (d *doctor) rules(name string, s bot.Survey) {
	rules, branch := s.Rules, s.Info.DefaultBranch
	if len(rules.Allowed(s.Info.MergeMethods)) == 0 {
		d.tell(Failure, name, "the rules of %s allow none of the repository's merge methods\nallow one in both at %s/settings", branch, s.Info.URL)
		return
	}
	var limits []string
	for _, limit := range []struct {
		applies bool
		text    string
	}{
		{rules.Approvals > 0 || rules.CodeOwners, "a merge needs approving reviews, which /approve is not: approve with GitHub's own review"},
		{rules.SignedCommits, "commits must be signed, and fsd's are not: sign each branch yourself before you approve it"},
		{rules.Restricted, "only some may update it, and fsd bypasses no rule: merge by hand"},
		{rules.ResolvedThreads, "review threads must be resolved: resolve the reviewer's too"},
		{rules.Partial, "fsd can read only part of its classic protection, and learns the rest when it merges"},
	} {
		if limit.applies {
			limits = append(limits, limit.text)
		}
	}
	if len(limits) > 0 {
		d.tell(Note, name, "%s has rules that need a person\n%s", branch, strings.Join(limits, "\n"))
	} else {
		d.tell(OK, name, "the rules of %s let fsd merge what you approve", branch)
	}
}
