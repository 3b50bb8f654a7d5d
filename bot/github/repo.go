package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// A Repo makes calls about one repository. It is cheap to make and safe for
// concurrent use. It keeps working after a rename, until the name is reused.
type Repo struct {
	ID          int64
	Owner, Name string
	s           *session
}

// Repo returns a client for a repository that the installation can reach.
func (a *App) Repo(installation, id int64, owner, name string) *Repo {
	return &Repo{id, owner, name, a.installation(installation)}
}

// at returns a read of a path under the repository's.
func (r *Repo) at(format string, args ...any) request {
	path := "repos/" + url.PathEscape(r.Owner) + "/" + url.PathEscape(r.Name) + fmt.Sprintf(format, args...)
	return request{method: http.MethodGet, path: path, repo: r.ID}
}

func (r *Repo) get(ctx context.Context, q request, out any) error {
	_, err := r.s.do(ctx, q, out)
	return err
}

// write sends body to q's path. what says so in words, for errors and dry runs.
func (r *Repo) write(ctx context.Context, what, method string, q request, body, out any) error {
	q.what, q.method, q.body = r.about(what), method, body
	_, err := r.s.do(ctx, q, out)
	return err
}

func (r *Repo) about(what string) string {
	if what == "" {
		return ""
	}
	return r.Owner + "/" + r.Name + ": " + what
}

// A User is a person or an App. A deleted account has no Login, or "ghost".
type User struct {
	Login string
	Bot   bool
}

type userJSON struct{ Type, Login string }

func (w userJSON) plain() User { return User{w.Login, w.Type == "Bot"} }

// RepoInfo describes a repository.
type RepoInfo struct {
	ID            int64
	Owner, Name   string
	DefaultBranch string
	CloneURL, URL string
	Archived      bool
	Disabled      bool // by GitHub
	HasIssues     bool
	MergeMethods  []MergeMethod // allowed by its settings; [Rules] may allow fewer
}

type repoJSON struct {
	ID                 int64
	Owner              userJSON
	Name               string
	DefaultBranch      string `json:"default_branch"`
	CloneURL           string `json:"clone_url"`
	URL                string `json:"html_url"`
	Archived, Disabled bool
	HasIssues          bool `json:"has_issues"`
	Squash             bool `json:"allow_squash_merge"`
	Merge              bool `json:"allow_merge_commit"`
	Rebase             bool `json:"allow_rebase_merge"`
}

func (w repoJSON) plain() RepoInfo {
	info := RepoInfo{
		ID: w.ID, Owner: w.Owner.Login, Name: w.Name, DefaultBranch: w.DefaultBranch, CloneURL: w.CloneURL, URL: w.URL,
		Archived: w.Archived, Disabled: w.Disabled, HasIssues: w.HasIssues,
	}
	for i, allowed := range []bool{w.Squash, w.Merge, w.Rebase} {
		if allowed {
			info.MergeMethods = append(info.MergeMethods, mergeMethods[i])
		}
	}
	return info
}

// Info describes the repository that has r's id. If its owner or name now
// differ from r's, make a new Repo: the old name may be another repository's.
func (r *Repo) Info(ctx context.Context) (RepoInfo, error) {
	var w repoJSON
	err := r.get(ctx, r.at(""), &w)
	if r.ID != 0 && (err == nil && w.ID != r.ID || answered(err, http.StatusGone)) {
		w = repoJSON{}
		err = r.s.get(ctx, fmt.Sprintf("repositories/%d", r.ID), &w)
	}
	return w.plain(), err
}

// Token returns a password for git, whose user is "x-access-token". It is good
// for ten minutes at least.
func (r *Repo) Token(ctx context.Context) (string, error) {
	t, err := r.s.token(ctx, 10*time.Minute)
	if err != nil {
		return "", err
	}
	return t.Token, nil
}

// CanPushWorkflows reports whether a push with [Repo.Token] may add or change a workflow.
func (r *Repo) CanPushWorkflows(ctx context.Context) (bool, error) {
	t, err := r.s.token(ctx, time.Minute)
	return err == nil && t.Permissions["workflows"] == "write", err
}

// CanWrite reports whether login has write access now. With an error it is false.
func (r *Repo) CanWrite(ctx context.Context, login string) (bool, error) {
	if login == "" {
		return false, nil
	}
	var w struct{ Permission string }
	if err := r.get(ctx, r.at("/collaborators/%s/permission", url.PathEscape(login)), &w); err != nil {
		return false, ignore(err, http.StatusNotFound)
	}
	return w.Permission == "admin" || w.Permission == "write", nil
}
