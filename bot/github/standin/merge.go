package standin

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

var mergeMethods = []string{"merge", "squash", "rebase"}

var errNotMergeable = refuse(405, "Pull Request is not mergeable")

type mergeRequest struct {
	SHA     string
	Method  string `json:"merge_method"`
	Title   string `json:"commit_title"`
	Message string `json:"commit_message"`
	Action  string `json:"merge_action"`
}

func (c *call) isMerged() (any, error) { return nil, pick[error](c.issue.merged(), nil, errNotFound) }

func (c *call) mergePull() (any, error) {
	var in mergeRequest
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	defer c.repo.lockRefs()()
	err := c.issue.merge(c.identity, in, false)
	return obj{"merged": true, "sha": c.issue.pull.mergeCommit, "message": "Pull Request successfully merged"}, err
}

// mayMerge says why a pull request cannot merge by any method, conflicts apart.
func (is *issue) mayMerge(sha string) error {
	p := is.pull
	switch broken := is.repo.rules[p.baseRef].againstMerge(is); {
	case !is.open():
		return errNotMergeable
	case p.draft:
		return refuse(405, "Pull Request is still a draft")
	case sha != "" && sha != p.head:
		return refuse(409, "Head branch was modified. Review and try the merge again.")
	case broken != "":
		return violation(broken)
	}
	return nil
}

func violation(rule string) error {
	return refuse(405, "Repository rule violations found\n\n%s\n\n", rule)
}

// merge merges a pull request. The caller has locked the refs.
func (is *issue) merge(who identity, in mergeRequest, fromQueue bool) error {
	r, p := is.repo, is.pull
	in.Method = cmp.Or(in.Method, "merge")
	baseRef := p.baseRef
	switch rules, err := r.rules[baseRef], is.mayMerge(in.SHA); {
	case !slices.Contains(mergeMethods, in.Method):
		return invalid("merge_method", "%q is not a merge method", in.Method)
	case err != nil:
		return err
	case fromQueue:
	case rules.MergeQueue:
		return violation("Changes must be made through the merge queue")
	case !slices.Contains(r.settings.MergeMethods, in.Method):
		return refuse(405, "%s are not allowed on this repository.", map[string]string{"merge": "Merge commits", "squash": "Squash merges", "rebase": "Rebase merges"}[in.Method])
	case rules.LinearHistory && in.Method == "merge", rules.SignedCommits && in.Method == "rebase":
		return violation("The merge method " + in.Method + " is not allowed on this branch.")
	}
	sha, err := is.mergeCommit(who.user, in)
	if err != nil {
		return err
	}
	if why := r.againstWorkflows(who, heads+baseRef, sha); why != "" {
		return refuse(403, "%s", why)
	}
	if p.baseRef != baseRef || !is.open() || p.draft { // while git ran
		return refuse(405, "Base branch was modified. Review and try the merge again.")
	}
	is.finish(who.user, sha)
	if err := r.move(who.user, heads+baseRef, sha); err != nil || !r.settings.DeleteOnMerge || p.fork != nil || r.objection(who, heads+p.headRef, "") != "" {
		return err
	}
	// Only when GitHub deletes the branch itself do those stacked on it survive.
	for _, child := range r.pulls {
		if child.open() && child.pull.baseRef == p.headRef {
			child.retarget(who.user, baseRef)
		}
	}
	return r.move(who.user, heads+p.headRef, "")
}

// finish marks a pull request as merged by the commit sha.
func (is *issue) finish(by *user, sha string) {
	is.pull.mergeCommit = sha
	is.record(by, "merged", obj{"commit_id": sha})
	is.close(by, "", "")
	if is.pull.baseRef == is.repo.settings.DefaultBranch {
		is.repo.closeNamed(by, is.body, "")
	}
}

// mergeCommit makes the commit that the base is to point to.
func (is *issue) mergeCommit(by *user, in mergeRequest) (string, error) {
	r, base, head := is.repo, is.pull.base, is.pull.head
	tree, err := r.mergeTree(base, head)
	if err != nil || tree == "" {
		return "", cmp.Or[error](err, errNotMergeable)
	}
	commits := where(r.between(base, head), func(c *object.Commit) bool { return !isMerge(c) })
	author, parents := by, []string{base, head}
	title, message := fmt.Sprintf("Merge pull request #%d from %s/%s", is.number, cmp.Or(is.pull.fork, r).owner.login, is.pull.headRef), is.title
	switch in.Method {
	case "rebase":
		return r.rebase(by, base, commits)
	case "squash":
		author, parents, title = is.author, parents[:1], fmt.Sprintf("%s (#%d)", is.title, is.number)
		message = strings.Join(each(commits, func(c *object.Commit) string { return "* " + c.Message }), "\n")
	}
	sha, err := r.saveCommit(by, r.signature(author), plumbing.NewHash(tree), cmp.Or(in.Title, title)+"\n\n"+cmp.Or(in.Message, message), parents...)
	r.signed[sha] = true
	return sha, err
}

