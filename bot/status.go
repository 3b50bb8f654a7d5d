package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/store"
)

// A position is where a task stands, in the words that people see.
type position struct {
	stage, reason string
	next          string // what a person can do
	needs         string // what a person must do, as a card says it
}

const (
	nextSteer = "Comment to steer the work. `/fsd stop` ends it."
	nextRetry = "`/fsd retry` gives it another try with fresh caps, and a comment steers it."
)

// position sums a task up. Its stage is empty if fsd has nothing to say of it.
func (l *look) position(t *task) position {
	s, at := t.state, t.landing
	switch withdrawn := t.withdrawal(); {
	case t.merged():
		return position{stage: loop.StageDone, reason: fmt.Sprintf("#%d is merged", t.Pull) + approvedBy(t.By)}
	case t.unvouched != "" && withdrawn == t.unvouched:
		return position{loop.StageStopped, withdrawn, "A maintainer can check the issue's text, then take the label off and add it again.", store.NeedsHelp}
	case !t.Asked:
		return position{}
	case withdrawn != "" || s.Action == loop.Stopped || t.Ledger.Stopped:
		return position{stage: loop.StageStopped, reason: cmp.Or(withdrawn, s.Reason, t.Ledger.Halted), next: cmp.Or(t.retryRefusal(), "`/fsd retry` starts it again.")}
	case l.hold(t) != "":
		p := position{stage: loop.StagePaused, reason: l.hold(t)}
		if l.paused || t.issue.HasLabel(labelPaused) {
			p.next = "`/fsd resume` lets it go on."
		}
		return p
	case !t.started() || t.wait != "" && s.Action == loop.Ready:
		return position{stage: loop.StageQueued, reason: t.wait}
	case at.asks:
		return position{loop.StageWaiting, "the agent is asking for permission", "Answer `/fsd allow` or `/fsd deny`.", store.NeedsPermission}
	case s.Action == loop.Stuck:
		return position{loop.StageStuck, inert(s.Reason), nextRetry, store.NeedsHelp}
	case s.Action == loop.Ask:
		return position{loop.StageWaiting, s.Reason, "Answer in a comment.", store.NeedsAnswer}
	case s.Action == loop.Propose:
		return position{loop.StageWaiting, s.Reason, "Comment `/approve`, or say what should be different.", store.NeedsApproval}
	case s.Action != loop.Ready:
		return position{stage: s.Action.Stage(), reason: inert(s.Reason), next: nextSteer}
	case at.by != "" && at.person:
		return position{stage: loop.StageWaiting, reason: "it is approved, but " + at.reason, needs: store.NeedsHelp}
	case at.by != "" && t.Refusal.Queued: // which no cancel holds
		return position{stage: loop.StageLanding, reason: "it is approved, and " + at.reason}
	case at.by != "":
		return position{stage: loop.StageLanding, reason: "it is approved, and " + at.reason, next: "`/approve cancel` holds it."}
	case t.checks.unsettled() && len(t.below) == 0:
		return position{stage: loop.StageChecking, reason: cmp.Or(t.checks.waiting(), s.Reason), next: nextSteer}
	}
	next := fmt.Sprintf("Comment `/approve` on #%d to merge it, or say there what should change.", t.Pull)
	return position{loop.StageReady, cmp.Or(at.reason, s.Reason), next, store.NeedsApproval}
}

func approvedBy(who string) string {
	switch who {
	case "":
		return ""
	case autoMerge:
		return " by `" + autoMerge + "`"
	}
	return ", as approved by " + who
}

// statusText is the status comment, less its mark. Figures are the part that changes while an agent works.
func (l *look) statusText(t *task, p position, figures bool) string {
	var notes []string
	if t.Vouched.overtaken() && t.unvouched == "" && !t.merged() {
		notes = append(notes, "Someone without write access has edited the issue. I go by the text that was labelled; label it afresh to change that.")
	}
	if t.state.RedBase {
		notes = append(notes, "The tests fail on the base too, so scheduled work is held until the base changes.")
	}
	if len(t.checks.inherited) > 0 {
		notes = append(notes, inert(loop.List(t.checks.inherited, 3))+" fails on the base too, so I leave it alone.")
	}
	if hosts := t.state.Refused; len(hosts) > 0 {
		line := "sandbox: {hosts: [" + strings.Join(hosts[:min(3, len(hosts))], ", ") + "]}"
		notes = append(notes, inert("The sandbox refused "+loop.List(hosts, 3)+". The machine's owner can allow that with "+loop.Code(line)+"."))
	}
	if n := len(t.unheard); n > 0 {
		var links []string
		for _, r := range t.unheard[max(0, n-5):] {
			links = append(links, fmt.Sprintf("[%s](%s)", strings.TrimSuffix(r.Author.Login, "[bot]"), r.URL))
		}
		notes = append(notes, fmt.Sprintf("%s by outsiders or bots did not reach the developer: %s. `/fsd include <link>` passes one on.", loop.Count(n, "comment"), strings.Join(links, ", ")))
	}
	var small []string
	if t.pull().Open && t.talk != t.pr {
		small = append(small, fmt.Sprint("#", t.Pull))
	}
	if figures && t.Ledger.Seconds+int(t.Ledger.Spent.Tokens) > 0 || figures && t.Pull != 0 && t.talk != t.pr {
		small = append(small, spending(t.Ledger))
	}
	headline := "**" + loop.Sentence(p.stage) + "** " + loop.Sentence(p.reason)
	return paragraphs(headline, bullets(notes, 10), p.next, either(p.next != "", l.howToBeHeard(), ""), strings.Join(small, " · "))
}

// howToBeHeard goes with each invitation to comment. It is empty where a plain comment will do.
func (l *look) howToBeHeard() string {
	return either(l.p.Settings.Listen == "mention", "In this repository I hear a correction or an answer only as `/fsd` and a sentence.", "")
}

// status returns the task's status comment, or nil.
func (t *task) status() *remark {
	return t.talk.find(func(r remark) bool { return r.mark.Status != nil })
}

// report writes the task's one status comment. While an agent works, a change of figures alone is not worth a write.
func (l *look) report(ctx context.Context, t *task) error {
	p := l.position(t)
	if p.stage == "" || l.locked(t.issue.Number) || t.started() && !t.advanced && !t.merged() && l.problem == "" {
		return nil
	}
	steady := t.record
	if t.state.Busy {
		steady.Ledger.Spent, steady.Ledger.Used, steady.Ledger.Seconds = store.Spend{}, store.Spend{}, 0
	}
	m := mark{Status: &t.record, Shows: loop.Digest(steady, l.statusText(t, p, !t.state.Busy))}
	text, status := l.statusText(t, p, true), t.status()
	switch {
	case status == nil:
		if err := l.say(ctx, t.talk, text, m); err != nil {
			return err
		}
	case status.mark.Shows != m.Shows:
		c, err := l.api.EditComment(ctx, status.ID, m.end(text))
		if err != nil {
			status.mark.Shows, status.written = "", time.Now() // it may say either now, whatever the next read shows
			return err
		}
		*status = l.remark(status.on, status.kind, github.ReviewComment{Comment: c})
		status.written = time.Now()
	}
	// From here on the mark is enough, and the task is looked at only if its issue changes.
	over := t.Merged && t.Tree == "" || !t.merged() && (!t.issue.Open || !t.issue.HasLabel(labelGo) && (t.ByLabel || !t.Asked))
	if !over || !t.kept || t == l.rolling {
		return nil
	}
	return errors.Join(l.runner.Forget(ctx, l.p.ID, t.key()), l.db.Delete(ctx, l.p.ID, t.note))
}
