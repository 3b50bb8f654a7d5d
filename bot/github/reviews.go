package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A Review is a submitted review of a pull request.
type Review struct {
	ID        int64
	NodeID    string
	State     string
	Commit    string
	Author    User
	Body      string
	Submitted time.Time
	URL       string
}

// The states of a review.
const (
	Approved         = "APPROVED"
	ChangesRequested = "CHANGES_REQUESTED"
	Commented        = "COMMENTED"
	Dismissed        = "DISMISSED"
)

type reviewJSON struct {
	commentJSON
	State     string
	Commit    string    `json:"commit_id"`
	Submitted time.Time `json:"submitted_at"`
}

func (w reviewJSON) plain() Review {
	return Review{w.ID, w.NodeID, strings.ToUpper(w.State), w.Commit, w.User.plain(), w.Body, w.Submitted, w.URL}
}

// Reviews lists the submitted reviews of pull request n, oldest first.
func (r *Repo) Reviews(ctx context.Context, n int) ([]Review, error) {
	reviews, err := list(ctx, r.s, r.at("/pulls/%d/reviews", n), reviewJSON.plain)
	return slices.DeleteFunc(reviews, func(v Review) bool { return v.State == "PENDING" }), err
}

// A ReviewComment is a comment on a pull request's diff.
type ReviewComment struct {
	Comment
	ReviewID  int64
	InReplyTo int64 // the first comment of its thread, or 0 if it is that
	Path      string
	Line      int // where it was made, if the line has since changed; 0 for a whole file
	DiffHunk  string
}

// Thread returns the id of the first comment in c's thread.
func (c ReviewComment) Thread() int64 { return cmp.Or(c.InReplyTo, c.ID) }

type reviewCommentJSON struct {
	commentJSON
	ReviewID     int64 `json:"pull_request_review_id"`
	InReplyTo    int64 `json:"in_reply_to_id"`
	Path         string
	Line         int
	OriginalLine int    `json:"original_line"`
	DiffHunk     string `json:"diff_hunk"`
}

func (w reviewCommentJSON) plain() ReviewComment {
	return ReviewComment{w.commentJSON.plain(), w.ReviewID, w.InReplyTo, w.Path, cmp.Or(w.Line, w.OriginalLine), w.DiffHunk}
}

// ReviewComments lists the comments on pull request n's diff, by rising id.
func (r *Repo) ReviewComments(ctx context.Context, n int) ([]ReviewComment, error) {
	comments, err := list(ctx, r.s, r.at("/pulls/%d/comments", n), reviewCommentJSON.plain)
	slices.SortFunc(comments, func(a, b ReviewComment) int { return cmp.Compare(a.ID, b.ID) })
	return comments, err
}

// Reply answers in a thread of pull request n; see [ReviewComment.Thread].
func (r *Repo) Reply(ctx context.Context, n int, thread int64, body string) (ReviewComment, error) {
	var w reviewCommentJSON
	what := fmt.Sprintf("reply in a thread on #%d: %q", n, opening(body))
	err := r.write(ctx, what, http.MethodPost, r.at("/pulls/%d/comments/%d/replies", n, thread), fields{"body": clipBody(body)}, &w)
	return w.plain(), err
}

// A NewReview is a review of one commit.
type NewReview struct {
	Commit   string
	Body     string
	Findings []Finding
	Diff     string // the pull request's, as git prints it by default
}

// CreateReview posts a review that only comments, as an App cannot approve its
// own pull request. Findings go inline where GitHub allows, within the diff,
// and otherwise into the body, ahead of its marks. None is dropped.
func (r *Repo) CreateReview(ctx context.Context, n int, v NewReview) (Review, error) {
	inline, rest := place(v.Findings, v.Diff)
	var w reviewJSON
	body := given(fields{"event": "COMMENT", "commit_id": v.Commit, "body": clipBody(withFindings(v.Body, rest)), "comments": inline})
	err := r.write(ctx, fmt.Sprintf("review #%d at %.7s", n, v.Commit), http.MethodPost, r.at("/pulls/%d/reviews", n), body, &w)
	if len(inline) > 0 && answered(err, http.StatusUnprocessableEntity) {
		// GitHub's diff differs from ours, and it does not say at which finding.
		v.Diff = ""
		return r.CreateReview(ctx, n, v)
	}
	return w.plain(), err
}
