package console

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/local"
	"fsd/loop/store"
)

// Watch returns the driver of a folder that the caller runs.
func Watch(f *local.Folder) Driver { return watched{f} }

type watched struct{ *local.Folder }

func (w watched) Project(ctx context.Context, _ string) (loop.Project, error) {
	return w.Folder.Project(ctx)
}

// Folders holds local folders that work only when a person in the console asks for something.
type Folders struct {
	machine func() (config.Machine, error)
	log     *slog.Logger
	open    context.Context
	stop    context.CancelFunc
	runs    sync.WaitGroup

	mu   sync.Mutex // guards byID, and each folder's own fields
	byID map[string]*folder
}

// NewFolders returns an empty set, whose runs end with ctx.
func NewFolders(ctx context.Context, machine func() (config.Machine, error), log *slog.Logger) *Folders {
	all := &Folders{machine: machine, log: cmp.Or(log, slog.New(slog.DiscardHandler)), byID: map[string]*folder{}}
	all.open, all.stop = context.WithCancel(ctx)
	return all
}

// Open returns a folder's driver, the same each time. Root and dirs are as in [local.Options].
func (all *Folders) Open(ctx context.Context, root string, dirs []string) (Driver, error) {
	m, err := all.machine()
	if err != nil {
		return nil, err
	}
	opened, err := local.Open(ctx, local.Options{Machine: m, Root: root, Dirs: dirs, Log: all.log})
	if err != nil {
		return nil, err
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if f := all.byID[opened.ID()]; f != nil {
		return f, opened.Close()
	}
	if err := opened.Survey(ctx); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	f := &folder{watched: watched{opened}, all: all}
	all.byID[f.ID()] = f
	return f, nil
}

// Close ends the runs, which go on from their last finished step next time, and closes the folders.
func (all *Folders) Close() (err error) {
	all.mu.Lock()
	all.stop()
	all.mu.Unlock()
	all.runs.Wait()
	for _, f := range all.byID {
		err = errors.Join(err, f.Close())
	}
	return err
}

// A folder is one of [Folders].
type folder struct {
	watched
	all     *Folders
	running bool
	whole   bool  // the run is of the whole plan
	latest  int64 // the last message that asked for work
	ended   error // how the last run did
}

// wake sees to it that a message is acted on, here or by the `fsd dev` that is running the folder.
func (f *folder) wake(m store.Message) {
	f.all.mu.Lock()
	defer f.all.mu.Unlock()
	if m.Kind == loop.MessageStop || m.Kind == loop.MessagePause || f.all.open.Err() != nil {
		return
	}
	f.whole = f.running && f.whole || m.Kind == loop.MessageRun
	if f.latest = m.ID; !f.running {
		f.running, f.ended = true, nil
		f.all.runs.Go(func() { f.run(f.all.open, m.ID) })
	}
}

// run runs the folder for a message, and again if a later one came too late to be read.
func (f *folder) run(ctx context.Context, message int64) {
	err := f.Run(ctx, local.RunOptions{OnlyAsked: true, Say: func(text string) { f.all.log.Info(text, "project", f.Place().Name) }})
	if errors.Is(err, local.ErrRunning) {
		err = nil
	}
	f.all.mu.Lock()
	unread, _ := f.Store().Messages(ctx, f.ID()) // once ctx has ended, none is to be read
	latest := f.latest
	again := latest != message && slices.ContainsFunc(unread, func(m store.Message) bool { return m.ID == latest })
	f.running, f.ended = again, err
	f.all.mu.Unlock()
	if again {
		f.run(ctx, latest)
		return
	}
	f.survey(ctx) // which also wakes the pages
}

// survey brings the cards up to date with the plan.
func (f *folder) survey(ctx context.Context) {
	if err := f.Survey(ctx); err != nil && ctx.Err() == nil {
		f.all.log.Warn("cannot read a plan", "project", f.Place().Name, "error", err)
	}
}

// cycle says which of starting and pausing make sense for a project, and why its last run fell short, if it did.
func (p project) cycle() (canStart, canPause bool, ended error) {
	switch f := p.driver.(type) {
	case watched:
		return false, true, nil
	case *folder:
		f.all.mu.Lock()
		defer f.all.mu.Unlock()
		if f.running || f.Place().Running() {
			return f.running && !f.whole, true, nil
		}
		return true, false, f.ended
	}
	return true, true, nil
}
