package proof

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/config"
	"fsd/loop"
	"fsd/loop/sandbox"
	"fsd/loop/store"
)

// A rig is a world whose bot can be crashed, and whose GitHub can misbehave.
type rig struct {
	*bottest.World
	t       *testing.T
	plug    *plug
	weather *weather
}

var sharedSandbox = sync.OnceValues(func() (*sandbox.Sandbox, error) {
	return sandbox.Open(context.Background(), config.Sandbox{Kind: sandbox.Bubblewrap})
})

// newRig returns a rig whose bot has not started.
func newRig(t *testing.T, files standin.Files) *rig {
	r := &rig{World: bottest.Unchecked(t, files), t: t, weather: newWeather()}
	var err error
	r.Sandbox, err = sharedSandbox()
	must(t, err)
	r.plug = newPlug(r.Machine.DatabaseURL)
	t.Cleanup(func() { plugs.Delete(r.plug.path) })
	r.Hub.Before(func(q standin.Request) standin.Fault {
		if r.plug.isOut() && !signsIn(q) || q.Write && r.plug.pass(false, false) {
			return standin.Fault{Hangup: true}
		}
		return r.weather.fault(q, false)
	})
	r.Hub.After(func(q standin.Request) standin.Fault {
		if q.Write && r.plug.pass(false, true) {
			return standin.Fault{Hangup: true}
		}
		return r.weather.fault(q, true)
	})
	return r
}

// signsIn reports whether a request is one without which the bot would not start.
func signsIn(q standin.Request) bool {
	return q.Path == "/app" || strings.HasPrefix(q.Path, "/users/") || q.Body != nil && strings.HasSuffix(q.Path, "/access_tokens")
}

// revive restarts a bot whose plug is out, and reports whether it had to.
func (r *rig) revive() bool {
	if !r.plug.isOut() {
		return false
	}
	r.Stop()
	r.Hub.ExpireTokens() // what it sent as it died may not have been read yet
	must(r.t, r.plug.putBack())
	r.Start()
	return true
}

// restless is more writes to the store than a bot makes between two rests.
const restless = 3000

// await waits until the store shows something, through any crashes.
func (r *rig) await(done func(*store.Store) bool) {
	for range restless {
		if r.revive() { // the crash may have undone the request for a look, and the new bot has yet to sweep
			must(r.t, r.Store.Poke(r.t.Context(), loop.LookAt(r.ID())))
		}
		changed := r.Store.Changed()
		if done(r.Store) && !r.plug.isOut() {
			return
		}
		select {
		case <-changed:
		case <-r.plug.pulled:
		case <-time.After(bottest.Patience):
			r.t.Fatalf("the bot hangs\n%s", tail(r.Errors.String()))
		}
	}
	r.t.Fatalf("the bot does not come to rest\n%s", tail(r.Errors.String()))
}

// sweep has the bot look once more, and waits for that and all that it starts.
func (r *rig) sweep() {
	must(r.t, r.Hub.FlushWebhooks(r.t.Context()))
	r.revive()
	must(r.t, r.Store.Poke(r.t.Context(), loop.LookAt(r.ID())))
	r.await(func(db *store.Store) bool { return isIdle(r.t, db) })
}

// rest returns once a further look has neither failed nor written anything.
func (r *rig) rest() {
	rest(r.t, r.World, func() bool {
		r.sweep()
		return looks(r.t, r.Store).Failing == 0
	})
}

func rest(t *testing.T, w *bottest.World, sweep func() (ok bool)) {
	t.Helper()
	for range 25 {
		before := w.Hub.Counts().Writes
		if sweep() && w.Hub.Counts().Writes == before {
			return
		}
	}
	writes := w.Hub.Writes()
	t.Fatalf("the bot never stops failing or writing; lately: %v\n%s", writes[max(0, len(writes)-6):], tail(w.Errors.String()))
}

func isIdle(t *testing.T, db *store.Store) bool {
	idle, err := db.Idle(t.Context())
	must(t, err)
	return idle
}

func looks(t *testing.T, db *store.Store) store.Load {
	loads, err := db.Loads(t.Context())
	must(t, err)
	return loads[loop.Looks]
}

// logs returns the steps of every task, by the issue and the life that it is.
func logs(t *testing.T, w *bottest.World, db *store.Store) map[string][]loop.Step {
	var keys []string
	for _, is := range w.Repo.Issues() {
		keys = append(keys, fmt.Sprint(is.Number))
	}
	for _, p := range w.Repo.Pulls() {
		if p.Merged {
			keys = append(keys, fmt.Sprintf("%d.%d", issueOf(p.HeadRef), p.Number))
		}
	}
	all := map[string][]loop.Step{}
	for _, key := range keys {
		steps, err := loop.Log(t.Context(), db, w.ID(), key)
		if must(t, err); len(steps) > 0 {
			all[key] = steps
		}
	}
	return all
}

// paidFor reports whether a step is an agent's call that ran to its end.
func paidFor(s loop.Step) bool { return s.Out.Report != nil || s.Out.Review != nil }

// issueOf returns the issue that a branch of fsd's is named for, or 0.
func issueOf(branch string) (n int) {
	_, _ = fmt.Sscanf(branch, "fsd/%d-", &n) // the plan's branch has none
	return n
}

// A mark is the hidden end of what the App writes, as docs/github.md describes it.
type mark struct {
	Task           *struct{ Title string }
	Overview       string
	Status         json.RawMessage
	To             []string
	Once, Presents string
}

func cutMark(body string) (text string, m mark) {
	text, data, _ := strings.Cut(body, "<!-- fsd:")
	_ = json.NewDecoder(strings.NewReader(data)).Decode(&m) // people's text has none
	return strings.TrimSpace(text), m
}

// git runs git in GitHub's own copy of the repository.
func git(w *bottest.World, args ...string) (out string, ok bool) {
	data, err := exec.Command("git", append([]string{"-C", w.Repo.Dir()}, args...)...).Output()
	return strings.TrimSpace(string(data)), err == nil
}

func tail(log string) string { return log[max(0, len(log)-3000):] }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
