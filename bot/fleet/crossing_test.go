package fleet

import (
	"strings"
	"testing"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/config"
	"fsd/loop"
	"fsd/loop/agent/scripted"
	"fsd/loop/store/storetest"
)

// split makes the world's node one that only talks to GitHub, on PostgreSQL, and starts it.
func (w *world) split() {
	w.Machine.DatabaseURL, w.NoSteps = storetest.Postgres(w.tb), true
	w.Start()
}

// worker returns a node like the world's, with a disk of its own, that only runs steps. It has not started.
func (w *world) worker() *bottest.Node {
	n := w.AddNode(w.tb)
	disk := n.Machine.StateDir
	n.Machine, n.NoLooks = w.Machine, true
	n.Machine.StateDir = disk
	return n
}

func TestCommitsTranscriptsRequestsAndBudgetsCrossMachines(t *testing.T) {
	w := newWorld(t, standin.Files{".github/fsd.yml": "mode: default\n"})
	model := scripted.Start(t, scripted.Roles(map[config.Role]scripted.Script{
		config.Developer: scripted.Steps(scripted.Write("a.txt", "hello\n"), scripted.Answer(`{"outcome":"changed","summary":"Greets."}`)),
		config.Reviewer:  scripted.Steps(scripted.Answer(`{"verdict":"approve","summary":"Fine."}`)),
	}))
	engine := model.Engine(t, "api")
	engine.Price.Input = 1000 // a dollar a reply
	w.Machine.Engine, w.Machine.Engines = "api", map[string]config.Engine{"api": engine}
	w.split()
	first := w.worker()
	first.Start()

	issue := w.Alice.OpenIssue("Greet", "", "fsd")
	w.awaitSaid(w.Repo, issue, "a.txt")
	w.Alice.Comment(issue, "/fsd allow")
	w.awaitSaid(w.Repo, issue, ready)
	equal(t, "the file that the other machine pushed", w.Repo.File(bottest.PullOf(w.Repo, issue).HeadRef, "a.txt"), "hello\n")
	equal(t, "the transcript has the task", strings.Contains(w.Prompts(issue), "Greet"), true)

	first.Stop()
	second, replies := w.worker(), len(model.Seen())
	second.Machine.Budget.Day = 2
	second.Start()
	w.awaitSaid(w.Repo, w.Alice.OpenIssue("Wave", "", "fsd"), "budget of "+loop.Dollars(2)+" is spent")
	equal(t, "replies from the model", len(model.Seen()), replies)
}

func TestTheWriteAllowanceCrossesMachines(t *testing.T) {
	w := newWorld(t, standin.Files{".github/fsd.yml": "", "PLAN.md": boxes(25)})
	url := storetest.Postgres(t)
	for _, n := range []*bottest.Node{w.Node, w.AddNode(t)} {
		n.Machine.DatabaseURL, n.Machine.GitHub.WritesPerHour = url, 20
		n.Start()
		n.Settle()
		n.Stop()
		equal(t, "issues, which may have three quarters of it", len(w.Repo.Issues()), 15)
	}
}

// A parent's commits are gone from GitHub's branches when it is squashed and its
// branch deleted, but a new machine can still build on the work that stands on them.
func TestAStackCrossesMachines(t *testing.T) {
	w := newWorld(t, standin.Files{
		".github/fsd.yml": "", ".agent/planner": `result '{"after":{"2":[1]}}'`,
		".agent/reviewer": `[ "$FSD_TASK" = "Task 1" ] || await go; result '{"verdict":"approve"}'`,
		"PLAN.md":         boxes(2),
	})
	w.Repo.Configure(func(s *standin.Settings) { s.DeleteOnMerge = true })
	w.split()
	first := w.worker()
	first.Start()
	w.Settle()
	w.Alice.Comment(3, "/fsd run")
	awaitReview(t, w.Store, w.Repo, 2)
	first.Stop()
	w.Alice.Merge(bottest.PullOf(w.Repo, 1).Number, "squash")
	w.awaitSaid(w.Repo, 1, done)
	equal(t, "branches", strings.Join(w.Repo.Branches(), " "), "main")
	w.Signal("go")
	w.worker().Start()
	w.approve(w.Repo, 2)
	equal(t, "the child's file", w.Repo.File("main", "src/task-2.txt"), "Task 2\n")
	developedOnce(t, w.Store, w.Repo, 2)
}
