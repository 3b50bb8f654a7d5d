package bot_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
)

// waits collects how long people wait for the bot, by what they wait for.
type waits map[string][]time.Duration

// time runs act on a bot that is at rest, and times it until done.
func (all waits) time(w *bottest.World, name string, act func(), done func() bool) {
	quiet(w, "it is at rest", func() bool { return true })
	began := time.Now()
	act()
	w.Await(name, done)
	all[name] = append(all[name], time.Since(began))
}

func (all waits) report(b *testing.B) {
	for name, times := range all {
		b.ReportMetric(percentile(times, 50), name+"-p50-ms")
		b.ReportMetric(percentile(times, 95), name+"-p95-ms")
	}
	b.ReportMetric(0, "ns/op")
}

// percentile returns one of times, in milliseconds.
func percentile(times []time.Duration, p int) float64 {
	slices.Sort(times)
	return float64(times[(len(times)*p+99)/100-1].Microseconds()) / 1000
}

// A setting is a repository and a network that the main road is timed on.
type setting struct {
	name    string
	latency time.Duration
	files   int
	commits int
	crowd   func(*bottest.World)
}

var settings = []setting{
	{name: "small"},
	{name: "100ms", latency: 100 * time.Millisecond},
	{name: "12000-files", files: 12_000},
	{name: "50000-commits", commits: 50_000},
	{name: "200MB-test-log", crowd: func(w *bottest.World) {
		w.Alice.Commit("main", "Say more", standin.Files{"unit-test": "#!/bin/sh\nyes 'ok   example.com/shop/basket 0.012s coverage: 81.5% of statements' | head -c 200000000\n"})
	}},
	{name: "10000-closed-issues", crowd: func(w *bottest.World) {
		w.Hub.SetClock(-24 * time.Hour)
		for i := range 10_000 {
			w.Mallory.Close(w.Mallory.OpenIssue(fmt.Sprint("Wish ", i), strings.Repeat("Please. ", 100)))
		}
		w.Hub.SetClock(0)
	}},
	{name: "1000-comments", crowd: func(w *bottest.World) {
		w.Start()
		w.Alice.OpenIssue("A long story", "", "fsd")
		w.Settle()
		w.Stop()
		for i := range 1000 {
			w.Repo.As(fmt.Sprint("user", i%200)).Comment(2, strings.Repeat("I have an opinion. ", 20))
		}
	}},
	{name: "10000-task-plan", crowd: func(w *bottest.World) {
		w.Alice.Commit("main", "Plan", planOf(10_000))
		fileAll(w)
		w.Stop()
	}},
	{name: "9-open-pulls", crowd: func(w *bottest.World) {
		w.Start()
		for i := range 9 {
			w.Alice.OpenIssue(fmt.Sprint("Waiting ", i), "", "fsd")
		}
		w.Settle()
		w.Stop()
	}},
}

func (s setting) start(b *testing.B) *bottest.World {
	files := standin.Files{}
	for i := range s.files {
		files[fmt.Sprintf("lib/p%d/q%d/f%d.go", i%40, i%23, i)] = strings.Repeat(fmt.Sprintf("// line of file %d\n", i), 200)
	}
	w := bottest.Unchecked(b, files)
	if s.commits > 0 {
		var err error
		if w.Repo, err = w.Hub.ImportRepo("acme/old", history(b, s.commits)); err != nil {
			b.Fatal(err)
		}
		w.Alice = w.Repo.AddUser("alice", standin.Write)
		w.Alice.Commit("main", "Add a gate", bottest.Project)
	}
	if s.crowd != nil {
		w.Hub.WebhooksOff()
		s.crowd(w)
		w.Hub.FilterWebhooks(nil)
	}
	w.Start()
	w.Settle()
	w.Hub.Before(func(standin.Request) standin.Fault { return standin.Fault{Delay: s.latency} })
	return w
}

