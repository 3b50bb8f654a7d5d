package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func mustRepo(t *testing.T, m Machine, src string) Repo {
	t.Helper()
	r, err := m.ForRepo("Acme/Shop", []byte(src))
	if err != nil {
		t.Fatalf("%q: %v", src, err)
	}
	return r
}

var forms = map[string]func(r *Repo){
	"":                      func(*Repo) {},
	"# Nothing.\n---\n":     func(*Repo) {},
	"test:\nbudget:\n":      func(*Repo) {},
	"test: go test ./...\n": func(r *Repo) { r.Test.Commands = []Command{{Run: "go test ./..."}} },
	"test:\n  - make\n  - run: '! lint'\n    paths: web/**\n": func(r *Repo) {
		r.Test.Commands = []Command{{Run: "make"}, {Run: "! lint", Paths: []string{"web/**"}}}
	},
	"test: ci":                                                  func(r *Repo) { r.Test.CI = true },
	"plans: ./api\\PLAN.md\nsetup: npm ci":                      func(r *Repo) { r.Plans, r.Setup = []string{"api/PLAN.md"}, []string{"npm ci"} },
	"schedule: off\nmerge: Auto":                                func(r *Repo) { r.Schedule, r.Merge = "off", "auto" },
	"schedule: 3:30\ntimezone: Asia/Tokyo":                      func(r *Repo) { r.Schedule, r.Timezone = "30 3 * * *", "Asia/Tokyo" },
	"budget: 5":                                                 func(r *Repo) { r.Budget.Task = 5 },
	"budget: {task: $2.50, day_tokens: 5M}":                     func(r *Repo) { r.Budget.Task, r.Budget.DayTokens = 2.5, 5e6 },
	"budget:\n  task_tokens: 1,500\n  call_timeout: 20 minutes": func(r *Repo) { r.Budget.TaskTokens, r.Budget.CallTimeout = 1500, 20*time.Minute },
	"env: {PORT: 08080, GOPROXY: off}":                          func(r *Repo) { r.Env = map[string]string{"PORT": "08080", "GOPROXY": "off"} },
	"roles: {reviewer: &r {engine: codex}, tester: *r}": func(r *Repo) {
		r.Roles = map[Role]Choice{Reviewer: {Engine: "codex"}, Tester: {Engine: "codex"}}
	},
}

func TestFormsThatPeopleType(t *testing.T) {
	for src, change := range forms {
		want := Repo{Schedule: "0 2 * * *", Timezone: "UTC", Parallel: 4, Merge: "approve", Listen: "all", Budget: Default().Budget}
		change(&want)
		for _, saved := range []string{src, "\ufeff" + strings.ReplaceAll(src, "\n", "\r\n"), strings.ReplaceAll(src, " ", "\u00a0")} {
			if got := mustRepo(t, Default(), saved); !reflect.DeepEqual(got, want) {
				t.Errorf("%q:\ngot  %+v\nwant %+v", saved, got, want)
			}
		}
	}
}

var mistakes = []struct {
	src   string
	line  int
	words string
}{
	{"test: a\nshedule: off", 2, `did you mean "schedule"?`},
	{"budget:\nrounds: 2", 2, `indent it under "budget"`},
	{"sandbox: none", 1, "only the machine's owner"},
	{"budget:\n\ttask: 1", 2, "tab"},
	{"test: a\nmerge: auto\ntest: b", 3, "set twice, here and on line 1"},
	{"parallel: 1.5", 1, "whole number"},
	{"parallel: 0", 1, "above 0"},
	{"parallel: [1]", 1, "single value"},
	{"parallel:2", 1, "space after each colon"},
	{"budget: 0", 1, "above 0"},
	{"budget: {day: .nan}", 1, "dollars"},
	{"budget:\n  task: 1,50", 2, "dollars"},
	{"budget:\n  silence: 10", 2, "its unit"},
	{"merge: always", 1, "approve, auto"},
	{"schedule: 0 2 * *", 1, "cron line"},
	{"schedule: 0 2 30 2 *", 1, "never comes"},
	{"schedule: TZ=UTC", 1, "timezone"},
	{"merge: auto\nschedule: */5 * * * *", 2, "quote"},
	{"timezone: Berlin", 1, "Europe/Berlin"},
	{"plans:\n  - PLAN.md\n  - a/../../PLAN.md", 3, "inside the repository"},
	{"plans: /etc/PLAN.md", 1, "inside the repository"},
	{"skills: ../x", 1, "a name"},
	{"roles:\n  reviwer: codex", 2, `did you mean "reviewer"?`},
	{"roles:\n  reviewer:\n    engine: ./run", 3, "not an engine"},
	{"roles: {reviewer: {model: --yolo}}", 1, "not a model"},
	{"env:\n  https_proxy: x", 2, "reconfigure"},
	{"env: {ANTHROPIC_BASE_URL: x}", 1, "reconfigure"},
	{"test: [ci, make]", 1, `"ci" alone`},
	{"test: none", 1, "must be a command"},
	{"test: ! grep -r TODO .", 1, `"!"`},
	{"test:\n  - paths: a", 2, `needs "run"`},
	{"test:\n  - echo a: b", 2, "in quotes"},
	{"test: 'make\nmerge: auto\n", 1, "not valid YAML"},
	{"test: a\n---\ntest: b", 2, "second document"},
	{strings.Repeat("#", maxBytes+1), 0, "256 KB"},
}

