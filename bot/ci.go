package bot

import (
	"context"
	"path"
	"regexp"
	"slices"
	"time"

	"fsd/bot/github"
	"fsd/loop"
)

// The checks that fsd posts.
const (
	checkTest   = "fsd/test"
	checkReview = "fsd/review"
)

// ciGrace is how long a repository that seems to have CI gets to start it.
const ciGrace = 2 * time.Minute

// maxEmpty is how many empty commits in a row are looked behind, at a request each.
const maxEmpty = 10

// checks is where the repository's own checks stand on a pull request's head.
type checks struct {
	commit string
	all    []github.Check // fsd's too

	starting  bool     // none has reported, and one soon should
	running   []string // by name
	missing   []string // those that must pass and have not reported, which is never green
	failed    []string
	inherited []string // those that fail on the base too
	vital     bool     // one of the inherited must pass
}

// judgeChecks sorts the checks on the task's published head, and tells the loop of a failure that is the task's own.
func (l *look) judgeChecks(ctx context.Context, t *task) error {
	c := checks{commit: t.checks.commit, all: t.checks.all}
	defer func() { t.checks = c }()
	if t.work.CI = nil; c.commit == "" || l.problem != "" {
		return nil
	}
	theirs := l.theirs(c.all)
	due := time.Unix(t.Pushed, 0).Add(ciGrace)
	skipped, err := l.notRunAgain(ctx, c.commit, theirs, due)
	if err != nil {
		return err
	}
	theirs = append(theirs, skipped...)
	for _, check := range theirs {
		if check.State == github.Pending || check.Conclusion == "action_required" {
			c.running = append(c.running, check.Name)
		} else if check.State == github.Failed {
			if err := l.judgeFailure(ctx, t, &c, check); err != nil {
				return err
			}
		}
	}
	if t.target != l.info.DefaultBranch {
		return nil // most CI runs only for the default branch
	}
	rules, err := l.trunkRules(ctx)
	if err != nil {
		return err
	}
	for _, need := range rules.RequiredChecks {
		c.vital = c.vital || slices.Contains(c.inherited, need.Name)
		reported := slices.ContainsFunc(theirs, func(x github.Check) bool { return x.Name == need.Name && (need.AppID == 0 || need.AppID == x.AppID) })
		if !reported && need.Name != checkTest && need.Name != checkReview {
			c.missing = append(c.missing, need.Name)
		}
	}
	if l.p.Settings.Test.CI {
		c.vital = len(c.inherited) > 0
		if len(c.missing) == 0 && !slices.ContainsFunc(theirs, func(x github.Check) bool { return x.Conclusion != "skipped" }) {
			c.missing = []string{"CI"}
		}
	}
	if len(theirs) > 0 || time.Now().After(due) {
		return nil
	}
	if c.starting = len(c.missing) > 0 || l.workflowsSay(ctx, runsOnPulls); !c.starting {
		onBase, err := l.baseChecks(ctx, l.p.Trunk)
		if c.starting = len(onBase) > 0; !c.starting {
			return err
		}
	}
	return l.pokeAt(ctx, due)
}

// notRunAgain returns the checks that failed before some empty commits and have not reported since, which
// a workflow that filters pushes by path never will. They are pending while they may yet start.
func (l *look) notRunAgain(ctx context.Context, head string, reported []github.Check, due time.Time) (checks []github.Check, err error) {
	mayStart := time.Now().Before(due) || slices.ContainsFunc(reported, func(c github.Check) bool { return c.State == github.Pending })
	for range maxEmpty {
		commit, err := l.p.Mirror.Commit(ctx, head)
		if err != nil || len(commit.Parents) != 1 {
			return checks, err
		}
		head = commit.Parents[0]
		if tree, err := l.p.Mirror.Tree(ctx, head); err != nil || tree != commit.Tree {
			return checks, err
		}
		before, err := l.baseChecks(ctx, head)
		if err != nil {
			return nil, err
		}
		for _, check := range before {
			if check.State != github.Failed || check.Conclusion == "cancelled" || slices.ContainsFunc(reported, func(c github.Check) bool { return c.Name == check.Name }) {
				continue
			}
			if mayStart {
				check.State = github.Pending
			}
			checks = append(checks, check)
		}
		reported = slices.Concat(reported, before)
	}
	return checks, nil
}