// history makes a repository in which each commit changes one of 1,000 files.
func history(b *testing.B, commits int) (dir string) {
	var stream strings.Builder
	for i := range commits {
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter A <a@example.com> %d +0000\ndata <<.\nChange %d\n.\n", 1_500_000_000+600*i, i)
		fmt.Fprintf(&stream, "M 644 inline lib/p%d/f%d.txt\ndata <<.\nrevision %d\n.\n", i%40, i%1000, i)
	}
	cmd := exec.Command("sh", "-c", "git init -q --bare -b main && git fast-import --quiet")
	cmd.Dir, cmd.Stdin = b.TempDir(), strings.NewReader(stream.String())
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return cmd.Dir
}

// BenchmarkMainRoad times a label until the agent's process prints in its sandbox and until
// its pull request is ready, and an /approve until GitHub has merged. All start at the person's act.
func BenchmarkMainRoad(b *testing.B) {
	for _, s := range settings {
		b.Run(s.name, func(b *testing.B) {
			w, all := s.start(b), waits{}
			for i := 0; b.Loop(); i++ {
				issue := w.Alice.OpenIssue(fmt.Sprint("Task ", i), fmt.Sprintf("do: date +%%s%%N > src/%d.txt", i))
				var began time.Time
				all.time(w, "ready", func() { began = time.Now(); w.Alice.Label(issue, "fsd") }, func() bool { return says(w, issue, "**Ready.**") })
				var running int64
				if _, err := fmt.Sscan(w.Repo.File(w.Repo.Pull(issue+1).HeadRef, fmt.Sprintf("src/%d.txt", i)), &running); err != nil {
					b.Fatal(err)
				}
				all["label"] = append(all["label"], time.Unix(0, running).Sub(began))
				all.time(w, "approve", func() { w.Alice.Comment(issue+1, "/approve") }, func() bool { return w.Repo.Pull(issue + 1).Merged })
				w.Await("it is done", func() bool { return says(w, issue, "**Done.**") })
			}
			all.report(b)
		})
	}
}

// BenchmarkRequests counts what GitHub is asked from a label to a ticked box.
func BenchmarkRequests(b *testing.B) {
	var most standin.Counts
	for b.Loop() {
		w := bottest.Unchecked(b, onePlan)
		c := labelToTick(w)
		most.Writes, most.Counted = max(most.Writes, c.Writes), max(most.Counted, c.Counted)
		w.Stop()
	}
	b.ReportMetric(float64(most.Writes), "writes")
	b.ReportMetric(float64(most.Counted), "counted")
}

// BenchmarkIdleSweep sweeps 100 repositories in which nothing has changed.
func BenchmarkIdleSweep(b *testing.B) {
	w := bottest.Unchecked(b, onePlan)
	for i := range 99 {
		if _, err := w.Hub.CreateRepo(fmt.Sprint("acme/idle", i), onePlan); err != nil {
			b.Fatal(err)
		}
	}
	w.Start()
	w.Settle()
	w.Hub.ResetCounts()
	for b.Loop() {
		w.Settle()
	}
	b.ReportMetric(float64(w.Hub.Counts().Counted), "counted")
	b.ReportMetric(float64(w.Hub.Counts().Requests)/float64(b.N), "requests/sweep")
}

// BenchmarkLook times a look at a plan with five open pull requests, when nothing has changed.
func BenchmarkLook(b *testing.B) {
	for _, tasks := range []int{100, 10_000} {
		b.Run(fmt.Sprint(tasks, "-tasks"), func(b *testing.B) {
			w := bottest.Unchecked(b, planOf(tasks))
			w.Hub.WebhooksOff()
			fileAll(w)
			for n := range 5 {
				w.Alice.Label(2+n, "fsd")
			}
			w.Settle()
			for b.Loop() {
				w.Settle()
			}
		})
	}
}

func planOf(tasks int) standin.Files {
	var plan strings.Builder
	plan.WriteString("- [x] Begin\n")
	for i := range tasks - 1 {
		fmt.Fprintf(&plan, "- [ ] Teach module %d to handle case %d\n", i%97, i)
	}
	return standin.Files{".github/fsd.yml": "", "PLAN.md": plan.String()}
}

// fileAll starts the bot, and lets it file an issue for every task.
func fileAll(w *bottest.World) {
	w.Start()
	w.Settle()
	w.Pace()
	w.Alice.Comment(1, "/approve")
	w.Settle()
}
