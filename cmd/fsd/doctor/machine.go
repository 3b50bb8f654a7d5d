package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/agent"
	"fsd/loop/sandbox"
	"fsd/loop/store"
)

func (d *doctor) git() {
	const fix = "install git 2.38 or later, as with `sudo apt install git` or `brew install git`"
	out, err := exec.CommandContext(d.ctx, "git", "version").Output()
	var major, minor int
	if err == nil {
		_, err = fmt.Sscanf(string(out), "git version %d.%d", &major, &minor)
	}
	switch said := strings.TrimSpace(string(out)); {
	case err != nil:
		d.tell(Failure, "git", "%v\n%s", err, fix)
	case major < 2 || major == 2 && minor < 38:
		d.tell(Failure, "git", "%s cannot merge without a work tree\n%s", said, fix)
	default:
		d.tell(OK, "git", "%s", said)
	}
}

func (d *doctor) sandbox() {
	box, err := sandbox.Open(d.ctx, d.Machine.Sandbox)
	if err != nil {
		d.tell(Failure, "sandbox", "%v", err)
		return
	}
	if d.box, d.boxWorks = box, true; box.Contained() {
		d.tell(OK, "sandbox", "%s holds: a trial could read no file and reach no port outside it", box.Kind())
	} else {
		d.tell(Note, "sandbox", "there is none, as the settings say: agents can reach all that you can")
	}
}

func (d *doctor) engines() {
	for _, note := range d.Machine.Notes {
		d.tell(Note, "settings", "%s", note)
	}
	team, err := agent.NewTeam(d.Machine)
	if err != nil {
		d.tell(Failure, "engine", "%v", err)
		return
	}
	accounts := team.Accounts()
	for i, name := range team.Engines() {
		player, err := team.Cast(config.Developer, map[config.Role]config.Choice{config.Developer: {Engine: name}})
		if err == nil {
			err = player.Check()
		}
		// A command may do anything with a prompt, and has no login that fsd knows of.
		outcome := "It was not called."
		if err == nil && !d.Quick && d.boxWorks && d.Machine.Engines[name].Kind != "command" {
			outcome, err = "It answered a call.", d.call(player)
		}
		if err != nil {
			d.tell(Failure, "engine", "%s", config.Masker(team.Secrets()).Replace(err.Error()))
		} else {
			d.tell(OK, "engine", "%s %s", accounts[i], outcome)
		}
	}
}

// call makes the smallest real call, in an empty box.
func (d *doctor) call(player agent.Player) error {
	dir, err := os.MkdirTemp("", "fsd-doctor-")
	if err != nil {
		return err
	}
	defer func() { _ = sandbox.RemoveAll(dir) }()
	spec := sandbox.Spec{Dir: filepath.Join(dir, "work"), Home: filepath.Join(dir, "home")}
	if err := player.Prepare(&spec); err != nil {
		return err
	}
	box, err := d.box.Start(d.ctx, spec)
	if err != nil {
		return err
	}
	defer box.Close()
	_, err = player.Run(d.ctx, box, agent.Call{
		Role: config.Developer, Task: "Test the connection", Mode: config.ModePlan, Timeout: 2 * time.Minute, MaxCost: 0.5, MaxTokens: 200_000,
		Prompt: "This is a test of the connection. Use no tools, and reply with the one word OK.",
	})
	return err
}

func (d *doctor) database() {
	ctx, cancel := context.WithTimeout(d.ctx, 20*time.Second)
	defer cancel()
	db, err := store.OpenReader(ctx, d.Machine.Database())
	var loads map[string]store.Load
	if err == nil {
		defer db.Close()
		loads, err = db.Loads(ctx)
	}
	failing := 0
	for _, load := range loads {
		failing += load.Failing
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		d.tell(OK, "database", "it is empty, and `fsd serve` will set it up")
	case errors.Is(err, store.ErrUnreachable):
		d.tell(Failure, "database", "%v\nstart PostgreSQL, or correct FSD_DATABASE_URL", err)
	case err != nil:
		d.tell(Failure, "database", "%v", err)
	case failing > 0:
		d.tell(Note, "database", "it answers, and holds %s that last failed\nthe log of `fsd serve` says why", loop.Count(failing, "job"))
	case db.Shared():
		d.tell(OK, "database", "PostgreSQL answers")
	default:
		d.tell(OK, "database", "%s answers", d.Machine.Database())
	}
}

func (d *doctor) disk() {
	dir := d.Machine.StateDir
	var disk syscall.Statfs_t
	err := syscall.Statfs(dir, &disk)
	for errors.Is(err, fs.ErrNotExist) { // it will be made in a folder above
		dir = filepath.Dir(dir)
		err = syscall.Statfs(dir, &disk)
	}
	var trial *os.File
	if err == nil {
		trial, err = os.CreateTemp(dir, ".fsd-doctor-")
	}
	if err == nil {
		err = errors.Join(trial.Close(), os.Remove(trial.Name()))
	}
	switch free := float64(disk.Bavail) * float64(disk.Bsize) / (1 << 30); {
	case err != nil:
		d.tell(Failure, "disk", "cannot write in %s: %v\nmake it writable, or set FSD_HOME to a folder that is", dir, err)
	case free < 1:
		d.tell(Failure, "disk", "only %.1f GB is free in %s\nfree some space, or set FSD_HOME to a folder on another disk", free, dir)
	case free < float64(d.Machine.DiskGB):
		d.tell(Note, "disk", "%.0f GB is free in %s, and fsd may use %d\nfree some space, or run `fsd config set disk_gb %d`", free, dir, d.Machine.DiskGB, max(int(free/2), 1))
	default:
		d.tell(OK, "disk", "%.0f GB is free in %s", free, dir)
	}
}
