package loop

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"fsd/loop/sandbox"
)

// A workspace is a fresh clone and a private home, for one step.
type workspace struct {
	root string
	spec sandbox.Spec
}

// checkout makes a workspace at commit, with the project's dependency cache
// under it. From then on the host runs nothing in it.
func (j *job) checkout(ctx context.Context, commit string) (_ *workspace, err error) {
	root := j.r.takeSpare(j.p.Mirror, commit)
	if root == "" {
		if root, err = j.r.clone(ctx, j.p.Mirror, commit); err != nil {
			return nil, err
		}
	}
	w := &workspace{root: root, spec: sandbox.Spec{
		Dir: filepath.Join(root, "clone"), Home: filepath.Join(root, "home"),
		ReadOnly: []string{j.p.Mirror.Objects()}, Image: j.p.Settings.Image,
	}}
	for _, name := range slices.Sorted(maps.Keys(j.p.Settings.Env)) {
		w.spec.Env = append(w.spec.Env, name+"="+j.p.Settings.Env[name])
	}
	return w, nil
}

// discard starts to remove a workspace. A large one takes as long as to make, and the step's result need not wait.
func (j *job) discard(w *workspace) {
	j.removing.Add(1)
	j.r.clones.chore(func() {
		defer j.removing.Done()
		j.r.remove(w.root)
	})
}

// enter starts a sandbox, and leave ends it and everything in it.
func (j *job) enter(ctx context.Context, spec sandbox.Spec) (box *sandbox.Box, leave func(), err error) {
	if box, err = j.r.sandbox.Start(ctx, spec); err != nil {
		return nil, nil, err
	}
	return box, func() {
		j.refused = slices.Compact(slices.Sorted(slices.Values(append(j.refused, box.Refused()...))))
		if err := box.Close(); err != nil {
			j.r.log.Warn("cannot close a sandbox", "error", err)
		}
	}, nil
}

// A warmth records the last set-up run on the default branch, for the top folder or one subproject.
type warmth struct {
	Key   string   // of the commands and the manifests that they read
	Hosts []string // that it reached, which later runs may reach too
}

// warm gives the workspace the project's dependency cache, first filling it if
// the default branch's dependencies have changed. Only that run has open
// network or writes the cache, and it runs no code of the task's.
func (j *job) warm(ctx context.Context, w *workspace) error {
	setup := setupFor(ctx, j.p, j.p.Trunk)
	commands := slices.Concat(setup.each, setup.once)
	if len(commands) == 0 {
		return nil
	}
	lock, _ := j.r.warming.LoadOrStore(j.Project, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()

	dir := j.r.CacheOf(j.Project)
	cache, record := filepath.Join(dir, "cache"), filepath.Join(dir, "warmth-"+Digest(j.p.subproject())+".json")
	var last warmth
	if data, err := os.ReadFile(record); err == nil {
		_ = json.Unmarshal(data, &last) // a torn record only means another run
	}
	if last.Key != setup.key {
		if err := os.MkdirAll(cache, 0o700); err != nil {
			return err
		}
		hosts, ok, err := j.fill(ctx, cache, commands)
		if err != nil {
			return err
		}
		if last = (warmth{Hosts: hosts}); ok {
			last.Key = setup.key
		}
		if err := os.WriteFile(record, encode(last), 0o600); err != nil {
			return err
		}
	}
	w.spec.Cache, w.spec.Hosts = cache, last.Hosts
	return nil
}

func (j *job) fill(ctx context.Context, cache string, commands []string) (hosts []string, ok bool, err error) {
	w, err := j.checkout(ctx, j.p.Trunk)
	if err != nil {
		return nil, false, err
	}
	defer j.discard(w)
	w.spec.Cache, w.spec.WriteCache, w.spec.OpenNetwork = cache, true, true
	box, leave, err := j.enter(ctx, w.spec)
	if err != nil {
		return nil, false, err
	}
	defer leave()
	j.say("notice", "set-up", "Filling the dependency cache from the default branch.")
	runs, err := j.shell(ctx, box, commands)
	return box.Reached(), GateResult{Runs: runs}.Passed(), err
}

// furnish runs the set-up commands in a box and starts the project's services.
// It returns the run that failed, if one did.
func (j *job) furnish(ctx context.Context, box *sandbox.Box, commit string) (*Run, error) {
	runs, err := j.shell(ctx, box, setupFor(ctx, j.p, commit).each)
	if failed := (GateResult{Runs: runs}).Failed(); failed != nil || err != nil {
		return failed, err
	}
	if err := box.Serve(ctx, j.p.Settings.Services); err != nil {
		return &Run{Command: "services", Output: j.r.Scrub(err.Error())}, ctx.Err()
	}
	return nil, nil
}

// script runs a shell script of fsd's own in a box.
func script(box *sandbox.Box) func(ctx context.Context, script string, stdout io.Writer) error {
	return func(ctx context.Context, script string, stdout io.Writer) error {
		stderr := newExcerpt()
		if err := box.Run(ctx, sandbox.Cmd{Args: []string{"sh", "-c", script}, Stdout: stdout, Stderr: stderr}); err != nil {
			return fmt.Errorf("%w: %s", err, stderr)
		}
		return nil
	}
}

// home is the workspace's own, empty home.
func (w *workspace) home() string { return filepath.Join(w.root, "home") }
