package standin

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const heads = "refs/heads/"

var noCommit = plumbing.ZeroHash.String()

// lockRefs keeps the refs still, even while git runs, until done is called.
func (r *Repo) lockRefs() (done func()) {
	r.s.mu.Unlock()
	r.moving.Lock()
	r.s.mu.Lock()
	return r.moving.Unlock
}

func (r *Repo) writeHead() error {
	return r.writeFile("HEAD", "ref: "+heads+r.settings.DefaultBranch+"\n")
}

// setRef points ref at sha, or deletes it if that is empty, and does nothing more.
func (r *Repo) setRef(ref, sha string) error {
	if sha != "" {
		r.refs[ref] = sha
		return r.writeFile(ref, sha+"\n")
	}
	delete(r.refs, ref)
	err := os.Remove(filepath.Join(r.dir, ref))
	// An empty folder would be in the way of a branch with its name.
	for dir := path.Dir(ref); dir != "refs" && os.Remove(filepath.Join(r.dir, dir)) == nil; {
		dir = path.Dir(dir)
	}
	return err
}

func (r *Repo) refsUnder(prefix string) []string {
	return where(slices.Sorted(maps.Keys(r.refs)), func(ref string) bool { return strings.HasPrefix(ref, prefix) })
}

// resolve returns the commit that a ref or an id names, or "". No name is the default branch.
func (r *Repo) resolve(name string) string {
	if name == "" || name == "HEAD" {
		name = r.settings.DefaultBranch
	}
	sha := cmp.Or(r.refs[heads+name], r.refs["refs/tags/"+name], r.refs["refs/"+name], r.refs[name], name)
	return pick(r.commit(sha) != nil, sha, "")
}

// push moves ref to sha, or deletes it if that is empty, provided that who may.
func (r *Repo) push(who identity, ref, sha string) error {
	if why := r.objection(who, ref, sha); why != "" {
		return refuse(422, "%s", why)
	}
	return r.move(who.user, ref, sha)
}

// objection says why GitHub would refuse a push, if it would.
func (r *Repo) objection(who identity, ref, sha string) string {
	branch, isBranch := strings.CutPrefix(ref, heads)
	switch {
	case !strings.HasPrefix(ref, "refs/") || plumbing.ReferenceName(ref).Validate() != nil:
		return "funny refname"
	case strings.HasPrefix(ref, "refs/pull/"):
		return "deny updating a hidden ref"
	case sha == "" && r.refs[ref] == "":
		return "Reference does not exist"
	case sha == "" && branch == r.settings.DefaultBranch:
		return "refusing to delete the current branch: " + ref
	case isBranch && sha != "" && r.commit(sha) == nil:
		return "Object does not exist"
	}
	for other := range r.refs {
		if strings.HasPrefix(other, ref+"/") || strings.HasPrefix(ref, other+"/") {
			return fmt.Sprintf("cannot lock ref '%s': '%s' exists", ref, other)
		}
	}
	if why := r.againstWorkflows(who, ref, sha); why != "" {
		return why
	}
	if r.addsSecret(sha) {
		return "push declined due to repository rule violations: Push cannot contain secrets"
	}
	if broken := r.rules[branch].againstPush(r, r.refs[ref], sha); broken != "" {
		return "push declined due to repository rule violations: " + broken
	}
	return ""
}

func (r *Repo) addsSecret(sha string) bool {
	if r.settings.Secret == "" || sha == "" {
		return false
	}
	return slices.ContainsFunc(r.between(r.resolve(""), sha), func(c *object.Commit) bool {
		files, _ := r.diff("", c.Hash.String()) // what can't be read is not scanned
		return slices.ContainsFunc(files, func(f fileDiff) bool { return strings.Contains(f.patch, r.settings.Secret) })
	})
}

// againstWorkflows objects to a workflow file that who may not push: one that
// is at sha, and is not just so on any branch.
func (r *Repo) againstWorkflows(who identity, ref, sha string) string {
	const folder = ".github/workflows"
	e := r.entry(sha, folder)
	if e == nil || who.install == nil || who.holds("workflows", "write") {
		return ""
	}
	tree, err := object.GetTree(r.store, e.Hash)
	if err != nil {
		return ""
	}
	branches := append([]string{ref, heads + r.settings.DefaultBranch}, r.refsUnder(heads)...)
	for _, file := range tree.Entries {
		path := folder + "/" + file.Name
		if !slices.ContainsFunc(branches, func(branch string) bool {
			known := r.entry(r.refs[branch], path)
			return known != nil && known.Hash == file.Hash
		}) {
			return fmt.Sprintf("refusing to allow a GitHub App to create or update workflow `%s` without `workflows` permission", path)
		}
	}
	return ""
}

// move moves or deletes a ref, with all that follows from it.
func (r *Repo) move(by *user, ref, sha string) error {
	old := r.refs[ref]
	if old == sha {
		return nil
	}
	if err := r.setRef(ref, sha); err != nil {
		return err
	}
	r.pushed, r.wire = r.s.now(), nil
	r.emit(by, "push", "", func() obj { return r.pushJSON(by, ref, old, sha) })
	branch, isBranch := strings.CutPrefix(ref, heads)
	if !isBranch {
		return nil
	}
	for _, is := range r.pulls {
		if err := is.follow(by, branch, sha); err != nil {
			return err
		}
	}
	if branch == r.settings.DefaultBranch {
		for _, c := range r.between(old, sha) {
			r.closeNamed(by, c.Message, c.Hash.String())
		}
		r.startCI(branch, sha, nil, false)
	}
	return nil
}

func (r *Repo) pushJSON(by *user, ref, old, sha string) obj {
	commits := each(r.between(cmp.Or(old, r.resolve("")), sha), r.pushedCommitJSON)
	o := obj{
		"ref": ref, "before": cmp.Or(old, noCommit), "after": cmp.Or(sha, noCommit), "base_ref": nil,
		"created": old == "", "deleted": sha == "", "forced": sha != "" && !r.contains(sha, old),
		"compare": r.web() + "/compare/" + old + "..." + sha, "pusher": obj{"name": by.login, "email": by.email()},
		"commits": commits[:min(len(commits), 2048)], "head_commit": nil,
	}
	if c := r.commit(sha); c != nil {
		o["head_commit"] = r.pushedCommitJSON(c)
	}
	return o
}

func (r *Repo) pushedCommitJSON(c *object.Commit) obj {
	return obj{
		"id": c.Hash.String(), "tree_id": c.TreeHash.String(), "distinct": true, "message": strings.TrimSpace(c.Message),
		"timestamp": c.Committer.When, "url": r.web() + "/commit/" + c.Hash.String(),
		"author": signatureJSON(c.Author), "committer": signatureJSON(c.Committer),
	}
}
