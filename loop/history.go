package loop

import (
	"cmp"
	"slices"
	"time"

	"fsd/loop/store"
)

// attempts is how often a step may fail in a row before a person is needed.
const attempts = 2

// A history is a task's log, folded.
type history struct {
	steps   []Step
	renewed int // steps from this index on came after the last renewal
	worked  int // and from this one on, after that and after the developer last finished

	head, footing, seen string
	updates             []Merge
	checked             string // a head known from the ledger to have passed

	spent, used store.Spend
	elapsed     time.Duration
	started     time.Time
	rounds      int // since a person last spoke
	fixes       int // ever
	stopped     string
	halted      string // why it waits for a person: a secret, or what held it when the store lost it

	leaked string // the last head that was refused for a secret
	leak   string // why it was, until the developer has replaced it
}

func fold(steps []Step) *history {
	h := &history{steps: steps}
	for i, s := range steps {
		if h.started.IsZero() {
			h.started = s.Created
		}
		h.spent, h.used = h.spent.Add(s.Spend), h.used.Add(s.Spend)
		if s.State != store.Done {
			continue
		}
		if !s.Started.IsZero() {
			h.elapsed += s.Ended.Sub(s.Started)
		}
		h.move(s)
		switch s.Kind {
		case KindDevelop:
			h.developed(i, s)
		case KindStop:
			h.stopped = s.Out.Reason
		case KindSecret:
			h.leaked, h.leak, h.halted = s.In.Head, s.Out.Reason, s.Out.Reason
		case KindSee:
			if h.head == h.seen { // nothing is left unpublished
				h.leak = ""
			}
		case KindRenew:
			h.renewed, h.worked = i+1, i+1
			h.used, h.rounds, h.stopped, h.halted = store.Spend{}, 0, "", ""
		case KindRestore:
			h.restore(*s.Out.Ledger)
		}
	}
	return h
}

// move follows the head through one step.
func (h *history) move(s Step) {
	h.footing, h.seen = cmp.Or(s.Out.Footing, h.footing), cmp.Or(s.Out.Seen, h.seen)
	if s.Out.Head == "" || s.Out.Head == h.head {
		return
	}
	h.head = s.Out.Head
	if s.Out.Merge != nil {
		h.updates = append(h.updates, *s.Out.Merge)
	} else {
		h.updates = nil
	}
}

func (h *history) developed(i int, s Step) {
	h.halted = ""
	if s.Out.Failure != nil {
		return
	}
	h.worked = i + 1
	if s.Out.Head != "" && s.In.Work.Onto != nil {
		h.leak = ""
	}
	switch {
	case len(s.In.Work.Feedback) > 0:
		h.rounds = 0
	case s.In.Purpose.isRound():
		h.rounds++
		h.fixes++
	}
}

func (h *history) restore(l Ledger) {
	h.spent, h.used, h.rounds = l.Spent, l.Used, l.Rounds
	h.elapsed = time.Duration(l.Seconds) * time.Second
	h.footing, h.checked, h.updates = l.Footing, l.Checked, l.Updates
	if l.Stopped {
		h.stopped = l.Halted
	} else {
		h.halted = l.Halted
	}
}

// last returns the newest step from index from on that ok accepts and that was not cancelled.
func (h *history) last(from int, ok func(Step) bool) (Step, bool) {
	for _, s := range slices.Backward(h.steps[from:]) {
		if s.State != store.Cancelled && ok(s) {
			return s, true
		}
	}
	return Step{}, false
}

func ofKind(kind string) func(Step) bool { return func(s Step) bool { return s.Kind == kind } }

func reported(s Step) bool { return s.Kind == KindDevelop && s.finished() }

// verdict returns what the steps that ok accepts made of a commit. A green
// verdict stands for good. A red one lapses once the developer has answered it,
// since the answer may be that the reviewer was wrong or the test is flaky.
func (h *history) verdict(ok func(Step) bool) (Verdict, Step) {
	for i, s := range slices.Backward(h.steps) {
		switch {
		case !ok(s):
		case s.Active():
			return Pending, s
		case !s.finished():
		case s.passed():
			return Green, s
		case i >= h.worked:
			return Red, s
		}
	}
	return Unknown, Step{}
}

func (s Step) passed() bool {
	return s.Out.Gate != nil && s.Out.Gate.Passed() || s.Out.Review != nil && s.Out.Review.Approves()
}

// trouble returns the failure that the steps ok accepts have ended in since
// the last renewal, if any, and whether they have used up their attempts.
func (h *history) trouble(ok func(Step) bool) (newest Step, spent bool) {
	tries := 0
	for _, s := range slices.Backward(h.steps[h.renewed:]) {
		if s.State == store.Cancelled || !ok(s) {
			continue
		}
		if s.Out.Failure == nil {
			break
		}
		if newest.Out.Failure == nil {
			newest = s
		}
		if s.Out.Failure.Cause == "" {
			tries++
		}
	}
	return newest, tries >= attempts
}

// answer returns the finished developer's step that dealt with a piece of feedback.
func (h *history) answer(id string) (Step, bool) {
	return h.last(0, func(s Step) bool {
		return reported(s) && (s.In.Work.has(id) || slices.Contains(s.Out.Report.Heard, id))
	})
}

// earlier sums up the rounds so far, keeping the newest where there are many.
func (h *history) earlier() Earlier {
	var e Earlier
	for _, s := range h.steps {
		switch {
		case reported(s):
			e.Said = append(e.Said, s.In.Work.Feedback...)
			e.Summaries = append(e.Summaries, Clip(s.Out.Report.Summary, 2000))
		case s.Out.Review != nil:
			e.Findings = append(e.Findings, s.Out.Review.Blocking()...)
		}
	}
	return Earlier{newest(e.Said, 30), newest(e.Summaries, 8), newest(e.Findings, 30)}
}

func newest[T any](s []T, n int) []T { return s[max(0, len(s)-n):] }
