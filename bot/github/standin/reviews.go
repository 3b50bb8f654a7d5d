package standin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	approved         = "APPROVED"
	changesRequested = "CHANGES_REQUESTED"
	commented        = "COMMENTED"
	pending          = "PENDING"
)

type review struct {
	text
	id     int64
	issue  *issue
	state  string
	commit string // that was reviewed
	shown  string // that the API names, which a push can change: see carryApprovals
}

// An anchor is the place of a comment on a diff.
type anchor struct {
	path, side      string
	line, startLine int // no line is the whole file
	commit, hunk    string
	replyTo         int64
}

func (a anchor) json() obj {
	position := strings.Count(a.hunk, "\n")
	o := obj{
		"path": a.path, "diff_hunk": a.hunk, "commit_id": a.commit, "original_commit_id": a.commit, "side": a.side,
		"position": position, "original_position": position, "line": max(a.line, 1), "original_line": max(a.line, 1),
		"start_line": orNull(a.startLine), "original_start_line": orNull(a.startLine), "start_side": pick[any](a.startLine == 0, nil, a.side),
		"subject_type": pick(a.line == 0, "file", "line"),
	}
	if a.replyTo != 0 {
		o["in_reply_to_id"] = a.replyTo
	}
	return o
}

// A remark is a request for a comment on a diff.
type remark struct {
	Path, Side, Body string
	Line             int
	StartLine        int `json:"start_line"`
}

func unprocessable(why string) error {
	return &refusal{status: 422, message: "Unprocessable Entity", errors: []any{why}}
}

// place finds where remarks go in the diff of one of a pull request's commits.
func (is *issue) place(commit string, remarks []remark, wholeFile bool) (anchors []anchor, err error) {
	r, p := is.repo, is.pull
	if r.commit(commit) == nil || !r.contains(p.head, commit) {
		return nil, unprocessable("The commitOID is not part of the pull request")
	}
	if len(remarks) == 0 {
		return nil, nil
	}
	files, err := r.diff(p.base, commit)
	if err != nil {
		return nil, err
	}
	for _, m := range remarks {
		i := slices.IndexFunc(files, func(f fileDiff) bool { return f.path == m.Path })
		if i < 0 {
			return nil, unprocessable("Path could not be resolved")
		}
		a := anchor{path: m.Path, side: cmp.Or(m.Side, "RIGHT"), line: m.Line, startLine: m.StartLine, commit: commit}
		a.hunk = files[i].hunkTo(a.side, a.line)
		start := files[i].hunkTo(a.side, cmp.Or(a.startLine, a.line))
		switch {
		case filled("body", m.Body, maxBody) != nil:
			return nil, unprocessable("Body is blank or too long (maximum is 65536 characters)")
		case !wholeFile && (start == "" || !strings.HasPrefix(a.hunk, start)):
			return nil, unprocessable("Line could not be resolved")
		}
		anchors = append(anchors, a)
	}
	return anchors, nil
}

func (is *issue) newReview(by *user, state, body, commit string) *review {
	s := is.repo.s
	v := &review{text: s.newText(by, body), id: aboveDiffs + s.newID(), issue: is, state: state, commit: commit, shown: commit}
	is.pull.reviews = append(is.pull.reviews, v)
	id := nodeID("PRR", v.id)
	s.nodes[id] = func() node { return v.node(is, "PullRequestReview", id) }
	if state != pending {
		v.changed(by, "submitted")
	}
	return v
}

func (v *review) changed(by *user, action string) {
	is := v.issue
	is.updated = is.repo.s.now()
	is.repo.emit(by, "pull_request_review", action, func() obj {
		return obj{"pull_request": is.pullJSON(), "review": v.json().with(obj{"state": strings.ToLower(v.state), "body": orNull(v.body)})}
	})
}

func (v *review) dismiss(by *user) {
	v.state = "DISMISSED"
	v.changed(by, "dismissed")
}

// carryApprovals has the approvals of a pull request's head name sha, the head
// to come, if that leaves its diff as it was.
func (is *issue) carryApprovals(sha string) error {
	r, p := is.repo, is.pull
	approvals := where(p.reviews, func(v *review) bool { return v.state == approved && v.shown == p.head })
	if len(approvals) == 0 {
		return nil
	}
	before, beforeErr := r.diff(p.base, p.head)
	after, afterErr := r.diff(p.base, sha)
	if slices.Equal(before, after) {
		for _, v := range approvals {
			v.shown = sha
		}
	}
	return cmp.Or(beforeErr, afterErr)
}