func TestMistakesNameTheirLineAndGiveNoSettings(t *testing.T) {
	for _, c := range mistakes {
		r, err := Default().ForRepo("acme/shop", []byte(c.src))
		wantMistake(t, fmt.Sprintf("%.80s", c.src), err, c.line, c.words)
		if !reflect.DeepEqual(r, Repo{}) {
			t.Errorf("%.80q gave %+v", c.src, r)
		}
	}
}

func TestARepositoryTightensButNeverLoosens(t *testing.T) {
	m := Default()
	m.Sandbox.Kind = "none"
	r := mustRepo(t, m, "parallel: 9\nmode: yolo\nbudget: {task: 99, day: 99, task_tokens: 99M, day_tokens: 999M, rounds: 9, pulls: 99, call_timeout: 9h, silence: 9h, test_timeout: 9h}")
	if r.Budget != m.Budget || r.Parallel != m.Parallel || r.Mode != ModeDefault || len(r.Notes) != 11 {
		t.Errorf("got %+v", r)
	}
	if r := mustRepo(t, m, "parallel: 1\nmode: plan\nbudget: {rounds: 2}"); r.Parallel != 1 || r.Mode != ModePlan || r.Budget.Rounds != 2 || r.Notes != nil {
		t.Errorf("got %+v", r)
	}
}

func TestTheOwnersRules(t *testing.T) {
	scratch(t, `allow: [acme/*, solo/tool]
skills: go
roles: {reviewer: {engine: claude, model: big, effort: high}}
repos:
  - match: acme/*
    image: acme
    defaults: {test: make, schedule: off, budget: {task: 20}, skills: [house]}
    overrides: {merge: approve}
  - {match: other/*, overrides: {parallel: 1}}
`)
	m := mustLoad(t, Flags{})
	r := mustRepo(t, m, "test: ci\nmerge: auto\nbudget: 15\nskills: [go, web]\nroles: {reviewer: codex}")
	got := fmt.Sprintln(r.Image, r.Test, r.Schedule, r.Budget.Task, r.Merge, r.Parallel, r.Skills, r.Roles)
	if want := "acme {[] true} off 15 approve 4 [go house web] map[reviewer:{codex  high}]\n"; got != want || m.Roles[Reviewer].Model != "big" {
		t.Errorf("got  %swant %s", got, want)
	}
	if !m.Allows("ACME/x") || !m.Allows("solo/tool") || m.Allows("acme2/x") || !Default().Allows("any/one") {
		t.Error("the allow-list is misread")
	}
}

func TestApplies(t *testing.T) {
	for pattern, want := range map[string]bool{"web/**": true, "web": true, "./web/": true, "*.ts": true, "**/*.{go,ts}": true, ".": true, "web/*.ts": false, "we": false, "src": false} {
		if got := (Command{Paths: []string{pattern}}).Applies([]string{"README.md", "web/src/a.ts"}); got != want {
			t.Errorf("%q: got %v", pattern, got)
		}
	}
	if !(Command{}).Applies(nil) {
		t.Error("a command without paths must always run")
	}
}

func FuzzSettings(f *testing.F) {
	for src := range forms {
		f.Add(src)
	}
	for _, c := range mistakes[:len(mistakes)-1] {
		f.Add(c.src)
	}
	f.Fuzz(func(t *testing.T, src string) {
		m := Default()
		m.Mode = ModeAutoEdit
		_, machineErr := parseMachine("config.yml", []byte(src))
		r, err := m.ForRepo("acme/shop", []byte(src))
		for _, err := range []error{machineErr, err} {
			if _, ok := errors.AsType[*Error](err); err != nil && !ok {
				t.Fatalf("%v is a %T", err, err)
			}
		}
		if err != nil {
			return
		}
		if r.Parallel < 1 || r.Parallel > m.Parallel || r.Budget.Task <= 0 || r.Budget.Task > m.Budget.Task || !slices.Contains(modes[:3], r.Mode) {
			t.Fatalf("loosened: %+v", r)
		}
		var again Repo
		if text, err := json.Marshal(r); err != nil || json.Unmarshal(text, &again) != nil || !reflect.DeepEqual(r, again) {
			t.Fatalf("JSON turns %+v into %+v (%v)", r, again, err)
		}
	})
}
