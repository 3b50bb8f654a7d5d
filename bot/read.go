package bot

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"golang.org/x/sync/errgroup"

	"fsd/bot/github"
	"fsd/loop/repo"
)

// read finds what has changed, with requests that cost no quota if nothing has.
func (l *look) read(ctx context.Context) error {
	found, err := l.db.Get(ctx, l.p.ID, "bookmark", &l.bookmark)
	if err != nil {
		return err
	}
	if !found {
		l.bookmark.Handled = l.self.Date.Add(-firstReach)
	}
	if l.bookmark.Count != l.looked {
		l.display = display{}
		l.unpair()
	}
	l.mu.Lock()
	hints := l.repo.hints
	l.repo.hints = map[int]bool{}
	l.mu.Unlock()
	for n := range hints {
		l.doubt(n)
	}

	info := l.info
	var trunk string
	var heads map[string]string
	g, inner := errgroup.WithContext(ctx)
	if !l.later {
		g.Go(func() (err error) { info, err = l.api.Info(inner); return err })
	}
	g.Go(func() (err error) { heads, err = l.api.Branches(inner, branchPrefix); return err })
	g.Go(func() error { return l.readIssues(inner) })
	g.Go(func() (err error) {
		if trunk, err = l.api.Branch(inner, l.info.DefaultBranch); errors.Is(err, github.ErrNotFound) {
			return nil
		}
		return err
	})
	if err := g.Wait(); err != nil {
		return err
	}
	// The old name may be another repository's by now, so nothing read under it counts.
	l.again = info.Owner != l.info.Owner || info.Name != l.info.Name || info.DefaultBranch != l.info.DefaultBranch
	l.repo.move(l.app, l.repo.address().installation, info)
	if l.info = info; l.again {
		l.issues, l.rules = nil, nil
		l.unpair()
		clear(l.threads)
		return nil
	}
	if info.Archived {
		signal(l.stale)
		return errors.New("the repository is archived")
	}

	if err := l.readHeads(ctx); err != nil {
		return err
	}
	if heads = maps.Clone(heads); trunk != "" {
		heads = with(heads, info.DefaultBranch, trunk)
	}
	if !maps.Equal(heads, l.heads) {
		if err := l.fetch(ctx); err != nil {
			return err
		}
	}
	return l.readProject(ctx)
}

// checkTrunk fails with [repo.ErrMoved] if the default branch has gone on since the look began.
// A look's reads overlap, so it can hear of a label or a command, and not of the commit just before.
func (l *look) checkTrunk(ctx context.Context) error {
	head, err := l.api.Branch(ctx, l.info.DefaultBranch)
	if errors.Is(err, github.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if known, _ := l.p.Mirror.IsAncestor(ctx, head, l.p.Trunk); !known { // it fails for a commit that is yet to be fetched
		return fmt.Errorf("%s: %w", l.info.DefaultBranch, repo.ErrMoved)
	}
	return nil
}

// with returns m, made if need be, with key set to value.
func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}
