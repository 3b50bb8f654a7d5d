package standin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// An issue is an issue or a pull request.
type issue struct {
	text
	repo      *Repo
	id        int64
	number    int
	title     string
	labels    []*label
	closed    time.Time // zero while open
	closedBy  *user
	reason    string
	locked    bool
	deleted   bool
	comments  []*comment
	events    []*event
	reactions []reaction
	blockers  []*issue
	pull      *pull
}

func (r *Repo) issue(number int) *issue {
	if number < 1 || number > len(r.issues) || r.issues[number-1].deleted {
		return nil
	}
	return r.issues[number-1]
}

func (r *Repo) newIssue(by *user, title, body string, p *pull) *issue {
	is := &issue{text: r.s.newText(by, body), repo: r, id: r.s.newID(), number: len(r.issues) + 1, title: strings.TrimSpace(title), pull: p}
	r.issues = append(r.issues, is)
	r.s.nodes[is.nodeID()] = is.node
	is.mention(by, body)
	return is
}

// DeleteIssue deletes an issue, as an admin can. No list says that it has gone.
func (r *Repo) DeleteIssue(n int) {
	defer r.s.change()()
	r.issue(n).deleted = true
}

func (is *issue) open() bool     { return is.closed.IsZero() }
func (is *issue) state() string  { return pick(is.open(), "open", "closed") }
func (is *issue) nodeID() string { return nodeID(pick(is.pull == nil, "I", "PR"), is.id) }
func (is *issue) api() string    { return fmt.Sprintf("%s/issues/%d", is.repo.api(), is.number) }
func (is *issue) web() string {
	return fmt.Sprintf("%s/%s/%d", is.repo.web(), pick(is.pull == nil, "issues", "pull"), is.number)
}

// changed marks the issue as updated, and sends the webhook for action.
func (is *issue) changed(by *user, action string, more obj) {
	is.updated = is.repo.s.now()
	if is.pull == nil {
		is.repo.emit(by, "issues", action, func() obj { return obj{"issue": is.json()}.with(more) })
	} else {
		is.repo.emit(by, "pull_request", action, func() obj { return obj{"number": is.number, "pull_request": is.hookJSON()}.with(more) })
	}
}

func (is *issue) close(by *user, reason, commit string) {
	is.closed, is.closedBy, is.reason = is.repo.s.now(), by, reason
	if is.pull != nil {
		is.pull.queued = 0
	}
	is.record(by, "closed", obj{"state_reason": orNull(reason), "commit_id": orNull(commit)})
	is.changed(by, "closed", nil)
}

// sharedJSON is what an issue and a pull request have in common.
func (is *issue) sharedJSON() obj {
	return obj{
		"id": is.id, "node_id": is.nodeID(), "number": is.number, "title": is.title, "body": orNull(is.body), "state": is.state(),
		"user": is.author.json(), "author_association": is.repo.association(is.author), "labels": each(is.labels, (*label).json),
		"created_at": is.created, "updated_at": is.updated, "closed_at": orNull(is.closed),
		"html_url": is.web(), "comments_url": is.api() + "/comments",
		"locked": is.locked, "active_lock_reason": nil, "assignee": nil, "assignees": []obj{}, "milestone": nil,
	}
}

func (is *issue) json() obj {
	api := is.api()
	o := is.sharedJSON().with(obj{
		"url": api, "repository_url": is.repo.api(), "comments": len(is.comments), "state_reason": orNull(is.reason),
		"closed_by": is.closedBy.json(), "reactions": rollup(api, is.reactions),
	}).links(api, "labels events timeline")
	if p := is.pull; p != nil {
		o["draft"] = p.draft
		o["pull_request"] = obj{"url": is.pullAPI(), "html_url": is.web(), "diff_url": is.web() + ".diff", "patch_url": is.web() + ".patch", "merged_at": is.mergedAt()}
	}
	return o
}

// ordered returns those of issues that are in the state that the call asks for, in its order.
func (c *call) ordered(issues []*issue, keep func(*issue) bool) []*issue {
	state := cmp.Or(c.query.Get("state"), "open")
	issues = where(issues, func(is *issue) bool { return !is.deleted && (state == "all" || state == is.state()) && keep(is) })
	if c.query.Get("sort") == "updated" {
		slices.SortFunc(issues, func(a, b *issue) int { return cmp.Or(a.updated.Compare(b.updated), a.number-b.number) })
	}
	if c.query.Get("direction") != "asc" {
		slices.Reverse(issues)
	}
	return issues
}

func (c *call) since() time.Time {
	since, _ := time.Parse(time.RFC3339, c.query.Get("since"))
	return since
}

func (c *call) listIssues() (any, error) {
	since, creator := c.since(), c.query.Get("creator")
	labels := strings.FieldsFunc(c.query.Get("labels"), func(r rune) bool { return r == ',' })
	return page(c, c.ordered(c.repo.issues, func(is *issue) bool {
		return !is.updated.Before(since) && (creator == "" || strings.EqualFold(creator, is.author.login)) &&
			!slices.ContainsFunc(labels, func(name string) bool { return named(is.labels, name) == nil })
	}), (*issue).json), nil
}

func (c *call) getIssue() (any, error) { return c.issue.json(), nil }

