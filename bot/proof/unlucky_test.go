package proof

import (
	"net/http"
	"strings"
	"testing"

	"fsd/bot/github/standin"
	"fsd/loop/store"
)

// These are the faults that a review or a simulation found, and that take a misbehaving GitHub to tell.

func TestAPushThatIsTakenBackAtOnceStaysTakenBack(t *testing.T) {
	r := withPull(t, nil)
	first := r.Repo.Pull(2).Head
	r.Alice.Comment(2, "do: echo two > src/two.txt")
	r.Await("the new head is presented", func() bool { return r.says(2, "tested and reviewed") > 0 })
	r.Bob.ForcePush("fsd/1-one", first, "", nil)
	r.rest()
	r.want(r.Repo.Pull(2).Head == first, "the branch is where bob left it")
}

func TestALostReplyAndALaggingListLeaveOneAnswer(t *testing.T) {
	r := withPull(t, nil)
	r.Hub.WebhooksOff()
	r.Alice.Comment(2, "/fsd help")
	isComment := func(q standin.Request) bool { return strings.HasSuffix(q.Path, "/2/comments") }
	r.weather.add(spell{fault: standin.Fault{Status: http.StatusBadGateway}, writes: true, after: true, count: 1, only: isComment})
	r.weather.add(spell{fault: standin.Fault{Stale: true}, count: 1, only: func(q standin.Request) bool { return isComment(q) && r.says(2, "| Command |") == 1 }})
	r.rest()
	r.want(r.says(2, "| Command |") == 1, "the command has one answer")
}

func TestALaggingListOfEventsVouchesForNoNewTitle(t *testing.T) {
	r := started(t, nil)
	r.Hub.WebhooksOff()
	// The events are read, and the look fails before the text is.
	lift := r.reads("/graphql", standin.Fault{Status: http.StatusBadGateway})
	r.Alice.Label(r.Mallory.OpenIssue("One", ""), "fsd")
	r.sweep()
	r.reads("/events", standin.Fault{Stale: true})
	r.Mallory.EditIssue(1, "poison", "")
	lift()
	r.rest()
	r.want(len(r.Steps(1)) == 0 && r.says(1, "without write access") == 1, "the work is refused")
}

func TestACommandWaitsForATaskThatCannotBeRead(t *testing.T) {
	r := withPull(t, standin.Files{".github/fsd.yml": "budget: {pulls: 1}\n"})
	lift := r.reads("/issues/1/comments", standin.Fault{Status: http.StatusUnprocessableEntity})
	r.Alice.Comment(1, "Thanks!")
	r.Alice.Comment(2, "/fsd stop")
	r.Alice.OpenIssue("Two", "", "fsd")
	r.sweep()
	lift()
	r.rest()
	r.want(r.says(1, "alice stopped it") > 0 && r.says(2, "I am not working on this") == 0, "the task is stopped")
	r.want(len(r.Steps(3)) == 0, "its pull request has counted against the cap throughout")
}

func TestAMergeThatAReadHidesIsNotTakenForAnEmptyChange(t *testing.T) {
	r := withPull(t, nil)
	lift := r.reads("/pulls/2", standin.Fault{Stale: true})
	r.Repo.Configure(func(c *standin.Settings) { c.NoAutoClose = true })
	r.Bob.Merge(2, "merge")
	r.sweep()
	lift()
	r.rest()
	r.want(r.says(2, "I changed nothing") == 0 && r.says(1, "**Done.**") == 1, "it is done, with no question asked")
}

func TestAPullRequestThatLagsItsBranchIsWaitedFor(t *testing.T) {
	r := withPull(t, nil)
	lift := r.reads("/pulls/2", standin.Fault{Stale: true})
	r.Alice.Comment(2, "/approve "+r.Bob.Commit("fsd/1-one", "Add more", standin.Files{"src/bob.txt": "mine\n"}))
	r.sweep() // would not return from a bot that asked again and again
	lift()
	r.rest()
	r.want(r.Repo.Pull(2).Merged, "it merges in the end")
}

