package standin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A pull is what a pull request has beyond an issue.
type pull struct {
	headRef, baseRef string
	head, base       string // they follow the branches while it is open
	fork             *Repo  // that has headRef, if another does; only its id and name are real
	draft            bool
	mergeCommit      string // empty until it is merged
	queued           int64  // its place in the merge queue, or 0
	results          map[string]obj
	reviews          []*review
	comments         []*comment
}

// from reports whether the pull request comes from this repository's branch.
func (p *pull) from(branch string) bool { return p.fork == nil && p.headRef == branch }

func (is *issue) pullAPI() string { return fmt.Sprintf("%s/pulls/%d", is.repo.api(), is.number) }
func (is *issue) merged() bool    { return is.pull.mergeCommit != "" }
func (is *issue) mergedAt() any   { return pick[any](is.merged(), is.closed, nil) }

// mayPropose says why there can be no new pull request from one branch to another.
func (r *Repo) mayPropose(headRef, baseRef string) error {
	head, base := r.refs[heads+headRef], r.refs[heads+baseRef]
	switch {
	case head == "":
		return invalid("head", "The branch %s does not exist", headRef)
	case base == "":
		return invalid("base", "The branch %s does not exist", baseRef)
	case slices.ContainsFunc(r.pulls, func(is *issue) bool { return is.open() && is.pull.from(headRef) && is.pull.baseRef == baseRef }):
		return invalid("head", "A pull request already exists for %s:%s.", r.owner.login, headRef)
	case r.contains(base, head):
		return invalid("head", "No commits between %s and %s", baseRef, headRef)
	case len(r.between(base, head)) == len(r.between("", head)):
		return invalid("head", "The %s branch has no history in common with %s", headRef, baseRef)
	}
	return nil
}

func (is *issue) mayReopen() error {
	r, p := is.repo, is.pull
	if is.merged() {
		return invalid("state", "state cannot be changed. The pull request has been merged.")
	}
	if p.fork != nil {
		return pick(r.refs[heads+p.baseRef] == "", invalid("base", "The branch %s does not exist", p.baseRef), nil)
	}
	if head := r.refs[heads+p.headRef]; head != "" && !r.contains(head, p.head) {
		return invalid("state", "state cannot be changed. The %s branch was force-pushed or recreated.", p.headRef)
	}
	return r.mayPropose(p.headRef, p.baseRef)
}

func (c *call) createPull() (any, error) {
	var in struct {
		Title, Body, Head, Base string
		Draft                   bool
	}
	r := c.repo
	err := c.decode(&in)
	in.Head = strings.TrimPrefix(in.Head, r.owner.login+":")
	if err := cmp.Or(err, filled("title", in.Title, maxTitle), within("body", in.Body, maxBody), r.mayPropose(in.Head, in.Base)); err != nil {
		return nil, err
	}
	if in.Draft && r.settings.NoDrafts {
		return nil, errNoDrafts
	}
	if c.issue, err = r.openPull(c.user, in.Title, in.Body, pull{headRef: in.Head, baseRef: in.Base, draft: in.Draft}); err != nil {
		return nil, err
	}
	return c.fullPull()
}

func (r *Repo) openPull(by *user, title, body string, p pull) (*issue, error) {
	p.results = map[string]obj{}
	is := r.newIssue(by, title, body, &p)
	r.pulls = append(r.pulls, is)
	return is, is.begin(by, "opened")
}

var errNoDrafts = refuse(422, "Draft pull requests are not supported in this repository.")

// begin points a pull request at its branches as they are now, and starts CI.
func (is *issue) begin(by *user, action string) error {
	r, p := is.repo, is.pull
	var more obj
	if action == "synchronize" {
		more = obj{"before": p.head, "after": r.refs[heads+p.headRef]}
	}
	p.head, p.base, p.queued = pick(p.fork == nil, r.refs[heads+p.headRef], p.head), r.refs[heads+p.baseRef], 0
	is.changed(by, action, more)
	r.startCI(p.headRef, p.head, is, false)
	return r.setRef(fmt.Sprintf("refs/pull/%d/head", is.number), p.head)
}

// follow brings a pull request up to date with a branch that is now at sha, or gone.
func (is *issue) follow(by *user, branch, sha string) error {
	r, p := is.repo, is.pull
	switch {
	case !is.open() || !p.from(branch) && branch != p.baseRef:
	case sha == "":
		is.record(by, pick(p.from(branch), "head_ref_deleted", "base_ref_deleted"), nil)
		is.close(by, "", "")
	case branch == p.baseRef && r.contains(sha, p.head):
		is.finish(by, sha)
	case branch == p.baseRef:
		p.base = sha
	case r.contains(p.base, sha): // nothing is left to merge
		is.close(by, "", "")
	default:
		if !r.contains(sha, p.head) {
			is.record(by, "head_ref_force_pushed", obj{"commit_id": sha})
		}
		return cmp.Or(is.carryApprovals(sha), is.begin(by, "synchronize"))
	}
	return nil
}

