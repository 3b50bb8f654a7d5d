package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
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
	err := r.write(ctx, what, http.MethodPost, r.at("/pulls/%d/comments/%d/replies", n, thread), fields{"body": ClipBody(body)}, &w)
	return w.plain(), err
}

// A Finding is a remark on a line of a file as the pull request leaves it.
type Finding struct {
	Path string
	Line int
	Body string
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
	hunks := parseHunks(v.Diff)
	inline := []fields{}
	var rest []Finding
	for _, f := range v.Findings {
		if slices.ContainsFunc(hunks[f.Path], func(h hunk) bool { return h.first <= f.Line && f.Line < h.first+h.lines }) {
			inline = append(inline, fields{"path": f.Path, "line": f.Line, "side": "RIGHT", "body": ClipBody(f.Body)})
		} else {
			rest = append(rest, f)
		}
	}
	var w reviewJSON
	body := given(fields{"event": "COMMENT", "commit_id": v.Commit, "body": ClipBody(withFindings(v.Body, rest)), "comments": inline})
	err := r.write(ctx, fmt.Sprintf("review #%d at %.7s", n, v.Commit), http.MethodPost, r.at("/pulls/%d/reviews", n), body, &w)
	if len(inline) > 0 && answered(err, http.StatusUnprocessableEntity) {
		// GitHub's diff differs from ours, and it does not say at which finding.
		v.Diff = ""
		return r.CreateReview(ctx, n, v)
	}
	return w.plain(), err
}

func withFindings(body string, findings []Finding) string {
	if len(findings) == 0 {
		return body
	}
	text, marks := cutMarks(body)
	var b strings.Builder
	b.WriteString(strings.TrimSpace(text) + "\n\n")
	for _, f := range findings {
		// Either character would let the path out of its code span.
		place := strings.NewReplacer("`", "'", "\n", " ", "\r", " ").Replace(f.Path)
		if place != "" {
			if f.Line > 0 {
				place += ":" + strconv.Itoa(f.Line)
			}
			place = "`" + place + "`: "
		}
		b.WriteString("- " + place + strings.ReplaceAll(strings.TrimSpace(f.Body), "\n", "\n  ") + "\n")
	}
	return strings.TrimSpace(b.String() + "\n" + marks)
}

// A hunk is a run of lines, in a file's new version, that a diff shows.
type hunk struct{ first, lines int }

var hunkHeader = regexp.MustCompile(`^@@ -\S+ \+(\d+)(?:,(\d+))? @@`)

// parseHunks returns the hunks of a unified diff, by path.
func parseHunks(diff string) map[string][]hunk {
	hunks := map[string][]hunk{}
	path, left := "", 0
	for line := range strings.Lines(diff) {
		if left > 0 { // in a hunk, where an added line can look like a header
			if line[0] != '-' && line[0] != '\\' {
				left--
			}
		} else if name, ok := strings.CutPrefix(line, "+++ "); ok {
			name = strings.TrimRight(name, "\t\r\n")
			if unquoted, err := strconv.Unquote(name); err == nil {
				name = unquoted
			}
			path = strings.TrimPrefix(name, "b/")
		} else if m := hunkHeader.FindStringSubmatch(line); m != nil {
			first, _ := strconv.Atoi(m[1])
			left, _ = strconv.Atoi(cmp.Or(m[2], "1"))
			hunks[path] = append(hunks[path], hunk{first, left})
		}
	}
	return hunks
}
