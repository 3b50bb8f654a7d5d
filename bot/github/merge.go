package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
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

type mergeResult struct {
	Status  string
	Details struct{ UUID, Message string }
}

// Enqueue asks for pull request n to join its base's merge queue, if its head
// is still sha, and reports whether it has joined or merged. GitHub decides in
// the background, so false means to ask again later, which is harmless. It can
// fail with [ErrMergeRefused], or with [ErrNotFound] on a server that has no
// such call.
func (r *Repo) Enqueue(ctx context.Context, n int, sha string) (queued bool, err error) {
	if sha == "" {
		return false, errNoHead
	}
	var w mergeResult
	what := fmt.Sprintf("add #%d at %.7s to the merge queue", n, sha)
	err = r.write(ctx, what, http.MethodPut, r.at("/pulls/%d/merge-async", n), fields{"sha": sha, "merge_action": "merge_queue"}, &w)
	for pause := 100 * time.Millisecond; err == nil && w.Status == "pending" && pause < maxSleep; pause *= 2 {
		if err = sleep(ctx, pause); err == nil {
			err = r.get(ctx, r.at("/pulls/%d/merge-async/%s", n, url.PathEscape(w.Details.UUID)), &w)
		}
	}
	if err != nil {
		// A conflict is an earlier request, still pending.
		return false, meaning(ignore(err, http.StatusConflict), ErrMergeRefused, http.StatusBadRequest)
	}
	if w.Status == "failed" {
		return false, &Error{r.about(what), http.StatusOK, w.Details.Message, ErrMergeRefused}
	}
	return w.Status != "pending", nil
}
