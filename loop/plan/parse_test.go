package plan

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func mustParse(t interface{ Fatalf(string, ...any) }, src string) *Plan {
	p, err := Parse([]byte(src))
	if err != nil {
		t.Fatalf("Parse(%q): %v", src, err)
	}
	return p
}

// summary gives each task as "line state title", and then each criterion.
func summary(p *Plan) string {
	var parts []string
	for _, t := range p.Tasks {
		parts = append(parts, fmt.Sprintf("%d %s %s", t.Line, t.State, t.Title))
	}
	for _, c := range p.Criteria {
		parts = append(parts, fmt.Sprintf("%d criterion %s", c.Line, c.Title))
	}
	return strings.Join(parts, "; ")
}

var readings = []struct{ name, src, want, note string }{
	{"bullets", "- [ ] a\n* [x] b\n+ [] c\n1. [X] d\n2) [✔️] e\n-\t[ ]  f", "1 open a; 2 done b; 3 open c; 4 done d; 5 done e; 6 open f", ""},
	{"marks", "- [~] a\n- [-] b\n- [wip] c", "1 held a; 2 held b", "[~] on line 1"},
	{"plain titles", "- [ ] Use **CSV**, `a_*b*`, [docs](x) &amp; Vec<T> \\*\n  wrapped <!-- why -->", "1 open Use CSV, a_*b*, docs & Vec<T> * wrapped", ""},
	{"not tasks", "Mark `[ ]` so.\n\n```\n- [ ] a\n```\n<!--\n- [ ] b\n-->\n\n> - [ ] c\n\n- [x](u) d\n- [ ]\n", "", "create-plan --from"},
	{"steps", "- [ ] a\n  - [ ] step\n  - [x] step\n    - [ ] step\n- [x] b\n  - [ ] c\n    - [ ] step", "1 open a; 5 done b; 6 open c", ""},
	{"under a plain item", "- Web\n  - [ ] a", "2 open a", ""},
	{"an empty item being typed", "- [ ] a\n  -\n", "1 open a", ""},
	{"headings", "### A `[x]`\n- [ ] b\n### C [ ]\n- [ ] step\n### [ ] D\n### args[]\n### Sources [1]", "1 done A; 2 open b; 3 open C; 5 open D", ""},
	{"table", "| ID | Status | Task | Notes |\n|--|:-:|--|--|\n| T1 | [x] | Parse it | a much longer remark |\n| T2 | `[ ]` | Use a \\| b |\n| T3 | no | box |", "3 done Parse it; 4 open Use a | b", ""},
	{"struck", "- [ ] ~~a~~ dropped\n- [ ] Use ~~x~~ y\n- [x] ~~b~~", "1 later a dropped; 2 open Use x y; 3 done b", "struck through"},
	{"set aside", "# Future plans\n- [ ] a\n## 🔮 Future ideas\n### Deep\n- [ ] b\n## Now\n- [ ] c", "2 open a; 5 later b; 7 open c", `1 task is set aside for later: under "🔮 Future ideas"`},
	{"criteria", "## Definition of Done\n- [ ] a\n## Work\n**Success criteria:**\n- [x] b\n\nThen:\n- [ ] c", "8 open c; 2 criterion a; 5 criterion b", ""},
	{"a label right below a task", "- [ ] a\n**Acceptance criteria:**\n- [ ] b", "1 open a; 3 criterion b", ""},
	{"a label inside a task", "- [x] a\n  **Acceptance criteria:**\n  - [ ] b\n- [ ] c", "1 done a; 4 open c; 3 criterion b", ""},
	{"near misses", "-[ ] a\n\n• [ ] b\n\n    - [ ] c\n\n- **[ ] d**", "", "lines 1, 3, 5, 7 is not in a Markdown list"},
	{"a pasted colour code", "- [ ] a\n\x1b[32m- [ ] b\x1b[0m\n- [ ] c", "1 open a; 3 open c", "line 2 is not"},
	{"an unclosed fence", "- [ ] a\n\n```\n- [ ] b\n", "1 open a", "line 4 is not"},
	{"an unclosed comment", "- [ ] a\n\n<!--\n- [ ] b\n", "1 open a", "line 4 is not"},
	{"a checkpoint", "- [ ] a\n@STOP\n- [ ] b\n- [ ] @STOP here", "1 open a; 3 open b", "1 task is waiting below the @STOP on line 2"},
}

// savings are the ways in which editors save the same text.
var savings = map[string]func(string) string{
	"clean":               func(s string) string { return s },
	"BOM and CRLF":        func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
	"CR":                  func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"non-breaking spaces": func(s string) string { return strings.ReplaceAll(s, " ", "\u00a0") },
}

func TestParse(t *testing.T) {
	for _, c := range readings {
		for how, save := range savings {
			p := mustParse(t, save(c.src))
			if got := summary(p); got != c.want {
				t.Errorf("%s, %s: got %q, want %q", c.name, how, got, c.want)
			}
			if notes := strings.Join(p.Notes, "\n"); !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
				t.Errorf("%s, %s: notes are %q, want %q", c.name, how, notes, c.note)
			}
		}
	}
}

func TestWhichHeadingsSetTasksAside(t *testing.T) {
	for want, headings := range map[State][]string{
		Later: {"Backlog", "Nice-to-have features", "Out of scope for v1", "Phase 5: Future enhancements", "7. Deferred", "Sharing (someday)", "Someday/Maybe", "Ideas for later"},
		Open:  {"Phase 2: Backlog page", "Future-proof the API", "Deferred loading", "Ideas board", "Acceptance criteria editor"},
	} {
		for _, h := range headings {
			if p := mustParse(t, "## "+h+"\n- [ ] a"); len(p.Tasks) != 1 || p.Tasks[0].State != want {
				t.Errorf("%q: got %q, want %s", h, summary(p), want)
			}
		}
	}
}