func (v *review) json() obj {
	is := v.issue
	web := fmt.Sprintf("%s#pullrequestreview-%d", is.web(), v.id)
	o := obj{
		"id": v.id, "node_id": nodeID("PRR", v.id), "user": v.author.json(), "author_association": is.repo.association(v.author),
		"body": v.body, "state": v.state, "commit_id": v.shown, "html_url": web, "pull_request_url": is.pullAPI(),
		"_links": obj{"html": href(web), "pull_request": href(is.pullAPI())},
	}
	if v.state != pending {
		o["submitted_at"] = v.created
	}
	return o
}

// verdicts counts the writers whose latest word approves, and asks for changes.
func (is *issue) verdicts() (approvals, objections int) {
	latest := map[*user]string{}
	for _, v := range is.pull.reviews {
		if v.state != commented && v.state != pending && is.repo.role(v.author) >= Write {
			latest[v.author] = v.state
		}
	}
	count := map[string]int{}
	for _, state := range latest {
		count[state]++
	}
	return count[approved], count[changesRequested]
}

func (c *call) listReviews() (any, error) {
	return page(c, where(c.issue.pull.reviews, func(v *review) bool { return v.state != pending || v.author == c.user }), (*review).json), nil
}

func (c *call) createReview() (any, error) {
	var in struct {
		Event, Body string
		Commit      string `json:"commit_id"`
		Comments    []remark
	}
	is := c.issue
	err := c.decode(&in)
	state := map[string]string{"": pending, "APPROVE": approved, "REQUEST_CHANGES": changesRequested, "COMMENT": commented}[in.Event]
	switch {
	case err != nil || state == "":
		return nil, unprocessable("The request is not a review")
	case c.user == is.author && state == approved:
		return nil, unprocessable("Review Can not approve your own pull request")
	case c.user == is.author && state == changesRequested:
		return nil, unprocessable("Review Can not request changes on your own pull request")
	case within("body", in.Body, maxBody) != nil:
		return nil, unprocessable("Body is too long (maximum is 65536 characters)")
	case state != approved && state != pending && in.Body == "" && len(in.Comments) == 0:
		return nil, unprocessable("You need to leave a comment.")
	case first(is.pull.reviews, func(v *review) bool { return v.state == pending && v.author == c.user }) != nil:
		return nil, unprocessable("User can only have one pending review per pull request")
	}
	commit := cmp.Or(in.Commit, is.pull.head)
	anchors, err := is.place(commit, in.Comments, false)
	if err != nil {
		return nil, err
	}
	v := is.newReview(c.user, state, in.Body, commit)
	for i, at := range anchors {
		if state != pending { // nobody else sees those, and nothing here submits them
			is.newComment(c.user, in.Comments[i].Body, v, at)
		}
	}
	return v.json(), nil
}

func (c *call) dismissReview() (any, error) {
	v := first(c.issue.pull.reviews, func(v *review) bool { return v.id == c.id("review_id") })
	if v == nil {
		return nil, errNotFound
	}
	if v.state != approved && v.state != changesRequested {
		return nil, unprocessable("Can not dismiss a " + strings.ToLower(v.state) + " pull request review")
	}
	v.dismiss(c.user)
	return v.json(), nil
}

// createReviewComment starts a thread or answers in one. Either is a review of its own.
func (c *call) createReviewComment() (any, error) {
	var in struct {
		remark
		Commit  string `json:"commit_id"`
		Subject string `json:"subject_type"`
		ReplyTo int64  `json:"in_reply_to"`
	}
	if err := cmp.Or(c.decode(&in), filled("body", in.Body, maxBody)); err != nil {
		return nil, err
	}
	is := c.issue
	var at anchor
	switch parent := cmp.Or(c.comment, c.repo.comments[in.ReplyTo]); {
	case parent == nil && in.ReplyTo == 0:
		anchors, err := is.place(in.Commit, []remark{in.remark}, in.Subject == "file")
		if err != nil {
			return nil, invalid("line", "%v", err)
		}
		at = anchors[0]
	case parent == nil || parent.issue != is || parent.review == nil || parent.replyTo != 0:
		return nil, invalid("in_reply_to", "A reply must be to the first comment of a thread")
	default:
		at, at.replyTo = parent.anchor, parent.id
	}
	return is.newComment(c.user, in.Body, is.newReview(c.user, commented, "", is.pull.head), at).json(), nil
}
