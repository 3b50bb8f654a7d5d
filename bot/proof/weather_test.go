package proof

import (
	"net/http"
	"sync"
	"time"

	"fsd/bot/github/standin"
)

// staleFor is the most by which a read lags. The bot allows for five seconds.
const staleFor = 3 * time.Second

// A spell is a fault that befalls some of the coming reads, or of the writes.
type spell struct {
	fault         standin.Fault
	writes, after bool // after: the request has had its effect
	gap           int  // how many it spares after each
	skip, count   int
	only          func(standin.Request) bool // if set, picks the requests, and a read may lag for any time
}

// weather is the spells that have yet to pass.
type weather struct {
	mu     sync.Mutex
	spells []*spell
	fresh  map[string]time.Time // when each read was last answered truly
}

func newWeather() *weather { return &weather{fresh: map[string]time.Time{}} }

func (w *weather) add(s spell) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spells = append(w.spells, &s)
}

func (w *weather) clear() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spells = nil
	clear(w.fresh)
}

func (w *weather) fault(q standin.Request, after bool) (f standin.Fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	read := q.Path + "?" + q.Query
	for _, s := range w.spells {
		switch {
		case signsIn(q) || s.writes != q.Write || s.after != after || s.count == 0:
		case s.only != nil && !s.only(q):
		case s.only == nil && s.fault.Stale && time.Since(w.fresh[read]) > staleFor:
		case s.skip > 0:
			s.skip--
		default:
			s.count, s.skip = s.count-1, s.gap
			return s.fault
		}
	}
	if q.Method == http.MethodGet && !after {
		w.fresh[read] = time.Now()
	}
	return f
}
