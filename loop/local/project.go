package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/plan"
	"fsd/loop/repo"
)

// A sight is the project at one moment.
type sight struct {
	loop.Project
	tip  tip
	base string // the tip's commit or, before there is one, an empty commit
}

// Project returns the project as it is now. Its Trunk is HEAD with the work
// tree's plan, documents, settings, skills and unit-test laid over it, so that
// edits count before they are committed.
func (f *Folder) Project(ctx context.Context) (loop.Project, error) {
	s, err := f.see(ctx)
	return s.Project, err
}

func (f *Folder) see(ctx context.Context) (s sight, err error) {
	s.Project = loop.Project{ID: f.ID(), Mirror: f.mirror, Author: f.author, Docs: f.place.Dirs}
	if s.tip, err = f.tree.tip(ctx); err != nil {
		return s, err
	}
	if s.base, err = f.fetch(ctx, s.tip.Commit); err != nil {
		return s, err
	}
	if file, err := f.planFile(); err == nil && file != "" {
		s.Plans = []string{file}
		if o, err := f.outline(file); err == nil { // whoever needs the tasks says what is wrong with them
			s.Plans = o.files
		}
	}
	if s.Trunk, err = f.overlay(ctx, s); err != nil {
		return s, err
	}
	src, err := f.mirror.Read(ctx, s.Trunk, config.RepoFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	s.Settings, err = f.runner.Machine().ForRepo("", src)
	s.Settings.Test.CI = false // no CI runs here, so the gate's other sources apply
	return s, err
}

// fetch brings a commit of the user's to the mirror. For "" it returns an empty commit.
func (f *Folder) fetch(ctx context.Context, commit string) (string, error) {
	if commit == "" {
		tree, err := f.mirror.Edit(ctx, "", nil)
		if err != nil {
			return "", err
		}
		return f.mirror.CommitTree(ctx, tree, "Start the project", f.author, time.Time{})
	}
	if has, err := f.mirror.Has(ctx, commit); has || err != nil {
		return commit, err
	}
	return f.mirror.FetchCommit(ctx, repo.Remote{URL: f.place.Root}, commit)
}

// overlay returns the base with the files that steer fsd as the work tree has them.
func (f *Folder) overlay(ctx context.Context, s sight) (string, error) {
	files, runnable := map[string][]byte{}, map[string]bool{}
	for _, name := range f.steering(ctx, s) {
		data, err := f.tree.read(name)
		committed, absent := f.mirror.Read(ctx, s.base, name)
		switch {
		case errors.Is(err, errLink), err != nil && absent != nil:
			continue
		case errors.Is(err, fs.ErrNotExist):
			files[name] = nil
			continue
		case err != nil:
			return "", err
		case absent != nil || !bytes.Equal(data, committed):
			files[name] = data
		}
		if info, err := os.Stat(f.tree.abs(name)); err == nil && path.Base(name) == "unit-test" {
			runnable[name] = info.Mode()&0o100 != 0
		}
	}
	tree, err := f.mirror.Edit(ctx, s.base, files)
	for name, on := range runnable {
		if err == nil {
			tree, err = f.mirror.Chmod(ctx, tree, name, on)
		}
	}
	if err != nil {
		return "", err
	}
	base, err := f.mirror.Commit(ctx, s.base)
	if err != nil || base.Tree == tree {
		return s.base, err
	}
	// Agents learn the house style from the trunk's messages, so this one is no word of fsd's.
	return f.mirror.CommitTree(ctx, tree, base.Message, f.author, time.Time{}, s.base)
}

// steering lists the files, in the work tree or the base, that tell fsd and its agents what to do.
func (f *Folder) steering(ctx context.Context, s sight) []string {
	inBoth := func(dir string) []string {
		names := f.tree.list(dir)
		entries, _ := f.mirror.List(ctx, s.base, dir) // the folder need not exist
		for _, e := range entries {
			names = append(names, e.Name)
		}
		return names
	}
	paths := append([]string{config.RepoFile}, s.Plans...)
	add := func(dir string, wanted ...string) {
		for _, name := range inBoth(dir) {
			if slices.ContainsFunc(wanted, func(w string) bool { return strings.EqualFold(w, name) }) {
				paths = append(paths, path.Join(dir, name))
			}
		}
	}
	add(".", "CLAUDE.md", "AGENTS.md", "GEMINI.md")
	for _, dir := range f.place.Dirs {
		add(dir, "BRIEF.md", "REQUIREMENTS.md", loop.NotesFile, questionsFile, ideasFile, "unit-test")
	}
	for _, id := range inBoth("skills") {
		paths = append(paths, loop.SkillPath(id))
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// planFile returns the path of the project's plan, or "" if it has none.
func (f *Folder) planFile() (string, error) {
	file := f.tree.find("PLAN.md", f.place.Dirs...)
	if file == "" {
		return "", nil
	}
	return f.tree.resolve(file)
}

// An outline is a plan as read from the work tree.
type outline struct {
	*plan.Plan
	files   []string          // the plan's own first
	sources map[string][]byte // nil for a sub-plan that is missing
}

// outline reads a plan and its sub-plans. While they are unchanged it returns the same one.
func (f *Folder) outline(file string) (*outline, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if o := f.outlines[file]; o != nil && !slices.ContainsFunc(slices.Collect(maps.Keys(o.sources)), func(name string) bool {
		now, _ := f.tree.read(name)
		return !bytes.Equal(now, o.sources[name])
	}) {
		return o, nil
	}
	o := &outline{sources: map[string][]byte{}}
	var err error
	o.Plan, err = plan.Load(file, func(name string) ([]byte, error) {
		src, err := f.tree.read(name)
		if o.sources[name] = src; err == nil {
			o.files = append(o.files, name)
		}
		return src, err
	})
	if err != nil {
		return nil, err
	}
	f.outlines[file] = o
	return o, nil
}

// companion returns the path of one of the plan's companions, or where a new one belongs.
func (f *Folder) companion(name string) string {
	dir := f.place.Dirs[0]
	if file, _ := f.planFile(); file != "" {
		dir = path.Dir(file)
	} else if len(f.tree.list(dir)) == 0 && slices.Contains(f.place.Dirs, ".") {
		dir = "."
	}
	return cmp.Or(f.tree.find(name, f.place.Dirs...), path.Join(dir, name))
}

// The plan's companions that a run reads or writes.
const (
	questionsFile = "QUESTIONS.md"
	ideasFile     = "IDEAS.md"
	feedbackFile  = "FEEDBACK.md"
	pauseFile     = "PAUSE"
)
