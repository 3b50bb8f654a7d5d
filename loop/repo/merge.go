package repo

import (
	"context"
	"time"
)

// Merged is the result of a merge.
type Merged struct {
	Tree      string   // where there are conflicts, its files hold the markers
	Conflicts []string // paths; none if the merge is clean
}

// Merge merges two commits as git would, without making a commit. It heeds no
// .gitattributes, so a file marked merge=union can still conflict.
func (m *Mirror) Merge(ctx context.Context, ours, theirs string) (Merged, error) {
	first, err := m.Commit(ctx, ours)
	if err != nil {
		return Merged{}, err
	}
	second, err := m.Commit(ctx, theirs)
	switch {
	case err != nil:
		return Merged{}, err
	case m.justAfter(ctx, second, ours):
		return Merged{Tree: second.Tree}, nil
	case m.justAfter(ctx, first, theirs):
		return Merged{Tree: first.Tree}, nil
	}
	a, err := m.ask(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
	if err != nil {
		return Merged{}, err
	}
	f := fields(a.text)
	switch {
	case !a.no:
		return Merged{Tree: f[0]}, nil
	case len(f) == 1:
		// A folder renamed two ways is a conflict in no one file.
		return Merged{f[0], []string{"."}}, nil
	}
	return Merged{f[0], f[1:]}, nil
}

// MergeFrom merges what ours and theirs have each changed since base, whatever
// their histories. Any of the three may be a tree.
//
// With base as the commit that work began on, it replays that work elsewhere.
// With base as the [Mirror.MergeBase] of a child and the last head of its
// squashed parent, it brings the child up to date where a plain merge would
// conflict, or bring back what the parent deleted.
func (m *Mirror) MergeFrom(ctx context.Context, base, ours, theirs string) (Merged, error) {
	base, err := m.Tree(ctx, base)
	if err != nil {
		return Merged{}, err
	}
	switch ours, theirs, err = m.trees(ours, theirs); {
	case err != nil:
		return Merged{}, err
	case base == ours:
		return Merged{Tree: theirs}, nil
	case base == theirs, ours == theirs:
		return Merged{Tree: ours}, nil
	}
	// git 2.39 cannot be told a merge's base, so make a history that has this one.
	commit := func(tree string, parents ...string) (id string) {
		if err == nil {
			id, err = m.CommitTree(ctx, tree, "merge", Author{}, time.Time{}, parents...)
		}
		return id
	}
	root := commit(base)
	if ours, theirs = commit(ours, root), commit(theirs, root); err != nil {
		return Merged{}, err
	}
	return m.Merge(ctx, ours, theirs)
}

// Replay returns the tree that rebasing head onto a commit would make. Like a
// rebase it leaves merges out, and with them whatever they took back. It passes
// over a commit that conflicts, which a rebase either finds applied or stops at.
func (m *Mirror) Replay(ctx context.Context, onto, head string) (tree string, err error) {
	commits, err := m.Commits(ctx, onto, head)
	if err != nil {
		return "", err
	}
	tree = onto
	for _, c := range commits {
		if len(c.Parents) != 1 {
			continue
		}
		merged, err := m.MergeFrom(ctx, c.Parents[0], tree, c.ID)
		if err != nil {
			return "", err
		}
		if len(merged.Conflicts) == 0 {
			tree = merged.Tree
		}
	}
	return m.Tree(ctx, tree)
}
