package repo

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
)

func TestCheckoutIsACleanCloneWithNothingElse(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	c := f.commit(f.commit("", "a", "1"), "-é \"b\"\n/c", "2")
	check(t, f.Push(f.ctx, f.remote, Update{"fsd/other", c, ""}))
	dir := f.clone(c)
	equal(t, "clone", sh(t, dir, "git status --short; git remote; git for-each-ref --format='%(refname)'; git rev-list --count HEAD; git fsck"), workBranch+"\n2")
	if f.Checkout(f.ctx, c, dir) == nil {
		t.Error("ran git in a folder that an agent has had")
	}
}

func TestCollectTakesWhatTheAgentLeft(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	base := map[string]string{".gitignore": "*.log\n", "a": "1", "kept.log": "tracked"}
	start := f.commit("", ".gitignore", "*.log\n", "a", "1", "kept.log", "tracked")
	edited := map[string]string{"a": "2"}
	for name, c := range map[string]struct {
		script string
		want   map[string]string
	}{
		"nothing":          {":", nil},
		"an edit":          {"printf 2 >a", edited},
		"commits and more": {"printf 3 >a; git commit -qam x; printf 2 >a", edited},
		"an orphan branch": {"git checkout -q --orphan x; git rm -rq --cached .; printf 2 >a", edited},
		"a hidden edit":    {"git update-index --skip-worktree a; printf 2 >a", edited},
		"no .git":          {"rm -rf .git; printf 2 >a", edited},
		"a wrecked .git":   {"for f in index HEAD config index.lock; do echo junk >.git/$f; done; printf 2 >a", edited},
		"ignored files":    {"printf 1 >junk.log; printf 1 >forced.log; git add -f forced.log", map[string]string{"forced.log": "1"}},
		"odd names":        {`printf 1 >'-é "x"'; printf 1 >'b` + "\n" + `c'`, map[string]string{`-é "x"`: "1", "b\nc": "1"}},
		"a nested repository": {
			`git init -q lib; printf 1 >lib/x; git -C lib add x; git -C lib commit -qm x; git init -q 'lib/é"'; printf 2 >'lib/é"/y'; git init -q empty`,
			map[string]string{"lib/x": "1", `lib/é"/y`: "2"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := f.clone(start)
			sh(t, dir, c.script)
			want := maps.Clone(base)
			maps.Copy(want, c.want)
			tree, err := f.Collect(f.ctx, in(dir), start)
			check(t, err)
			equal(t, "files", f.files(tree), want)
		})
	}
}

func TestAnAgentsHooksAndFiltersNeverRun(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	start, marks := f.commit("", "a", "1"), t.TempDir()
	dir := f.clone(start)
	sh(t, dir, `printf '#!/bin/sh\ntouch "`+marks+`/ran"; cat\n' >.git/trap; chmod +x .git/trap; trap=$PWD/.git/trap
		git init -q lib; printf 1 >lib/b; printf 2 >a; echo '* filter=x diff=x merge=x' >.gitattributes
		for config in .git/config lib/.git/config .gitconfig; do
			for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external merge.x.driver; do git config -f $config $key "$trap"; done
		done
		mkdir -p .git/hooks; for hook in pre-commit post-checkout post-index-change reference-transaction pre-push; do cp "$trap" .git/hooks/$hook; done`)

	sh(t, dir, DiffScript)
	work := f.commitTree(must(f.Collect(f.ctx, in(dir), start)), start)
	f.clone(work)
	must(f.Merge(f.ctx, work, f.commit(start, "a", "3")))
	must(f.Changes(f.ctx, start, work))
	check(t, f.Push(f.ctx, f.remote, Update{"work", work, ""}))
	equal(t, "ran", sh(t, marks, "ls"), "")

	sh(t, dir, "git status </dev/null")
	equal(t, "ran for git in the clone", sh(t, marks, "ls"), "ran")
}

func TestDiffScriptLeavesTheCloneAlone(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	dir := f.clone(f.commit("", "a", "1\n"))
	const state = "find .git -type f -exec cksum {} + | sort"
	before := sh(t, dir, "echo 2 >a; git commit -qam x; echo 3 >new; "+state)
	if patch := sh(t, dir, DiffScript); !strings.Contains(patch, "-1\n+2\n") || !strings.HasSuffix(patch, "+++ b/new\n@@ -0,0 +1 @@\n+3") {
		t.Errorf("patch:\n%s", patch)
	}
	equal(t, ".git", sh(t, dir, state), before)
}

