package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Repo is a repository.
type Repo struct {
	ID int64

	s        *Server
	owner    *user
	name     string
	settings Settings
	roles    map[*user]Role
	rules    map[string]Rules // by branch
	ci       []CI
	pushed   time.Time
	wire     json.RawMessage // nil when out of date

	objects
	moving sync.Mutex        // see lockRefs
	refs   map[string]string // by full name; the disk follows

	issues   []*issue // by number, from 1; pull requests too
	pulls    []*issue
	comments map[int64]*comment
	labels   []*label
	runs     map[int64]*checkRun
	checks   map[string][]*checkRun // by commit
	statuses map[string][]*status   // by commit
}

// Settings are what an admin can choose for a repository.
type Settings struct {
	DefaultBranch string
	Private       bool
	Archived      bool
	MergeMethods  []string // of "merge", "squash" and "rebase"; all at first
	DeleteOnMerge bool
	NoIssues      bool
	NoDrafts      bool
	NoAutoClose   bool   // closing keywords do nothing
	Secret        string // push protection declines a commit that adds this text
}

// Files are the contents of files, by path. One that starts with "#!" is executable.
type Files map[string]string

// Deleted, as the content of a file in a commit, deletes the file.
const Deleted = "\x00deleted"

// CreateRepo makes the public repository "owner/name", with files as the one
// commit of the branch main. With no files it is empty. An owner that has no
// account yet becomes an organisation.
func (s *Server) CreateRepo(fullName string, files Files) (*Repo, error) {
	return s.createRepo(fullName, func(r *Repo) (head string, err error) {
		if len(files) == 0 {
			return "", nil
		}
		return r.commitFiles(r.owner, "", "Start the project", files)
	})
}

// ImportRepo is [Server.CreateRepo] with the checked-out branch of the git
// repository in dir, and its history. It changes nothing in dir.
func (s *Server) ImportRepo(fullName, dir string) (*Repo, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return s.createRepo(fullName, func(r *Repo) (string, error) {
		if _, err := r.git(nil, "fetch", "--quiet", "--no-tags", "--update-shallow", dir, "HEAD"); err != nil {
			return "", fmt.Errorf("%s must be a git repository with a commit: %w", dir, err)
		}
		remote, err := r.git(nil, "ls-remote", "--symref", dir, "HEAD")
		if rest, ok := strings.CutPrefix(remote, "ref: "+heads); ok {
			r.settings.DefaultBranch, _, _ = strings.Cut(rest, "\t")
		}
		fetched, readErr := os.ReadFile(filepath.Join(r.dir, "FETCH_HEAD"))
		head, _, _ := strings.Cut(string(fetched), "\t")
		r.store.Reindex()
		return head, cmp.Or(err, readErr)
	})
}

var repoName = regexp.MustCompile(`^([\w-]+)/([\w.-]+)$`)

func (s *Server) createRepo(fullName string, fill func(*Repo) (head string, err error)) (*Repo, error) {
	defer s.change()()
	m := repoName.FindStringSubmatch(fullName)
	if old := s.names[strings.ToLower(fullName)]; m == nil || old != nil && strings.EqualFold(old.fullName(), fullName) {
		return nil, fmt.Errorf("%q is taken, or is not of the form owner/name", fullName)
	}
	r := &Repo{
		ID: s.newID(), s: s, owner: s.account(m[1], "Organization"), name: m[2], pushed: s.now(),
		settings: Settings{DefaultBranch: "main", MergeMethods: slices.Clone(mergeMethods)},
		roles:    map[*user]Role{}, rules: map[string]Rules{}, refs: map[string]string{}, comments: map[int64]*comment{},
		runs: map[int64]*checkRun{}, checks: map[string][]*checkRun{}, statuses: map[string][]*status{},
	}
	if err := r.create(filepath.Join(s.dir, strconv.FormatInt(r.ID, 10)+".git")); err != nil {
		return nil, err
	}
	head, err := fill(r)
	if err == nil && head != "" {
		err = r.setRef(heads+r.settings.DefaultBranch, head)
	}
	if err := cmp.Or(err, r.writeHead()); err != nil {
		return nil, err
	}
	s.repos = append(s.repos, r)
	r.arrive()
	for _, in := range r.installations() {
		in.announceRepo(r, true)
	}
	return r, nil
}

// arrive makes r answer to its name. Its old names redirect until they are reused.
func (r *Repo) arrive() { r.s.names[strings.ToLower(r.fullName())], r.wire = r, nil }

