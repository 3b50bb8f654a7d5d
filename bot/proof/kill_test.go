package proof

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/loop"
	"fsd/loop/store"
)

func TestMain(m *testing.M) { bottest.Main(m) }

// A daemon is the real `fsd serve`, which is killed a few dozen requests into each life.
type daemon struct {
	*bottest.World
	t    *testing.T
	fsd  *bottest.Process
	dice *rand.Rand

	db    *store.Store // this test's view of the daemon's
	fuse  atomic.Int64 // the requests that are left of this life
	due   chan struct{}
	kills int
}

func newDaemon(t *testing.T, seed uint64) *daemon {
	d := &daemon{World: bottest.Unchecked(t, storyFiles), t: t, dice: rand.New(rand.NewPCG(seed, 0)), due: make(chan struct{}, 1)}
	d.fsd = d.AddProcess(bottest.Settings{"database_url": d.Machine.DatabaseURL, "github": bottest.Settings{"sweep": "1m"}})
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
	d.fsd.Start()
	d.App.SetWebhookURL("http://" + d.fsd.Address + "/webhook")
}

func (d *daemon) kill() {
	d.App.SetWebhookURL("") // the port may be another test's next
	d.fsd.End(syscall.SIGKILL)
	d.Hub.ExpireTokens() // what it sent as it died may not have been read yet
	if d.db != nil {
		must(d.t, d.db.Close())
		d.db, d.kills = nil, d.kills+1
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
				d.t.Fatal("fsd hangs")
			}
		}
		return false
	})
}

func TestTheRealProgramSurvivesKill9(t *testing.T) {
	t.Parallel()
	t.Run("with its store", func(t *testing.T) {
		t.Parallel()
		d := newDaemon(t, uint64(*seed))
		d.start()
		tell(d.World, d.rest, slices.Concat(night, morning)...)
		same(t, "the ending is", ending(d.World), wantEnding)
		same(t, "the finished calls are", calls(t, d.World, d.db), wantCalls)
		t.Logf("killed %d times", d.kills)
	})
	t.Run("and the loss of it in mid-landing", func(t *testing.T) {
		t.Parallel()
		d := newDaemon(t, uint64(*seed)+1)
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
