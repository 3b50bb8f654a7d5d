package bot

import (
	"time"
)

// A memory is what one look at a repository leaves for the next, so that a
// look costs what has changed. All of it can be read again.
type memory struct {
	issues  map[int]*issue // the plans' tasks, and all that are awake
	awake   map[int]*issue // those that a look may have to act on
	pulls   map[int]int    // the newest of fsd's pull requests for each issue
	listed  time.Time      // the newest change in issues
	heard   time.Time      // when this machine first saw that change
	threads map[int]*thread

	files files
	pairing
	display display

	outsiders map[string]bool // remarks whose authors had no write access
	closers   map[int]closer
	logs      map[int64]string // of failed checks
	protected time.Time        // when the default branch last refused a tick
	behind    time.Time        // when it last refused a pull request for being behind it
	looked    int64            // the bookmark's count when this machine last looked
}

func newMemory() *memory {
	return &memory{threads: map[int]*thread{}, outsiders: map[string]bool{}, closers: map[int]closer{}, logs: map[int64]string{}}
}

// forget drops what the next look will not need, so that finished work costs neither time nor room.
func (l *look) forget() {
	var over []int
	var heads []string
	for n, th := range l.threads {
		if l.used[n] {
			continue
		}
		if over = append(over, n); th.pull != nil {
			heads = append(heads, th.pull.Head)
		}
		delete(l.threads, n)
	}
	l.api.Forget(over, heads)

	rolling := l.newestRolling()
	for n, is := range l.awake {
		if l.used[n] || l.isRecent(is) || l.wantsAttention(is) || is == rolling {
			continue
		}
		if delete(l.awake, n); !l.isPlanned(is) {
			delete(l.issues, n)
		}
	}
	if len(l.outsiders)+len(l.closers) > 50_000 {
		clear(l.outsiders)
		clear(l.closers)
	}
	if len(l.logs) > 20 {
		clear(l.logs)
	}
}

// wantsAttention reports whether an issue matters to a look although it has not changed.
func (l *look) wantsAttention(is *issue) bool {
	m := is.mark
	if m.Overview != "" || m.Problem != "" {
		return true
	}
	return is.Open && (is.HasLabel(labelGo) || is.HasLabel(labelAllPaused) ||
		m.Issue != 0 || m.Rolling || m.Goal != 0 || is.Comments > 0 && l.isPlanned(is))
}
