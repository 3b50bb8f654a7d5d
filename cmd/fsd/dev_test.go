package main

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"fsd/loop"
	"fsd/loop/agent/scripted"
	"fsd/loop/store"
)

// planned returns a new repository with a plan of one task, and its user's environment.
func planned(t *testing.T, settings []byte) (dir string, env []string) {
	t.Parallel()
	dir, env = t.TempDir(), newcomer(t)
	err := cmp.Or(
		exec.Command("git", "init", "-q", "-b", "main", dir).Run(),
		os.WriteFile(filepath.Join(dir, "PLAN.md"), []byte("- [ ] Greet\n"), 0o644),
		os.WriteFile(filepath.Join(homeOf(env), "config.yml"), settings, 0o600),
	)
	if err != nil {
		t.Fatal(err)
	}
	return dir, env
}

func homeOf(env []string) string { return strings.TrimPrefix(env[0], "HOME=") }

func TestDevAsksInTheTerminal(t *testing.T) {
	model := scripted.Start(t, func(c scripted.Conversation) scripted.Move {
		if strings.Contains(c.Body, "You are the reviewer") {
			return scripted.Answer(`{"verdict":"approve"}`)
		}
		return c.Play(scripted.Run("echo denied >denied.txt"), scripted.Write("AGENTS.md", "Say hello.\n"), scripted.Answer(`{"outcome":"changed"}`))
	})
	dir, env := planned(t, model.Settings(t, "api"))
	v := startVisit(t, dir, env, "dev", "--mode", "default")
	v.at("echo denied", "")
	v.at("Allow it?", "what?\r")
	v.at("Allow it?", "n\r")
	v.at("Say hello.", "")
	v.at("Allow it?", "y\r")
	v.at("it changes `AGENTS.md`", "")
	v.at("or type a correction: ", "y\r")
	v.exits(0)
	if files, _ := filepath.Glob(filepath.Join(dir, "[a-zA-Z]*")); len(files) != 2 || filepath.Base(files[0]) != "AGENTS.md" {
		t.Errorf("the work tree holds %q", files)
	}
}

func TestARunIsWatchedFromOtherTerminalsAndInterrupted(t *testing.T) {
	dir, env := planned(t, []byte("sandbox: {registries: false}\n"))
	logs := startVisit(t, dir, env, "logs", "-f")
	v := startVisit(t, dir, append(env, "NO_COLOR=1"), "dev", "--agent-cmd", "trap '' INT TERM; echo thinking hard; sleep 600")
	v.at("developing Greet", "")
	v.at("thinking hard", "")
	v.at("0 of 1 done", "")
	logs.at("thinking hard", "\x03")
	logs.exits(exitInterrupted)

	status := startVisit(t, dir, env, "status")
	status.at(": running, 0 of 1 done", "")
	status.exits(0)
	second := startVisit(t, dir, env, "dev", "--agent-cmd", "true")
	second.at("already running", "")
	second.exits(exitFailure)

	v.at("", "\x03")
	v.exits(exitInterrupted)
	if strings.Contains(v.screen, "\x1b[36m") {
		t.Error("there is colour despite NO_COLOR")
	}
}

func TestStatusShowsTheBotsProjects(t *testing.T) {
	dir, env := planned(t, nil)
	db, err := store.Open(t.Context(), filepath.Join(homeOf(env), "fsd.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	card := store.Card{Project: "7", Task: "12", Title: "Wave", Stage: loop.StageDone, Reason: "merged", ApprovedBy: "alice", Spend: store.Spend{Cost: 1.25}}
	said := store.Card{Project: "7", Task: "13", Title: "Bow", Stage: loop.StageDone, Reason: "merged, as approved by bob", ApprovedBy: "bob", Position: 1}
	if err := cmp.Or(db.PutProject(t.Context(), store.Project{ID: "7", Name: "acme/shop"}), db.PutCards(t.Context(), card, said)); err != nil {
		t.Fatal(err)
	}
	v := startVisit(t, dir, env, "status")
	v.at("acme/shop: idle, 2 of 2 done", "")
	v.at("done  Wave  $1.25  merged; approved by alice", "")
	v.at("merged, as approved by bob\r\n", "")
	v.exits(0)
}