// prints stands for a sandbox whose output is not what the script would print.
func prints(data []byte) func(context.Context, string, io.Writer) error {
	return func(_ context.Context, _ string, stdout io.Writer) error { return errOf(stdout.Write(data)) }
}

func TestCollectRefusesBadWork(t *testing.T) {
	t.Parallel()
	f := setUp(t)
	start, forge := f.commit("", "a", "1"), f.another()
	tree := func(mode string, id plumbing.Hash, names ...string) plumbing.Hash {
		var data []byte
		for _, name := range names {
			data = fmt.Appendf(data, "%s %s\x00%s", mode, name, id[:])
		}
		return must(forge.objects.write(plumbing.TreeObject, data))
	}
	collect := func(id plumbing.Hash) error {
		return errOf(f.Collect(f.ctx, prints(must(forge.Bundle(f.ctx, id.String()))), start))
	}
	blob := must(forge.objects.write(plumbing.BlobObject, make([]byte, 1<<20)))
	for _, name := range []string{".git", ".GiT", "git~1", ".."} {
		for range 2 { // a refusal must leave nothing that the second try takes on trust
			is(t, collect(tree("40000", tree("100644", blob, "config"), name)), ErrBadWork)
		}
	}
	is(t, collect(tree("160000", plumbing.NewHash(start), "lib")), ErrBadWork)
	digits := strings.Split("0123456789", "")
	is(t, collect(tree("40000", tree("40000", tree("100644", blob, digits...), digits...), digits...)), ErrTooLarge)

	sound := must(forge.Bundle(f.ctx, forge.commit("", "b", "1")))
	for _, damaged := range [][]byte{nil, []byte("hello\n"), sound[:len(sound)-30]} {
		is(t, errOf(f.Collect(f.ctx, prints(damaged), start)), ErrBadWork)
	}
	is(t, errOf(f.Collect(f.ctx, prints(make([]byte, MaxBundle+1)), start)), ErrTooLarge)
}

func TestAPackIsMeasuredBeforeItIsUnpacked(t *testing.T) {
	t.Parallel()
	const header = "PACK\x00\x00\x00\x02\x00\x00\x00\x01"
	hugeBlob := binary.AppendUvarint([]byte(header+"\xb0"), maxUnpacked)
	delta := binary.AppendUvarint([]byte{1}, maxUnpacked+1)
	hugeDelta := bytes.NewBufferString(header + string(rune(0x70|len(delta))) + strings.Repeat("1", 20))
	z := zlib.NewWriter(hugeDelta)
	must(z.Write(delta))
	check(t, z.Close())
	for _, pack := range [][]byte{hugeBlob, hugeDelta.Bytes(), []byte("PACK\x00\x00\x00\x02\x01\x00\x00\x00")} {
		is(t, errOf(measure(pack)), ErrTooLarge)
	}
}

func TestBundlesCarryWorkBetweenMachines(t *testing.T) {
	t.Parallel()
	for _, files := range []int{1, 120} { // unpacked, and kept as a pack
		f := setUp(t)
		base, g := f.commit("", "a", "1"), f.another()
		dir := f.clone(base)
		for i := range files {
			check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint("f", i)), fmt.Append(nil, "file ", i), 0o600))
		}
		work := f.commitTree(must(f.Collect(f.ctx, in(dir), base)), base)
		bundle := must(f.Bundle(f.ctx, work, base))
		is(t, g.Unbundle(f.ctx, bundle), ErrMissing)
		equal(t, "has half of it", must(g.Has(f.ctx, work)), false)

		check(t, f.Push(f.ctx, f.remote, Update{"main", base, ""}))
		check(t, g.Fetch(f.ctx, f.remote, "main"))
		check(t, g.Unbundle(f.ctx, bundle))
		equal(t, "file", string(must(g.Read(f.ctx, work, "f0"))), "file 0")
		check(t, g.Push(f.ctx, f.remote, Update{"main", work, base}))
	}
}