func TestAnApprovalIsNotRefusedBecauseGitHubFailed(t *testing.T) {
	r := started(t, standin.Files{".github/fsd.yml": "mode: plan\n"})
	r.start("One", "")
	lift := r.reads("/graphql", standin.Fault{Status: http.StatusUnprocessableEntity})
	r.Alice.Comment(1, "/approve")
	r.await(func(db *store.Store) bool { return looks(t, db).Failing > 0 })
	lift()
	r.rest()
	r.want(r.Repo.Pull(2).Open, "the approach is built")
}

func TestAFilingThatIsCutShortKeepsThePlansOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t, storyFiles)
	r.weather.add(spell{fault: standin.Fault{Hangup: true}, writes: true, count: 1, only: func(q standin.Request) bool {
		return strings.Contains(string(q.Body), `"title":"Two"`)
	}})
	r.Start()
	r.rest()
	r.want(r.Repo.Issue(2).Title == "Two" && r.Repo.Issue(3).HasLabel("fsd:plan"), "the overview follows the tasks")
}

func TestADoubledIssueIsClosedAlthoughSomeoneHasCommented(t *testing.T) {
	r := started(t, standin.Files{".github/fsd.yml": "", "PLAN.md": "# Plan\n"})
	r.Hub.WebhooksOff()
	lift := r.reads("/issues", standin.Fault{Stale: true})
	r.weather.add(spell{fault: standin.Fault{Status: http.StatusBadGateway}, writes: true, after: true, count: 1})
	r.Alice.Commit("main", "Plan", standin.Files{"PLAN.md": "- [ ] One\n"})
	r.sweep()
	r.sweep()
	r.want(r.Repo.Issue(2).Title == "One" && r.Repo.Issue(3).Title == "One", "the task has been filed twice")
	r.Bob.Comment(3, "Mind the gap.")
	lift()
	r.rest()
	r.want(!r.Repo.Issue(2).Open && r.Repo.Issue(3).Open, "only the one that people have used is open")
}

func TestAMergeThatALostReplyHidesIsABaseThatHasMoved(t *testing.T) {
	r := started(t, nil)
	r.Hub.WebhooksOff()
	for _, name := range []string{"one", "two"} { // they become #2 and #4, and fail together
		r.start(name, "do: echo CLASH > src/"+name)
	}
	lift := r.reads("/heads/main", standin.Fault{Stale: true})
	r.weather.add(spell{fault: standin.Fault{Status: http.StatusBadGateway}, writes: true, after: true, count: 1, only: func(q standin.Request) bool {
		return strings.HasSuffix(q.Path, "/merge")
	}})
	r.Alice.Comment(2, "/approve")
	r.Alice.Comment(4, "/approve")
	r.sweep()
	lift()
	r.rest()
	r.want(r.Repo.Pull(2).Merged && !r.Repo.Pull(4).Merged, "only the first has merged")
}

func TestAStatusWhoseReplyWasLostIsNotLeftStanding(t *testing.T) {
	r := withPull(t, nil)
	r.weather.add(spell{fault: standin.Fault{Hangup: true}, writes: true, after: true, count: 1, only: func(q standin.Request) bool {
		return strings.Contains(string(q.Body), "**Developing.")
	}})
	r.reads("/issues/1/comments", standin.Fault{Stale: true})
	r.Alice.Comment(2, "Why?")
	r.rest()
	r.want(r.says(1, "**Ready.") == 1, "the status is as it was")
}

func TestAnAnswerWaitsForThePushThatItNames(t *testing.T) {
	r := withPull(t, nil)
	r.weather.add(spell{fault: standin.Fault{Status: http.StatusBadGateway}, writes: true, count: 1, only: func(q standin.Request) bool { return q.Route == standin.GitPush }})
	r.Alice.Comment(2, "do: echo two > src/two.txt")
	r.rest()
	r.want(len(r.Repo.Comments(2)) == 2 && r.says(2, "tested and reviewed") == 1, "one comment answers and presents")
}

func TestABranchThatWasEmptiedGetsNoPullRequestOnceTheStoreIsLost(t *testing.T) {
	r := withPull(t, nil)
	r.then(func() { r.Bob.ForcePush("fsd/1-one", r.Repo.Head("main"), "", nil) })
	r.then(func() { r.Alice.Comment(1, "/fsd retry") })
	r.Wipe()
	r.Start()
	r.rest()
	r.want(len(r.Repo.Pulls()) == 1, "there is nothing to open a pull request for")
}
