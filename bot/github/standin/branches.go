package standin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/object"
)

var errEmpty = refuse(409, "Git Repository is empty.")

func (r *Repo) branchJSON(ref string) obj {
	name, sha := strings.TrimPrefix(ref, heads), r.refs[ref]
	return obj{"name": name, "commit": obj{"sha": sha, "url": r.api() + "/commits/" + sha}, "protected": r.rules[name].Classic || len(r.rules[name].json()) > 0}
}

func (c *call) listBranches() (any, error) {
	return page(c, c.repo.refsUnder(heads), c.repo.branchJSON), nil
}

func (c *call) getBranch() (any, error) {
	r, name := c.repo, c.params["branch"]
	head := r.commit(r.refs[heads+name])
	if head == nil {
		return nil, refuse(404, "Branch not found")
	}
	self := r.api() + "/branches/" + name
	return r.branchJSON(heads + name).with(obj{
		"commit": r.commitJSON(head), "_links": obj{"self": self, "html": r.web()}, "protection_url": self + "/protection",
		"protection": r.rules[name].protectionJSON(),
	}), nil
}

func (r *Repo) refJSON(ref string) obj {
	sha := r.refs[ref]
	return obj{"ref": ref, "node_id": "REF_" + ref, "url": r.api() + "/git/" + ref, "object": obj{"type": "commit", "sha": sha, "url": r.api() + "/git/commits/" + sha}}
}

func (c *call) getRef() (any, error) {
	ref := "refs/" + c.params["ref"]
	if c.repo.refs[ref] == "" {
		return nil, pick(len(c.repo.refs) == 0, errEmpty, errNotFound)
	}
	return c.repo.refJSON(ref), nil
}

func (c *call) listRefs() (any, error) {
	if len(c.repo.refs) == 0 {
		return nil, errEmpty
	}
	return each(c.repo.refsUnder("refs/"+c.params["ref"]), c.repo.refJSON), nil
}

func (c *call) createRef() (any, error) {
	var in struct{ Ref, SHA string }
	defer c.repo.lockRefs()()
	if err := cmp.Or(c.decode(&in), filled("sha", in.SHA, 40)); err != nil {
		return nil, err
	}
	if c.repo.refs[in.Ref] != "" {
		return nil, refuse(422, "Reference already exists")
	}
	err := c.repo.push(c.identity, in.Ref, in.SHA)
	return c.repo.refJSON(in.Ref), err
}

// updateRef moves or deletes a ref.
func (c *call) updateRef() (any, error) {
	var in struct {
		SHA   string
		Force bool
	}
	r, ref := c.repo, "refs/"+c.params["ref"]
	defer r.lockRefs()()
	switch err := c.decode(&in); {
	case err != nil:
		return nil, err
	case r.refs[ref] == "":
		return nil, refuse(422, "Reference does not exist")
	case c.deleting():
		return nil, r.push(c.identity, ref, "")
	case r.commit(in.SHA) == nil:
		return nil, refuse(422, "Object does not exist")
	case !in.Force && !r.contains(in.SHA, r.refs[ref]):
		return nil, refuse(422, "Update is not a fast forward")
	}
	err := r.push(c.identity, ref, in.SHA)
	return r.refJSON(ref), err
}

func signatureJSON(s object.Signature) obj {
	return obj{"name": s.Name, "email": s.Email, "date": s.When.UTC()}
}

func (r *Repo) gitCommitJSON(c *object.Commit) obj {
	verified := r.verified(c)
	return obj{
		"url": r.api() + "/git/commits/" + c.Hash.String(), "message": strings.TrimSpace(c.Message),
		"author": signatureJSON(c.Author), "committer": signatureJSON(c.Committer),
		"tree":         obj{"sha": c.TreeHash.String(), "url": r.api() + "/git/trees/" + c.TreeHash.String()},
		"verification": obj{"verified": verified, "reason": pick(verified, "valid", "unsigned"), "signature": nil, "payload": nil, "verified_at": nil},
	}
}

func (r *Repo) commitJSON(c *object.Commit) obj {
	link := func(sha string) obj {
		return obj{"sha": sha, "url": r.api() + "/commits/" + sha, "html_url": r.web() + "/commit/" + sha}
	}
	account := func(s object.Signature) any {
		u := r.s.users[strings.ToLower(s.Name)]
		return u.json()
	}
	sha, parents := c.Hash.String(), []obj{}
	for _, parent := range c.ParentHashes {
		parents = append(parents, link(parent.String()))
	}
	return link(sha).with(obj{
		"node_id": "C_" + sha, "comments_url": r.api() + "/commits/" + sha + "/comments", "parents": parents,
		"commit": r.gitCommitJSON(c).with(obj{"comment_count": 0}), "author": account(c.Author), "committer": account(c.Committer),
	})
}

// target returns the commit that name stands for.
func (c *call) target(name string) (string, error) {
	if sha := c.repo.resolve(name); sha != "" {
		return sha, nil
	}
	return "", refuse(422, "No commit found for SHA: %s", name)
}

func (c *call) listCommits() (any, error) {
	head := c.repo.resolve(c.query.Get("sha"))
	if head == "" {
		return nil, pick(len(c.repo.refs) == 0, errEmpty, errNotFound)
	}
	commits := c.repo.between("", head)
	slices.Reverse(commits)
	return page(c, commits, c.repo.commitJSON), nil
}

func (c *call) getCommit() (any, error) {
	sha, err := c.target(c.params["ref"])
	if err != nil {
		return nil, err
	}
	files, err := c.repo.diff("", sha)
	return c.repo.commitJSON(c.repo.commit(sha)).with(obj{"files": each(files, c.repo.fileJSON(sha))}), err
}
