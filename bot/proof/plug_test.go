package proof

import (
	"net/url"
	"os"
	"sync"

	"modernc.org/sqlite"
)

// A point is just before, or just after, the n-th write to GitHub and git, or to the store.
type point struct {
	store bool
	n     int
	after bool
}

// rank numbers the points of one kind in the order in which they come.
func (p point) rank() int {
	if p.after {
		return 2*p.n + 1
	}
	return 2 * p.n
}

// A plug cuts a bot off as a crash would. From the moment that it is pulled,
// no request reaches GitHub, and what the dying bot still commits is undone.
type plug struct {
	path string // of the store

	mu      sync.Mutex
	when    func(point) bool
	writes  map[bool]int // so far, by point.store
	tried   map[point]bool
	pulled  chan struct{}
	out     bool
	remains map[string][]byte // the store's files as the crash left them
}

var plugs sync.Map // by the store's path

func init() {
	sqlite.RegisterConnectionHook(func(conn sqlite.ExecQuerierContext, dsn string) error {
		u, err := url.Parse(dsn)
		if err != nil {
			return err
		}
		if p, ok := plugs.Load(u.Path); ok {
			conn.(sqlite.HookRegisterer).RegisterCommitHook(p.(*plug).commit)
		}
		return nil
	})
}

func newPlug(path string) *plug {
	p := &plug{path: path, writes: map[bool]int{}, tried: map[point]bool{}, pulled: make(chan struct{})}
	plugs.Store(path, p)
	return p
}

// pullWhen has the plug pulled at each point that when accepts, once.
func (p *plug) pullWhen(when func(point) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.when = when
}

// pass goes past one side of a write, and reports whether the plug is out.
func (p *plug) pass(store, after bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := point{store, p.writes[store], after}
	if after {
		p.writes[store]++
	}
	if !p.out && p.when != nil && !p.tried[at] && p.when(at) {
		p.tried[at], p.out = true, true
		close(p.pulled)
	}
	return p.out
}

// commit is called by SQLite with a transaction that is about to take effect.
func (p *plug) commit() int32 {
	if !p.pass(true, false) {
		p.pass(true, true)
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.remains == nil {
		p.remains = map[string][]byte{}
		for _, file := range []string{p.path, p.path + "-wal"} {
			p.remains[file], _ = os.ReadFile(file) // there need be no log
		}
	}
	return 0
}

func (p *plug) isOut() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.out
}

// counts returns the writes to GitHub and git, those to the store, and the crashes.
func (p *plug) counts() (github, store, crashes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.writes[false], p.writes[true], len(p.tried)
}

// putBack leaves the store as the crash did. The bot must have stopped.
func (p *plug) putBack() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for file, data := range p.remains {
		if err := os.WriteFile(file, data, 0o600); err != nil {
			return err
		}
	}
	p.out, p.remains, p.pulled = false, nil, make(chan struct{})
	return os.RemoveAll(p.path + "-shm")
}
