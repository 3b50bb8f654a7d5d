package loop

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"fsd/loop/repo"
)

// maxHandiwork is how many of people's commits on one branch are watched over: the newest.
const maxHandiwork = 20

// undone names the commits that people pushed to the work, and that fsd's own
// have since taken back, wholly or in part. To change their lines further is no undoing.
func undone(ctx context.Context, p Project, footing, head string) (names []string, err error) {
	if c, err := p.Mirror.Commit(ctx, head); err != nil || slices.Equal(c.Parents, []string{footing}) {
		return nil, err
	}
	commits, err := p.Mirror.Commits(ctx, footing, head)
	theirs := slices.DeleteFunc(commits, func(c repo.Commit) bool { return c.Author == p.Author || len(c.Parents) != 1 })
	if err != nil || len(theirs) == 0 {
		return nil, err
	}
	// A commit is lacking from a tree to which it could be applied again.
	lacks := func(commit string, c repo.Commit) bool {
		tree, failed := p.Mirror.Tree(ctx, commit)
		var again repo.Merged
		if failed == nil {
			again, failed = p.Mirror.MergeFrom(ctx, c.Parents[0], tree, c.ID)
		}
		err = cmp.Or(err, failed)
		return failed == nil && len(again.Conflicts) == 0 && again.Tree != tree
	}
	last := theirs[len(theirs)-1].ID
	for _, c := range newest(theirs, maxHandiwork) {
		if lacks(head, c) && !lacks(last, c) { // people may take back their own
			names = append(names, fmt.Sprintf("%.7s by %s", c.ID, Line(c.Author.Name, 50)))
		}
	}
	return names, err
}

// undoes says which of people's commits a round would take back unasked, if any.
func (j *job) undoes(ctx context.Context, commit string) (string, error) {
	if j.In.Head == "" || len(j.In.Work.Feedback) > 0 {
		return "", nil // a correction may ask for just that, and the pull request will point it out
	}
	before, err := undone(ctx, j.p, j.In.Footing, j.In.Head)
	if err != nil {
		return "", err
	}
	after, err := undone(ctx, j.p, j.In.Footing, commit)
	if i := slices.IndexFunc(after, func(name string) bool { return !slices.Contains(before, name) }); i >= 0 {
		return "it undoes " + after[i] + ", and only a person may ask for that", err
	}
	return "", err
}
