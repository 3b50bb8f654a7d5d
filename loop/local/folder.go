package local

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/repo"
	"fsd/loop/sandbox"
	"fsd/loop/store"
)

// Options says which folder to open.
type Options struct {
	Machine config.Machine
	Root    string   // the top of the work tree
	Dirs    []string // where in it the plan and its companions are looked for, slash-separated and in order
	Log     *slog.Logger
}

// A Place is a local project, and where this machine keeps its state.
type Place struct {
	ID, Name string
	Root     string
	Dirs     []string
	Database string // the path of its SQLite file
}

// Locate returns the place of a project, whether or not it has ever been opened. It writes nothing.
func Locate(m config.Machine, root string, dirs []string) Place {
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	if len(dirs) == 0 {
		dirs = []string{"docs", "."}
	}
	p := Place{ID: "local-" + loop.Digest(root, dirs[0])[:12], Name: filepath.Base(root), Root: root, Dirs: dirs}
	if dirs[0] != "docs" {
		p.Name = path.Join(p.Name, dirs[0])
	}
	p.Database = filepath.Join(m.StateDir, "local", p.ID, "fsd.db")
	return p
}

// Known lists, by name, the projects that have been opened on this machine and are still there.
func Known(m config.Machine) ([]Place, error) {
	entries, err := os.ReadDir(filepath.Join(m.StateDir, "local"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var places []Place
	for _, e := range entries {
		p, ok := readPlace(filepath.Join(m.StateDir, "local", e.Name(), placeFile))
		if _, err := os.Stat(p.Root); ok && err == nil {
			places = append(places, Locate(m, p.Root, p.Dirs))
		}
	}
	slices.SortFunc(places, func(a, b Place) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return places, nil
}

const placeFile = "place.json"

// readPlace reads a placeFile, which a project that is just being made may not have yet.
func readPlace(file string) (p Place, ok bool) {
	data, err := os.ReadFile(file)
	ok = err == nil && json.Unmarshal(data, &p) == nil
	return p, ok
}

// state returns the path of a file beside the project's database.
func (p Place) state(name string) string { return filepath.Join(filepath.Dir(p.Database), name) }

// A Folder is an open local project. It is safe for concurrent use, and other
// processes may have the same project open: only [Folder.Run] is exclusive.
type Folder struct {
	place  Place
	tree   workTree
	db     *store.Store
	mirror *repo.Mirror
	runner *loop.Runner
	log    *slog.Logger
	author repo.Author

	listener atomic.Pointer[journal] // of the run that is under way

	mu       sync.Mutex
	outlines map[string]*outline // as last read, by file
}

// Open opens a project, which need have no plan, commit or repository yet.
// It fails if the machine has no engine or no working sandbox.
func Open(ctx context.Context, o Options) (*Folder, error) {
	f := &Folder{place: Locate(o.Machine, o.Root, o.Dirs), log: cmp.Or(o.Log, slog.New(slog.DiscardHandler))}
	f.tree, f.outlines = workTree{root: f.place.Root}, map[string]*outline{}
	if err := os.MkdirAll(f.place.state(""), 0o700); err != nil {
		return nil, fmt.Errorf("cannot make a folder for fsd's state: %w", err)
	}
	var box *sandbox.Sandbox
	var opening errgroup.Group
	opening.Go(func() (err error) { box, err = sandbox.Open(ctx, o.Machine.Sandbox); return err })
	opening.Go(func() (err error) { f.db, err = store.Open(ctx, f.place.Database); return err })
	opening.Go(func() (err error) {
		f.author = f.tree.author(ctx)
		f.mirror, err = repo.Open(f.place.state("mirror.git"))
		return err
	})
	err := opening.Wait()
	if err == nil {
		f.db.Log = f.log
		f.runner, err = loop.New(loop.Options{
			Machine: o.Machine, Store: f.db, Sandbox: box, Dir: f.place.state("work"), Log: f.log,
			Mirror: func(context.Context, string, ...string) (*repo.Mirror, error) { return f.mirror, nil },
			Hear:   func(s loop.Step, e store.Event) { f.listener.Load().transcribe(s, e) },
		})
	}
	if err == nil {
		err = f.enrol(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// enrol makes the project one of those that [Known] and its own store list.
func (f *Folder) enrol(ctx context.Context) error {
	_, err := f.db.Project(ctx, f.ID())
	if errors.Is(err, store.ErrNotFound) {
		err = f.db.PutProject(ctx, store.Project{ID: f.ID(), Name: f.place.Name, Dir: f.place.Root})
	}
	if err != nil {
		return err
	}
	data, err := json.Marshal(f.place)
	if err != nil {
		return err
	}
	return replaceFile(f.place.state(placeFile), data)
}

// ID is the project's id in its store.
func (f *Folder) ID() string { return f.place.ID }

// Place says where the project is.
func (f *Folder) Place() Place { return f.place }

// Store returns the project's own database.
func (f *Folder) Store() *store.Store { return f.db }

// Runner returns what runs the project's steps.
func (f *Folder) Runner() *loop.Runner { return f.runner }

// Close closes the project. Let [Folder.Run] return first.
func (f *Folder) Close() (err error) {
	if f.runner != nil {
		err = f.runner.Close()
	}
	if f.db != nil {
		err = errors.Join(err, f.db.Close())
	}
	if f.mirror != nil {
		err = errors.Join(err, f.mirror.Close())
	}
	return err
}
