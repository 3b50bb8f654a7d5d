package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// titled makes tasks of titles parted by "|". A title that starts with "x " is done.
func titled(list string) (tasks []Task) {
	for title := range strings.SplitSeq(list, "|") {
		task := Task{Title: title}
		if rest, done := strings.CutPrefix(title, "x "); done {
			task = Task{Title: rest, State: Done}
		}
		tasks = append(tasks, task)
	}
	return tasks
}

var matchings = []struct {
	name, old, revised string
	want               []int
}{
	{"reordered", "a|b|c", "C|x a|d|b (#2)", []int{2, 0, -1, 1}},
	{"reworded in place", "one|Add login page|two", "one|Create the login page with email|two", []int{0, 1, 2}},
	{"reworded and moved", "Import recipes from CSV|one|two", "one|two|Import recipes from CSV files", []int{1, 2, 0}},
	{"a typo mended", "Add serach", "Add search", []int{0}},
	{"renumbered", "1.1 Parse|1.2 Cache", "1.1 Fetch|1.2 Parse|1.3 Cache", []int{-1, 0, 1}},
	{"without spaces", "添加登录页面", "添加用户登录页面", []int{0}},
	{"replaced elsewhere", "Add login page for admins|one|two", "one|two|Add logout page for admins", []int{1, 2, -1}},
	{"replaced in place", "Add login page", "Add logout page", []int{-1}},
	{"another number", "Task 1|Port the parser to version 1", "Task 2|Port the parser to version 2", []int{-1, -1}},
	{"the opposite", "Add the dark theme", "Remove the dark theme", []int{-1}},
	{"new work beside done work", "x Add search", "Add fuzzy search", []int{-1}},
	{"unticked", "x Add search", "Add search", []int{0}},
	{"the likelier of two", "Export orders as CSV", "Export orders as PDF|Export all orders as CSV", []int{-1, 0}},
	{"a twin ticked", "Test|Test", "x Test|Test", []int{0, 1}},
	{"a twin added above", "a|Test", "b|Test|a|Test", []int{-1, -1, 0, 1}},
	{"a done twin removed", "x Test|Test", "Test", []int{1}},
}

func TestMatch(t *testing.T) {
	for _, c := range matchings {
		if got := Match(titled(c.old), titled(c.revised)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestMatchUsesSectionsAndBodies(t *testing.T) {
	old := mustParse(t, "## A\n- [ ] Test\n## B\n- [ ] Test\n- [ ] Sign-in page\n  - with email and a password")
	revised := mustParse(t, "## B\n- [ ] Test\n- [ ] Login page\n  - with email and a password\n## A\n- [ ] Test")
	if got := Match(old.Tasks, revised.Tasks); !slices.Equal(got, []int{1, 2, 0}) {
		t.Errorf("got %v", got)
	}
}

func TestMatchFollowsAnyShuffle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		titles := rapid.SliceOfNDistinct(rapid.StringMatching(`[a-d]{2}( [a-d]{2}){0,2}`), 1, 20, rapid.ID).Draw(t, "titles")
		old := titled(strings.Join(titles, "|"))
		revised := rapid.Permutation(old).Draw(t, "revised")[rapid.IntRange(0, len(old)).Draw(t, "removed"):]
		for r, o := range Match(old, revised) {
			if o < 0 || old[o].Title != revised[r].Title {
				t.Fatalf("%q went to %d", revised[r].Title, o)
			}
		}
	})
}

func FuzzMatch(f *testing.F) {
	for _, c := range matchings {
		f.Add(c.old, c.revised)
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		old, taken := titled(a), map[int]bool{}
		for _, o := range Match(old, titled(b)) {
			if o >= len(old) || taken[o] {
				t.Fatalf("old task %d is out of range, or paired twice", o)
			}
			taken[o] = o >= 0
		}
		for r, o := range Match(old, old) {
			if r != o {
				t.Fatalf("in an unchanged plan, task %d went to %d", r, o)
			}
		}
	})
}

// largePlan returns a plan of n tasks, in which one of every so many is reworded.
func largePlan(n, every int) string {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("cache parse order invoice user search export import queue report page token audit billing theme `flag` **index**")
	var b strings.Builder
	for i := range n {
		if i%100 == 0 {
			fmt.Fprintf(&b, "\n## Phase %d\n", i/100+1)
		}
		fmt.Fprintf(&b, "- [ ] Add the part%d", i)
		for range 5 {
			b.WriteString(" " + words[random.IntN(len(words))])
		}
		if every > 0 && i%every == 0 {
			b.WriteString(" quickly")
		}
		b.WriteString("\n")
		if i%4 == 0 {
			b.WriteString("  - with a note on how to do it\n")
		}
	}
	return b.String()
}

func BenchmarkParseAndMatch(b *testing.B) {
	for _, c := range [][2]int{{1000, 100}, {MaxTasks, 100}, {MaxTasks, 1}} {
		b.Run(fmt.Sprintf("%d tasks, %d reworded", c[0], c[0]/c[1]), func(b *testing.B) {
			old, src := mustParse(b, largePlan(c[0], 0)), largePlan(c[0], c[1])
			for b.Loop() {
				if slices.Contains(Match(old.Tasks, mustParse(b, src).Tasks), -1) {
					b.Fatal("a task was lost")
				}
			}
		})
	}
}
