package bot

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"fsd/bot/github"
	"fsd/config"
	"fsd/loop"
	"fsd/loop/plan"
	"fsd/loop/repo"
)

// A project is what a repository's branches say.
type project struct {
	p       loop.Project
	heads   map[string]string // of the default branch and fsd's own
	optedIn bool              // the repository has a settings file
	mistake *config.Error     // in that file
	problem string            // why no task can run
}

// files is the settings and the plans at one commit.
type files struct {
	commit   string
	settings []byte
	unread   error // why the settings could not be read
	plans    []planFile
	plansAt  string // the commit that plans were read from, which may be an older one
}

// A planFile is one plan, with its sub-plans.
type planFile struct {
	path     string
	plan     *plan.Plan            // nil if it can't be read
	err      error                 // why not
	paths    []string              // of all its files
	revision string                // a digest of them, ticks aside
	sources  map[string]repo.Entry // all that it tried to read
}

// fetch brings the mirror up to date, and reads its branches.
func (l *look) fetch(ctx context.Context) error {
	if err := l.repo.fetch(ctx); err != nil {
		return err
	}
	return l.readHeads(ctx)
}

func (l *look) readHeads(ctx context.Context) (err error) {
	l.heads, err = l.p.Mirror.Branches(ctx)
	maps.DeleteFunc(l.heads, func(name, _ string) bool {
		return name != l.info.DefaultBranch && !strings.HasPrefix(name, branchPrefix)
	})
	return err
}

// readProject reads the settings and the plans from the default branch.
func (l *look) readProject(ctx context.Context) (err error) {
	if l.p.Trunk = l.heads[l.info.DefaultBranch]; l.p.Trunk == "" {
		l.problem = "the repository has no commit on its default branch yet"
		return nil
	}
	if !l.info.HasIssues {
		l.problem = "the repository has issues turned off, and fsd keeps its tasks in them"
		return nil
	}
	if l.files.commit != l.p.Trunk {
		src, err := l.p.Mirror.Read(ctx, l.p.Trunk, config.RepoFile)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, repo.ErrTooLarge) {
			return err
		}
		l.files.commit, l.files.settings, l.files.unread = l.p.Trunk, src, err
	}
	l.optedIn = !errors.Is(l.files.unread, fs.ErrNotExist)
	if errors.Is(l.files.unread, repo.ErrTooLarge) {
		err = &config.Error{File: config.RepoFile, Msg: "the file is too large"}
	} else { // every time, as the machine's own settings can change
		l.p.Settings, err = l.runner.Machine().ForRepo(l.name(), l.files.settings)
	}
	if errors.As(err, &l.mistake) {
		l.problem = "there is a mistake in " + loop.Code(config.RepoFile)
		return nil
	}
	if err != nil {
		return err
	}
	return l.readPlans(ctx)
}

// trunkRules returns the rules of the default branch, asking GitHub once a look.
func (l *look) trunkRules(ctx context.Context) (github.Rules, error) {
	if l.rules == nil {
		rules, err := l.api.Rules(ctx, l.info.DefaultBranch)
		if err != nil {
			return rules, err
		}
		// Classic protection does not say that it is strict.
		rules.Strict = rules.Strict || rules.Partial && time.Since(l.behind) < time.Hour
		l.rules = &rules
	}
	return *l.rules, nil
}

// readPlans finds the plans on the default branch. Even where they aren't synced, no agent may change them.
func (l *look) readPlans(ctx context.Context) error {
	if l.files.plansAt != l.p.Trunk {
		paths := l.p.Settings.Plans
		if len(paths) == 0 {
			paths = slices.DeleteFunc([]string{l.p.FindDoc(ctx, "PLAN.md", l.p.Docs...)}, func(p string) bool { return p == "" })
		}
		var found []planFile
		for _, name := range paths {
			if anyCase := l.p.FindDoc(ctx, path.Base(name), path.Dir(name)); anyCase != "" {
				name = anyCase
			}
			found = append(found, l.loadPlan(ctx, name))
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		l.files.plans, l.files.plansAt = found, l.p.Trunk
		l.unpair()
	}
	for _, f := range l.files.plans {
		l.p.Plans = append(l.p.Plans, f.paths...)
	}
	return nil
}

// loadPlan parses a plan, unless its files are as they were.
func (l *look) loadPlan(ctx context.Context, name string) planFile {
	stat := func(file string) repo.Entry {
		e, _ := l.p.Mirror.Stat(ctx, l.p.Trunk, file) // reading it says what is wrong
		return e
	}
	for _, old := range l.files.plans {
		same := old.path == name && old.err == nil
		for file, was := range old.sources {
			same = same && stat(file) == was
		}
		if same {
			return old
		}
	}
	f := planFile{path: name, sources: map[string]repo.Entry{}}
	var digests []string
	f.plan, f.err = plan.Load(name, func(file string) ([]byte, error) {
		f.sources[file] = stat(file)
		src, err := l.p.Mirror.Read(ctx, l.p.Trunk, file)
		if err == nil {
			f.paths, digests = append(f.paths, file), append(digests, l.p.PlanDigest(ctx, file))
		}
		return src, err
	})
	if errors.Is(f.err, fs.ErrNotExist) {
		f.plan, f.err = &plan.Plan{Notes: []string{"The file does not exist."}}, nil
	}
	f.revision = loop.Digest(name, digests)
	return f
}
