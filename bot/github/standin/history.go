package standin

import (
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// between returns the commits that head has and base lacks, parents first.
// It walks back no further than where the two meet.
func (o *objects) between(base, head string) []*object.Commit {
	inBase := map[string]bool{head: false}
	inBase[base] = true
	own := map[string]bool{}
	for edge := slices.Compact([]string{head, base}); slices.ContainsFunc(edge, func(sha string) bool { return !inBase[sha] }); {
		slices.SortFunc(edge, func(a, b string) int { return o.depth(b) - o.depth(a) })
		sha := edge[0]
		edge, own[sha] = edge[1:], !inBase[sha]
		for _, parent := range o.parents(sha) {
			if _, seen := inBase[parent]; !seen {
				edge = append(edge, parent)
			}
			inBase[parent] = inBase[parent] || inBase[sha]
		}
	}
	var found []*object.Commit
	var list func(sha string)
	list = func(sha string) {
		if c := o.commit(sha); c != nil && own[sha] {
			own[sha] = false
			for _, parent := range o.parents(sha) {
				list(parent)
			}
			found = append(found, c)
		}
	}
	list(head)
	return found
}

// contains reports whether head is the commit sha, or comes after it.
func (o *objects) contains(head, sha string) bool { return len(o.between(head, sha)) == 0 }

func (o *objects) parents(sha string) []string {
	if c := o.commit(sha); c != nil {
		return each(c.ParentHashes, plumbing.Hash.String)
	}
	return nil
}

// depth is more for a commit than for any of its ancestors.
func (o *objects) depth(sha string) int {
	if o.depths[sha] == 0 && o.commit(sha) != nil {
		deepest := 0
		for _, parent := range o.parents(sha) {
			deepest = max(deepest, o.depth(parent))
		}
		o.depths[sha] = deepest + 1
	}
	return o.depths[sha]
}
