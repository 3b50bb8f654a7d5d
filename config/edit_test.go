package config

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestSet(t *testing.T) {
	for _, c := range []struct {
		src, path string
		value     any
		want      string
	}{
		{"", "github.app_id", int64(7), "github:\n  app_id: 7\n"},
		{"# Mine.\n", "budget.silence", time.Minute, "# Mine.\nbudget:\n  silence: 1m0s\n"},
		{"# Top.\nparallel: 2 # Why.\nmode: plan\n", "parallel", 3, "# Top.\nparallel: 3 # Why.\nmode: plan\n"},
		{"sandbox: none # Why.\n", "sandbox.registries", false, "sandbox:\n  kind: none # Why.\n  registries: false\n"},
		{"", "mcp.db", MCPServer{Command: "db", Args: []string{"-v"}}, "mcp:\n  db:\n    command: db\n    args:\n      - -v\n"},
		{"# Top.\nbudget: {task: 1}\nmode: plan\n", "budget.task", nil, "# Top.\nmode: plan\n"},
		{"paralllel: 2\nmode: plan\n", "paralllel", nil, "mode: plan\n"},
		{"", "budget.task", nil, ""},
	} {
		file := scratch(t, c.src)
		err := Set(file, c.path, c.value)
		if got, _ := os.ReadFile(file); err != nil || string(got) != c.want {
			t.Errorf("setting %s in %q gave %q, %v; want %q", c.path, c.src, got, err, c.want)
		}
	}
}

func TestSetTextStaysText(t *testing.T) {
	file := scratch(t, "")
	for _, secret := range []string{"null", "a: b\nsandbox: none", "! x", "&y", "# z", " 007 "} {
		if err := Set(file, "github.webhook_secret", secret); err != nil {
			t.Fatal(err)
		}
		if got := mustLoad(t, Flags{}).GitHub.WebhookSecret; got != secret {
			t.Errorf("%q came back as %q", secret, got)
		}
	}
}

func TestSetWritesNoMistake(t *testing.T) {
	const src = "parallel: 2\n"
	file := scratch(t, src)
	for path, words := range map[string]string{"parallel": "whole number", "paralllel": "did you mean", "engine": "not an engine", "parallel.x": "not a setting"} {
		wantMistake(t, path, Set(file, path, "many"), 0, words)
	}
	if got, _ := os.ReadFile(file); string(got) != src {
		t.Errorf("the file became %q", got)
	}
}

func TestEditsAtOnceAreAllKeptInAPrivateFile(t *testing.T) {
	file := scratch(t, "") + ".d/config.yml"
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			if err := Set(file, fmt.Sprintf("mcp.s%d.command", i), "serve"); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if err := Set(file, "mcp.s0", nil); err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(file)
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 || strings.Count(string(got), "serve") != 7 {
		t.Errorf("got %v, %v:\n%s", info, err, got)
	}
}
