package fleet

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"fsd/bot/bottest"
)

func TestMain(m *testing.M) { bottest.Main(m) }

type settings = bottest.Settings

// A process is one machine behind the balancer.
type process struct {
	*bottest.Process
	tb   testing.TB
	away atomic.Bool // killed or frozen
}

// serve starts a process as [bottest.World.AddProcess] describes it, and sends it webhooks once it is ready.
func (w *world) serve(more settings, wrapper ...string) *process {
	w.tb.Helper()
	p := &process{Process: w.AddProcess(more, wrapper...), tb: w.tb}
	p.Start()
	p.Await("fsd is ready", func() bool {
		reply, err := http.Get("http://" + p.Address + "/readyz")
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
	w.balancer.add(p)
	return p
}

func (p *process) signal(s syscall.Signal) {
	p.away.Store(s != syscall.SIGCONT)
	p.Signal(s)
}

func (p *process) end(s syscall.Signal) {
	p.away.Store(true)
	p.End(s)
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
			return b.all[b.turn%len(b.all)].Address
		}
	}
	return ""
}
