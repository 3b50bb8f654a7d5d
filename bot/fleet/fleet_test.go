package fleet

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/loop"
	"fsd/loop/store"
	"fsd/loop/store/storetest"
)

// TestThreeMachinesLoseAndDoubleNothing has one night's schedule start six tasks
// in each of ten repositories. The first and the fourth of each wait for a
// signal, so that a machine is sure to be in a call when it is killed or frozen.
func TestThreeMachinesLoseAndDoubleNothing(t *testing.T) {
	plan := boxes(6)
	for _, n := range []string{"1", "4"} {
		plan = strings.Replace(plan, n+"\n", fmt.Sprintf("%s\n  - do: await go-%[1]s; echo Task %[1]s > src/task-%[1]s.txt\n", n), 1)
	}
	files := standin.Files{".github/fsd.yml": "parallel: 3\n", "PLAN.md": plan}
	w := newWorld(t, files)
	repos, url := w.repos(10, files), storetest.Postgres(t)
	fleet := settings{"database_url": url, "lease": "4s"}
	killed, frozen, _ := w.serve(fleet), w.serve(fleet), w.serve(fleet)
	db := w.watch(url)
	for _, repo := range repos {
		w.Await("the plan is filed", func() bool { return len(repo.Issues()) == 7 })
	}
	// All at once, or the fourth tasks of some could take the slots that the first tasks of others need.
	for _, repo := range repos {
		bottest.Reschedule(t, db, idOf(repo), time.Now())
		check(t, db.Poke(t.Context(), loop.LookAt(idOf(repo))))
	}

	// Alice approves what is ready all along, but for each last task until the frozen machine is back.
	approved, wanted := map[string]bool{}, 5
	until := func(what string, reached func(*standin.Repo) bool, enough int) {
		t.Helper()
		bottest.Poll(t, what, func() bool {
			for _, repo := range repos {
				for issue := 1; issue <= wanted; issue++ {
					if key := fmt.Sprint(repo.ID, "#", issue); !approved[key] && said(repo, issue, ready) > 0 {
						approved[key] = repo.As("alice").Comment(bottest.PullOf(repo, issue).Number, "/approve") != 0
					}
				}
			}
			return count(repos, reached) >= enough
		})
	}
	called := func(issue int) func(*standin.Repo) bool {
		seen := map[*standin.Repo]bool{}
		return func(repo *standin.Repo) bool {
			seen[repo] = seen[repo] || calls(t, db, steps(t, db, repo, issue, loop.KindDevelop)...) > 0
			return seen[repo]
		}
	}
	until("more first tasks run than two machines have slots", called(1), 9)
	killed.end(syscall.SIGKILL)
	w.Signal("go-1")
	until("more fourth tasks run than one machine has slots", called(4), 5)
	frozen.signal(syscall.SIGSTOP)
	w.Signal("go-4")
	until("the last machine has finished them", func(repo *standin.Repo) bool { return said(repo, 4, done) > 0 }, 10)
	frozen.signal(syscall.SIGCONT)
	wanted = 6
	until("all is done", func(repo *standin.Repo) bool {
		return strings.Contains(repo.Issue(7).Body, "6 of 6 tasks done") && said(repo, 7, "The cycle took up") > 0 && len(repo.Branches()) == 1 &&
			!strings.Contains(repo.File("main", "PLAN.md"), "[ ]")
	}, 10)
	bottest.Poll(t, "the fleet rests", func() bool { idle, _ := db.Idle(t.Context()); return idle })

	again := map[int]int{}
	for _, repo := range repos {
		checkFinished(t, db, repo, again)
		equal(t, "calls to the planner", storetest.CountSteps(t, url, idOf(repo), loop.KindConsult), 1)
	}
	t.Log("calls that were made again, by task:", again)
	if again[1] == 0 || again[4] == 0 || again[1]+again[2]+again[3]+again[4]+again[5]+again[6] > 8 {
		t.Error("want some again for each lost machine, and no more than their eight slots held")
	}
}

