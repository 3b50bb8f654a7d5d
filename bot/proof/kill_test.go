package proof

import (
	"encoding/json"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/loop"
	"fsd/loop/store"
	"fsd/loop/tooltest"
)

// A daemon is the real `fsd serve`, which is killed a few dozen requests into each life.
type daemon struct {
	*bottest.World
	t         *testing.T
	program   string
	home, bin string
	dice      *rand.Rand

	db    *store.Store // this test's view of the daemon's
	cmd   *exec.Cmd
	fuse  atomic.Int64 // the requests that are left of this life
	due   chan struct{}
	kills int
}

func newDaemon(t *testing.T, program string, seed uint64) *daemon {
	d := &daemon{World: newWorld(t, storyFiles), t: t, program: program, bin: t.TempDir(), dice: rand.New(rand.NewPCG(seed, 0)), due: make(chan struct{}, 1)}
	d.home = d.Machine.StateDir
	// No agent program of this machine's may be found.
	for _, name := range []string{"git", "bwrap", "sh"} {
		must(t, os.Symlink(tooltest.Program(t, name), filepath.Join(d.bin, name)))
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	d.App.SetWebhookURL("http://" + free.Addr().String() + "/webhook")
	key := filepath.Join(t.TempDir(), "app.pem")
	type object = map[string]any
	settings, err := json.Marshal(object{
		"listen": free.Addr().String(), "console": "127.0.0.1:0", "database_url": d.Machine.DatabaseURL,
		"engine": "command", "engines": object{"command": object{"command": bottest.Agent}},
		"sandbox": object{"kind": "bubblewrap", "registries": false},
		"github": object{
			"url": d.Hub.APIURL, "app_id": d.App.ID, "private_key_file": key, "webhook_secret": d.App.Secret,
			"writes_per_minute": 10_000, "writes_per_hour": 10_000,
		},
	})
	must(t, err)
	must(t, os.WriteFile(key, d.App.Key, 0o600))
	must(t, os.WriteFile(filepath.Join(d.home, "config.yml"), settings, 0o600))
	d.Hub.Watch(func(standin.Request, []byte) {
		if d.fuse.Add(-1) == 0 {
			d.due <- struct{}{}
		}
	})
	t.Cleanup(d.kill)
	return d
}

func (d *daemon) start() {
	var err error
	d.db, err = store.Open(d.t.Context(), d.Machine.DatabaseURL)
	must(d.t, err)
	d.fuse.Store(20 + d.dice.Int64N(100))
	d.cmd = exec.Command(d.program, "serve")
	d.cmd.Env = []string{"HOME=" + d.t.TempDir(), "FSD_HOME=" + d.home, "PATH=" + d.bin}
	d.cmd.Stderr = &d.Errors
	must(d.t, d.cmd.Start())
}

func (d *daemon) kill() {
	if d.cmd != nil {
		must(d.t, d.cmd.Process.Kill())
		_ = d.cmd.Wait() // it was killed
		must(d.t, d.db.Close())
		d.cmd, d.kills = nil, d.kills+1
	}
	d.fuse.Store(0)
	select {
	case <-d.due:
	default:
	}
}

func (d *daemon) rest() {
	rest(d.t, d.World, func() bool {
		must(d.t, d.Hub.FlushWebhooks(d.t.Context()))
		must(d.t, d.db.Poke(d.t.Context(), loop.LookAt(d.ID())))
		for range restless {
			changed := d.db.Changed()
			if isIdle(d.t, d.db) {
				return looks(d.t, d.db).Failing == 0
			}
			select {
			case <-changed:
			case <-d.due:
				// Not a wait for anything: it makes the moment fall in git, an agent or the store too.
				time.Sleep(time.Duration(d.dice.Int64N(int64(80 * time.Millisecond))))
				d.kill()
				d.start()
			case <-time.After(bottest.Patience):
				d.t.Fatalf("fsd hangs\n%s", tail(d.Errors.String()))
			}
		}
		return false
	})
}

func TestTheRealProgramSurvivesKill9(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "fsd")
	if out, err := exec.Command("go", "build", "-race=false", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "fsd/cmd/fsd").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Run("with its store", func(t *testing.T) {
		t.Parallel()
		d := newDaemon(t, program, uint64(*seed))
		d.start()
		tell(d.World, d.rest, slices.Concat(night, morning)...)
		same(t, "the ending is", ending(d.World), wantEnding)
		same(t, "the finished calls are", calls(t, d.World, d.db), wantCalls)
		t.Logf("killed %d times", d.kills)
	})
	t.Run("and the loss of it in mid-landing", func(t *testing.T) {
		t.Parallel()
		d := newDaemon(t, program, uint64(*seed)+1)
		d.start()
		d.fuse.Store(0)
		tell(d.World, d.rest, night...)
		same(t, "the finished calls are", calls(t, d.World, d.db), wantCalls)

		morning[0](d.World)
		d.Await("the bottom of the stack merges", func() bool { return d.Repo.Pull(4).Merged })
		d.kill()
		files, _ := filepath.Glob(d.Machine.DatabaseURL + "*")
		for _, file := range files {
			must(t, os.Remove(file))
		}
		d.start()
		tell(d.World, d.rest, func(*bottest.World) {}, morning[1])
		// Whose approval it merged on may have been in the store alone.
		nameless := strings.NewReplacer("#4 is merged, as approved by alice", "#4 is merged", "#5 is merged, as approved by alice", "#5 is merged").Replace
		same(t, "the ending is", nameless(ending(d.World)), nameless(wantEnding))
		same(t, "the calls after the loss are", calls(t, d.World, d.db), "")
		t.Logf("killed %d times", d.kills)
	})
}
