package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"fsd/bot/github"
	"fsd/loop"
)

const (
	// lag is how long after a change GitHub may still hide it, or hide another behind the same timestamp.
	lag = 5 * time.Second
	// threadLife is how long a thread that seems unchanged goes unread.
	threadLife = 10 * time.Minute
	// readers is how many threads are read at once.
	readers = 8
)

// A thread is all that has been said on an issue or a pull request.
type thread struct {
	number  int
	remarks []remark       // the conversation by rising id, then reviews, then comments on the diff
	events  []github.Event // only of an issue that has the fsd label
	pull    *github.Pull   // only of fsd's own pull requests

	updated time.Time // the issue's timestamp, first seen at since
	since   time.Time
	read    time.Time
}

// A remark is a comment, a review, or a comment on the diff.
type remark struct {
	github.ReviewComment
	key  string // unique among all three
	kind github.CommentKind
	on   int  // the issue or pull request
	mark mark // if it is the App's

	verdict, commit string // of a review
	command         command
	edited          bool      // of an /approve in the conversation
	reacted         []string  // the App's own reactions, as far as they are known
	written         time.Time // when this process wrote it, if it did
}

// reviewKind is the kind of a review's own text, which takes no reaction.
const reviewKind github.CommentKind = "reviews"

func (b *Bot) remark(on int, kind github.CommentKind, c github.ReviewComment) remark {
	r := remark{ReviewComment: c, key: fmt.Sprint(string(kind[0]), c.ID), kind: kind, on: on, mark: b.markOf(c.Author, c.Body)}
	if !c.Author.Bot {
		r.command = parseCommand(c.Body)
	}
	return r
}

func (b *Bot) reviewRemark(on int, v github.Review) remark {
	c := github.Comment{ID: v.ID, NodeID: v.NodeID, Author: v.Author, Body: v.Body, Created: v.Submitted, Updated: v.Submitted, URL: v.URL}
	r := b.remark(on, reviewKind, github.ReviewComment{Comment: c, ReviewID: v.ID})
	r.verdict, r.commit = v.State, v.Commit
	return r
}

// current reports whether the thread can stand for what GitHub has now.
func (t *thread) current(is *issue) bool {
	return t != nil && t.updated.Equal(is.UpdatedAt) && t.read.Sub(t.since) >= lag && time.Since(t.read) < threadLife
}

// readThreads reads, side by side, those of the issues' threads that may have changed.
// An issue that has been deleted or transferred leaves the index.
func (l *look) readThreads(ctx context.Context, issues ...*issue) error {
	issues = slices.DeleteFunc(slices.Clone(issues), func(is *issue) bool {
		l.used[is.Number] = true
		skip := l.fresh[is.Number] || l.threads[is.Number].current(is)
		l.fresh[is.Number] = true
		return skip
	})
	threads, errs := make([]*thread, len(issues)), make([]error, len(issues))
	var g errgroup.Group
	g.SetLimit(readers)
	for i, is := range issues {
		g.Go(func() error { threads[i], errs[i] = l.readThread(ctx, is); return nil })
	}
	_ = g.Wait() // each has its own error
	for i, is := range issues {
		if errs[i] == nil {
			l.threads[is.Number] = threads[i]
			continue
		}
		delete(l.threads, is.Number)
		delete(l.fresh, is.Number)
		if l.gone(ctx, errs[i]) {
			l.unindex(is)
			errs[i] = nil
		}
	}
	return errors.Join(errs...)
}

// thread returns the thread of issue n, or nil if there is no such issue.
func (l *look) thread(ctx context.Context, n int) (*thread, error) {
	is, err := l.issue(ctx, n)
	if is == nil {
		return nil, err
	}
	err = l.readThreads(ctx, is)
	return l.threads[n], err
}

// doubt makes the next look read a thread again.
func (l *look) doubt(n int) {
	if t := l.threads[n]; t != nil {
		t.since = time.Now()
	}
}

