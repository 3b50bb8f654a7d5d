package bot

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"fsd/bot/github"
)

// The labels that fsd reads and writes. It never adds the first.
const (
	labelGo        = "fsd"
	labelTask      = "fsd:task"
	labelOverview  = "fsd:plan"
	labelPaused    = "fsd:paused"
	labelAllPaused = "fsd:paused-all"
)

const (
	// overlap is how far behind the newest change the next look starts, as GitHub's lists can lag.
	overlap = 2 * time.Minute
	// firstReach is how far back commands are looked for when the store doesn't say.
	firstReach = time.Hour
)

// An issue is an issue or a pull request's conversation, with its mark.
type issue struct {
	github.Issue
	mark mark
}

// A bookmark is how far looks have got, in the store.
type bookmark struct {
	Handled time.Time // every change before this has been dealt with
	Count   int64     // of the looks on a shared store, by which a machine knows that another has been there
}

// readIssues brings the index up to date.
func (l *look) readIssues(ctx context.Context) error {
	filters := []github.IssueFilter{l.news()}
	if l.issues == nil {
		filters = []github.IssueFilter{
			{Since: l.bookmark.Handled.Add(-overlap)},
			{Creator: l.self.Login}, {Label: labelGo, State: "open"}, {Label: labelAllPaused, State: "open"},
		}
	}
	lists := make([][]github.Issue, len(filters))
	g, ctx := errgroup.WithContext(ctx)
	for i, filter := range filters {
		g.Go(func() (err error) { lists[i], err = l.api.Issues(ctx, filter); return err })
	}
	if err := g.Wait(); err != nil {
		return err
	}
	if l.issues == nil {
		l.issues, l.awake, l.pulls, l.listed = map[int]*issue{}, map[int]*issue{}, map[int]int{}, l.bookmark.Handled
	}
	for _, is := range slices.Concat(lists...) {
		l.index(is)
	}
	if len(lists[0]) > 0 && lists[0][0].UpdatedAt.After(l.listed) {
		l.listed, l.heard = lists[0][0].UpdatedAt, time.Now()
	}
	return nil
}

// news picks the issues that may have changed since they were last listed. Once
// a burst of changes is older than any lag, it need not be listed again.
func (l *look) news() github.IssueFilter {
	if !l.heard.IsZero() && time.Since(l.heard) > overlap {
		return github.IssueFilter{Since: l.listed}
	}
	return github.IssueFilter{Since: l.listed.Add(-overlap)}
}

// index records what GitHub says of an issue, unless something newer is known.
func (l *look) index(is github.Issue) *issue {
	known := l.issues[is.Number]
	switch {
	case known == nil:
		known = new(issue)
		l.issues[is.Number] = known
	case known.UpdatedAt.After(is.UpdatedAt):
		return known
	}
	before := l.bearing(known)
	if known.Body != is.Body {
		known.mark = l.markOf(is.Author, is.Body)
	}
	// A person who rewrites a description may take its mark with the rest.
	if _, data := cutMark(is.Body); data == "" && is.Author.Login == l.self.Login {
		if known.mark.Task == nil && !is.IsPull && is.HasLabel(labelTask) {
			known.mark.Task = &filing{Title: is.Title, Box: boxOpen}
		}
		known.mark.Rolling = is.IsPull && is.Title == rollingTitle
	}
	known.Issue, l.awake[is.Number] = is, known
	if n := known.mark.Issue; n != 0 {
		l.pulls[n] = max(l.pulls[n], is.Number)
	}
	if l.bearing(known) != before {
		l.unpair()
	}
	return known
}

// gone reports whether an error about an issue means that it has been deleted or transferred.
// GitHub says the same of everything in a repository that the App can no longer reach.
func (l *look) gone(ctx context.Context, err error) bool {
	if !errors.Is(err, github.ErrNotFound) {
		return false
	}
	_, err = l.api.Info(ctx)
	return err == nil
}

// unindex drops an issue that has been deleted or transferred.
func (l *look) unindex(is *issue) {
	delete(l.issues, is.Number)
	delete(l.awake, is.Number)
	l.unpair()
}

// indexed is index for the reply to a write.
func (l *look) indexed(is github.Issue, err error) (*issue, error) {
	if err != nil {
		return nil, err
	}
	return l.index(is), nil
}

// editIssue changes an issue. No list tells of one that has been deleted or transferred, so it may be found out here.
func (l *look) editIssue(ctx context.Context, is *issue, edit github.IssueEdit) error {
	_, err := l.indexed(l.api.UpdateIssue(ctx, is.Number, edit))
	if l.gone(ctx, err) {
		l.unindex(is)
		l.again, err = true, nil
	}
	return err
}

// issue returns issue n, reading it if need be, or nil if it does not exist.
func (l *look) issue(ctx context.Context, n int) (*issue, error) {
	l.used[n] = true
	if is, ok := l.issues[n]; ok {
		l.awake[n] = is
		return is, nil
	}
	is, err := l.indexed(l.api.Issue(ctx, n))
	if l.gone(ctx, err) {
		return nil, nil
	}
	return is, err
}

// where returns the issues that are awake and that ok accepts, lowest number first.
func (l *look) where(ok func(*issue) bool) []*issue { return among(l.awake, ok) }

func among(issues map[int]*issue, ok func(*issue) bool) []*issue {
	var found []*issue
	for _, is := range issues {
		if ok(is) {
			found = append(found, is)
		}
	}
	slices.SortFunc(found, func(a, b *issue) int { return a.Number - b.Number })
	return found
}

// isRecent reports whether an issue may have changed in a way that no look has dealt with.
func (l *look) isRecent(is *issue) bool {
	return !is.UpdatedAt.Before(l.bookmark.Handled.Add(-overlap))
}
