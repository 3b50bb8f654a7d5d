package standin

import (
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// An Issue is a snapshot of an issue, or of that side of a pull request.
type Issue struct {
	Number      int
	Title, Body string
	Author      string
	Labels      []string
	Open        bool
	StateReason string
	BlockedBy   []int
	URL         string
}

// HasLabel reports whether the issue has a label.
func (is Issue) HasLabel(name string) bool { return slices.Contains(is.Labels, name) }

// A Pull is a snapshot of a pull request.
type Pull struct {
	Issue
	Head             string // the commit
	HeadRef, BaseRef string
	Draft, Queued    bool
	Merged           bool
	MergeCommit      string
	MergedBy         string
}

// A Comment is a snapshot of a comment.
type Comment struct {
	ID           int64
	Author, Body string
	Edited       bool
	Reactions    []Reaction

	// Only a comment on a diff has these.
	Path string
	Line int
}

// A Reaction is one user's emoji on a comment.
type Reaction struct{ Author, Content string }

// A Review is a snapshot of a review.
type Review struct {
	ID           int64
	Author, Body string
	State        string // "APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED" or "PENDING"
	Commit       string
}

// A CheckRun is a snapshot of a check run.
type CheckRun struct {
	ID             int64
	Name, App      string
	Conclusion     string // empty until it ends
	Title, Summary string
}

// A Commit is a commit.
type Commit struct {
	SHA, Tree       string
	Parents         []string
	Author, Message string
}

func (is *issue) snapshot() Issue {
	return Issue{
		Number: is.number, Title: is.title, Body: is.body, Author: is.author.login, Open: is.open(), StateReason: is.reason, URL: is.web(),
		Labels: each(is.labels, func(l *label) string { return l.name }), BlockedBy: each(is.blockers, func(b *issue) int { return b.number }),
	}
}

func (is *issue) pullSnapshot() Pull {
	p := is.pull
	out := Pull{
		Issue: is.snapshot(), Head: p.head, HeadRef: p.headRef, BaseRef: p.baseRef,
		Draft: p.draft, Queued: p.queued != 0, Merged: is.merged(), MergeCommit: p.mergeCommit,
	}
	if out.Merged {
		out.MergedBy = is.closedBy.login
	}
	return out
}

func (m *comment) snapshot() Comment {
	return Comment{
		ID: m.id, Author: m.author.login, Body: m.body, Edited: len(m.edits) > 0, Path: m.path, Line: m.line,
		Reactions: each(m.reactions, func(x reaction) Reaction { return Reaction{x.by.login, x.content} }),
	}
}

// ofIssue returns f of issue n, or the zero value if there is none or, with
// pull, if it is not a pull request.
func ofIssue[T any](r *Repo, n int, pull bool, f func(*issue) T) (out T) {
	defer r.s.read()()
	if is := r.issue(n); is != nil && (!pull || is.pull != nil) {
		out = f(is)
	}
	return out
}

// Issues lists the issues, open and closed, oldest first. Pull requests are left out.
func (r *Repo) Issues() []Issue {
	defer r.s.read()()
	return each(where(r.issues, func(is *issue) bool { return is.pull == nil && !is.deleted }), (*issue).snapshot)
}

// Issue returns issue n, or the zero value.
func (r *Repo) Issue(n int) Issue { return ofIssue(r, n, false, (*issue).snapshot) }

// Pulls lists the pull requests, open and closed, oldest first.
func (r *Repo) Pulls() []Pull {
	defer r.s.read()()
	return each(r.pulls, (*issue).pullSnapshot)
}

// Pull returns pull request n, or the zero value.
func (r *Repo) Pull(n int) Pull { return ofIssue(r, n, true, (*issue).pullSnapshot) }

// Comments lists the conversation on an issue or pull request, oldest first.
func (r *Repo) Comments(n int) []Comment {
	return ofIssue(r, n, false, func(is *issue) []Comment { return each(is.comments, (*comment).snapshot) })
}

// ReviewComments lists the comments on a pull request's diff, oldest first.
func (r *Repo) ReviewComments(n int) []Comment {
	return ofIssue(r, n, true, func(is *issue) []Comment { return each(is.pull.comments, (*comment).snapshot) })
}

// Reviews lists a pull request's reviews, oldest first. As on GitHub, each
// reply in a thread is a review too, with no body.
func (r *Repo) Reviews(n int) []Review {
	return ofIssue(r, n, true, func(is *issue) []Review {
		return each(is.pull.reviews, func(v *review) Review { return Review{v.id, v.author.login, v.body, v.state, v.commit} })
	})
}

// CheckRuns lists every check run on a branch's head or a commit, oldest first,
// those since replaced too.
func (r *Repo) CheckRuns(ref string) []CheckRun {
	defer r.s.read()()
	return each(r.checks[r.resolve(ref)], func(run *checkRun) CheckRun {
		return CheckRun{run.id, run.Name, run.app.Slug, run.Conclusion, run.Output.Title, run.Output.Summary}
	})
}

// Head returns a branch's commit, or "" if there is no such branch.
func (r *Repo) Head(branch string) string {
	defer r.s.read()()
	return r.refs[heads+branch]
}

// Branches lists the names of the branches, in order.
func (r *Repo) Branches() []string {
	defer r.s.read()()
	return each(r.refsUnder(heads), func(ref string) string { return strings.TrimPrefix(ref, heads) })
}

// File returns a file on a branch or in a commit, or "" if there is none.
func (r *Repo) File(ref, path string) string {
	defer r.s.read()()
	content, _ := r.file(r.resolve(ref), path)
	return content
}

// Log lists the history of a branch or commit, newest first.
func (r *Repo) Log(ref string) []Commit {
	defer r.s.read()()
	log := each(r.between("", r.resolve(ref)), func(c *object.Commit) Commit {
		return Commit{c.Hash.String(), c.TreeHash.String(), each(c.ParentHashes, plumbing.Hash.String), c.Author.Name, c.Message}
	})
	slices.Reverse(log)
	return log
}
