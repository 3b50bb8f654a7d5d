package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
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

// mergeMethods has the best first, as does every list of them that this package returns.
var mergeMethods = []MergeMethod{Squash, MergeCommit, Rebase}

var errNoHead = errors.New("a merge must name the head that it expects")

// Merge merges pull request n if its head is still sha, and returns the commit
// that the base now points to. It can fail with [ErrHeadMoved] or
// [ErrMergeRefused]. After any failure, read the pull request again: it may have merged.
func (r *Repo) Merge(ctx context.Context, n int, sha string, method MergeMethod) (string, error) {
	if sha == "" {
		return "", errNoHead
	}
	var w struct{ SHA string }
	what := fmt.Sprintf("merge #%d at %.7s", n, sha)
	err := r.write(ctx, what, http.MethodPut, r.at("/pulls/%d/merge", n), fields{"sha": sha, "merge_method": method}, &w)
	// A 409 that says "out of date" is GitHub's own lag, which reading again does not cure.
	if answered(err, http.StatusConflict) && !strings.Contains(Message(err), "out of date") {
		return "", meaning(err, ErrHeadMoved, http.StatusConflict)
	}
	return w.SHA, meaning(err, ErrMergeRefused, refusals...)
}

// refusals are the statuses by which GitHub turns a merge down. A 403 is for one that would change a workflow.
var refusals = []int{http.StatusBadRequest, http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusConflict, http.StatusUnprocessableEntity}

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
		return false, meaning(ignore(err, http.StatusConflict), ErrMergeRefused, refusals...)
	}
	if w.Status == "failed" {
		return false, &Error{r.about(what), http.StatusOK, w.Details.Message, ErrMergeRefused}
	}
	return w.Status != "pending", nil
}
