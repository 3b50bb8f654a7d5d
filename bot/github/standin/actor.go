package standin

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
)

// An Actor is a user at work in one repository, under the same rules as over
// HTTP. A refusal goes to [Options.Refused], and the method returns a zero value.
type Actor struct {
	Login string
	Token string // for the API and git

	repo    *Repo
	user    *user
	refused func(error)
}

// AddUser gives a user a role in the repository, in place of any they had, and
// makes the account if need be.
func (r *Repo) AddUser(login string, role Role) Actor {
	a := r.As(login)
	defer r.s.change()()
	r.roles[a.user] = role
	return a
}

// As returns a user with whatever role they have, and makes the account if need be.
func (r *Repo) As(login string) Actor {
	defer r.s.read()()
	u := r.s.account(login, "User")
	return Actor{u.login, u.token, r, u, r.s.opts.Refused}
}

// Try returns the first refusal of what f does as a.
func (a Actor) Try(f func(Actor)) (err error) {
	a.refused = func(refusal error) { err = cmp.Or(err, refusal) }
	f(a)
	return err
}

// act runs f under the lock, and reports its refusal.
func (a Actor) act(what string, f func(who identity) error) {
	err := func() error {
		defer a.repo.s.change()()
		return f(identity{user: a.user})
	}()
	if err != nil {
		a.refused(fmt.Errorf("%s could not %s: %w", a.Login, what, err))
	}
}

// do calls the API, below the repository's path.
func (a Actor) do(method string, body obj, format string, args ...any) (out obj) {
	path := fmt.Sprintf(format, args...)
	a.act(method+" "+path, func(who identity) error {
		req, err := http.NewRequest(method, a.repo.api()+path, nil)
		if err != nil {
			return err
		}
		c := a.repo.s.newCall(req, encode(body))
		c.identity = who
		value, err := c.run()
		if err == nil {
			out, _ = value.(obj)
		}
		return err
	})
	return out
}

func field[T any](o obj, name string) T {
	v, _ := o[name].(T)
	return v
}

// OpenIssue returns the new issue's number.
func (a Actor) OpenIssue(title, body string, labels ...string) int {
	return field[int](a.do("POST", obj{"title": title, "body": body, "labels": labels}, "/issues"), "number")
}

// EditIssue sets the title and body of an issue or pull request. An empty one stays as it is.
func (a Actor) EditIssue(n int, title, body string) {
	a.do("PATCH", obj{"title": orNull(title), "body": orNull(body)}, "/issues/%d", n)
}

// Close closes an issue as completed, or a pull request without merging it.
func (a Actor) Close(n int) { a.CloseAs(n, "completed") }

// CloseAs closes an issue as "completed", "not_planned" or "duplicate".
func (a Actor) CloseAs(n int, reason string) {
	a.do("PATCH", obj{"state": "closed", "state_reason": reason}, "/issues/%d", n)
}

// Reopen reopens an issue or pull request.
func (a Actor) Reopen(n int) { a.do("PATCH", obj{"state": "open"}, "/issues/%d", n) }

// Lock locks a conversation, or unlocks it.
func (a Actor) Lock(n int, locked bool) {
	a.do(pick(locked, "PUT", "DELETE"), nil, "/issues/%d/lock", n)
}

// Label adds labels to an issue or pull request.
func (a Actor) Label(n int, labels ...string) {
	a.do("POST", obj{"labels": labels}, "/issues/%d/labels", n)
}

// Unlabel takes a label off.
func (a Actor) Unlabel(n int, label string) {
	a.do("DELETE", nil, "/issues/%d/labels/%s", n, url.PathEscape(label))
}

// Comment adds to a conversation, and returns the comment's id.
func (a Actor) Comment(n int, body string) int64 {
	return field[int64](a.do("POST", obj{"body": body}, "/issues/%d/comments", n), "id")
}

// commentPath is for a comment of either kind.
func (a Actor) commentPath(id int64) string {
	defer a.repo.s.read()()
	m := a.repo.comments[id]
	return fmt.Sprintf("/%s/comments/%d", pick(m != nil && m.review != nil, "pulls", "issues"), id)
}

// EditComment replaces the body of a comment, in a conversation or on a diff.
func (a Actor) EditComment(id int64, body string) {
	a.do("PATCH", obj{"body": body}, "%s", a.commentPath(id))
}

// DeleteComment deletes a comment of either kind.
func (a Actor) DeleteComment(id int64) { a.do("DELETE", nil, "%s", a.commentPath(id)) }

