package repo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/object"
)

// An Author is who a commit says made it.
type Author struct{ Name, Email string }

// A Commit is what a commit says of itself.
type Commit struct {
	ID, Tree          string
	Parents           []string
	Message           string
	Author, Committer Author
	When              time.Time // it was committed
}

// Commit reads a commit. The error is [ErrMissing] if the mirror lacks it.
func (m *Mirror) Commit(_ context.Context, commit string) (Commit, error) {
	id, err := parseID(commit)
	if err != nil {
		return Commit{}, err
	}
	o, err := m.objects.read(id)
	if err != nil {
		return Commit{}, err
	}
	var c object.Commit
	if err := c.Decode(o); err != nil {
		return Commit{}, fmt.Errorf("reading commit %s: %w", id, err)
	}
	var parents []string
	for _, p := range c.ParentHashes {
		parents = append(parents, p.String())
	}
	return Commit{
		ID: commit, Tree: c.TreeHash.String(), Parents: parents, Message: c.Message, When: c.Committer.When,
		Author: Author{c.Author.Name, c.Author.Email}, Committer: Author{c.Committer.Name, c.Committer.Email},
	}, nil
}

// Log returns up to n commits, from commit back along first parents.
func (m *Mirror) Log(ctx context.Context, commit string, n int) ([]Commit, error) {
	var log []Commit
	for len(log) < n {
		c, err := m.Commit(ctx, commit)
		if errors.Is(err, ErrMissing) && len(log) > 0 {
			break // a shallow history ends here
		} else if err != nil {
			return nil, err
		}
		if log = append(log, c); len(c.Parents) == 0 {
			break
		}
		commit = c.Parents[0]
	}
	return log, nil
}

// Commits returns the commits that to has and from lacks, parents first.
func (m *Mirror) Commits(ctx context.Context, from, to string) ([]Commit, error) {
	if err := checkIDs(from, to); err != nil || from == to {
		return nil, err
	}
	a, err := m.ask(ctx, "rev-list", "--topo-order", "--reverse", to, "^"+from, "--")
	if err != nil {
		return nil, err
	}
	var commits []Commit
	for id := range strings.FieldsSeq(a.text) {
		c, err := m.Commit(ctx, id)
		if err != nil {
			return nil, err
		}
		commits = append(commits, c)
	}
	return commits, nil
}

// IsAncestor reports whether commit is ancestor or descends from it.
func (m *Mirror) IsAncestor(ctx context.Context, ancestor, commit string) (bool, error) {
	base, err := m.MergeBase(ctx, ancestor, commit)
	return err == nil && base == ancestor, err
}

// MergeBase returns the best common ancestor of two commits, or "" if they have none.
func (m *Mirror) MergeBase(ctx context.Context, a, b string) (string, error) {
	first, errA := m.Commit(ctx, a)
	second, errB := m.Commit(ctx, b)
	switch {
	case errA != nil || errB != nil:
		return "", errors.Join(errA, errB)
	case m.justAfter(ctx, second, a):
		return a, nil
	case m.justAfter(ctx, first, b):
		return b, nil
	}
	base, err := m.ask(ctx, "merge-base", min(a, b), max(a, b))
	return strings.TrimSpace(base.text), err
}

// justAfter reports whether ancestor is c or among its nearest ancestors. It
// usually is, and looking costs less than running git.
func (m *Mirror) justAfter(ctx context.Context, c Commit, ancestor string) bool {
	near := append([]string{c.ID}, c.Parents...)
	for i := 0; i < len(near); i++ {
		if near[i] == ancestor {
			return true
		}
		if 0 < i && i <= 6 {
			parent, _ := m.Commit(ctx, near[i]) // git will report what cannot be read
			near = append(near, parent.Parents...)
		}
	}
	return false
}