// rebase replays commits on tip.
func (r *Repo) rebase(by *user, tip string, commits []*object.Commit) (string, error) {
	for _, c := range commits {
		// A stand-in for tip, with c's parent as its own, makes a merge a cherry-pick.
		twin, err := r.saveCommit(by, c.Author, r.commit(tip).TreeHash, "twin", each(c.ParentHashes, plumbing.Hash.String)...)
		if err != nil {
			return "", err
		}
		tree, err := r.mergeTree(twin, c.Hash.String())
		if err != nil || tree == "" {
			return "", cmp.Or[error](err, refuse(405, "This branch can't be rebased"))
		}
		if tip, err = r.saveCommit(by, c.Author, plumbing.NewHash(tree), c.Message, tip); err != nil {
			return "", err
		}
	}
	return tip, nil
}

// mergeAsync decides at once, and keeps the result for the client to ask for.
func (c *call) mergeAsync() (any, error) {
	var in mergeRequest
	if err := c.decode(&in); err != nil {
		return nil, err
	}
	defer c.repo.lockRefs()()
	is, p := c.issue, c.issue.pull
	switch {
	case is.merged() || p.queued != 0:
		c.status = http.StatusOK
		return is.mergeResult(nil), nil
	case !is.open() || p.draft:
		c.status = http.StatusBadRequest
		return is.mergeResult(is.mayMerge("")), nil
	}
	var err error
	switch hasQueue := c.repo.rules[p.baseRef].MergeQueue; {
	case !hasQueue && in.Action == "merge_queue":
		err = refuse(405, "The base branch has no merge queue")
	case !hasQueue || in.Action == "direct_merge":
		err = is.merge(c.identity, in, false)
	default:
		if err = is.mayMerge(in.SHA); err == nil {
			p.queued = is.record(c.user, "added_to_merge_queue", nil).id
		}
	}
	uuid := newUUID()
	p.results[uuid] = is.mergeResult(err)
	return obj{"status": "pending", "details": obj{
		"message": "The merge was requested.", "uuid": uuid, "expected_head_sha": cmp.Or(in.SHA, p.head),
		"merge_method": cmp.Or(in.Method, "default"), "merge_action": cmp.Or(in.Action, "default"),
	}}, nil
}

func (is *issue) mergeResult(err error) obj {
	if r, ok := errors.AsType[*refusal](err); ok {
		err = errors.New(r.message)
	}
	switch {
	case err != nil:
		return obj{"status": "failed", "details": obj{"message": err.Error()}}
	case is.merged():
		return obj{"status": "merged", "details": obj{"message": "The pull request was merged.", "sha": is.pull.mergeCommit}}
	}
	return obj{"status": "enqueued", "details": obj{"message": "The pull request is in the merge queue."}}
}

func (c *call) getMergeResult() (any, error) {
	result, ok := c.issue.pull.results[c.params["uuid"]]
	return result, pick[error](ok, nil, errNotFound)
}

// RunMergeQueue squashes the queued pull requests in turn. One that cannot merge
// drops out of the queue. Nothing leaves the queue by merging until this is called.
func (r *Repo) RunMergeQueue() {
	defer r.s.change()()
	defer r.lockRefs()()
	queue := where(r.pulls, func(is *issue) bool { return is.pull.queued != 0 })
	slices.SortFunc(queue, func(a, b *issue) int { return cmp.Compare(a.pull.queued, b.pull.queued) })
	who := identity{user: r.s.account("github-merge-queue[bot]", "Bot")}
	for _, is := range queue {
		if is.pull.queued = 0; is.merge(who, mergeRequest{Method: "squash"}, true) != nil {
			is.record(who.user, "removed_from_merge_queue", nil)
		}
	}
}

func (c *call) updateBranch() (any, error) {
	var in struct {
		Head string `json:"expected_head_sha"`
	}
	r, p := c.repo, c.issue.pull
	defer r.lockRefs()()
	base, head := p.base, p.head
	tree, err := r.mergeTree(base, head)
	switch err := cmp.Or(c.decode(&in), err); {
	case err != nil:
		return nil, err
	case p.fork != nil:
		return nil, refuse(403, "The head branch is in a fork.")
	case in.Head != "" && in.Head != head:
		return nil, refuse(422, "expected head sha didn't match current head ref.")
	case !c.issue.open() || r.contains(head, base):
		return nil, refuse(422, "There are no new commits on the base branch.")
	case tree == "":
		return nil, refuse(422, "merge conflict between base and head")
	}
	message := fmt.Sprintf("Merge branch '%s' into %s", p.baseRef, p.headRef)
	sha, err := r.saveCommit(c.user, r.signature(c.user), plumbing.NewHash(tree), message, head, base)
	if err != nil {
		return nil, err
	}
	r.signed[sha] = true
	return obj{"message": "Updating pull request branch.", "url": c.issue.web()}, r.push(c.identity, heads+p.headRef, sha)
}