// OpenPull opens a pull request from the branch head, and returns its number.
func (a Actor) OpenPull(head, base, title, body string) int {
	return field[int](a.do("POST", obj{"head": head, "base": base, "title": title, "body": body}, "/pulls"), "number")
}

// OpenForkPull opens a pull request into the default branch from the user's
// fork, whose branch head has one commit that changes files and never moves.
// The fork itself cannot be reached.
func (a Actor) OpenForkPull(head, title, body string, files Files) (n int) {
	a.act("open a pull request from a fork", func(who identity) error {
		r := a.repo
		sha, err := r.commitFiles(a.user, r.resolve(""), title, files)
		if err := cmp.Or(who.may(r, true, "pull_requests", Read), pick[error](r.resolve("") == "", errEmpty, err)); err != nil {
			return err
		}
		fork := &Repo{ID: r.s.newID(), s: r.s, owner: a.user, name: r.name, settings: r.settings}
		is, err := r.openPull(a.user, title, body, pull{fork: fork, headRef: head, head: sha, baseRef: r.settings.DefaultBranch})
		n = is.number
		return err
	})
	return n
}

// SetDraft makes a pull request a draft, or ready for review.
func (a Actor) SetDraft(n int, draft bool) {
	a.act("change a draft", func(who identity) error {
		is := a.repo.issue(n)
		if is == nil {
			return errNotFound
		}
		c := call{identity: who, s: a.repo.s}
		_, err := c.draftMutation(draft)(map[string]any{"input": map[string]any{"pullRequestId": is.nodeID()}})
		return err
	})
}

// An Inline is a review's comment on a line of a file as the pull request leaves it.
type Inline struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Body string `json:"body"`
}

// Review reviews a pull request's head with "COMMENT", "APPROVE" or
// "REQUEST_CHANGES", and returns the review's id.
func (a Actor) Review(n int, event, body string, comments ...Inline) int64 {
	return field[int64](a.do("POST", obj{"event": event, "body": body, "comments": comments}, "/pulls/%d/reviews", n), "id")
}

// Dismiss dismisses a review.
func (a Actor) Dismiss(n int, review int64) {
	a.do("PUT", obj{"message": "Dismissed."}, "/pulls/%d/reviews/%d/dismissals", n, review)
}

// Reply answers in the thread that the comment with that id began, and returns the answer's id.
func (a Actor) Reply(n int, thread int64, body string) int64 {
	return field[int64](a.do("POST", obj{"body": body}, "/pulls/%d/comments/%d/replies", n, thread), "id")
}

// Merge presses the button for "merge", "squash" or "rebase", and returns the base's new head.
func (a Actor) Merge(n int, method string) string {
	return field[string](a.do("PUT", obj{"merge_method": method}, "/pulls/%d/merge", n), "sha")
}

// UpdateBranch presses the button that merges a pull request's base into it.
func (a Actor) UpdateBranch(n int) { a.do("PUT", nil, "/pulls/%d/update-branch", n) }

// SetStatus reports a commit status: "success", "failure", "error" or "pending".
func (a Actor) SetStatus(sha, name, state string) {
	a.do("POST", obj{"context": name, "state": state}, "/statuses/%s", sha)
}

// Commit pushes a commit that changes files, and returns its id. A new branch
// starts from the default one.
func (a Actor) Commit(branch, message string, files Files) string {
	return a.push(branch, message, files, func(r *Repo) string { return cmp.Or(r.refs[heads+branch], r.resolve("")) })
}

// ForcePush is [Actor.Commit] on top of onto, a branch or a commit, whatever
// branch held before. With no files it adds no commit.
func (a Actor) ForcePush(branch, onto, message string, files Files) string {
	return a.push(branch, message, files, func(r *Repo) string { return r.resolve(onto) })
}

func (a Actor) push(branch, message string, files Files, parent func(*Repo) string) (pushed string) {
	a.act("push to "+branch, func(who identity) error {
		r := a.repo
		defer r.lockRefs()()
		sha, err := parent(r), who.may(r, true, "contents", Write)
		if err == nil && sha == "" && len(r.refs) > 0 {
			err = errNotFound
		}
		if err == nil && len(files) > 0 {
			sha, err = r.commitFiles(a.user, sha, message, files)
		}
		if err == nil {
			err = r.push(who, heads+branch, sha)
		}
		pushed = pick(err == nil, sha, "")
		return err
	})
	return pushed
}

// DeleteBranch deletes a branch, which closes the pull requests from it and to it.
func (a Actor) DeleteBranch(branch string) {
	a.do("DELETE", nil, "/git/refs/heads/%s", escapePath(branch))
}
