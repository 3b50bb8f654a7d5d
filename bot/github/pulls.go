package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A Pull is a pull request.
type Pull struct {
	ID          int64
	Number      int
	NodeID      string
	Title, Body string
	Author      User
	Open, Draft bool
	Head        string // the commit
	HeadRef     string
	BaseRef     string
	Merged      bool
	MergeCommit string // empty until it is merged
	UpdatedAt   time.Time
	URL         string

	// Lists leave these out.
	MergedBy       User
	MergeableState string // "clean", "dirty", "blocked", "behind", "unstable", "draft", "unknown", …
}

type pullJSON struct {
	issueJSON
	Draft          bool
	Head, Base     struct{ Ref, SHA string }
	MergedAt       *time.Time `json:"merged_at"`
	MergeCommit    string     `json:"merge_commit_sha"`
	MergedBy       userJSON   `json:"merged_by"`
	MergeableState string     `json:"mergeable_state"`
}

func (w pullJSON) plain() Pull {
	p := Pull{
		ID: w.ID, Number: w.Number, NodeID: w.NodeID, Title: w.Title, Body: w.Body, Author: w.User.plain(),
		Open: w.State == "open", Draft: w.Draft,
		Head: w.Head.SHA, HeadRef: w.Head.Ref, BaseRef: w.Base.Ref,
		Merged: w.MergedAt != nil, UpdatedAt: w.UpdatedAt, URL: w.URL,
		MergedBy: w.MergedBy.plain(), MergeableState: w.MergeableState,
	}
	if p.Merged { // until then it is only GitHub's trial merge
		p.MergeCommit = w.MergeCommit
	}
	return p
}

// A PullFilter narrows a list of pull requests. The zero value lets all through.
type PullFilter struct {
	State string // "open" or "closed"
	Head  string // a branch of this repository
	Base  string
}

// Pulls lists pull requests, newest first.
func (r *Repo) Pulls(ctx context.Context, f PullFilter) ([]Pull, error) {
	query := url.Values{"state": {cmp.Or(f.State, "all")}}
	if f.Head != "" {
		query.Set("head", r.Owner+":"+f.Head)
	}
	if f.Base != "" {
		query.Set("base", f.Base)
	}
	q := r.at("/pulls?%s", query.Encode())
	q.newestFirst = true
	return list(ctx, r.s, q, pullJSON.plain)
}

// Pull returns pull request n.
func (r *Repo) Pull(ctx context.Context, n int) (Pull, error) {
	var w pullJSON
	err := r.get(ctx, r.at("/pulls/%d", n), &w)
	return w.plain(), err
}

// A NewPull asks to merge the branch Head into the branch Base.
type NewPull struct {
	Title, Body string
	Head, Base  string
	Draft       bool
}

// CreatePull opens a pull request. Where the repository can have no drafts it
// opens an ordinary one. A second one for a branch is [ErrInvalid].
func (r *Repo) CreatePull(ctx context.Context, p NewPull) (Pull, error) {
	var w pullJSON
	what := fmt.Sprintf("open the pull request %q from %s", p.Title, p.Head)
	body := fields{"title": clipTitle(p.Title), "body": clipBody(p.Body), "head": p.Head, "base": p.Base, "draft": p.Draft}
	err := r.write(ctx, what, http.MethodPost, r.at("/pulls"), body, &w)
	if p.Draft && answered(err, http.StatusUnprocessableEntity) && strings.Contains(strings.ToLower(Message(err)), "draft") {
		p.Draft = false
		return r.CreatePull(ctx, p)
	}
	return w.plain(), err
}

// A PullEdit changes a pull request. An empty field is left as it is.
type PullEdit struct{ Body, Base string }

// EditPull edits pull request n.
func (r *Repo) EditPull(ctx context.Context, n int, e PullEdit) (Pull, error) {
	return r.patchPull(ctx, "edit", n, given(fields{"body": clipBody(e.Body), "base": e.Base}))
}

// ClosePull closes pull request n without merging it.
func (r *Repo) ClosePull(ctx context.Context, n int) (Pull, error) {
	return r.patchPull(ctx, "close", n, fields{"state": "closed"})
}

func (r *Repo) patchPull(ctx context.Context, verb string, n int, change fields) (Pull, error) {
	var w pullJSON
	err := r.write(ctx, fmt.Sprintf("%s pull request #%d", verb, n), http.MethodPatch, r.at("/pulls/%d", n), change, &w)
	return w.plain(), err
}

// SetDraft makes a pull request a draft, or ready for review.
func (r *Repo) SetDraft(ctx context.Context, nodeID string, draft bool) error {
	what, mutation := "mark a pull request ready for review", "markPullRequestReadyForReview"
	if draft {
		what, mutation = "make a pull request a draft", "convertPullRequestToDraft"
	}
	query := `mutation($id: ID!) { ` + mutation + `(input: {pullRequestId: $id}) { pullRequest { isDraft } } }`
	return r.graphql(ctx, what, query, fields{"id": nodeID}, nil)
}