func TestTaskDetails(t *testing.T) {
	p := mustParse(t, "# Shop\n## Phase 1\n### Step 1\n- [ ] Add [carts](c.md) (#7) (after #12, #13)\n  - keep it\n\n    ```\n    code\n    ```\n\nProse.\n"+
		"## Stage two: more\n<!-- @STOP -->\n### [ ] Pay\nBy card.\n## Step by step\n- [ ] Explain `@STOP`\n")
	want := []Task{
		{Title: "Add carts (#7) (after #12, #13)", Markdown: "Add [carts](c.md) (#7) (after #12, #13)", Body: "- keep it\n\n  ```\n  code\n  ```",
			Line: 4, Section: []string{"Shop", "Phase 1", "Step 1"}, Phase: 1, Issue: 7, After: []int{12, 13}},
		{Title: "Pay", Markdown: "Pay", Body: "By card.", Line: 14, Section: []string{"Shop", "Stage two: more"}, Phase: 2, Stopped: true},
		{Title: "Explain @STOP", Markdown: "Explain `@STOP`", Line: 17, Section: []string{"Shop", "Step by step"}, Stopped: true},
	}
	for i := range min(len(want), len(p.Tasks)) {
		want[i].ID, want[i].State = p.Tasks[i].ID, Open
	}
	if !reflect.DeepEqual(p.Tasks, want) || p.Stop != 13 || p.Tasks[0].Name() != "Add carts" {
		t.Errorf("stop at %d, tasks:\n%+v\nwant\n%+v", p.Stop, p.Tasks, want)
	}
}

func TestIDs(t *testing.T) {
	id := mustParse(t, "- [ ] Add a café").Tasks[0].ID
	for _, same := range []string{"* [x] add  a CAFÉ.", "1. [ ] **Add** a\n`cafe\u0301` (#3) (after #1 and #2)", "## [ ] Add a café"} {
		if got := mustParse(t, same).Tasks[0].ID; got != id {
			t.Errorf("%q has id %s, want %s", same, got, id)
		}
	}
	twins := mustParse(t, "- [ ] b\n  - [ ] Add a café\n- [ ] Add a café\n- [ ] Add a café").Tasks
	if twins[0].ID == id || twins[1].ID != id || twins[2].ID != id+"-2" {
		t.Errorf("twins are %+v", twins)
	}
}

func TestTestCommands(t *testing.T) {
	p := mustParse(t, "Run `go run .`\n## Test Infrastructure\n- Unit: `go test ./...` with `testify` in `tests/`\n- `pytest`, `./unit-test`, `npm run test:watch`\n"+
		"- [ ] Get `npm install jest`\n\n```sh\n# lint\n$ make lint\n```\n```go\nfunc main() {}\n```\n## Other\n`make clean`")
	if want := []string{"go test ./...", "pytest", "./unit-test", "make lint"}; !slices.Equal(p.TestCommands, want) {
		t.Errorf("got %q, want %q", p.TestCommands, want)
	}
}

func TestRefusals(t *testing.T) {
	for want, src := range map[string]string{
		"5 MB":                              strings.Repeat("a", MaxBytes+1),
		"10,000 tasks":                      strings.Repeat("- [ ] a\n", MaxTasks+1),
		"250,000 lines":                     strings.Repeat("\n", maxLines+1),
		"UTF-16":                            "\xff\xfe-\x00 \x00[\x00 \x00]\x00",
		"line 2 of the plan is not UTF-8":   "- [ ] a\n- [ ] Gr\xf6\xdfe",
		"line 2 of the plan starts a merge": "- [ ] a\n<<<<<<< HEAD\n- [ ] b\n=======\n- [x] b\n>>>>>>> other\n",
	} {
		if _, err := Parse([]byte(src)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// pathological returns plans of about size bytes on which Markdown parsers are known to be quadratic.
func pathological(size int) map[string]string {
	fill := func(s string) string { return strings.Repeat(s, size/len(s)) }
	return map[string]string{
		"lists":       fill("- ") + "x",
		"quotes":      fill(">") + "x",
		"blank lines": strings.Repeat("- ", 100) + "x" + strings.Repeat("\n", min(size, maxLines-10)),
		"brackets":    "- [ ] " + fill("[a]("),
		"emphasis":    fill("- [ ] " + strings.Repeat("*a _b ", 95) + "\n"),
		"references":  "- [ ] a" + fill(" (#1)"),
		"table":       strings.Repeat("|a", size/8) + "\n" + strings.Repeat("|-", size/8) + "\n" + strings.Repeat("|x\n", size/32),
		"paragraph":   "- [ ] a\n" + fill("**some bold words** in a line\n"),
	}
}

func TestPathologicalPlansAreRead(t *testing.T) {
	for name, src := range pathological(20_000) {
		if p := mustParse(t, "- [ ] first\n\n"+src); p.Tasks[0].Title != "first" {
			t.Errorf("%s: the first task is %.40q", name, p.Tasks[0].Title)
		}
	}
}

func BenchmarkParsePathological(b *testing.B) {
	for name, src := range pathological(4 << 20) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				mustParse(b, src)
			}
		})
	}
}
