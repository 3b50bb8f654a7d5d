package bot_test

import (
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/config"
	"fsd/loop/agent/scripted"
	"fsd/loop/tooltest"
)

var approves = scripted.Steps(scripted.Answer(map[string]any{"verdict": "approve", "summary": "Fine."}))

func changed(summary string) scripted.Move {
	return scripted.Answer(map[string]any{"outcome": "changed", "summary": summary, "title": summary})
}

// withEngine starts a world whose agent is a real program, against a scripted model.
func withEngine(t *testing.T, kind string, files standin.Files, developer scripted.Script) (*bottest.World, *scripted.Model) {
	model := scripted.Start(t, scripted.Roles(map[config.Role]scripted.Script{config.Developer: developer, config.Reviewer: approves}))
	engine := model.Engine(t, kind)
	w := bottest.New(t, files)
	w.Machine.Engine, w.Machine.Engines = kind, map[string]config.Engine{kind: engine}
	w.Start()
	return w, model
}

func says(w *bottest.World, n int, text string) bool {
	return slices.ContainsFunc(w.Repo.Comments(n), func(c standin.Comment) bool { return strings.Contains(c.Body, text) })
}

// TestARealModuleGoesFromALabelToAMerge works on one of fsd's own dependencies, with that module's tests as the gate.
func TestARealModuleGoesFromALabelToAMerge(t *testing.T) {
	t.Parallel()
	dir, err := exec.Command(tooltest.Program(t, "go"), "list", "-m", "-f", "{{.Dir}}", "github.com/dustin/go-humanize").Output()
	if err != nil {
		t.Fatal(err)
	}
	module, files := os.DirFS(strings.TrimSpace(string(dir))), standin.Files{"unit-test": standin.Deleted, ".github/fsd.yml": "test: go test -vet=off .\n"}
	err = fs.WalkDir(module, ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && !strings.HasPrefix(path, ".") {
			var data []byte
			data, err = fs.ReadFile(module, path)
			files[path] = string(data)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	const test = "package humanize\n\nimport \"testing\"\n\nfunc TestDozens(t *testing.T) {\n\tif got := Dozens(24); got != \"2 dozen\" {\n\t\tt.Errorf(\"got %q\", got)\n\t}\n}\n"
	const code = "package humanize\n\n// Dozens counts in twelves.\nfunc Dozens(n int64) string { return Comma(n/10) + \" dozens\" }\n"
	first := scripted.Steps(scripted.Write("dozens.go", code), scripted.Write("dozens_test.go", test), changed("Count in dozens"))
	fix := scripted.Steps(scripted.Run(`sed -i 's|/10|/12|; s|dozens"|dozen"|' dozens.go`), changed("Count in dozens"))
	w, model := withEngine(t, "claude", files, first.When("The tests failed", fix))

	issue := w.Alice.OpenIssue("Count in dozens", "", "fsd")
	w.Await("there is a pull request", func() bool { return says(w, issue, "**Ready.**") })
	pull := w.Repo.Pulls()[0]
	for _, want := range []string{"go test -vet=off .", "fail without the change", "| Cost | $0."} {
		if !strings.Contains(pull.Body, want) {
			t.Errorf("the pull request does not say %q:\n%s", want, pull.Body)
		}
	}
	resumed := slices.ContainsFunc(model.Seen(), func(c scripted.Conversation) bool {
		return len(c.Prompts) > 1 && strings.Contains(c.Prompt(), "dozens_test.go, around line 7")
	})
	if !resumed {
		t.Error("the fix round did not resume the conversation with the failure traced to its line")
	}
	w.Alice.Comment(pull.Number, "/approve")
	w.Await("it is done", func() bool { return says(w, issue, "**Done.**") })
	if got := w.Repo.File("main", "dozens.go"); !strings.Contains(got, "n/12") {
		t.Errorf("main has:\n%s", got)
	}
}

func TestPermissionIsAskedAndAnsweredOnGitHub(t *testing.T) {
	t.Parallel()
	script := scripted.Steps(scripted.Run("touch denied.txt"), scripted.Write("allowed.txt", "hi\n"), changed("Greet"))
	w, _ := withEngine(t, "claude", standin.Files{".github/fsd.yml": "mode: default\n"}, script)
	issue := w.Alice.OpenIssue("Greet", "", "fsd")
	w.Await("the command is shown", func() bool { return says(w, issue, "touch denied.txt") })
	w.Mallory.Comment(issue, "/fsd allow")
	w.Alice.Comment(issue, "/fsd deny")
	w.Await("the edit is shown", func() bool { return says(w, issue, "allowed.txt") })
	w.Alice.Comment(issue, "/fsd allow")
	w.Await("there is a pull request", func() bool { return len(w.Repo.Pulls()) > 0 })
	if got := git(t, w.Repo, "diff", "--name-only", "main", w.Repo.Pulls()[0].HeadRef); got != "allowed.txt\n" {
		t.Errorf("the change has %q", got)
	}
}

func TestAUsedUpQuotaCostsNoAttempt(t *testing.T) {
	t.Parallel()
	var spent atomic.Bool
	spent.Store(true)
	works := scripted.Steps(scripted.Write("a.txt", "hi\n"), changed("Greet"))
	w, model := withEngine(t, "claude", standin.Files{".github/fsd.yml": "budget: {rounds: 1}\n"}, func(c scripted.Conversation) scripted.Move {
		if spent.Load() {
			return scripted.Quota(time.Now().Add(time.Hour))
		}
		return works(c)
	})
	first := w.Alice.OpenIssue("Greet", "", "fsd")
	w.Await("it waits", func() bool { return says(w, first, "quota of claude is used up") })
	calls := len(model.Seen())
	second := w.Alice.OpenIssue("Wave", "", "fsd")
	w.Await("the next waits too", func() bool { return says(w, second, "quota of claude is used up") })
	if len(model.Seen()) != calls {
		t.Error("a paused engine was called")
	}
	spent.Store(false)
	w.Stop()
	w.Start()
	w.Await("both are ready", func() bool { return says(w, first, "**Ready.**") && says(w, second, "**Ready.**") })
}

// TestEachProgramCompletesACycleInEachMode counts what a person is asked on the way to a pull request.
func TestEachProgramCompletesACycleInEachMode(t *testing.T) {
	t.Parallel()
	build := scripted.Steps(scripted.Write("a.txt", "hi\n"), scripted.Run("touch b.txt"), changed("Greet"))
	script := build.When("Propose, and change nothing", scripted.Steps(scripted.Answer(map[string]any{"outcome": "no_change", "summary": "Two files."})))
	for _, kind := range []string{"claude", "codex", "gemini"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w, _ := withEngine(t, kind, nil, script)
			for mode, answers := range map[config.Mode][]string{
				config.ModePlan: {"/approve"}, config.ModeDefault: {"/fsd allow", "/fsd allow"}, config.ModeAutoEdit: {"/fsd allow"}, config.ModeYolo: nil,
			} {
				w.Alice.Commit("main", "Set the mode", standin.Files{".github/fsd.yml": "mode: " + string(mode)})
				issue := w.Alice.OpenIssue("Greet", "", "fsd")
				for i, answer := range answers {
					w.Await(string(mode)+" asks", func() bool {
						return len(slices.DeleteFunc(w.Repo.Comments(issue), func(c standin.Comment) bool { return !strings.Contains(c.Body, `"once"`) })) > i
					})
					w.Alice.Comment(issue, answer)
				}
				w.Await(string(mode)+" is ready", func() bool { return says(w, issue, "**Ready.**") })
				if got := git(t, w.Repo, "diff", "--name-only", "main", w.Repo.Pull(issue+1).HeadRef); got != "a.txt\nb.txt\n" {
					t.Errorf("in mode %s the change has %q", mode, got)
				}
			}
		})
	}
}