// readThread changes nothing, so that several can run at once.
func (l *look) readThread(ctx context.Context, is *issue) (*thread, error) {
	n, old := is.Number, l.threads[is.Number]
	t := &thread{number: n, updated: is.UpdatedAt, since: time.Now(), read: time.Now()}
	var comments []github.Comment
	var onDiff []remark
	g, inner := errgroup.WithContext(ctx)
	g.Go(func() (err error) { comments, err = l.api.Comments(inner, n); return err })
	if !is.IsPull && is.Open && is.HasLabel(labelGo) {
		g.Go(func() (err error) { t.events, err = l.api.Events(inner, n); return err })
	}
	if is.IsPull && is.Author.Login == l.self.Login {
		g.Go(func() error { pull, err := l.api.Pull(inner, n); t.pull = &pull; return err })
		g.Go(func() (err error) { onDiff, err = l.readReviews(inner, n); return err })
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	for _, c := range comments {
		t.remarks = append(t.remarks, l.remark(n, github.OnIssue, github.ReviewComment{Comment: c}))
	}
	if err := l.readEdited(ctx, t, old); err != nil {
		return nil, err
	}
	t.remarks = append(t.remarks, onDiff...)
	if old != nil {
		t.inherit(old)
	}
	return t, nil
}

// readEdited asks, once for each timestamp, whether an /approve that seems to have been edited was.
func (l *look) readEdited(ctx context.Context, t, old *thread) (err error) {
	for i, r := range t.remarks {
		if r.command.verb != "approve" || r.Updated.Equal(r.Created) {
			continue
		}
		if known := cmp.Or(old, &thread{}).find(func(x remark) bool { return x.key == r.key && x.Updated.Equal(r.Updated) && x.Body == r.Body }); known != nil {
			t.remarks[i].edited = known.edited
		} else if t.remarks[i].edited, err = l.api.CommentEdited(ctx, r.NodeID); errors.Is(err, github.ErrNotFound) {
			t.remarks[i].command = command{} // it has just been deleted
		} else if err != nil {
			return err
		}
	}
	return nil
}

// readReviews reads the reviews before their comments, so that a review is seen whole or not at all.
func (l *look) readReviews(ctx context.Context, n int) ([]remark, error) {
	reviews, err := l.api.Reviews(ctx, n)
	if err != nil || len(reviews) == 0 {
		return nil, err
	}
	var comments []github.ReviewComment
	if slices.ContainsFunc(reviews, func(v github.Review) bool { return v.Author.Login != l.self.Login }) { // a lone reply is a review too
		comments, err = l.api.ReviewComments(ctx, n)
	}
	var remarks []remark
	verdicts := map[int64]string{}
	for _, v := range reviews {
		remarks, verdicts[v.ID] = append(remarks, l.reviewRemark(n, v)), v.State
	}
	for _, c := range comments {
		if verdict, ok := verdicts[c.ReviewID]; ok {
			r := l.remark(n, github.OnDiff, c)
			r.verdict = verdict
			remarks = append(remarks, r)
		}
	}
	return remarks, err
}

// inherit keeps what a new reading cannot know, and what a lagging one has yet to hear of.
func (t *thread) inherit(old *thread) {
	if t.updated.Equal(old.updated) {
		t.since = old.since
	}
	if old.pull != nil && t.pull != nil && (old.pull.Merged && !t.pull.Merged || old.pull.UpdatedAt.After(t.pull.UpdatedAt)) {
		t.pull = old.pull
	}
	at := make(map[string]int, len(t.remarks))
	for i, r := range t.remarks {
		at[r.key] = i
	}
	for _, r := range old.remarks {
		switch i, listed := at[r.key]; {
		case !listed && time.Since(r.written) < lag:
			t.remarks = append(t.remarks, r)
		case !listed:
		case time.Since(r.written) < lag && !t.remarks[i].Updated.After(r.Updated):
			t.remarks[i] = r
		default:
			t.remarks[i].reacted, t.remarks[i].written = r.reacted, r.written
		}
	}
}

// find returns the first remark that ok accepts, or nil.
func (t *thread) find(ok func(remark) bool) *remark {
	if i := slices.IndexFunc(t.remarks, ok); i >= 0 {
		return &t.remarks[i]
	}
	return nil
}

// answers returns the marks of the App's replies, by the keys of the remarks that they answer.
func (t *thread) answers() map[string]mark {
	answers := map[string]mark{}
	for _, r := range t.remarks {
		for _, key := range r.mark.To {
			answers[key] = r.mark
		}
	}
	return answers
}

// said returns the App's remark that is named once, or nil.
func (t *thread) said(once string) *remark {
	return t.find(func(r remark) bool { return r.mark.Once == once })
}

// others is a digest of all that anyone but the App has said.
func (l *look) others(t *thread) string {
	var parts []any
	for _, r := range t.remarks {
		if r.Author.Login != l.self.Login {
			parts = append(parts, r.key, r.Body, r.verdict, r.Updated)
		}
	}
	return loop.Digest(parts...)
}

func (t *thread) add(r remark) {
	r.written = time.Now()
	t.remarks = append(t.remarks, r)
}

// locked reports whether a conversation is locked, which keeps an App from commenting and reacting.
func (l *look) locked(n int) bool { return l.issues[n] != nil && l.issues[n].Locked }

// say comments on a thread, unless it is locked or the mark names something that has been said there.
func (l *look) say(ctx context.Context, t *thread, text string, m mark) error {
	if l.locked(t.number) || m.Once != "" && t.said(m.Once) != nil {
		return nil
	}
	c, err := l.api.Comment(ctx, t.number, m.end(text))
	if err == nil {
		t.add(l.remark(t.number, github.OnIssue, github.ReviewComment{Comment: c}))
	}
	return err
}

// answer replies to a remark where it was made. The reply is its receipt.
func (l *look) answer(ctx context.Context, to remark, text string, m mark) error {
	t := l.threads[to.on]
	m.To = append(m.To, to.key)
	if to.kind != github.OnDiff || l.locked(to.on) {
		return l.say(ctx, t, text, m)
	}
	c, err := l.api.Reply(ctx, to.on, to.Thread(), m.end(text))
	if err == nil {
		t.add(l.remark(to.on, github.OnDiff, c))
	}
	return err
}

// hasReacted reports whether the App has given a remark a reaction.
func (l *look) hasReacted(ctx context.Context, r remark, content string) (bool, error) {
	if slices.Contains(r.reacted, content) || r.Reactions[content] == 0 {
		return slices.Contains(r.reacted, content), nil
	}
	reactions, err := l.api.Reactions(ctx, r.kind, r.ID)
	found := slices.ContainsFunc(reactions, func(x github.Reaction) bool { return x.Content == content && x.User.Login == l.self.Login })
	if found {
		l.noteReaction(r, content)
	}
	return found, err
}

// react reacts to a remark, unless the App has, or it is of a kind that takes no reaction.
func (l *look) react(ctx context.Context, r remark, content string) error {
	if done, err := l.hasReacted(ctx, r, content); done || err != nil || r.kind == reviewKind || l.locked(r.on) {
		return err
	}
	if err := l.api.React(ctx, r.kind, r.ID, content); err != nil {
		return err
	}
	l.noteReaction(r, content)
	return nil
}

func (l *look) noteReaction(r remark, content string) {
	if kept := l.threads[r.on].find(func(x remark) bool { return x.key == r.key }); kept != nil {
		kept.reacted = append(kept.reacted, content)
	}
}
