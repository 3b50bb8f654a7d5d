package fleet

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"fsd/bot/bottest"
	"fsd/loop/sandbox/sandboxtest"
	"fsd/loop/tooltest"
)

// bin is the processes' whole PATH, so that none can find an agent CLI of the machine's.
var bin string

func TestMain(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "fsd-fleet"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	m.Run()
}

// build makes fsd without the race detector, under which each sandbox is slow to start.
var build = sync.OnceValue(func() error {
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

type settings = map[string]any

// A process is one `fsd serve`, with a disk of its own.
type process struct {
	*exec.Cmd
	tb     testing.TB
	home   string
	listen string
	log    bottest.Lines
	away   atomic.Bool // killed or frozen
}

// serve starts a process, whose settings are the usual ones with more laid over them.
// If there is a wrapper, it is given the command line to run.
func (w *world) serve(more settings, wrapper ...string) *process {
	tb := w.tb
	tb.Helper()
	tooltest.Program(tb, "go")
	check(tb, build())
	p := &process{tb: tb, home: sandboxtest.Dir(tb), listen: freeAddress(tb)}
	key, engine := filepath.Join(p.home, "app.pem"), w.Machine.Engines["command"]
	all := settings{
		"listen": p.listen, "console": freeAddress(tb), "engine": "command",
		"engines": settings{"command": settings{"command": engine.Command, "env": engine.Env}},
		"sandbox": settings{"kind": "bubblewrap", "registries": false, "paths": w.Machine.Sandbox.Paths},
		"budget":  settings{"day": 1000, "day_tokens": 2_000_000_000},
		"github": settings{
			"url": w.Hub.APIURL, "app_id": w.App.ID, "private_key_file": key, "webhook_secret": w.App.Secret,
			"sweep": "5s", "writes_per_minute": 1_000_000, "writes_per_hour": 1_000_000,
		},
	}
	maps.Copy(all, more)
	file, err := json.Marshal(all)
	check(tb, err)
	check(tb, os.WriteFile(filepath.Join(p.home, "config.yml"), file, 0o600))
	check(tb, os.WriteFile(key, w.App.Key, 0o600))

	line := slices.Concat(wrapper, []string{filepath.Join(bin, "fsd"), "serve"})
	p.Cmd = exec.Command(line[0], line[1:]...)
	p.Env = []string{"PATH=" + bin, "HOME=" + sandboxtest.Dir(tb), "FSD_HOME=" + p.home, "TMPDIR=" + w.temp}
	p.Dir, p.Stdout, p.Stderr, p.WaitDelay = p.home, &p.log, &p.log, time.Second
	check(tb, p.Start())
	tb.Cleanup(func() {
		if p.end(syscall.SIGKILL); tb.Failed() {
			log, _, _ := strings.Cut(p.log.String(), "SIGQUIT")
			tb.Logf("%s said:\n%s", p.listen, log[max(0, len(log)-3000):])
		}
	})
	poll(tb, "fsd is ready", func() bool {
		if strings.Contains("\n"+p.log.String(), "\nfsd: ") {
			tb.Fatal("fsd did not start")
		}
		reply, err := http.Get("http://" + p.listen + "/readyz")
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
	w.balancer.add(p)
	return p
}

func (p *process) signal(s syscall.Signal) {
	p.away.Store(s != syscall.SIGCONT)
	if err := p.Process.Signal(s); err != nil {
		p.tb.Error(err)
	}
}

func (p *process) end(s syscall.Signal) {
	if p.ProcessState == nil {
		p.signal(s)
		_ = p.Wait() // the signal is its error
	}
}

func freeAddress(tb testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(tb, err)
	defer l.Close()
	return l.Addr().String()
}

// A balancer hands webhooks to the living processes in turn.
type balancer struct {
	world *world
	mu    sync.Mutex
	all   []*process
	turn  int
}

func (b *balancer) add(p *process) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.all = append(b.all, p); len(b.all) > 1 {
		return
	}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", b.next() },
		Transport:    &http.Transport{ResponseHeaderTimeout: time.Second},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	p.tb.Cleanup(server.Close)
	b.world.App.SetWebhookURL(server.URL + "/webhook")
}

func (b *balancer) next() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	for range b.all {
		if b.turn++; !b.all[b.turn%len(b.all)].away.Load() {
			return b.all[b.turn%len(b.all)].listen
		}
	}
	return ""
}
