package github

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// An Issue is an issue, or the conversation side of a pull request.
type Issue struct {
	ID          int64
	Number      int
	Title, Body string
	Author      User
	Labels      []string
	Open        bool
	StateReason string // [Completed], [NotPlanned] (for a duplicate too), "reopened" or empty
	ClosedBy    User   // lists may leave it out
	IsPull      bool
	Locked      bool // no App can comment or react there
	Comments    int
	UpdatedAt   time.Time
	URL         string
}

// The reasons for closing an issue.
const (
	Completed  = "completed"
	NotPlanned = "not_planned"
)

// HasLabel reports whether the issue has a label. Like GitHub, it ignores case.
func (is Issue) HasLabel(name string) bool {
	return slices.ContainsFunc(is.Labels, func(l string) bool { return strings.EqualFold(l, name) })
}

type issueJSON struct {
	ID                 int64
	Number, Comments   int
	NodeID             string `json:"node_id"`
	Title, Body, State string
	Locked             bool
	User               userJSON
	Labels             []struct{ Name string }
	StateReason        string    `json:"state_reason"`
	ClosedBy           userJSON  `json:"closed_by"`
	PullRequest        *struct{} `json:"pull_request"`
	UpdatedAt          time.Time `json:"updated_at"`
	URL                string    `json:"html_url"`
}

func (w issueJSON) plain() Issue {
	if w.StateReason == "duplicate" {
		w.StateReason = NotPlanned
	}
	var labels []string
	for _, l := range w.Labels {
		labels = append(labels, l.Name)
	}
	return Issue{
		ID: w.ID, Number: w.Number, Title: w.Title, Body: w.Body, Author: w.User.plain(),
		Labels: labels, Open: w.State == "open", StateReason: w.StateReason, ClosedBy: w.ClosedBy.plain(),
		IsPull: w.PullRequest != nil, Locked: w.Locked, Comments: w.Comments, UpdatedAt: w.UpdatedAt, URL: w.URL,
	}
}

// An IssueFilter narrows a list of issues. The zero value lets all through.
type IssueFilter struct {
	// Since keeps what was updated at or after it. Take it from an issue's
	// UpdatedAt, not from this machine's clock.
	Since   time.Time
	Label   string
	Creator string
	State   string // "open" or "closed"
}

// Issues lists issues and pull requests, the latest updated first.
//
// Since is applied here and never sent. The URL is thus the same each time, and
// asking again when nothing has changed costs no quota.
func (r *Repo) Issues(ctx context.Context, f IssueFilter) ([]Issue, error) {
	query := url.Values{"state": {cmp.Or(f.State, "all")}, "sort": {"updated"}, "direction": {"desc"}}
	if f.Label != "" {
		query.Set("labels", f.Label)
	}
	if f.Creator != "" {
		query.Set("creator", f.Creator)
	}
	q := r.at("/issues?%s", query.Encode())
	q.newestFirst = true
	found := map[int]Issue{}
	walk := func(since time.Time) (read int, newest time.Time, err error) {
		for page, err := range pages[issueJSON](ctx, r.s, q) {
			if err != nil {
				return read, newest, err
			}
			read++
			for _, w := range page {
				if w.UpdatedAt.Before(since) {
					return read, newest, nil
				}
				if newest.IsZero() {
					newest = w.UpdatedAt
				}
				found[w.Number] = w.plain()
			}
		}
		return read, newest, nil
	}
	read, newest, err := walk(f.Since)
	if err == nil && read > 1 {
		// An issue updated meanwhile has jumped to a page that was already read.
		_, _, err = walk(newest)
	}
	if err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Issue) int {
		return cmp.Or(b.UpdatedAt.Compare(a.UpdatedAt), b.Number-a.Number)
	}), nil
}

// Issue returns issue n. One that was deleted or transferred is [ErrNotFound].
func (r *Repo) Issue(ctx context.Context, n int) (Issue, error) {
	var w issueJSON
	if err := r.get(ctx, r.at("/issues/%d", n), &w); err != nil {
		return Issue{}, err
	}
	if w.Number != n {
		return Issue{}, fmt.Errorf("#%d has moved to %s: %w", n, w.URL, ErrNotFound)
	}
	return w.plain(), nil
}

// CreateIssue opens an issue. GitHub makes any label that it lacks.
func (r *Repo) CreateIssue(ctx context.Context, title, body string, labels ...string) (Issue, error) {
	issue := fields{"title": clipTitle(title), "body": clipBody(body)}
	if len(labels) > 0 {
		issue["labels"] = labels
	}
	var w issueJSON
	err := r.write(ctx, fmt.Sprintf("open the issue %q", title), http.MethodPost, r.at("/issues"), issue, &w)
	return w.plain(), err
}

// An IssueEdit changes an issue. An empty field is left as it is.
type IssueEdit struct {
	Title, Body string
	State       string // "open" or "closed"
	Reason      string // with "closed": [Completed] or [NotPlanned]
}

// UpdateIssue makes all of e's changes to issue n in one write.
func (r *Repo) UpdateIssue(ctx context.Context, n int, e IssueEdit) (Issue, error) {
	var w issueJSON
	change := given(fields{"title": clipTitle(e.Title), "body": clipBody(e.Body), "state": e.State, "state_reason": e.Reason})
	err := r.write(ctx, fmt.Sprintf("update issue #%d", n), http.MethodPatch, r.at("/issues/%d", n), change, &w)
	return w.plain(), err
}

// AddLabel labels an issue or pull request.
func (r *Repo) AddLabel(ctx context.Context, n int, label string) error {
	what := fmt.Sprintf("label #%d %q", n, label)
	return r.write(ctx, what, http.MethodPost, r.at("/issues/%d/labels", n), fields{"labels": []string{label}}, nil)
}

// RemoveLabel takes a label off, if it is on.
func (r *Repo) RemoveLabel(ctx context.Context, n int, label string) error {
	what := fmt.Sprintf("take the label %q off #%d", label, n)
	err := r.write(ctx, what, http.MethodDelete, r.at("/issues/%d/labels/%s", n, url.PathEscape(label)), nil, nil)
	return ignore(err, http.StatusNotFound, http.StatusGone)
}
