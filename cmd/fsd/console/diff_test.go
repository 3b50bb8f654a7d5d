package console

import (
	"fmt"
	"strings"
	"testing"

	"fsd/loop/store"
)

func TestSideBySide(t *testing.T) {
	const patch = `diff --git a/my notes.sql b/my notes.sql
--- a/my notes.sql
+++ b/my notes.sql
@@ -7,4 +9,4 @@ heading
 same
--- a comment
-gone
+++ counted
 same
+added
\ No newline at end of file
diff --git a/old.go b/much/longer.go
rename from old.go
rename to much/longer.go
diff --git "a/tab\there" "b/tab\there"
new file mode 100644
Binary files /dev/null and "b/tab\there" differ
diff --git a/cut`
	var got strings.Builder
	for _, f := range sideBySide(patch)[:3] {
		fmt.Fprintf(&got, "%q %q +%d -%d\n", f.Path, f.Note, f.Added, f.Deleted)
		for _, row := range f.Rows {
			fmt.Fprintln(&got, row.Old, row.New)
		}
	}
	const want = `"my notes.sql" "" +2 -2
{0 } {0 }
{7 same} {9 same}
{8 -- a comment} {10 ++ counted}
{9 gone} {0 }
{10 same} {11 same}
{0 } {12 added}
"much/longer.go" "renamed from old.go" +0 -0
"tab\there" "new binary" +0 -0
`
	if got.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &got, want)
	}
}

func TestColour(t *testing.T) {
	for _, c := range []struct{ file, line, want string }{
		{"a.go", `if f(x2) < 3 { // "so"`, `<i class="k">if</i> <i class="f">f</i>(x2) &lt; <i class="n">3</i> { <i class="c">// &#34;so&#34;</i>`},
		{"a.py", `u = 'a # b' # c`, `u = <i class="s">&#39;a # b&#39;</i><i class="c"> # c</i>`},
		{"README.md", `if <b>`, `if &lt;b&gt;`},
	} {
		if got := syntaxOf(c.file).colour(c.line); got != c.want {
			t.Errorf("%s: got %s, want %s", c.file, got, c.want)
		}
	}
}

func TestTheGraphSurvivesACycle(t *testing.T) {
	g := layOut([]store.Card{{Task: "a", After: []string{"b", "gone"}}, {Task: "b", After: []string{"a"}}, {Task: "c"}})
	places := map[[2]int]bool{}
	for _, n := range g.Nodes {
		places[[2]int{n.X, n.Y}] = true
	}
	if len(places) != 3 || len(g.Edges) != 1 {
		t.Errorf("got %+v", g)
	}
}
