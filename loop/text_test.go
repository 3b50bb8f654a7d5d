package loop

import (
	"fmt"
	"strings"
	"testing"

	"fsd/loop/store"
)

func TestText(t *testing.T) {
	for _, c := range [][2]string{
		{Plain("a\x1b[31mb\x1b]0;title\x07c\r\n\td\u202e\x00"), "abc\n\td"},
		{Line(" a\n  b\t", 10), "a b"},
		{Clip("ééééé", 8), "éé…"},
		{Clip("short", 5), "short"},
		{Code("a`b"), "`` a`b ``"},
		{Fence("```\nx\n"), "````\n```\nx\n````"},
		{List([]string{"a", "b", "c"}, 2), "`a`, `b` and 1 more"},
		{Disarm("@ada, a@example.com"), "@\u2060ada, a@example.com"},
		{Disarm("Fixes #12, closes: o/r#3"), "Fixes issue #12, closes: issue o/r#3"},
		{Message("Add it [skip ci]\nwhy\nSigned-off-by: Ada <a@example.com>\n"), "Add it\n\nwhy"},
		{Count(1, "task") + ", " + Count(0, "task"), "1 task, 0 tasks"},
		{Tokens(950) + " " + Tokens(12_400) + " " + Tokens(1_500_000) + " " + Tokens(2_000_000), "950 12k 1.5M 2M"},
		{Cost(store.Spend{}), "cost unknown"},
		{Cost(store.Spend{Cost: 1.5, Tokens: 9}), "$1.50"},
		{Cost(store.Spend{Tokens: 9, Unpriced: 9}), "9 tokens, cost unknown"},
		{Cost(store.Spend{Cost: 1, Tokens: 9, Unpriced: 4}), "$1.00, and 4 tokens of unknown cost"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestAnExcerptKeepsBothEndsAndTheFailuresBetween(t *testing.T) {
	noise := strings.Repeat("ok  some/package 0.01s\n", 20_000)
	log := "first\n" + noise + "--- FAIL: TestX\n  x_test.go:7: got 1\n" + noise + "last\n"
	for _, size := range []int{len(log), 4096, 7} {
		e := newExcerpt()
		for rest := log; rest != ""; rest = rest[min(size, len(rest)):] {
			fmt.Fprint(e, rest[:min(size, len(rest))])
		}
		got := e.String()
		if len(got) > 32<<10 || !strings.HasPrefix(got, "first\n") || !strings.HasSuffix(got, "last\n") || !strings.Contains(got, "--- FAIL: TestX\n  x_test.go:7: got 1\n") {
			t.Errorf("in writes of %d bytes, an excerpt of %d bytes lacks a part", size, len(got))
		}
	}
	if got := Excerpt("short\n"); got != "short\n" {
		t.Errorf("got %q", got)
	}
}
