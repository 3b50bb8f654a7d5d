package fleet

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
)

var soak = flag.Int("soak", 16, "how many tasks TestASoakLeavesNothingBehind merges")

// TestASoakLeavesNothingBehind merges tasks in four waves, and compares a process
// that has done them all with itself after the first, and with one that has done a single task.
func TestASoakLeavesNothingBehind(t *testing.T) {
	files := standin.Files{".github/fsd.yml": "merge: auto\n"}
	w := newWorld(t, files)
	w.Pace() // or hundreds of tasks would all count as having just changed
	repos := w.repos(max(2, *soak/100), files)
	unswept := settings{"github": settings{"sweep": "1m"}} // the goroutines of a sweep would be taken for leaks
	fresh := w.serve(unswept)
	w.work(fresh, repos, 1)
	usual := fresh.goroutines()

	p := w.serve(unswept)
	var first, last footprint
	for wave := range 4 {
		w.work(p, repos, *soak/4)
		if last = p.footprint(); wave == 0 {
			first = last
		}
		t.Logf("after %d tasks: %+v", (wave+1)*(*soak/4), last)
	}
	bottest.Poll(t, "no process is left", func() bool { return p.footprint().children == 0 })
	for _, pattern := range []string{p.Home + "/work/clones/*/*", p.Home + "/work/homes/*/*", p.Temp + "/*/*/*"} {
		if left, _ := filepath.Glob(pattern); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
	// Connections to GitHub and to the database come and go within their pools.
	if last.files > first.files+6 || last.sockets > 40 || last.megabytes > first.megabytes+24 {
		t.Errorf("it grew from %+v to %+v", first, last)
	}
	now := p.goroutines()
	if t.Logf("%d goroutines, and %d after one task", now, usual); usual == 0 || now > usual+8 {
		t.Error("goroutines are left behind")
	}
	for _, repo := range repos {
		equal(t, "branches", strings.Join(repo.Branches(), " "), "main")
	}
}

// work has n more tasks merged, a few at a time in each repository, and waits for p to rest.
func (w *world) work(p *process, repos []*standin.Repo, n int) {
	type task struct {
		repo  *standin.Repo
		issue int
	}
	var open []task
	for i := 0; i < n || len(open) > 0; i++ {
		if repo := repos[i%len(repos)]; i < n {
			open = append(open, task{repo, repo.As("alice").OpenIssue(fmt.Sprint("Task ", len(repo.Issues())), "", "fsd")})
		}
		if i >= n || len(open) == 2*len(repos) {
			bottest.Poll(w.tb, "a task is done", func() bool { return said(open[0].repo, open[0].issue, done) > 0 })
			open = open[1:]
		}
	}
	db := w.watch(filepath.Join(p.Home, "fsd.db"))
	check(w.tb, w.Hub.FlushWebhooks(w.tb.Context()))
	bottest.Poll(w.tb, "it rests", func() bool { idle, _ := db.Idle(w.tb.Context()); return idle })
}

type footprint struct{ megabytes, files, sockets, children int }

var resident = regexp.MustCompile(`RssAnon:\s*(\d+) kB`)

func (p *process) footprint() (f footprint) {
	proc := fmt.Sprint("/proc/", p.PID())
	status, err := os.ReadFile(proc + "/status")
	check(p.tb, err)
	kilobytes, _ := strconv.Atoi(string(resident.FindSubmatch(status)[1]))
	f.megabytes = kilobytes >> 10
	handles, _ := filepath.Glob(proc + "/fd/*")
	for _, handle := range handles {
		if target, _ := os.Readlink(handle); strings.HasPrefix(target, "socket:") {
			f.sockets++
		} else {
			f.files++
		}
	}
	others, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, other := range others {
		if status, _ := os.ReadFile(other); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", p.PID())) {
			f.children++
		}
	}
	return f
}

// goroutines ends p, and counts the goroutines in its dump that are neither the runtime's nor a connection's.
func (p *process) goroutines() int {
	p.end(syscall.SIGQUIT)
	return count(strings.Split(p.Log.String(), "\ngoroutine ")[1:], func(stack string) bool {
		_, by, _ := strings.Cut(stack, "\ncreated by ")
		return by != "" && !strings.HasPrefix(by, "runtime.") && !strings.HasPrefix(by, "net/http.")
	})
}
