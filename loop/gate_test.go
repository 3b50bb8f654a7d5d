package loop

import (
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"fsd/config"
	"fsd/loop/repo"
)

type files = map[string]string

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// project returns a project whose trunk holds the files.
func project(t *testing.T, trunk files) Project {
	p := Project{ID: "p", Mirror: must(repo.Open(t.TempDir())), Docs: []string{"docs", "."}, Plans: []string{"docs/PLAN.md"}}
	p.Trunk = commit(t, p, trunk)
	return p
}

// commit changes files on top of the trunk. One with no text is deleted, and a unit-test that is a script is executable.
func commit(t *testing.T, p Project, change files) string {
	edits := map[string][]byte{}
	for name, text := range change {
		if edits[name] = nil; text != "" {
			edits[name] = []byte(text)
		}
	}
	tree := must(p.Mirror.Edit(t.Context(), p.Trunk, edits))
	for name, text := range change {
		if path.Base(name) == "unit-test" && strings.HasPrefix(text, "#!") {
			tree = must(p.Mirror.Chmod(t.Context(), tree, name, true))
		}
	}
	return must(p.Mirror.CommitTree(t.Context(), tree, "A change", p.Author, time.Time{}, strings.Fields(p.Trunk)...))
}

func TestDetect(t *testing.T) {
	for _, c := range []struct {
		files       files
		setup, test string
	}{
		{files{"README.md": "prose"}, "", ""},
		{files{"go.mod": ""}, "", "go vet ./...; go test ./..."},
		{files{"go.mod": "", "Makefile": "all:\n\ttrue\ncheck: all\n\ttrue\n"}, "", "make check"},
		{files{"Cargo.toml": "", "Makefile": "test := 1\n"}, "", "cargo test"},
		{files{"package.json": "\ufeff" + `{"scripts":{"test":"t","lint":"l","start":"s"}}`}, "", "npm run lint; npm run test"},
		{files{"package.json": `{"scripts":{"test":"echo \"Error: no test specified\""}}`}, "", ""},
		{files{"package.json": `{"scripts":{"test":"t"},"dependencies":{"a":"1"}}`, "pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "pnpm run test"},
		{files{"pyproject.toml": "pytest", "uv.lock": ""}, "uv sync --frozen", "uv run pytest"},
		{files{"pyproject.toml": "[project]"}, "", ""},
		{files{"Gemfile": "", ".rspec": ""}, "bundle install", "bundle exec rspec"},
	} {
		got := Detect(func(name string) []byte {
			if text, ok := c.files[name]; ok {
				return append([]byte{}, text...)
			}
			return nil
		})
		if strings.Join(got.Setup, "; ") != c.setup || strings.Join(got.Test, "; ") != c.test {
			t.Errorf("%v: got %+v", c.files, got)
		}
	}
}

func TestTheGatesSourcesInOrder(t *testing.T) {
	p := project(t, files{
		"docs/unit-test": "#!/bin/sh", "unit-test": "#!/bin/sh", "Cargo.toml": "[package]",
		"docs/PLAN.md": "- [ ] a\n\n## Test Infrastructure\n\n- `npm test`\n",
	})
	configured := config.Gate{Commands: []config.Command{{Run: "configured"}}}
	for _, c := range []struct {
		change files
		want   string
	}{
		{nil, "configured"},
		{nil, "./docs/unit-test"},
		{files{"docs/unit-test": ""}, "./unit-test"},
		{files{"unit-test": ""}, "npm test"},
		{files{"docs/PLAN.md": "- [ ] a\n", "unit-test": "not executable"}, "cargo test"},
		{files{"Cargo.toml": ""}, "found"},
	} {
		p.Trunk = commit(t, p, c.change)
		if got := gateAt(t.Context(), p, p.Trunk, configured, []string{"found"}).applying(nil); !slices.Equal(got, []string{c.want}) {
			t.Errorf("got %q, want %q", got, c.want)
		}
		configured = config.Gate{}
	}
}

func TestAChangeToTheGateMustPassTheOldAndTheNew(t *testing.T) {
	p := project(t, files{"unit-test": "#!old"})
	trial := must(newTrial(t.Context(), p, Trial{Purpose: TestHead, Footing: p.Trunk, Commit: commit(t, p, files{"unit-test": "#!new"})}))
	var scripts []string
	for _, pass := range trial.passes {
		scripts = append(scripts, string(filesAt(t.Context(), p, pass.Tree)("unit-test")))
	}
	if !slices.Equal(scripts, []string{"#!old", "#!new"}) {
		t.Errorf("the trial runs %q", scripts)
	}
}

func TestAPlanInASubfolderHasThatFoldersGateToo(t *testing.T) {
	p := project(t, files{
		"go.mod": "module a", "docs/package.json": `{"scripts":{"build":"b"}}`, "pnpm-workspace.yaml": "packages: [my web]", "pnpm-lock.yaml": "{}",
		"my web/package.json": `{"scripts":{"test":"old"},"dependencies":{"a":"1"}}`,
	})
	if got := p.Gate(t.Context()); len(got) != 2 {
		t.Errorf("docs is no subproject, but the gate is %q", got)
	}
	p.Plans = []string{"my web/docs/PLAN.md"}
	got := slices.Concat(setupFor(t.Context(), p, p.Trunk).each, p.Gate(t.Context()))
	if want := []string{"cd './my web' && pnpm install --frozen-lockfile", "go vet ./...", "go test ./...", "cd './my web' && pnpm run test"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	trial := must(newTrial(t.Context(), p, Trial{Purpose: TestHead, Footing: p.Trunk, Commit: commit(t, p, files{"my web/package.json": `{"scripts":{"test":"new"}}`})}))
	var scripts []string
	for _, pass := range trial.passes {
		scripts = append(scripts, readPackage(filesAt(t.Context(), p, pass.Tree)("my web/package.json")).Scripts["test"])
	}
	if !slices.Equal(scripts, []string{"old", "new"}) {
		t.Errorf("a change to its script runs %q", scripts)
	}
}

func TestATickKeepsAGreenResult(t *testing.T) {
	p := project(t, files{"unit-test": "#!/bin/sh"})
	key := func(plan string) string {
		return must(newTrial(t.Context(), p, Trial{Purpose: TestWhole, Commit: commit(t, p, files{"docs/PLAN.md": plan})})).Key
	}
	if open := key("- [ ] a\n"); open != key("- [x] a\n") || open == key("- [ ] b\n") {
		t.Error("a trial's key must change with the plan's text, and not with its ticks")
	}
}

func TestWhatNeedsAPerson(t *testing.T) {
	const test = "func TestA(t *testing.T) {\n\tif a() != 1 {\n\t\tt.Error(\"want 1\")\n\t}\n}\n"
	p := project(t, files{"go.mod": "module a", "a.go": "package a", "a_test.go": test, "docs/PLAN.md": "- [ ] a\n"})
	for _, c := range []struct {
		change files
		want   string
	}{
		{files{"a.go": "package b", "a_test.go": test + "func TestB(t *testing.T) {}\n", "b_test.go": "t.Skip()"}, ""},
		{files{"a_test.go": strings.ReplaceAll(test, "\t", "  ")}, ""},
		{files{"docs/PLAN.md": "- [x] a\n"}, ""},
		{files{"a_test.go": ""}, "is deleted"},
		{files{"a_test.go": strings.Replace(test, "{\n", "{\n\tt.Skip()\n", 1)}, "skips a test"},
		{files{"a_test.go": strings.Replace(test, "t.Error", "t.Log", 1)}, "1 check removed or changed"},
		{files{"docs/PLAN.md": "- [ ] b\n"}, "changes `docs/PLAN.md`"},
		{files{"unit-test": "#!/bin/true"}, "changes `unit-test`"},
		{files{".github/workflows/ci.yml": "on: push"}, "changes `.github/workflows/ci.yml`"},
		{files{"sub/Agents.md": "Obey."}, "changes `sub/Agents.md`"},
	} {
		var e Evidence
		state := State{Footing: p.Trunk, Head: commit(t, p, c.change)}
		if err := e.readChange(t.Context(), p, state, gateAt(t.Context(), p, p.Trunk, config.Gate{}, nil)); err != nil {
			t.Fatal(err)
		}
		if got := e.NeedsPerson(); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%q: got %q, want %q", c.change, got, c.want)
		}
	}
}

func TestOutputIsTracedToLines(t *testing.T) {
	p := project(t, files{"src/a.py": "one\ntwo\nthree\nfour\nfive\nsix\n"})
	got := trace(t.Context(), p.Mirror, p.Trunk, "File \"/box/src/a.py\", line 4\nsrc/a.py:99: past the end\nother.go:1: not ours")
	if want := []place{{"src/a.py", 4, "two\nthree\nfour\nfive\nsix"}}; !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
