package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"fsd/bot"
	"fsd/bot/github"
	"fsd/config"
	"fsd/loop"
	"fsd/loop/sandbox"
	"fsd/loop/store"
)

// A Rehearsal is a bot that reads the real GitHub and can change nothing: its
// writes are only told of, and its folder and store are thrown away.
type Rehearsal struct {
	Bot *bot.Bot
	App *github.App
	closers
}

// Rehearse signs in as m's App. The store starts as a copy of from, or empty if
// that is nil. would is told of each write that is not made.
func Rehearse(ctx context.Context, m config.Machine, box *sandbox.Sandbox, from *store.Store, would func(string)) (_ *Rehearsal, err error) {
	r := new(Rehearsal)
	defer func() {
		if err != nil {
			err = errors.Join(err, r.Close())
		}
	}()
	if r.App, err = NewApp(m, github.Options{DryRun: would}); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "fsd-rehearsal-")
	if err != nil {
		return nil, err
	}
	r.onClose(func() error { r.App.Close(); return sandbox.RemoveAll(dir) })
	m.StateDir, m.DatabaseURL = dir, filepath.Join(dir, "copy.db")
	if from != nil {
		if err := from.Backup(ctx, m.DatabaseURL); err != nil {
			return nil, err
		}
	}
	db, err := store.Open(ctx, m.DatabaseURL)
	if err != nil {
		return nil, err
	}
	db.Log = slog.New(slog.DiscardHandler)
	r.onClose(db.Close)
	if m, err = withRoots(m); err != nil {
		return nil, err
	}
	r.Bot, err = bot.New(ctx, bot.Options{Machine: m, App: r.App, Store: db, Sandbox: box, DryRun: would, NoSteps: true})
	if err != nil {
		return nil, ExplainSignIn(m, err)
	}
	r.onClose(r.Bot.Runner().Close)
	return r, nil
}

// DryRun looks once at every repository, and tells would of each thing that a server would do next.
func DryRun(ctx context.Context, m config.Machine, would func(string)) (err error) {
	from, err := store.OpenReader(ctx, m.Database())
	if err == nil {
		defer from.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A write that is never made is tried again at each pass of a look.
	var mu sync.Mutex
	told := map[string]bool{}
	once := func(what string) {
		mu.Lock()
		defer mu.Unlock()
		if !told[what] {
			told[what] = true
			would(what)
		}
	}
	r, err := Rehearse(ctx, m, sandbox.Unavailable(errors.New("a dry run starts no agent")), from, once)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	return errors.Join(r.Bot.LookOnce(ctx), r.tellSteps(ctx, once))
}

// tellSteps tells of the agents and tests that are waiting to run.
func (r *Rehearsal) tellSteps(ctx context.Context, would func(string)) error {
	db := r.Bot.Store()
	projects, err := db.Projects(ctx)
	if err != nil {
		return err
	}
	for _, p := range projects {
		steps, err := db.ActiveSteps(ctx, p.ID)
		if err != nil {
			return err
		}
		for _, stored := range steps {
			step, err := loop.Decode(stored)
			if err != nil {
				return err
			}
			would(fmt.Sprintf("%s: run the %s step of %q", p.Name, step.Kind, step.In.Title))
		}
	}
	return nil
}
