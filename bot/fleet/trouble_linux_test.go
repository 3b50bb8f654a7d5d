package fleet

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"fsd/bot/bottest"
	"fsd/loop"
	"fsd/loop/store/storetest"
	"fsd/loop/tooltest"
)

func (p *process) awaitLog(text string, times int) {
	p.tb.Helper()
	p.Await("the log says "+text, func() bool { return strings.Count(p.Log.String(), text) >= times })
}

// A stopped process's clock runs on, as that of a paused virtual machine does.
func TestASleepCostsNoAttempt(t *testing.T) {
	const limit = 5 * time.Second
	w := newWorld(t, nil)
	p := w.serve(settings{"budget": settings{"silence": limit.String(), "call_timeout": limit.String()}})
	db := w.watch(filepath.Join(p.Home, "fsd.db"))
	issue := w.Alice.OpenIssue("Greet", waits+"; sleep 0.3", "fsd")
	awaitCall(t, db, w.Repo, issue)
	p.signal(syscall.SIGSTOP)
	time.Sleep(limit)
	w.Hub.ExpireTokens()
	p.signal(syscall.SIGCONT)
	w.Signal("go")
	w.awaitSaid(w.Repo, issue, ready)
	developedOnce(t, db, w.Repo, issue)
}

func TestALockedDatabaseLosesNothing(t *testing.T) {
	w := newWorld(t, nil)
	p := w.serve(nil)
	file := filepath.Join(p.Home, "fsd.db")
	db := w.watch(file)
	issue := w.Alice.OpenIssue("Greet", waits, "fsd")
	awaitCall(t, db, w.Repo, issue)
	other, err := sql.Open("sqlite", "file:"+file+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	check(t, err)
	defer other.Close()
	lock, err := other.Begin()
	check(t, err)
	w.Signal("go")
	p.awaitLog("another program has it locked", 1)
	check(t, lock.Rollback())
	w.awaitSaid(w.Repo, issue, ready)
	developedOnce(t, db, w.Repo, issue)
}

func TestAnUnreachableDatabaseLosesNothing(t *testing.T) {
	w, direct := newWorld(t, nil), storetest.Postgres(t)
	relayed, err := url.Parse(direct)
	check(t, err)
	line := newRelay(t, relayed.Host)
	relayed.Host = line.Addr().String()
	p := w.serve(settings{"database_url": relayed.String(), "lease": "2s"})
	db := w.watch(direct)
	issue := w.Alice.OpenIssue("Greet", waits, "fsd")
	awaitCall(t, db, w.Repo, issue)
	line.cut(true)
	w.Signal("go")
	p.awaitLog("cannot check for jobs that are due or lost", 8) // five are a lease
	p.awaitLog("cannot connect", 1)
	line.cut(false)
	w.awaitSaid(w.Repo, issue, ready)
	developedOnce(t, db, w.Repo, issue)
}

// A relay carries connections to a server until it is cut.
type relay struct {
	net.Listener
	mu   sync.Mutex
	down bool
	open []net.Conn
}

func newRelay(t *testing.T, server string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	r := &relay{Listener: listener}
	t.Cleanup(func() { r.Close(); r.cut(true) })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either end may close
		to.Close()
	}
	go func() {
		for near, err := r.Accept(); err == nil; near, err = r.Accept() {
			r.mu.Lock()
			if far, err := net.Dial("tcp", server); err != nil {
				near.Close()
			} else {
				if r.open = append(r.open, near); r.down {
					near.Close()
				}
				go pipe(near, far)
				go pipe(far, near)
			}
			r.mu.Unlock()
		}
	}()
	return r
}

func (r *relay) cut(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.open {
		conn.Close()
	}
	r.down, r.open = down, nil
}

// The process has a small disk of its own, which fills while the reviewer reads a finished change.
func TestAFullDiskLosesNothingAndCostsNoAttempt(t *testing.T) {
	w := newWorld(t, map[string]string{".agent/reviewer": `await go; head -c 50000000 /dev/zero > "$HOME/notes" && result '{"verdict":"approve"}'`})
	const mount = `mkdir "$HOME/was"; cp * "$HOME/was"; mount -t tmpfs -o size=128m disk "$FSD_HOME"; cp "$HOME"/was/* "$FSD_HOME"; exec "$@"`
	url := storetest.Postgres(t)
	p := w.serve(settings{"database_url": url}, tooltest.Program(t, "unshare"), "-rm", "sh", "-ec", mount, "sh")
	db := w.watch(url)
	issue := w.Alice.OpenIssue("Greet", "", "fsd")
	awaitReview(t, db, w.Repo, issue)
	bottest.Poll(t, "the tests beside it have ended", func() bool { return !steps(t, db, w.Repo, issue, loop.KindTest)[0].Active() })

	filler := fmt.Sprint("/proc/", p.PID(), "/root", p.Home, "/filler")
	if err := os.WriteFile(filler, make([]byte, 128<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal("the disk is not full:", err)
	}
	w.Signal("go")
	w.awaitSaid(w.Repo, issue, "machine is full")
	equal(t, "the cause", steps(t, db, w.Repo, issue, loop.KindReview)[0].Out.Failure.Cause, loop.CauseDisk)
	check(t, os.Remove(filler))
	w.Alice.Comment(issue, "/fsd retry") // rather than wait the minute
	w.awaitSaid(w.Repo, issue, ready)
	developedOnce(t, db, w.Repo, issue)
}