// retarget starts no CI, as on GitHub.
func (is *issue) retarget(by *user, branch string) {
	p := is.pull
	changes := obj{"base": obj{"ref": obj{"from": p.baseRef}, "sha": obj{"from": p.base}}}
	p.baseRef, p.base, p.queued = branch, is.repo.refs[heads+branch], 0
	is.record(by, "base_ref_changed", nil)
	is.changed(by, "edited", obj{"changes": changes})
}

func (is *issue) setDraft(by *user, draft bool) {
	if p := is.pull; p.draft != draft {
		p.draft, p.queued = draft, 0
		is.record(by, pick(draft, "convert_to_draft", "ready_for_review"), nil)
		is.changed(by, pick(draft, "converted_to_draft", "ready_for_review"), nil)
		if !draft {
			is.repo.startCI(p.headRef, p.head, is, true)
		}
	}
}

// pullJSON is a pull request as lists give it.
func (is *issue) pullJSON() obj {
	r, p, api, web := is.repo, is.pull, is.pullAPI(), is.web()
	end := func(r *Repo, ref, sha string) obj {
		return obj{"label": r.owner.login + ":" + ref, "ref": ref, "sha": sha, "user": r.owner.json(), "repo": r.json()}
	}
	o := is.sharedJSON().with(obj{
		"head": end(cmp.Or(p.fork, r), p.headRef, p.head), "base": end(r, p.baseRef, p.base), "draft": p.draft,
		"merged_at": is.mergedAt(), "merge_commit_sha": orNull(p.mergeCommit),
		"auto_merge": nil, "requested_reviewers": []obj{}, "requested_teams": []obj{},
		"url": api, "diff_url": web + ".diff", "patch_url": web + ".patch",
	})
	links := obj{"self": href(api), "html": href(web)}
	for name, url := range map[string]string{
		"issue": is.api(), "comments": is.api() + "/comments", "commits": api + "/commits", "statuses": r.api() + "/statuses/" + p.head,
		"review_comments": api + "/comments", "review_comment": r.api() + "/pulls/comments",
	} {
		o[name+"_url"], links[name] = url, href(url)
	}
	o["_links"] = links
	return o
}

// hookJSON is a pull request as webhooks give it, before git has looked at it.
func (is *issue) hookJSON() obj {
	return is.pullJSON().with(obj{
		"merged": is.merged(), "merged_by": pick(is.merged(), is.closedBy.json(), nil), "mergeable": nil, "mergeable_state": "unknown",
		"comments": len(is.comments), "review_comments": len(is.pull.comments), "maintainer_can_modify": false,
		"commits": len(is.repo.between(is.pull.base, is.pull.head)), "additions": 0, "deletions": 0, "changed_files": 0,
	})
}

func (c *call) fullPull() (any, error) {
	is, p := c.issue, c.issue.pull
	base, head := p.base, p.head
	files, err := c.repo.diff(base, head)
	tree := ""
	if err == nil && is.open() {
		tree, err = c.repo.mergeTree(base, head)
	}
	additions, deletions := 0, 0
	for _, f := range files {
		additions, deletions = additions+f.additions, deletions+f.deletions
	}
	o := is.hookJSON().with(obj{"additions": additions, "deletions": deletions, "changed_files": len(files)})
	if is.open() && base == p.base && head == p.head { // they may have moved while git ran
		o["mergeable"], o["mergeable_state"] = tree != "", pick(tree == "", "dirty", is.mergeState())
	}
	return o, err
}

// mergeState is for a pull request that has no conflict.
func (is *issue) mergeState() string {
	rules := is.repo.rules[is.pull.baseRef]
	states := slices.Collect(maps.Values(is.repo.checkStates(is.pull.head)))
	switch {
	case is.pull.draft:
		return "draft"
	case rules.behind(is):
		return "behind"
	case rules.againstMerge(is) != "":
		return "blocked"
	case slices.Contains(states, "failure"), slices.Contains(states, "pending"):
		return "unstable"
	}
	return "clean"
}

func (c *call) getPull() (any, error) {
	if c.accepts("diff") {
		files, err := c.repo.diff(c.issue.pull.base, c.issue.pull.head)
		return verbatim(unified(files)), err
	}
	return c.fullPull()
}

func (c *call) updatePull() (any, error) {
	if err := c.edit(); err != nil {
		return nil, err
	}
	return c.fullPull()
}

func (c *call) listPulls() (any, error) {
	// GitHub ignores a head that does not name its owner.
	owner, head, byHead := strings.Cut(c.query.Get("head"), ":")
	base := c.query.Get("base")
	return page(c, c.ordered(c.repo.pulls, func(is *issue) bool {
		return (!byHead || strings.EqualFold(owner, cmp.Or(is.pull.fork, c.repo).owner.login) && head == is.pull.headRef) && (base == "" || base == is.pull.baseRef)
	}), (*issue).pullJSON), nil
}

func (c *call) listPullFiles() (any, error) {
	head := c.issue.pull.head
	files, err := c.repo.diff(c.issue.pull.base, head)
	return page(c, files[:min(len(files), 3000)], c.repo.fileJSON(head)), err
}

func (c *call) listPullCommits() (any, error) {
	commits := c.repo.between(c.issue.pull.base, c.issue.pull.head)
	return page(c, commits[:min(len(commits), 250)], c.repo.commitJSON), nil
}
