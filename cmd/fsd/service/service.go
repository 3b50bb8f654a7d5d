// Package service runs fsd as a service of the user's own: under systemd
// (systemd.go) or launchd (launchd.go), with the settings of the shell that
// installed it (environment.go).
package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// A Service is what to run.
type Service struct {
	Command []string // the program, by its absolute path, and its arguments
	Env     map[string]string
	// Grace is how long it may take to stop before it is killed.
	Grace time.Duration
}

// A Manager is the system's keeper of services.
type Manager struct {
	// File defines the service, and Hint says how to read its log and keep it running.
	File, Hint string

	secrets string // a file beside File, or ""
	render  func(Service) (definition, secrets string, err error)
	// The manager's own commands. Those of unload may fail, as they do if nothing is loaded.
	unload, load, stop, forget [][]string
	status                     []string
}

// For returns the manager of an operating system, as runtime.GOOS names it.
func For(system, stateDir string) (Manager, error) {
	switch system {
	case "linux":
		dir, err := os.UserConfigDir()
		return systemd(dir), err
	case "darwin":
		home, err := os.UserHomeDir()
		return launchd(home, stateDir), err
	}
	return Manager{}, errors.New("fsd installs a service only under systemd and launchd")
}

// Install starts s, now and at each login, in place of any that was installed before.
func (m Manager) Install(ctx context.Context, s Service) error {
	definition, secrets, err := m.render(s)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath(m.status[0]); err != nil {
		return fmt.Errorf("this machine has no %s: run `fsd serve` under whatever keeps its services", m.status[0])
	}
	if err := os.MkdirAll(filepath.Dir(m.File), 0o755); err != nil {
		return err
	}
	if err := errors.Join(writePrivate(m.File, definition), writePrivate(m.secrets, secrets)); err != nil {
		return err
	}
	_ = runAll(ctx, m.unload)
	return runAll(ctx, m.load)
}

// ErrNotInstalled says that there is no service.
var ErrNotInstalled = errors.New("the service is not installed; `fsd service install` installs it")

// Uninstall stops the service and removes it. Settings and state stay.
func (m Manager) Uninstall(ctx context.Context) error {
	if _, err := os.Stat(m.File); errors.Is(err, fs.ErrNotExist) {
		return ErrNotInstalled
	}
	// The files go even if the manager is out of reach, since one holds keys.
	_ = runAll(ctx, m.unload)
	return errors.Join(runAll(ctx, m.stop), remove(m.File), remove(m.secrets), runAll(ctx, m.forget))
}

// Running reports whether the service is running.
func (m Manager) Running(ctx context.Context) (bool, error) {
	if _, err := os.Stat(m.File); errors.Is(err, fs.ErrNotExist) {
		return false, ErrNotInstalled
	}
	said, err := run(ctx, m.status)
	return strings.Contains(said, "SubState=running") || strings.Contains(said, "state = running"), err
}

func run(ctx context.Context, command []string) (string, error) {
	out, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
	said := strings.TrimSpace(string(out))
	if err != nil {
		return said, fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, said)
	}
	return said, nil
}

func runAll(ctx context.Context, commands [][]string) error {
	for _, command := range commands {
		if _, err := run(ctx, command); err != nil {
			return err
		}
	}
	return nil
}

// writePrivate makes the file anew, since an old one would keep its mode.
func writePrivate(file, text string) error {
	if err := remove(file); err != nil || file == "" {
		return err
	}
	return os.WriteFile(file, []byte(text), 0o600)
}

func remove(file string) error {
	if err := os.Remove(file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
