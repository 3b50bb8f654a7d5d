package repo

import (
	"strings"
	"testing"
)

func TestMerge(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	const odd = "-a \"é\"\n"
	base := f.commit("", odd, "1\n")
	ours := f.commit(base, odd, "ours\n")
	clean := must(f.Merge(f.ctx, ours, f.commit(base, "b", "2\n")))
	equal(t, "conflicts", clean.Conflicts, nil)
	equal(t, "files", f.files(clean.Tree), map[string]string{odd: "ours\n", "b": "2\n"})
	for _, pair := range [][2]string{{base, ours}, {ours, base}} {
		equal(t, "fast-forward", must(f.Merge(f.ctx, pair[0], pair[1])), Merged{Tree: must(f.Tree(f.ctx, ours))})
	}

	theirs := f.commit(base, odd, "theirs\n")
	for range 2 { // the second answer is remembered
		clash := must(f.Merge(f.ctx, ours, theirs))
		equal(t, "conflicts", clash.Conflicts, []string{odd})
		if text := f.files(clash.Tree)[odd]; !strings.Contains(text, "ours\n=======\ntheirs\n") {
			t.Errorf("no markers in %q", text)
		}
	}
	if _, err := f.Merge(f.ctx, ours, f.commit("", "stranger", "1")); err == nil {
		t.Error("merged unrelated histories")
	}
}

func TestAChildFollowsItsSquashedParent(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	base := f.commit("", "a", "base\n")
	parent := f.commit(base, "a", "parent\n", "draft", "1\n")
	parentLater := f.commit(parent, "draft", "")
	squashed := f.commit(f.commitTree(parentLater, base), "other", "1\n")
	bridge := f.commitTree(squashed, squashed, parentLater)

	t.Run("changed the parent's lines", func(t *testing.T) {
		child := f.commit(parentLater, "a", "child\n")
		equal(t, "a plain merge's conflicts", must(f.Merge(f.ctx, child, squashed)).Conflicts, []string{"a"})
		merged := must(f.MergeFrom(f.ctx, parentLater, child, squashed))
		equal(t, "files", f.files(merged.Tree), map[string]string{"a": "child\n", "other": "1\n"})
		equal(t, "by a bridge commit", must(f.Merge(f.ctx, child, bridge)), merged)
	})
	t.Run("began before the parent deleted a file", func(t *testing.T) {
		child := f.commit(parent, "b", "child\n")
		equal(t, "what a plain merge brings back", f.files(must(f.Merge(f.ctx, child, squashed)).Tree)["draft"], "1\n")
		merged := must(f.MergeFrom(f.ctx, must(f.MergeBase(f.ctx, child, parentLater)), child, squashed))
		equal(t, "files", f.files(merged.Tree), map[string]string{"a": "parent\n", "b": "child\n", "other": "1\n"})
		equal(t, "by a bridge commit", must(f.Merge(f.ctx, child, bridge)), merged)
	})
}
