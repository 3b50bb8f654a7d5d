package standin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A comment is in an issue's conversation or, if it has a review, on a diff.
type comment struct {
	text
	id        int64
	issue     *issue
	reactions []reaction

	review *review
	anchor
}

// aboveDiffs is added to the ids of reviews and of comments in a conversation.
// GitHub numbers comments on a diff by themselves, and has got less far with them.
const aboveDiffs = 1 << 32

func (is *issue) newComment(by *user, body string, v *review, at anchor) *comment {
	s := is.repo.s
	m := &comment{text: s.newText(by, body), id: s.newID(), issue: is, review: v, anchor: at}
	if v == nil {
		m.id += aboveDiffs
	}
	*m.list() = append(*m.list(), m)
	is.repo.comments[m.id] = m
	s.nodes[m.nodeID()] = func() node { return m.node(is, pick(v == nil, "IssueComment", "PullRequestReviewComment"), m.nodeID()) }
	is.mention(by, body)
	m.changed(by, "created", nil)
	return m
}

func (m *comment) list() *[]*comment {
	if m.review != nil {
		return &m.issue.pull.comments
	}
	return &m.issue.comments
}

func (m *comment) nodeID() string { return nodeID(pick(m.review == nil, "IC", "PRRC"), m.id) }

func (m *comment) changed(by *user, action string, more obj) {
	is := m.issue
	is.updated = is.repo.s.now()
	if m.review == nil {
		is.repo.emit(by, "issue_comment", action, func() obj { return obj{"issue": is.json(), "comment": m.json()}.with(more) })
	} else {
		is.repo.emit(by, "pull_request_review_comment", action, func() obj { return obj{"pull_request": is.pullJSON(), "comment": m.json()}.with(more) })
	}
}

func (m *comment) json() obj {
	is := m.issue
	api := fmt.Sprintf("%s/%s/comments/%d", is.repo.api(), pick(m.review == nil, "issues", "pulls"), m.id)
	web := fmt.Sprintf("%s#%s%d", is.web(), pick(m.review == nil, "issuecomment-", "discussion_r"), m.id)
	o := obj{
		"id": m.id, "node_id": m.nodeID(), "url": api, "html_url": web, "body": m.body, "reactions": rollup(api, m.reactions),
		"user": m.author.json(), "author_association": is.repo.association(m.author), "created_at": m.created, "updated_at": m.updated,
	}
	if m.review == nil {
		app := first(is.repo.s.apps, func(a *App) bool { return a.bot == m.author })
		return o.with(obj{"issue_url": is.api(), "performed_via_github_app": app.json()})
	}
	return o.with(m.anchor.json()).with(obj{
		"pull_request_review_id": m.review.id, "pull_request_url": is.pullAPI(),
		"_links": obj{"self": href(api), "html": href(web), "pull_request": href(is.pullAPI())},
	})
}

func (c *call) pageOfComments(comments []*comment) (any, error) {
	since := c.since()
	return page(c, where(comments, func(m *comment) bool { return !m.updated.Before(since) }), (*comment).json), nil
}

func (c *call) listComments() (any, error)       { return c.pageOfComments(c.issue.comments) }
func (c *call) listReviewComments() (any, error) { return c.pageOfComments(c.issue.pull.comments) }
func (c *call) getComment() (any, error)         { return c.comment.json(), nil }

func (c *call) listRepoComments() (any, error) {
	all := slices.SortedFunc(maps.Values(c.repo.comments), func(a, b *comment) int { return cmp.Compare(a.id, b.id) })
	return c.pageOfComments(where(all, func(m *comment) bool { return m.review == nil }))
}

func (c *call) commentBody() (string, error) {
	var in struct{ Body string }
	err := cmp.Or(c.decode(&in), filled("body", in.Body, maxBody))
	return in.Body, err
}

func (c *call) createComment() (any, error) {
	body, err := c.commentBody()
	if err := cmp.Or(c.maySpeak(c.issue), err); err != nil {
		return nil, err
	}
	return c.issue.newComment(c.user, body, nil, anchor{}).json(), nil
}

func (c *call) mayChangeComment() error {
	if c.user != c.comment.author && !c.is(Write, c.repo) {
		return refuse(403, "Must have write access to change another user's comment.")
	}
	return nil
}

func (c *call) updateComment() (any, error) {
	body, err := c.commentBody()
	if err := cmp.Or(c.mayChangeComment(), c.maySpeak(c.comment.issue), err); err != nil {
		return nil, err
	}
	m := c.comment
	if body != m.body {
		m.changed(c.user, "edited", obj{"changes": obj{"body": m.rewrite(c.user, body, c.s.now())}})
		m.issue.mention(c.user, body)
	}
	return m.json(), nil
}

func (c *call) deleteComment() (any, error) {
	if err := c.mayChangeComment(); err != nil {
		return nil, err
	}
	m := c.comment
	*m.list() = where(*m.list(), func(other *comment) bool { return other != m })
	delete(c.repo.comments, m.id)
	delete(c.s.nodes, m.nodeID())
	m.changed(c.user, "deleted", nil)
	return nil, nil
}

// Redate moves a comment's updated_at on by a second, with no edit. GitHub's is
// now and then a second past created_at from the start.
func (r *Repo) Redate(comment int64) {
	defer r.s.change()()
	m := r.comments[comment]
	m.updated = m.updated.Add(time.Second)
}