func (r *Repo) fullName() string { return r.owner.login + "/" + r.name }
func (r *Repo) api() string      { return r.s.APIURL + "/repos/" + r.fullName() }
func (r *Repo) web() string      { return r.s.URL + "/" + r.fullName() }

// FullName returns "owner/name".
func (r *Repo) FullName() string {
	defer r.s.read()()
	return r.fullName()
}

// Owner returns the login of the account that owns the repository.
func (r *Repo) Owner() string { return filepath.Dir(r.FullName()) }

// Name returns the repository's name, without its owner.
func (r *Repo) Name() string { return filepath.Base(r.FullName()) }

// URL returns the address of the repository's page.
func (r *Repo) URL() string { return r.s.URL + "/" + r.FullName() }

// CloneURL returns the address for git. The password is a token, with any user name.
func (r *Repo) CloneURL() string { return r.URL() + ".git" }

// Dir returns the folder of the bare repository, for git commands that only read.
func (r *Repo) Dir() string { return r.dir }

// Configure changes the repository's settings. edit must not use the server.
func (r *Repo) Configure(edit func(*Settings)) {
	defer r.s.change()()
	old := r.settings
	edit(&r.settings)
	r.wire = nil
	if r.settings.DefaultBranch != old.DefaultBranch {
		if err := r.writeHead(); err != nil {
			r.s.opts.Refused(err)
		}
		r.emit(r.owner, "repository", "edited", func() obj { return obj{"changes": obj{"default_branch": obj{"from": old.DefaultBranch}}} })
	}
	if r.settings.Archived != old.Archived {
		r.emit(r.owner, "repository", pick(old.Archived, "unarchived", "archived"), func() obj { return nil })
	}
}

func pick[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

// Rename gives the repository a new name.
func (r *Repo) Rename(name string) {
	defer r.s.change()()
	changes := obj{"repository": obj{"name": obj{"from": r.name}}}
	r.name = name
	r.arrive()
	r.emit(r.owner, "repository", "renamed", func() obj { return obj{"changes": changes} })
}

// Transfer moves the repository to another account, and so to its installations.
func (r *Repo) Transfer(owner string) {
	defer r.s.change()()
	for _, in := range r.installations() {
		in.announceRepo(r, false)
	}
	changes := obj{"owner": obj{"from": obj{"user": r.owner.json()}}}
	r.owner = r.s.account(owner, "Organization")
	r.arrive()
	r.emit(r.owner, "repository", "transferred", func() obj { return obj{"changes": changes} })
}

func (r *Repo) briefJSON() obj {
	return obj{"id": r.ID, "node_id": nodeID("R", r.ID), "name": r.name, "full_name": r.fullName(), "private": r.settings.Private}
}

func (r *Repo) json() json.RawMessage {
	if r.wire != nil {
		return r.wire
	}
	set, clone := r.settings, r.web()+".git"
	o := r.briefJSON().with(obj{
		"owner": r.owner.json(), "url": r.api(), "html_url": r.web(), "default_branch": set.DefaultBranch,
		"clone_url": clone, "git_url": clone, "ssh_url": clone, "svn_url": r.web(), "mirror_url": nil,
		"visibility": pick(set.Private, "private", "public"), "archived": set.Archived, "has_issues": !set.NoIssues,
		"allow_merge_commit": slices.Contains(set.MergeMethods, "merge"), "allow_squash_merge": slices.Contains(set.MergeMethods, "squash"),
		"allow_rebase_merge": slices.Contains(set.MergeMethods, "rebase"), "delete_branch_on_merge": set.DeleteOnMerge,
		"created_at": epoch, "updated_at": epoch, "pushed_at": r.pushed, "topics": []string{},
		"description": nil, "homepage": nil, "language": nil, "license": nil,
	}).links(r.api(), `archive assignees blobs branches collaborators comments commits compare contents contributors deployments
		downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels languages merges
		milestones notifications pulls releases stargazers statuses subscribers subscription tags teams trees`)
	for name := range strings.FieldsSeq("fork disabled is_template has_downloads has_projects has_wiki has_pages has_discussions") {
		o[name] = false
	}
	for name := range strings.FieldsSeq("size forks forks_count open_issues open_issues_count watchers watchers_count stargazers_count network_count subscribers_count") {
		o[name] = 0
	}
	r.wire = encode(o)
	return r.wire
}

func (c *call) getRepo() (any, error) { return c.repo.json(), nil }
