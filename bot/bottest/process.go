package bottest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"fsd/loop/sandbox"
	"fsd/loop/sandbox/sandboxtest"
	"fsd/loop/store/storetest"
	"fsd/loop/tooltest"
)

// bin is a process's whole PATH, so that none can find an agent CLI of the machine's.
var bin string

// Main is the TestMain of a package that has a [Process], or spends a day's budget.
func Main(m *testing.M) {
	storetest.MakeItNoon()
	var err error
	if bin, err = os.MkdirTemp("", "fsd-bin"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	m.Run()
}

// build makes fsd without the race detector, under which each sandbox is slow to start.
var build = sync.OnceValue(func() error {
	if bin == "" {
		return errors.New("a process needs bottest.Main")
	}
	for name := range strings.FieldsSeq("bwrap cat cp cut env git grep head ls mkdir mktemp mount rm sed sh sleep tr wc xargs") {
		if found, err := exec.LookPath(name); err == nil {
			if err := os.Symlink(found, filepath.Join(bin, name)); err != nil {
				return err
			}
		}
	}
	if out, err := exec.Command("go", "build", "-race=false", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, "fsd/cmd/fsd").CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

// Settings are a machine's, as its file has them.
type Settings = map[string]any

// A Process is the real `fsd serve`, with a disk of its own.
type Process struct {
	Home, Temp string // its FSD_HOME and TMPDIR
	Address    string // that it listens on, which each Start changes
	Log        Lines

	tb   testing.TB
	line []string
	env  []string
	cmd  *exec.Cmd
}

// AddProcess returns a process that has not started. Its settings are the usual
// ones, with more laid over them. If there is a wrapper, it is given the command line to run.
func (w *World) AddProcess(more Settings, wrapper ...string) *Process {
	tb := w.tb
	tb.Helper()
	tooltest.Program(tb, "go")
	check(tb, build())
	temp, err := os.MkdirTemp("", "fsd") // a test's own is too long for a socket's path
	check(tb, err)
	tb.Cleanup(func() { check(tb, sandbox.RemoveAll(temp)) })
	p := &Process{Home: sandboxtest.Dir(tb), Temp: temp, tb: tb, line: slices.Concat(wrapper, []string{filepath.Join(bin, "fsd"), "serve"})}
	p.env = []string{"PATH=" + bin, "HOME=" + sandboxtest.Dir(tb), "FSD_HOME=" + p.Home, "TMPDIR=" + temp}

	key, engine := filepath.Join(p.Home, "app.pem"), w.Machine.Engines["command"]
	all := Settings{
		"listen": "127.0.0.1:0", "console": "127.0.0.1:0", "engine": "command",
		"engines": Settings{"command": Settings{"command": engine.Command, "env": engine.Env}},
		"sandbox": Settings{"kind": "bubblewrap", "registries": false, "paths": w.Machine.Sandbox.Paths},
		"budget":  Settings{"day": 1000, "day_tokens": 2_000_000_000},
		"repos":   []Settings{{"match": "*", "defaults": Settings{"schedule": farOff}}},
		"github": Settings{
			"url": w.Hub.APIURL, "app_id": w.App.ID, "private_key_file": key, "webhook_secret": w.App.Secret,
			"sweep": "5s", "writes_per_minute": 1_000_000, "writes_per_hour": 1_000_000,
		},
	}
	for name, value := range more {
		if section, ok := all[name].(Settings); ok {
			maps.Copy(section, value.(Settings))
		} else {
			all[name] = value
		}
	}
	file, err := json.Marshal(all)
	check(tb, err)
	check(tb, os.WriteFile(filepath.Join(p.Home, "config.yml"), file, 0o600))
	check(tb, os.WriteFile(key, w.App.Key, 0o600))
	tb.Cleanup(func() {
		if p.End(syscall.SIGKILL); tb.Failed() {
			log, _, _ := strings.Cut(p.Log.String(), "SIGQUIT")
			tb.Logf("%s said:\n%s", p.Address, log[max(0, len(log)-3000):])
		}
	})
	return p
}

var listening = regexp.MustCompile(`msg=listening url=http://(\S+) `)

// Start starts the process, or starts it again, and waits until it listens. It
// picks its own port, since one that was picked for it could be taken meanwhile.
func (p *Process) Start() {
	p.tb.Helper()
	earlier := len(p.Log.String())
	cmd := exec.Command(p.line[0], p.line[1:]...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.env, p.Home, &p.Log, &p.Log, time.Second
	check(p.tb, cmd.Start())
	p.cmd = cmd
	p.Await("fsd listens", func() bool { return listening.MatchString(p.Log.String()[earlier:]) })
	p.Address = listening.FindStringSubmatch(p.Log.String()[earlier:])[1]
}

// Await is [Poll] that gives up at once if the process does.
func (p *Process) Await(what string, done func() bool) {
	p.tb.Helper()
	Poll(p.tb, what, func() bool {
		if strings.Contains("\n"+p.Log.String(), "\nfsd: ") {
			p.tb.Fatal("fsd has failed")
		}
		return done()
	})
}

// PID returns the id of the running process.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal signals the running process.
func (p *Process) Signal(s syscall.Signal) {
	if err := p.cmd.Process.Signal(s); err != nil {
		p.tb.Error(err)
	}
}

// End signals the process, if it is running, and waits for it.
func (p *Process) End(s syscall.Signal) {
	if p.cmd != nil {
		p.Signal(s)
		_ = p.cmd.Wait() // the signal is its error
		p.cmd = nil
	}
}

// Poll waits for what other processes bring about, of which no event tells.
func Poll(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("waited in vain until %s", what)
		}
	}
}
