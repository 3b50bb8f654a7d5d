package repo

import (
	"io/fs"
	"strings"
	"testing"
	"time"
)

func TestReadFollowsOnlyLinksInsideTheTree(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	c := f.made(`mkdir docs; printf plan >docs/plan.md; ln -s docs/plan.md PLAN.md; ln -s docs manual; ln -s ../PLAN.md docs/back
		ln -s /docs/plan.md absolute; ln -s ../docs/plan.md above; ln -s loop loop; printf x >run; chmod +x run`)
	for _, name := range []string{"docs/plan.md", "PLAN.md", "./manual/plan.md", "manual/back"} {
		equal(t, name, string(must(f.Read(f.ctx, c, name))), "plan")
		equal(t, name, must(f.Stat(f.ctx, c, name)).Name, "docs/plan.md")
	}
	for _, name := range []string{"absolute", "above", "loop", "docs", "nothing", "run/below", "../run"} {
		is(t, errOf(f.Read(f.ctx, c, name)), fs.ErrNotExist)
	}
	modes := map[string]fs.FileMode{}
	for _, e := range must(f.List(f.ctx, c, ".")) {
		modes[e.Name] = e.Mode
	}
	equal(t, "modes", []any{modes["run"], modes["docs"].IsDir(), modes["manual"].Type()}, []any{fs.FileMode(0o755), true, fs.ModeSymlink})
	is(t, errOf(f.List(f.ctx, c, "run")), fs.ErrNotExist)
	is(t, errOf(f.Read(f.ctx, strings.Repeat("1", 40), "run")), ErrMissing)
	is(t, errOf(f.Read(f.ctx, f.commit(c, "big", strings.Repeat("\x00", MaxFile+1)), "big")), ErrTooLarge)
}

func TestEditMakesTheTreeThatGitWould(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	const common = "mkdir docs a; printf 1 >a/x; printf 1 >a.b; printf 1 >a0; ln -s docs/plan.md PLAN.md; touch run; chmod +x run\n"
	before := f.made(common + "printf old >docs/plan.md; mkdir gone; touch gone/file")
	after := f.made(common + "printf new >docs/plan.md; printf new >run; mkdir -p b/c; touch b/c/empty")
	tree := must(f.Edit(f.ctx, before, map[string][]byte{
		"PLAN.md": []byte("new"), "run": []byte("new"), "b/c/empty": {}, "gone/file": nil, "never/was": nil, "a0/below": nil,
	}))
	equal(t, "tree", tree, must(f.Tree(f.ctx, after)))
	equal(t, "restored", must(f.Restore(f.ctx, tree, before, "docs/plan.md", "run", "b", "gone/")), must(f.Tree(f.ctx, before)))
	for _, name := range []string{".git/config", "a/.GIT/x", "../x", "", "docs", "a\x00"} {
		if _, err := f.Edit(f.ctx, before, map[string][]byte{name: {}}); err == nil {
			t.Errorf("wrote %q", name)
		}
	}
}

func TestCommitsAreRepeatableAndSound(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	first := f.commit("", "a", "1")
	when := time.Unix(1_800_000_000, 0)
	dated := must(f.CommitTree(f.ctx, first, "Dated", ada, when, first))
	odd := must(f.CommitTree(f.ctx, first, "Title\x00\n\nBody", Author{"A <b>\nparent c", "d>"}, time.Time{}, first, dated, first))
	c := must(f.Commit(f.ctx, odd))
	equal(t, "commit", []any{c.Parents, c.Message, c.Author, c.When.Unix()}, []any{[]string{first, dated}, "Title\n\nBody\n", Author{"A b parent c", "d"}, when.Unix()})
	must(f.git(f.ctx, "fsck", "--strict", odd))
}

func TestHistory(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	line := []string{f.commit("", "a", "0")}
	for i := range 12 {
		line = append(line, f.commit(line[i], "a", line[i]))
	}
	side, stranger := f.commit(line[1], "b", "1"), f.commit("", "c", "1")
	for _, c := range []struct{ a, b, base string }{
		{line[3], line[3], line[3]}, {line[3], line[4], line[3]}, {line[4], line[3], line[3]},
		{line[0], line[12], line[0]}, {side, line[12], line[1]}, {stranger, side, ""},
	} {
		equal(t, "base", must(f.MergeBase(f.ctx, c.a, c.b)), c.base)
		equal(t, "ancestor", must(f.IsAncestor(f.ctx, c.a, c.b)), c.a == c.base)
	}
	ids := func(commits []Commit) (ids []string) {
		for _, c := range commits {
			ids = append(ids, c.ID)
		}
		return ids
	}
	equal(t, "log", ids(must(f.Log(f.ctx, side, 9))), []string{side, line[1], line[0]})
	equal(t, "short log", ids(must(f.Log(f.ctx, side, 1))), []string{side})
	equal(t, "range", ids(must(f.Commits(f.ctx, side, line[4]))), line[2:5])
	for _, id := range []string{"--all", "HEAD", "", side[:12]} {
		if _, err := f.Commits(f.ctx, side, id); err == nil {
			t.Errorf("took %q for a commit", id)
		}
	}
}

func TestChangesAndDiff(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	from := f.commit("", "-edit", "1\n2\n", "old", "moved\n")
	to := f.commit(from, "-edit", "1\n3\n4\n", "old", "", "new\n\"é\"\t", "moved\n", "z.bin", "\x00")
	equal(t, "changes", must(f.Changes(f.ctx, from, to)), []Change{
		{"-edit", Modified, 2, 1}, {"new\n\"é\"\t", Added, 1, 0}, {"old", Deleted, 0, 1}, {"z.bin", Added, 0, 0},
	})
	whole, cut, err := f.Diff(f.ctx, from, to, 0)
	check(t, err)
	if cut || !strings.Contains(whole, "-2\n+3\n") || !strings.Contains(whole, "rename from old") {
		t.Errorf("cut %v, patch:\n%s", cut, whole)
	}
	part, cut, err := f.Diff(f.ctx, from, to, 40)
	equal(t, "cut", []any{part, cut, err}, []any{"diff --git a/-edit b/-edit\n", true, nil})
}

func TestUnsupported(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	const nested = "git init -q lib; git -C lib commit -q --allow-empty -m x\n"
	const declared = `printf '[submodule "lib"]\npath = lib\nurl = ../lib\n' >.gitmodules`
	for _, c := range []struct{ script, want string }{
		{"echo '# *.psd filter=lfs' >.gitattributes", ""},
		{"mkdir art; echo '*.psd filter=lfs diff=lfs' >art/.gitattributes", `"art/.gitattributes" puts files in Git LFS`},
		{nested, ""},
		{declared, ""},
		{nested + declared, `"lib" is a submodule`},
	} {
		got, _, _ := strings.Cut(must(f.Unsupported(f.ctx, f.made(c.script))), ",")
		equal(t, c.script, got, c.want)
	}
}
