package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"fsd/cmd/fsd/terminal"
	"fsd/loop"
	"fsd/loop/interview"
	"fsd/loop/interview/desk"
	"fsd/loop/local"
	"fsd/loop/sandbox"
)

// person is whoever is at the standard input and output.
var person = sync.OnceValue(func() *terminal.Terminal { return terminal.New(os.Stdin, os.Stdout) })

// atDesk opens the project for a conversation with its agents.
func (a *app) atDesk(ctx context.Context, yes bool, do func(*desk.Desk) error) (err error) {
	files, err := a.documents()
	if err != nil {
		return err
	}
	if _, err := os.Stat(a.workingDir); err != nil && a.workingDir != "" {
		return fmt.Errorf("there is no folder %s; `fsd init --working-dir %[1]s` starts a project there", a.workingDir)
	}
	m, err := a.machine()
	if err != nil {
		return err
	}
	folder, err := local.Open(ctx, local.Options{Machine: m, Root: files.Root, Dirs: files.Dirs})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	p, err := folder.Project(ctx)
	if err != nil {
		return err
	}
	return do(&desk.Desk{
		Files: files, Person: person(), Yes: yes, Attic: filepath.Join(m.StateDir, "replaced"),
		Gate: p.Gate(ctx), Critic: interview.Critic(folder.Runner().Team(), p.Settings), Image: m.Sandbox.Kind == sandbox.Container,
		// The documents that change meanwhile reach the agent in its prompt.
		Converse: func(ctx context.Context, key string, q loop.Consult) (*loop.Reply, error) {
			return folder.Runner().Converse(ctx, p, key, q)
		},
	})
}
