package plan

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// TestMain seeds the property tests, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestTick(t *testing.T) {
	const before = "[a] [b]\n- [ ] one  \n- [] two\n  - [ ] step\n  - [ ] ~~dropped~~\n  - [✓] did\n- [ ] one\n## Three `[ ]`\n## Table\n|a|b|\n|-|-|\n|[ ]|four|"
	const after = "[a] [b]\n- [ ] one  \n- [x] two\n  - [x] step\n  - [ ] ~~dropped~~\n  - [✓] did\n- [x] one\n## Three `[x]`\n## Table\n|a|b|\n|-|-|\n|[x]|four|"
	for how, save := range savings {
		ids := []string{"gone"}
		for _, task := range mustParse(t, save(before)).Tasks[1:] {
			ids = append(ids, task.ID)
		}
		got, err := Tick([]byte(save(before)), ids...)
		if err != nil || string(got) != save(after) {
			t.Errorf("%s: got %q, %v", how, got, err)
		}
	}
}

func TestAdd(t *testing.T) {
	for _, c := range []struct{ src, section, want string }{
		{"", "", "- [ ] new\n"},
		{"\ufeff", "", "\ufeff- [ ] new\n"},
		{"- [x] a\r\n- [ ] b", "", "- [x] a\r\n- [ ] b\r\n- [ ] new\r\n"},
		{"## Now\r- [ ] a\r\r## Then\r", "now", "## Now\r- [ ] a\r- [ ] new\r\r## Then\r"},
		{"- [ ] a\n", "Fixes", "- [ ] a\n\n## Fixes\n\n- [ ] new\n"},
		{"## Acceptance criteria\n- [ ] a\n", "", "## Acceptance criteria\n- [ ] a\n\n## More tasks\n\n- [ ] new\n"},
		{"# Now\n# Backlog\n", "Fixes", "# Now\n# Backlog\n\n# Fixes\n\n- [ ] new\n"},
	} {
		if got, err := Add([]byte(c.src), c.section, Task{Title: "new"}); err != nil || string(got) != c.want {
			t.Errorf("Add(%q, %q) = %q, %v; want %q", c.src, c.section, got, err, c.want)
		}
	}
}

func TestAddedTextStaysInItsTask(t *testing.T) {
	got, err := Add([]byte("- [ ] a\n"), "", Task{Title: "b\n- [ ] c", Body: "# Backlog\r- [ ] d\n```"}, Task{Title: "e"})
	if want := "1 open a; 2 open b - [ ] c; 7 open e"; err != nil || summary(mustParse(t, string(got))) != want {
		t.Errorf("got %q, %v", got, err)
	}
	for src, task := range map[string]Task{"```\n": {Title: "a"}, "\n": {Title: "a", Body: "@STOP"}, "": {}} {
		if got, err := Add([]byte(src), "", task); err == nil {
			t.Errorf("Add(%q, %+v) = %q, want an error", src, task, got)
		}
	}
}

func TestKeepTicks(t *testing.T) {
	got, err := KeepTicks([]byte("- [x] Add login\n  - [x] Form\n- [x] Add search\n- [ ] Pay"), []byte("- [ ] Pay\n- [ ] Add fuzzy search\n- [ ] add **login**\n  - [ ] Form\n  - [ ] Captcha"))
	if want := "- [ ] Pay\n- [ ] Add fuzzy search\n- [x] add **login**\n  - [x] Form\n  - [ ] Captcha"; err != nil || string(got) != want {
		t.Errorf("got %q, %v", got, err)
	}
}

// checkEdits holds any readable plan to the contracts of Parse and the edits.
func checkEdits(t interface{ Fatalf(string, ...any) }, src []byte, pick uint) {
	p, err := Parse(src)
	if err != nil {
		return
	}
	if added, err := Add(src, "Fixes", Task{Title: "Added"}); err == nil && len(mustParse(t, string(added)).Tasks) != len(p.Tasks)+1 {
		t.Fatalf("Add made %q of %q", added, src)
	}
	ids := map[string]bool{}
	for _, task := range p.Tasks {
		if ids[task.ID] || task.Title == "" || strings.ContainsAny(task.Title, "\r\n") {
			t.Fatalf("bad task %+v in %q", task, src)
		}
		ids[task.ID] = true
	}
	if len(p.Tasks) == 0 {
		return
	}
	chosen := p.Tasks[pick%uint(len(p.Tasks))]
	ticked, _ := Tick(src, chosen.ID)
	if !bytes.Equal(Blank(ticked), Blank(src)) {
		t.Fatalf("ticking %q changed more than boxes: %q", src, ticked)
	}
	states := map[string]State{}
	for _, task := range mustParse(t, string(ticked)).Tasks {
		states[task.ID] = task.State
	}
	for _, task := range p.Tasks {
		if task.ID == chosen.ID {
			task.State = Done
		}
		if states[task.ID] != task.State {
			t.Fatalf("after ticking line %d of %q, line %d is %q", chosen.Line, src, task.Line, states[task.ID])
		}
	}
	opened, _ := Untick(ticked, chosen.ID)
	if !slices.ContainsFunc(mustParse(t, string(opened)).Tasks, func(task Task) bool { return task.ID == chosen.ID && task.State != Done }) {
		t.Fatalf("unticking line %d of %q gave %q", chosen.Line, ticked, opened)
	}
}

func TestEditsKeepTheirContracts(t *testing.T) {
	part := func(t *rapid.T, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
	line := rapid.Custom(func(t *rapid.T) string {
		return part(t, "", "", "", "  ", "    ", "\t", "\u00a0 ") + part(t, "- ", "- ", "- ", "1. ", "## ", "> ", "") +
			part(t, "[ ] ", "[ ] ", "[x] ", "[] ", "[\u00a0] ", "[✓] ", "[~] ", "") +
			part(t, "a", "b", "[c](d)", "~~e~~", "Backlog", "```", "**Success criteria:**", "@STOP", "") + part(t, "\n", "\r\n", "\r", "\n\n")
	})
	rapid.Check(t, func(t *rapid.T) {
		checkEdits(t, []byte(strings.Join(rapid.SliceOfN(line, 1, 20).Draw(t, "lines"), "")), rapid.Uint().Draw(t, "pick"))
	})
}

func FuzzParseAndEdit(f *testing.F) {
	for i, c := range readings {
		f.Add([]byte(c.src), uint(i))
	}
	f.Fuzz(func(t *testing.T, src []byte, pick uint) { checkEdits(t, src, pick) })
}
