package standin

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

func (c *call) deleting() bool { return c.req.Method == http.MethodDelete }

func escapePath(file string) string { return (&url.URL{Path: file}).EscapedPath() }

func (r *Repo) entryJSON(sha, file string, e object.TreeEntry) obj {
	self, page := r.api()+"/contents/"+escapePath(file)+"?ref="+sha, r.web()+"/blob/"+sha+"/"+escapePath(file)
	size, _ := r.store.EncodedObjectSize(e.Hash) // a submodule has none
	return obj{
		"type": pick(e.Mode == filemode.Dir, "dir", "file"), "name": e.Name, "path": file, "sha": e.Hash.String(), "size": size,
		"url": self, "html_url": page, "git_url": self, "download_url": page, "_links": obj{"self": self, "git": self, "html": page},
	}
}

func (c *call) getContents() (any, error) {
	r, file := c.repo, strings.Trim(c.params["path"], "/")
	sha := r.resolve(c.query.Get("ref"))
	e := r.entry(sha, file)
	if e == nil {
		return nil, errNotFound
	}
	if tree, err := object.GetTree(r.store, e.Hash); err == nil {
		return each(tree.Entries, func(e object.TreeEntry) obj { return r.entryJSON(sha, path.Join(file, e.Name), e) }), nil
	}
	content, _ := r.file(sha, file)
	if c.accepts("raw") {
		return verbatim(content), nil
	}
	return r.entryJSON(sha, file, *e).with(obj{"encoding": "base64", "content": base64.StdEncoding.EncodeToString([]byte(content))}), nil
}

// putContents commits one file, or its deletion.
func (c *call) putContents() (any, error) {
	var in struct{ Message, Content, SHA, Branch string }
	if err := cmp.Or(c.decode(&in), filled("message", in.Message, maxBody)); err != nil {
		return nil, err
	}
	r, file := c.repo, c.params["path"]
	defer r.lockRefs()()
	ref := heads + cmp.Or(in.Branch, r.settings.DefaultBranch)
	content, err := base64.StdEncoding.DecodeString(in.Content)
	switch old := r.entry(r.refs[ref], file); {
	case err != nil:
		return nil, refuse(422, "content is not valid Base64")
	case r.refs[ref] == "" && len(r.refs) > 0:
		return nil, refuse(404, "Branch %s not found", in.Branch)
	case old == nil && c.deleting():
		return nil, errNotFound
	case old == nil:
		c.status = http.StatusCreated
	case in.SHA == "" || old.Mode == filemode.Dir:
		return nil, refuse(422, "Invalid request.\n\n\"sha\" wasn't supplied.")
	case in.SHA != old.Hash.String():
		return nil, refuse(409, "%s does not match %s", file, in.SHA)
	}
	sha, err := r.commitFiles(c.user, r.refs[ref], in.Message, Files{file: pick(c.deleting(), Deleted, string(content))})
	if err != nil {
		return nil, err
	}
	r.signed[sha] = c.app != nil
	if why := r.objection(c.identity, ref, sha); why != "" {
		return nil, refuse(409, "%s", why)
	}
	o := obj{"content": nil, "commit": r.gitCommitJSON(r.commit(sha)).with(obj{"sha": sha})}
	if e := r.entry(sha, file); e != nil {
		o["content"] = r.entryJSON(sha, file, *e)
	}
	return o, r.move(c.user, ref, sha)
}
