package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// A MergeMethod is a way to merge a pull request.
type MergeMethod string

// The merge methods.
const (
	Squash      MergeMethod = "squash"
	MergeCommit MergeMethod = "merge"
	Rebase      MergeMethod = "rebase"
)

// mergeMethods is in the order of every list of them that this package returns.
var mergeMethods = []MergeMethod{Squash, MergeCommit, Rebase}

var errNoHead = errors.New("a merge must name the head that it expects")

// Merge merges pull request n if its head is still sha, and returns the commit
// that the base now points to. An empty title or message is left to GitHub.
// It can fail with [ErrHeadMoved] or [ErrMergeRefused]. After any failure, read
// the pull request again: it may have merged.
func (r *Repo) Merge(ctx context.Context, n int, sha string, method MergeMethod, title, message string) (string, error) {
	if sha == "" {
		return "", errNoHead
	}
	var w struct{ SHA string }
	body := given(fields{"sha": sha, "merge_method": string(method), "commit_title": title, "commit_message": message})
	err := r.write(ctx, fmt.Sprintf("merge #%d at %.7s", n, sha), http.MethodPut, r.at("/pulls/%d/merge", n), body, &w)
	return w.SHA, meaning(meaning(err, ErrHeadMoved, http.StatusConflict), ErrMergeRefused, http.StatusMethodNotAllowed)
}

// Enqueue asks for pull request n to join its base's merge queue, if its head
// is still sha. Asking twice is harmless. GitHub decides later, so only the
// pull request shows whether it merged. It can fail with [ErrMergeRefused], or
// with [ErrNotFound] on a server that has no such call.
func (r *Repo) Enqueue(ctx context.Context, n int, sha string) error {
	if sha == "" {
		return errNoHead
	}
	what := fmt.Sprintf("add #%d at %.7s to the merge queue", n, sha)
	err := r.write(ctx, what, http.MethodPut, r.at("/pulls/%d/merge-async", n), fields{"sha": sha, "merge_action": "merge_queue"}, nil)
	return meaning(ignore(err, http.StatusConflict), ErrMergeRefused, http.StatusBadRequest, http.StatusMethodNotAllowed)
}