func (c *call) createIssue() (any, error) {
	var in struct {
		Title, Body string
		Labels      labelNames
	}
	if c.repo.settings.NoIssues {
		return nil, refuse(410, "Issues has been disabled in this repository.")
	}
	if err := cmp.Or(c.decode(&in), filled("title", in.Title, maxTitle), within("body", in.Body, maxBody), in.Labels.check()); err != nil {
		return nil, err
	}
	is := c.repo.newIssue(c.user, in.Title, in.Body, nil)
	is.changed(c.user, "opened", nil)
	if c.is(Triage, c.repo) { // anyone else's labels are dropped without a word
		is.addLabels(c.user, in.Labels)
	}
	return is.json(), nil
}

// An issueEdit is a request to change an issue or a pull request.
type issueEdit struct {
	Title, Body, State string
	Reason             string `json:"state_reason"`
	Labels             labelNames
	Base               string
}

// edit makes the changes that the call asks for, or none of them.
func (c *call) edit() error {
	is := c.issue
	in := issueEdit{Title: is.title, Body: is.body, State: is.state()}
	if err := cmp.Or(c.decode(&in), filled("title", in.Title, maxTitle), within("body", in.Body, maxBody), in.Labels.check()); err != nil {
		return err
	}
	in.Title = strings.TrimSpace(in.Title)
	retarget := c.params["pull_number"] != "" && in.Base != "" && in.Base != is.pull.baseRef
	reword := in.Title != is.title || in.Body != is.body || retarget
	switch {
	case c.user != is.author && !c.is(pick(reword, Write, Triage), c.repo):
		return refuse(403, "Must have write access to the repository.")
	case in.State != "open" && in.State != "closed":
		return invalid("state", "state must be open or closed")
	case !slices.Contains([]string{"", "completed", "not_planned", "duplicate", "reopened"}, in.Reason):
		return invalid("state_reason", "%q is not a reason", in.Reason)
	case is.pull != nil && in.State == "open" && !is.open():
		if err := is.mayReopen(); err != nil {
			return err
		}
	}
	if retarget {
		if !is.open() {
			return invalid("base", "Cannot change the base branch of a closed pull request.")
		}
		if err := c.repo.mayPropose(is.pull.headRef, in.Base); err != nil {
			return err
		}
		is.retarget(c.user, in.Base)
	}
	is.reword(c.user, in.Title, in.Body)
	if in.Labels != nil && c.is(Triage, c.repo) {
		is.setLabels(c.user, in.Labels)
	}
	return is.setState(c.user, in.State, in.Reason)
}

func (is *issue) reword(by *user, title, body string) {
	changes := obj{}
	if title != is.title {
		is.record(by, "renamed", obj{"rename": obj{"from": is.title, "to": title}})
		changes["title"], is.title = obj{"from": is.title}, title
	}
	if body != is.body {
		changes["body"] = is.rewrite(by, body, is.repo.s.now())
		is.mention(by, body)
	}
	if len(changes) > 0 {
		is.changed(by, "edited", obj{"changes": changes})
	}
}

func (is *issue) setState(by *user, state, reason string) error {
	switch {
	case state == is.state():
		if !is.open() && is.pull == nil && reason != "" && reason != is.reason {
			is.close(by, reason, "")
		}
	case state == "closed":
		is.close(by, pick(is.pull == nil, cmp.Or(reason, "completed"), ""), "")
	default:
		is.closed, is.closedBy, is.reason = time.Time{}, nil, pick(is.pull == nil, "reopened", "")
		is.record(by, "reopened", nil)
		if is.pull != nil {
			return is.begin(by, "reopened")
		}
		is.changed(by, "reopened", nil)
	}
	return nil
}

func (c *call) updateIssue() (any, error) {
	err := c.edit()
	return c.issue.json(), err
}

// setLock locks or unlocks a conversation.
func (c *call) setLock() (any, error) {
	if is, locked := c.issue, !c.deleting(); is.locked != locked {
		is.locked = locked
		is.record(c.user, pick(locked, "locked", "unlocked"), obj{"lock_reason": nil})
		is.changed(c.user, pick(locked, "locked", "unlocked"), nil)
	}
	return nil, nil
}

// maySpeak keeps a locked conversation to people with write access. An App is none.
func (c *call) maySpeak(is *issue) error {
	if is.locked && (c.app != nil || !c.is(Write, c.repo)) {
		return refuse(403, "Unable to create comment because issue is locked.")
	}
	return nil
}

func (c *call) listBlockers() (any, error) { return page(c, c.issue.blockers, (*issue).json), nil }

func (is *issue) waitsFor(other *issue) bool {
	return is == other || slices.ContainsFunc(is.blockers, func(b *issue) bool { return b.waitsFor(other) })
}

func (c *call) addBlocker() (any, error) {
	var in struct {
		ID int64 `json:"issue_id"`
	}
	err := c.decode(&in)
	switch blocker := first(c.repo.issues, func(is *issue) bool { return is.id == in.ID && is.pull == nil }); {
	case err != nil:
		return nil, err
	case blocker == nil:
		return nil, errNotFound
	case slices.Contains(c.issue.blockers, blocker), blocker.waitsFor(c.issue):
		return nil, invalid("issue_id", "This dependency exists already, or would make a cycle")
	default:
		c.issue.blockers = append(c.issue.blockers, blocker)
	}
	return c.issue.json(), nil
}

func (c *call) removeBlocker() (any, error) {
	i := slices.IndexFunc(c.issue.blockers, func(is *issue) bool { return is.id == c.id("issue_id") })
	if i < 0 {
		return nil, errNotFound
	}
	c.issue.blockers = slices.Delete(c.issue.blockers, i, i+1)
	return c.issue.json(), nil
}
