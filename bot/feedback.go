package bot

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"fsd/bot/github"
	"fsd/loop"
)

// readFeedback finds the task's corrections that have no answer, and what was said that no agent may hear.
func (l *look) readFeedback(ctx context.Context, t *task) error {
	included := map[string]bool{}
	for _, th := range t.threads() {
		for _, r := range th.remarks {
			included[r.mark.Includes] = true
		}
	}
	t.pending, t.unheard = nil, nil
	for _, th := range t.threads() {
		answers := th.answers()
		for _, r := range th.remarks {
			if _, answered := answers[r.key]; answered || r.Author.Login == l.self.Login || strings.TrimSpace(r.Body) == "" {
				continue
			}
			if len(included) > 1 && included[r.key+" "+loop.Digest(r.Body)] {
				t.pending = append(t.pending, r)
				continue
			}
			if th == t.talk && r.ID <= t.Since || !l.corrects(r) {
				continue
			}
			switch can, err := l.byWriter(ctx, r); {
			case err != nil:
				return err
			case can:
				r.Body = ownWords(r.Body, t.unheard)
				t.pending = append(t.pending, r)
			default:
				t.unheard = append(t.unheard, r)
			}
		}
	}
	return nil
}

var addressee = regexp.MustCompile(`^(?i:(?:cc:?|hey|hi)\s+)?@([\w-]+)`)

// corrects reports whether a remark is meant for the developer, whoever made it.
func (l *look) corrects(r remark) bool {
	own := withoutQuotes(r.Body, func(string) bool { return true })
	to := addressee.FindStringSubmatch(own)
	switch {
	case r.command.verb != "":
		return r.command.verb == verbSay
	case l.p.Settings.Listen == "mention", r.verdict == github.Approved, r.verdict == github.Dismissed, own == "":
		return false
	case to != nil:
		return strings.EqualFold(to[1], l.self.Slug)
	case strings.HasPrefix(own, "/") && !strings.ContainsAny(strings.Fields(own)[0][1:], "/."):
		return false // another bot's command
	}
	return !isThanks(own) || l.followsQuestion(r)
}

// followsQuestion reports whether the App's last word before a comment was a question, to which even "looks good" is an answer.
func (l *look) followsQuestion(r remark) bool {
	asked := false
	for _, x := range l.threads[r.on].remarks {
		if x.kind == github.OnIssue && x.ID < r.ID && x.Author.Login == l.self.Login && x.mark.Status == nil {
			asked = strings.HasPrefix(x.mark.Once, string(loop.Ask))
		}
	}
	return asked && r.kind == github.OnIssue
}

func (r remark) feedback() loop.Feedback {
	return loop.Feedback{ID: r.key, Author: r.Author.Login, Text: loop.Clip(r.Body, 20_000), Path: r.Path, Line: r.Line, Hunk: loop.Clip(r.DiffHunk, 2000)}
}

// acknowledge shows that each correction has been seen.
func (l *look) acknowledge(ctx context.Context, t *task) error {
	if t.work.Withdraw != "" || t.state.Action == loop.Stopped {
		return nil
	}
	for _, r := range t.pending {
		if err := l.react(ctx, r, github.Eyes); err != nil {
			return err
		}
	}
	return l.showRequests(ctx, t)
}

// reply posts the answers that are due, each in its own thread. Those for one
// conversation go in one comment. The news, if there is any, goes with those
// where people are following the task, and m marks it.
func (l *look) reply(ctx context.Context, t *task, news string, m mark) error {
	if m.Once != "" && t.front().said(m.Once) != nil {
		news, m = "", mark{}
	}
	due := map[string]loop.Answer{}
	for _, a := range t.state.Answers {
		due[a.To.ID] = a
	}
	for _, th := range t.threads() {
		var texts []string
		last, said := "", mark{}
		if th == t.front() {
			last, said = news, m
		}
		for _, r := range t.pending {
			a, ok := due[r.key]
			if !ok || r.on != th.number {
				continue
			}
			text := cmp.Or(inert(loop.Clip(a.Text, 4000)), either(a.Changed, "Done.", "I changed nothing for this."))
			see := either(a.Changed && t.pull().Open, "See "+short(t.state.Head)+".", "")
			if r.kind == github.OnDiff {
				if err := l.answer(ctx, r, paragraphs(text, see), mark{}); err != nil {
					return err
				}
				continue
			}
			if said.To, last = append(said.To, r.key), cmp.Or(last, see); !slices.Contains(texts, text) && !strings.Contains(last, text) {
				texts = append(texts, text)
			}
		}
		if last != "" || len(said.To) > 0 {
			if err := l.say(ctx, th, paragraphs(paragraphs(texts...), last), said); err != nil {
				return err
			}
		}
	}
	t.pending = slices.DeleteFunc(t.pending, func(r remark) bool { _, answered := due[r.key]; return answered })
	return nil
}