// checkFinished checks that each of six tasks was done once, and counts the calls that had to be made again.
func checkFinished(t *testing.T, db *store.Store, repo *standin.Repo, again map[int]int) {
	name := repo.Name()
	equal(t, name+": open issues", count(repo.Issues(), func(is standin.Issue) bool { return is.Open }), 1)
	equal(t, name+": issues", len(repo.Issues()), 7)
	equal(t, name+": pull requests", len(repo.Pulls()), 6)
	equal(t, name+": cycles", said(repo, 7, "The cycle took up"), 1)
	log := repo.Log("main")
	for issue := 1; issue <= 6; issue++ {
		task, pull := fmt.Sprint(name, "#", issue), bottest.PullOf(repo, issue)
		equal(t, task+": its file", repo.File("main", fmt.Sprintf("src/task-%d.txt", issue)), fmt.Sprintf("Task %d\n", issue))
		equal(t, task+": commits", count(log, func(c standin.Commit) bool { return strings.HasPrefix(c.Message, fmt.Sprint("Task ", issue)) }), 1)
		equal(t, task+": comments", len(repo.Comments(issue)), 1)
		equal(t, task+": comments on its pull request", len(repo.Comments(pull.Number)), 1)
		equal(t, task+": reviews", len(repo.Reviews(pull.Number)), 1)
		for _, kind := range []string{loop.KindDevelop, loop.KindReview} {
			all := steps(t, db, repo, issue, kind)
			equal(t, task+": steps to "+kind, len(all), 1)
			again[issue] += calls(t, db, all...) - 1
		}
	}
}

// TestALateDuplicateIsClosed freezes a machine whose request to file an issue is
// on its way, and lets that arrive after another machine has filed the same.
func TestALateDuplicateIsClosed(t *testing.T) {
	w := newWorld(t, standin.Files{".github/fsd.yml": "", "PLAN.md": boxes(3)})
	var first atomic.Bool
	sent, arrives := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrives) })
	defer arrive()
	w.Hub.Before(func(r standin.Request) standin.Fault {
		if r.Route == "POST /repos/{owner}/{repo}/issues" && !first.Swap(true) {
			close(sent)
			<-arrives
		}
		return standin.Fault{}
	})
	fleet := settings{"database_url": storetest.Postgres(t), "lease": "2s"}
	frozen := w.serve(fleet)
	<-sent
	frozen.signal(syscall.SIGSTOP)
	w.serve(fleet)
	w.Await("the other has filed the plan", func() bool { return len(w.Repo.Issues()) == 4 })
	arrive()
	w.Await("there is a duplicate", func() bool { return len(w.Repo.Issues()) == 5 })
	frozen.signal(syscall.SIGCONT)
	w.Await("it is closed", func() bool { return !w.Repo.Issue(5).Open })

	w.Alice.Label(1, "fsd")
	w.approve(w.Repo, 1)
	equal(t, "the duplicate", w.Repo.Issue(5).Title+" "+w.Repo.Issue(5).StateReason, "Task 1 not_planned")
	equal(t, "issues, though the machine that woke had more to file", len(w.Repo.Issues()), 5)
}

// BenchmarkFleet times six tasks from their labels to their pull requests, with
// two slots a machine and an agent that takes three seconds a call.
func BenchmarkFleet(b *testing.B) {
	var alone time.Duration
	for _, machines := range []int{1, 3} {
		b.Run(fmt.Sprint("machines=", machines), func(b *testing.B) {
			files := standin.Files{".agent/reviewer": `sleep 3; result '{"verdict":"approve"}'`}
			w := newWorld(b, files)
			repos, fleet := w.repos(6, files), settings{"database_url": storetest.Postgres(b), "parallel": 2}
			for range machines {
				w.serve(fleet)
			}
			db := w.watch(fleet["database_url"].(string))
			bottest.Poll(b, "the fleet rests", func() bool {
				projects, _ := db.Projects(b.Context())
				idle, _ := db.Idle(b.Context())
				return idle && len(projects) == len(repos)
			})
			for b.Loop() {
				issues := map[*standin.Repo]int{}
				for _, repo := range repos {
					issues[repo] = repo.As("alice").OpenIssue("Greet", "do: sleep 3; echo hello > src/a.txt", "fsd")
				}
				for repo, issue := range issues {
					w.awaitSaid(repo, issue, ready)
				}
			}
			if each := b.Elapsed() / time.Duration(b.N); machines == 1 {
				alone = each
			} else if alone != 0 {
				b.ReportMetric(float64(alone)/float64(each), "speed-up")
			}
		})
	}
}
