package bot

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"fsd/bot/github"
	"fsd/loop/repo"
)

// branchPrefix begins the name of every branch that fsd makes.
const branchPrefix = "fsd/"

// A repository is one that the App is installed on.
type repository struct {
	mirror *repo.Mirror
	caFile string
	where  atomic.Pointer[address]
	hints  map[int]bool // issues that webhooks have named; guarded by Bot.mu

	// looking guards memory. The store's lane does too, but for a look that has lost its lease and not yet noticed.
	looking sync.Mutex
	memory  *memory
}

// An address is how to reach a repository, which a rename or a transfer changes.
type address struct {
	installation int64
	info         github.RepoInfo
	api          *github.Repo
}

func (a *address) leadsTo(installation int64, info github.RepoInfo) bool {
	return a.installation == installation && a.info.CloneURL == info.CloneURL && a.info.DefaultBranch == info.DefaultBranch
}

func (r *repository) address() *address { return r.where.Load() }

func (r *repository) move(app *github.App, installation int64, info github.RepoInfo) {
	r.where.Store(&address{installation, info, app.Repo(installation, info.ID, info.Owner, info.Name)})
}

func (r *repository) remote(ctx context.Context) (repo.Remote, error) {
	at := r.address()
	token, err := at.api.Token(ctx)
	return repo.Remote{URL: at.info.CloneURL, Token: token, CAFile: r.caFile}, err
}

// fetch brings the default branch and fsd's own up to date in the mirror.
func (r *repository) fetch(ctx context.Context) error {
	remote, err := r.remote(ctx)
	if err != nil {
		return err
	}
	return r.mirror.Fetch(ctx, remote, r.address().info.DefaultBranch, branchPrefix+"*")
}

// fetchCommits is fetch that also gets commits which are no longer on a branch,
// such as those of a squashed parent. Any that GitHub lacks stay missing.
func (r *repository) fetchCommits(ctx context.Context, commits []string) error {
	if err := r.fetch(ctx); err != nil {
		return err
	}
	remote, err := r.remote(ctx)
	if err != nil {
		return err
	}
	for _, commit := range commits {
		if has, err := r.mirror.Has(ctx, commit); has || err != nil { // as for ""
			continue
		}
		if _, err := r.mirror.FetchCommit(ctx, remote, commit); err != nil && !errors.Is(err, repo.ErrMissing) {
			return err
		}
	}
	return nil
}

// push moves branches on GitHub, each from where this look has seen it.
func (l *look) push(ctx context.Context, branch, commit string) error {
	if l.heads[branch] == commit {
		return nil
	}
	if l.opts.DryRun != nil {
		l.opts.DryRun(fmt.Sprintf("%s: push to %s", l.name(), branch))
		return github.ErrDryRun
	}
	remote, err := l.repo.remote(ctx)
	if err != nil {
		return err
	}
	if err := l.p.Mirror.Push(ctx, remote, repo.Update{Branch: branch, Commit: commit, Expect: l.heads[branch]}); err != nil {
		return err
	}
	if l.heads[branch] = commit; commit == "" {
		delete(l.heads, branch)
	}
	return nil
}
