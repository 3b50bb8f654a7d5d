package github

import (
	"context"
	"net/http"
	"net/url"
	"strings"
)

type refJSON struct {
	Ref    string
	Object struct{ SHA string }
}

// Branch returns a branch's head, or [ErrNotFound], as in an empty repository.
func (r *Repo) Branch(ctx context.Context, name string) (string, error) {
	var w refJSON
	err := r.get(ctx, r.at("/git/ref/heads/%s", escapeRef(name)), &w)
	return w.Object.SHA, meaning(err, ErrNotFound, http.StatusConflict)
}

// Branches returns, by name, the heads of the branches that start with prefix.
func (r *Repo) Branches(ctx context.Context, prefix string) (map[string]string, error) {
	refs, err := list(ctx, r.s, r.at("/git/matching-refs/heads/%s", escapeRef(prefix)), same[refJSON])
	heads := make(map[string]string, len(refs))
	for _, w := range refs {
		if name := strings.TrimPrefix(w.Ref, "refs/heads/"); strings.HasPrefix(name, prefix) {
			heads[name] = w.Object.SHA
		}
	}
	return heads, ignore(err, http.StatusConflict) // an empty repository
}

func escapeRef(name string) string { return strings.ReplaceAll(url.PathEscape(name), "%2F", "/") }
