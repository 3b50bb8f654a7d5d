package proof

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"fsd/bot/github/standin"
	"fsd/loop/store"
)

var (
	histories = flag.Int("histories", 5, "how many histories to simulate")
	seed      = flag.Int("seed", 1, "the seed of the first history; each has the next")
	workers   = flag.Int("workers", 3, "how many histories to play at once")
)

// The caps of the simulated repository.
const maxPulls, maxRounds = 3, 1

// A history is a repository, and what happens to it.
type history struct {
	Method  string // of merging
	Chained bool   // the planner stacks its tasks
	Strict  bool   // its rules want pull requests that are up to date
	Opening string // what sets the bot to work
	Storm   int    // if not 0, one write in so many loses its reply, and as many reads lag
	Moves   []move
}

// A move is one thing that happens.
type move struct {
	Who, Does string
	Pick      int    // chooses among the things that it could be done to, and the ways
	Then      string // the next move comes at once, after a look, when the bot is idle, or after a rest in fair weather
}

// oneOf draws evenly, where rapid would favour the first.
func oneOf[T any](t *rapid.T, from ...T) T { return from[evenly(t)%len(from)] }

func evenly(t *rapid.T) (n int) {
	for range 12 {
		if n *= 2; rapid.Bool().Draw(t, "bit") {
			n++
		}
	}
	return n
}

var aHistory = rapid.Custom(func(t *rapid.T) history {
	h := history{
		Method: oneOf(t, "merge", "squash", "rebase"), Chained: oneOf(t, true, false), Strict: evenly(t)%6 == 0,
		Opening: oneOf(t, "runs a cycle", "starts an issue", "labels"), Storm: oneOf(t, 0, 0, 0, 2, 3, 5),
	}
	var names []string
	for _, a := range acts {
		names = append(names, slices.Repeat([]string{a.name}, a.weight)...)
	}
	for range 3 + evenly(t)%16 {
		h.Moves = append(h.Moves, move{
			Who:  oneOf(t, "alice", "alice", "alice", "alice", "bob", "bob", "bob", "mallory", "trish", "robot[bot]"),
			Does: oneOf(t, names...), Pick: evenly(t), Then: oneOf(t, "at once", "at once", "look", "idle", "rest"),
		})
	}
	return h
})

// A simulation is a history being played.
type simulation struct {
	*judge
	storm int
	clock time.Duration
	diary []string
	words int
}

func (s *simulation) note(format string, args ...any) {
	s.diary = append(s.diary, fmt.Sprintf(format, args...))
}

func play(t *testing.T, h history) (merges int) {
	files := standin.Files{
		".github/fsd.yml": fmt.Sprintf("budget: {pulls: %d, rounds: %d}\nschedule: \"off\"\n", maxPulls, maxRounds),
		"PLAN.md":         "- [ ] Paint the fence\n- [ ] Water a garden\n",
	}
	if h.Chained {
		files[".agent/planner"] = `result '{"after":{"2":[1]}}'`
	}
	s := &simulation{judge: newJudge(newRig(t, files)), storm: h.Storm}
	s.Repo.AddUser("robot[bot]", standin.Write)
	s.Repo.Configure(func(c *standin.Settings) { c.MergeMethods = []string{h.Method} })
	if h.Strict {
		s.Repo.SetRules("main", standin.Rules{PullRequired: true, Strict: true, RequiredChecks: []string{"fsd/test"}})
	}
	defer func() {
		if t.Failed() {
			t.Logf("by %s, chained %v, strict %v, storm %d:\n%s\n\n%s\n%s", h.Method, h.Chained, h.Strict, h.Storm, strings.Join(s.diary, "\n"), s.everything(), tail(s.Errors.String()))
		}
	}()
	s.Start()
	s.sweep()
	s.brew()
	opening := move{"alice", h.Opening, len(h.Moves) * 7, h.Moves[0].Then}
	if len(h.Moves)%3 > 0 {
		opening.Then = "idle" // so that most histories have a pull request to go on with
	}
	for _, m := range slices.Concat([]move{opening}, h.Moves, []move{{"alice", "approves all", 0, "rest"}}) {
		s.make(m)
		if s.checkSafety(); t.Failed() {
			return 0
		}
	}
	return len(s.judged)
}

func (s *simulation) make(m move) {
	if slices.Contains(needPull, m.Does) && len(s.openPulls()) == 0 {
		m = move{"alice", "starts an issue", m.Pick, "idle"}
	}
	if strings.HasPrefix(m.Does, "sees") {
		m.Then = "at once" // so that the next move meets it
	}
	a := acts[slices.IndexFunc(acts, func(a act) bool { return a.name == m.Does })]
	if m.Pick%3 > 0 { // otherwise it may share its second with the last
		s.clock += time.Second
		s.Hub.SetClock(s.clock)
	}
	s.note("%s %s (%d), then %s", m.Who, m.Does, m.Pick, m.Then)
	if err := s.Repo.As(m.Who).Try(func(who standin.Actor) { a.do(s, who, &picker{m.Pick / 3}) }); err != nil {
		s.note("    %v", err)
	}
	switch m.Then {
	case "look":
		must(s.t, s.Hub.FlushWebhooks(s.t.Context()))
		s.await(func(db *store.Store) bool { l := looks(s.t, db); return l.Running == 0 && l.Waiting <= l.Failing })
	case "idle":
		s.sweep()
	case "rest":
		s.calm()
	}
}

// calm lets the bot meet the weather, ends that, and judges the rest that it comes to.
func (s *simulation) calm() {
	s.sweep()
	s.weather.clear()
	s.plug.pullWhen(nil)
	s.Hub.FilterWebhooks(nil)
	s.Hub.ReleaseWebhooks(slices.Reverse)
	s.rest()
	s.checkSafety()
	s.checkRest()
	s.era++
	s.brew()
}

func (s *simulation) brew() {
	if s.storm > 0 {
		s.weather.add(spell{fault: standin.Fault{Hangup: true}, writes: true, after: true, gap: s.storm, count: 20})
		s.weather.add(spell{fault: standin.Fault{Stale: true}, gap: s.storm - 1, count: 200})
	}
}

// TestSimulation plays seeded histories. A seed fixes all that people and
// GitHub do, but not how the bot's own threads interleave with that, so a
// failure may take -count to come again.
func TestSimulation(t *testing.T) {
	t.Parallel()
	var next, played, failed, moves, merges atomic.Int64
	var wg sync.WaitGroup
	began := time.Now()
	for range *workers {
		wg.Go(func() {
			for n := int(next.Add(1)); n <= *histories; n = int(next.Add(1)) {
				name, h := *seed+n-1, aHistory.Example(*seed+n-1)
				if !t.Run(fmt.Sprint(name), func(t *testing.T) { merges.Add(int64(play(t, h))) }) {
					failed.Add(1)
					t.Logf("to play it again: go test ./bot/proof -run Simulation -histories 1 -seed %d", name)
				}
				moves.Add(int64(len(h.Moves)))
				if done := played.Add(1); done%50 == 0 || done == int64(*histories) {
					t.Logf("%d histories in %v: %d moves, %d merges by fsd, %d failed", done, time.Since(began).Round(time.Second), moves.Load(), merges.Load(), failed.Load())
				}
			}
		})
	}
	wg.Wait()
}