func (l *look) judgeFailure(ctx context.Context, t *task, c *checks, check github.Check) error {
	onBase, err := l.baseChecks(ctx, t.work.Base)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(onBase, func(x github.Check) bool { return x.Name == check.Name && x.State == github.Failed }) {
		c.inherited = append(c.inherited, check.Name)
		return nil
	}
	if c.failed = append(c.failed, check.Name); t.work.CI != nil {
		return nil
	}
	log, known := l.logs[check.ID]
	if !known {
		if log, err = l.api.FailureLog(ctx, check); err != nil {
			return err
		}
		log = l.runner.Scrub(loop.Excerpt(log))
		l.logs[check.ID] = log
	}
	t.work.CI = &loop.CIFailure{Name: check.Name, Log: log}
	return nil
}

// theirs returns the checks that are not fsd's.
func (l *look) theirs(all []github.Check) []github.Check {
	return slices.DeleteFunc(slices.Clone(all), func(c github.Check) bool { return c.AppID == l.self.ID })
}

// baseChecks returns the repository's own checks on a base, asking GitHub once a look.
func (l *look) baseChecks(ctx context.Context, commit string) ([]github.Check, error) {
	if _, known := l.onBase[commit]; !known {
		all, err := l.api.Checks(ctx, commit)
		if err != nil {
			return nil, err
		}
		l.onBase = with(l.onBase, commit, l.theirs(all))
	}
	return l.onBase[commit], nil
}

var (
	runsOnPulls = regexp.MustCompile(`(?m)^[^#\n]*\bpull_request\b|^"?on"?: *\[? *push\b`)
	skipsDrafts = regexp.MustCompile(`(?m)^[^#\n]*(pull_request\.draft|ready_for_review)`)
)

// workflowsSay reports whether any of the default branch's workflows matches.
func (l *look) workflowsSay(ctx context.Context, re *regexp.Regexp) bool {
	dir := path.Clean(workflowsFolder)
	entries, _ := l.p.Mirror.List(ctx, l.p.Trunk, dir) // there need be none
	for _, e := range entries {
		if src, err := l.p.Mirror.Read(ctx, l.p.Trunk, path.Join(dir, e.Name)); err == nil && re.Match(src) {
			return true
		}
	}
	return false
}

// unsettled reports whether CI has yet to pass, as far as it can be expected to run.
func (c checks) unsettled() bool { return c.starting || len(c.running)+len(c.failed) > 0 }

// waiting says what the checks are waiting for, if anything.
func (c checks) waiting() string {
	switch names := slices.Concat(c.running, c.missing); {
	case len(names) > 0:
		return "it is waiting for " + inert(loop.List(names, 3)) + " to pass"
	case c.starting:
		return "it is waiting for the repository's own checks to start"
	}
	return ""
}

// postChecks posts fsd's verdicts on the task's head, unless they are there.
func (l *look) postChecks(ctx context.Context, t *task, verdicts ...github.NewCheck) error {
	for _, v := range verdicts {
		v.SHA, v.ExternalID = t.state.Head, loop.Digest(v.Name, v.Passed, v.Neutral)
		if slices.ContainsFunc(t.checks.all, func(c github.Check) bool { return c.AppID == l.self.ID && c.ExternalID == v.ExternalID }) {
			continue
		}
		posted, err := l.api.PostCheck(ctx, v)
		if err != nil {
			return err
		}
		t.checks.all = append(t.checks.all, posted)
	}
	return nil
}
