package github

import (
	"context"
	"fmt"
	"net/http"
)

// BlockedBy lists the issues that block issue n, which may be in other
// repositories. On a server without dependencies there are none.
func (r *Repo) BlockedBy(ctx context.Context, n int) ([]Issue, error) {
	issues, err := list(ctx, r.s, r.at("/issues/%d/dependencies/blocked_by", n), issueJSON.plain)
	return issues, ignore(err, http.StatusNotFound, http.StatusGone)
}

// AddBlockedBy records that issue n waits for the issue whose ID, not number,
// is blocker. It does nothing on a server without dependencies, or if GitHub
// finds the link doubled or circular.
func (r *Repo) AddBlockedBy(ctx context.Context, n int, blocker int64) error {
	what := fmt.Sprintf("mark #%d as blocked by another issue", n)
	err := r.write(ctx, what, http.MethodPost, r.at("/issues/%d/dependencies/blocked_by", n), fields{"issue_id": blocker}, nil)
	return ignore(err, http.StatusNotFound, http.StatusGone, http.StatusUnprocessableEntity)
}

// RemoveBlockedBy undoes [Repo.AddBlockedBy], if there is anything to undo.
func (r *Repo) RemoveBlockedBy(ctx context.Context, n int, blocker int64) error {
	what := fmt.Sprintf("mark #%d as no longer blocked by another issue", n)
	err := r.write(ctx, what, http.MethodDelete, r.at("/issues/%d/dependencies/blocked_by/%d", n, blocker), nil, nil)
	return ignore(err, http.StatusNotFound, http.StatusGone)
}
