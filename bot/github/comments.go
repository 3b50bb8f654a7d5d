package github

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// A Comment is part of the conversation on an issue or pull request.
type Comment struct {
	ID        int64
	NodeID    string
	Author    User
	Body      string
	Created   time.Time
	Updated   time.Time
	URL       string
	Reactions map[string]int // how many of each, such as [Eyes], by anyone
}

// Some of GitHub's reactions.
const (
	Eyes     = "eyes"
	ThumbsUp = "+1"
)

type commentJSON struct {
	ID        int64
	NodeID    string `json:"node_id"`
	User      userJSON
	Body      string
	Created   time.Time `json:"created_at"`
	Updated   time.Time `json:"updated_at"`
	URL       string    `json:"html_url"`
	Reactions map[string]any
}

func (w commentJSON) plain() Comment {
	c := Comment{ID: w.ID, NodeID: w.NodeID, Author: w.User.plain(), Body: w.Body, Created: w.Created, Updated: w.Updated, URL: w.URL}
	for content, v := range w.Reactions {
		if n, _ := v.(float64); n > 0 && content != "total_count" {
			if c.Reactions == nil {
				c.Reactions = map[string]int{}
			}
			c.Reactions[content] = int(n)
		}
	}
	return c
}

// Comments lists the conversation on issue or pull request n, by rising id.
func (r *Repo) Comments(ctx context.Context, n int) ([]Comment, error) {
	return list(ctx, r.s, r.at("/issues/%d/comments", n), commentJSON.plain)
}

// Comment adds to the conversation on issue or pull request n.
func (r *Repo) Comment(ctx context.Context, n int, body string) (Comment, error) {
	var w commentJSON
	what := fmt.Sprintf("comment on #%d: %q", n, opening(body))
	err := r.write(ctx, what, http.MethodPost, r.at("/issues/%d/comments", n), fields{"body": clipBody(body)}, &w)
	return w.plain(), err
}

// EditComment replaces a comment's body.
func (r *Repo) EditComment(ctx context.Context, id int64, body string) (Comment, error) {
	var w commentJSON
	what := fmt.Sprintf("edit comment %d: %q", id, opening(body))
	err := r.write(ctx, what, http.MethodPatch, r.at("/issues/comments/%d", id), fields{"body": clipBody(body)}, &w)
	return w.plain(), err
}

// DeleteComment deletes a comment, if it is still there.
func (r *Repo) DeleteComment(ctx context.Context, id int64) error {
	err := r.write(ctx, fmt.Sprintf("delete comment %d", id), http.MethodDelete, r.at("/issues/comments/%d", id), nil, nil)
	return ignore(err, http.StatusNotFound)
}

// opening returns enough of a body to tell it by.
func opening(body string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(body), "\n")
	return clip(line, 80, "…")
}

// A CommentKind says which of GitHub's two series a comment's id is from.
type CommentKind string

// The kinds of comment.
const (
	OnIssue CommentKind = "issues" // a [Comment]
	OnDiff  CommentKind = "pulls"  // a [ReviewComment]
)

// A Reaction is one user's emoji on a comment.
type Reaction struct {
	Content string
	User    User
}

// React reacts to a comment. Doing so twice is harmless.
func (r *Repo) React(ctx context.Context, kind CommentKind, id int64, content string) error {
	what := fmt.Sprintf("react to comment %d with %s", id, content)
	return r.write(ctx, what, http.MethodPost, r.at("/%s/comments/%d/reactions", kind, id), fields{"content": content}, nil)
}

// Reactions lists who has reacted to a comment, and how.
func (r *Repo) Reactions(ctx context.Context, kind CommentKind, id int64) ([]Reaction, error) {
	type reactionJSON struct {
		Content string
		User    userJSON
	}
	return list(ctx, r.s, r.at("/%s/comments/%d/reactions", kind, id), func(w reactionJSON) Reaction {
		user := w.User.plain()
		// GitHub can give an App's type as "User" here. No person's login has brackets.
		user.Bot = user.Bot || strings.HasSuffix(user.Login, "[bot]")
		return Reaction{w.Content, user}
	})
}
