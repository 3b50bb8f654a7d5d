package loop

import (
	"context"
	"slices"
	"time"

	"fsd/loop/repo"
)

// A Merge says how to bring other commits into a task's work. It is a recipe
// rather than a result, so that another machine can follow it and so that an
// update can be proved clean by following it again.
type Merge struct {
	Ours string `json:"ours"`
	// Theirs is empty for the commit that only gives CI a second run.
	Theirs string `json:"theirs,omitzero"`
	// From is the common ancestor to use where history hides it: after a
	// parent pull request was squashed, or a branch was force-pushed. A plain
	// merge there can conflict, or be clean and bring back what was deleted.
	From string `json:"from,omitzero"`
	// Replay leaves Ours out of the result's history, as a person removed it.
	Replay bool `json:"replay,omitzero"`
}

func (m Merge) run(ctx context.Context, mirror *repo.Mirror) (repo.Merged, error) {
	switch {
	case m.Theirs == "":
		tree, err := mirror.Tree(ctx, m.Ours)
		return repo.Merged{Tree: tree}, err
	case m.From != "":
		return mirror.MergeFrom(ctx, m.From, m.Ours, m.Theirs)
	}
	return mirror.Merge(ctx, m.Ours, m.Theirs)
}

func (m Merge) parents() []string {
	switch {
	case m.Theirs == "":
		return []string{m.Ours}
	case m.Replay:
		return []string{m.Theirs}
	}
	return []string{m.Ours, m.Theirs}
}

// same returns head, and the earlier heads that lead to it by updates which
// are, on recomputing, nothing but clean merges.
func same(ctx context.Context, mirror *repo.Mirror, head string, updates []Merge) ([]string, error) {
	heads := []string{head}
	for _, update := range slices.Backward(updates) {
		commit, err := mirror.Commit(ctx, head)
		if err != nil {
			return nil, err
		}
		if len(commit.Parents) == 0 || commit.Parents[0] != update.Ours {
			continue // an update that was never published before the store was lost
		}
		merged, err := update.run(ctx, mirror)
		if err != nil {
			return nil, err
		}
		if len(merged.Conflicts) > 0 || merged.Tree != commit.Tree {
			break
		}
		head = update.Ours
		heads = append(heads, head)
	}
	return heads, nil
}

// scratch makes a commit that only serves to check a tree out. It is the same on every machine.
func scratch(ctx context.Context, p Project, tree string, parents ...string) (string, error) {
	return p.Mirror.CommitTree(ctx, tree, "Work in progress", p.Author, time.Time{}, parents...)
}

// has reports whether the mirror holds a commit. One that it cannot read counts as missing.
func has(ctx context.Context, mirror *repo.Mirror, commit string) bool {
	ok, _ := mirror.Has(ctx, commit)
	return ok
}
