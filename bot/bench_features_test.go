package bot_test

import (
	"fmt"
	"slices"
	"testing"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
)

// BenchmarkComments times a comment until its answer, with agents that take no time.
func BenchmarkComments(b *testing.B) {
	for _, s := range settings {
		b.Run(s.name, func(b *testing.B) {
			w, all := s.start(b), waits{}
			w.Alice.Commit("main", "Add an interviewer", standin.Files{".agent/interviewer": `result '{"questions":[{"persona":"DBA","question":"What is stored?"}]}'`})
			w.Alice.OpenIssue("Greet", "", "fsd")
			w.Settle()
			pull := slices.MinFunc(w.Repo.Pulls(), func(a, b standin.Pull) int { return a.Number - b.Number }).Number
			answered := func(name string, n int, comment string) {
				before := len(w.Repo.Comments(n))
				all.time(w, name, func() { w.Alice.Comment(n, comment) }, func() bool { return len(w.Repo.Comments(n)) > before+1 })
			}
			for i := 0; b.Loop(); i++ {
				answered("status", pull, "/fsd status")
				answered("correction", pull, fmt.Sprintf("do: echo %d > src/again.txt", i))
				answered("interview", w.Alice.OpenIssue(fmt.Sprint("Idea ", i), "A notebook."), "/fsd interview")
			}
			all.report(b)
		})
	}
}

// BenchmarkPlan times a push that adds three chained tasks to a plan until their issues are filed,
// a cycle over them until the stack is ready, and its approval until all three are done.
func BenchmarkPlan(b *testing.B) {
	for _, tasks := range []int{100, 9000} {
		b.Run(fmt.Sprint(tasks, "-tasks"), func(b *testing.B) {
			files := planOf(tasks)
			files["PLAN.md"], files[".agent/planner"] = "@STOP\n\n"+files["PLAN.md"], `result '{"after":{"2":[1],"3":[2]}}'`
			w, all := bottest.Unchecked(b, files), waits{}
			fileAll(w)
			for i := 0; b.Loop(); i++ {
				last := w.Alice.OpenIssue("Notes", "")
				more := fmt.Sprintf("- [ ] Dig hole %d\n- [ ] Plant tree %[1]d\n- [ ] Pick apple %[1]d\n\n", i)
				all.time(w, "filed", func() {
					w.Alice.Commit("main", "Plan more", standin.Files{"PLAN.md": more + w.Repo.File("main", "PLAN.md")})
				}, func() bool { return w.Repo.Issue(last+3).Number != 0 })
				all.time(w, "stacked", func() { w.Alice.Comment(last, "/fsd run") }, func() bool { return says(w, last+3, "**Ready.**") })
				all.time(w, "landed", func() { w.Alice.Comment(last+6, "/approve stack") }, func() bool { return says(w, last+3, "**Done.**") })
			}
			all.report(b)
		})
	}
}
