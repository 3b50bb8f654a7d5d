package github_test

import (
	"context"
	"strings"
	"testing"

	"fsd/bot/github"
	"fsd/bot/github/standin"
)

func TestAPullsLife(t *testing.T) {
	w := newWorld(t)
	p := w.propose("fsd/1-greet", "", standin.Files{"b.txt": "b\n"})
	w.equal([]any{p.Head, p.MergeableState}, []any{w.site.Head("fsd/1-greet"), "clean"})
	w.refused(errOf(w.repo.CreatePull(w.ctx, github.NewPull{Title: "Again", Head: p.HeadRef, Base: "main"})), github.ErrInvalid, "already exists")
	w.equal(must(w.repo.Branches(w.ctx, "fsd/")), map[string]string{p.HeadRef: p.Head})
	w.equal(must(w.repo.Branch(w.ctx, p.HeadRef)), p.Head)
	w.equal(len(must(w.repo.Pulls(w.ctx, github.PullFilter{Head: p.HeadRef, Base: "main"}))), 1)

	w.ok(w.repo.SetDraft(w.ctx, p.NodeID, true))
	w.refused(errOf(w.repo.Merge(w.ctx, 1, p.Head, github.Squash)), github.ErrMergeRefused, "draft")
	w.ok(w.repo.SetDraft(w.ctx, p.NodeID, false))
	w.alice.Commit(p.HeadRef, "More", standin.Files{"c.txt": "c\n"})
	w.refused(errOf(w.repo.Merge(w.ctx, 1, p.Head, github.Squash)), github.ErrHeadMoved, "")

	w.alice.Commit("main", "Clash", standin.Files{"b.txt": "other\n"})
	p = must(w.repo.Pull(w.ctx, 1))
	w.equal(p.MergeableState, "dirty")
	w.refused(errOf(w.repo.Merge(w.ctx, 1, p.Head, github.Squash)), github.ErrMergeRefused, "not mergeable")

	w.alice.ForcePush("next", "main", "", nil)
	w.equal(must(w.repo.EditPull(w.ctx, 1, github.PullEdit{Base: "next"})).BaseRef, "next")
	w.ok(w.repo.AddLabel(w.ctx, 1, "paused"))
	w.alice.Unlabel(1, "paused")
	w.alice.Comment(1, "No, thanks.")
	w.equal(must(w.repo.ClosePull(w.ctx, 1)).Open, false)
	w.alice.Reopen(1)
	w.alice.DeleteBranch("next")
	w.equal(w.site.Pull(1).Open, false)

	w.site.Configure(func(s *standin.Settings) { s.NoDrafts = true })
	w.equal(must(w.repo.CreatePull(w.ctx, github.NewPull{Title: "Again", Head: p.HeadRef, Base: "main", Draft: true})).Draft, false)
}

func TestMergeMethods(t *testing.T) {
	for method, commits := range map[github.MergeMethod]int{github.Squash: 3, github.Rebase: 4, github.MergeCommit: 5} {
		t.Run(string(method), func(t *testing.T) {
			w := newWorld(t)
			n := w.alice.OpenIssue("Greet", "")
			w.alice.Commit("work", "Begin", standin.Files{"b.txt": "b\n"})
			p := w.propose("work", "Closes #1", standin.Files{"a.txt": "0\n" + tenLines})
			w.alice.Commit("main", "Meanwhile", standin.Files{"a.txt": tenLines + "11\n"})

			sha := must(w.repo.Merge(w.ctx, p.Number, p.Head, method))
			p = must(w.repo.Pull(w.ctx, p.Number))
			w.equal([]any{p.Merged, p.MergeCommit, p.MergedBy.Login, w.site.Head("main")}, []any{true, sha, "fsd[bot]", sha})
			w.equal(w.site.File("main", "a.txt")+w.site.File("main", "b.txt"), "0\n"+tenLines+"11\nb\n")
			w.equal([]any{len(w.site.Log("main")), w.site.Issue(n).StateReason}, []any{commits, github.Completed})
			must(w.git(w.site.Dir(), "fsck", "--strict"))
		})
	}
}

func TestReviews(t *testing.T) {
	w := newWorld(t)
	p := w.propose("work", "", standin.Files{"a.txt": tenLines + "11\n"})
	findings := []github.Finding{{Path: "a.txt", Line: 11, Body: "Inside."}, {Path: "a.txt", Line: 1, Body: "Outside."}}
	diff := must(w.git(w.site.Dir(), "diff", "main...work"))
	v := must(w.repo.CreateReview(w.ctx, 1, github.NewReview{Commit: p.Head, Body: "Fine.", Findings: findings, Diff: diff}))
	w.equal([]any{v.State, strings.Contains(v.Body, "Outside."), len(w.site.ReviewComments(1))}, []any{github.Commented, true, 1})

	// With a diff that is not GitHub's, the anchors are refused and nothing is lost.
	v = must(w.repo.CreateReview(w.ctx, 1, github.NewReview{Body: "Fine.", Findings: findings, Diff: "+++ b/a.txt\n@@ -1,10 +1,11 @@\n"}))
	w.equal([]any{strings.Contains(v.Body, "Inside."), len(w.site.ReviewComments(1))}, []any{true, 1})

	review := w.alice.Review(1, "REQUEST_CHANGES", "No.", standin.Inline{Path: "a.txt", Line: 8, Body: "Why?"})
	asked := must(w.repo.ReviewComments(w.ctx, 1))[1]
	w.equal([]any{asked.ReviewID, asked.Line, asked.DiffHunk}, []any{review, 8, "@@ -8,3 +8,4 @@\n 8"})
	w.ok(w.repo.React(w.ctx, github.OnDiff, asked.ID, github.Eyes))
	answer := must(w.repo.Reply(w.ctx, 1, asked.Thread(), "Because."))
	w.equal(answer.Thread(), asked.ID)
	w.refused(errOf(w.repo.Reply(w.ctx, 1, answer.ID, "And.")), github.ErrInvalid, "first comment")
	w.alice.EditComment(asked.ID, "Why, though?")
	w.equal(must(w.repo.CommentEdited(w.ctx, asked.NodeID)), true)
	w.alice.DeleteComment(answer.ID)
	w.alice.Dismiss(1, review)
	w.equal(must(w.repo.Reviews(w.ctx, 1))[2].State, github.Dismissed)
}

func TestRulesHoldAMerge(t *testing.T) {
	w := newWorld(t)
	p := w.propose("work", "", standin.Files{"b.txt": "b\n"})
	w.alice.Commit("main", "Meanwhile", standin.Files{"c.txt": "c\n"})
	w.site.SetRules("main", standin.Rules{Approvals: 1, RequiredChecks: []string{"fsd/test"}, Strict: true, LinearHistory: true, NoForcePush: true, NoDeletion: true})
	w.equal(must(w.repo.Rules(w.ctx, "main")), github.Rules{
		PullRequired: true, Approvals: 1, RequiredChecks: []github.RequiredCheck{{Name: "fsd/test"}}, Strict: true,
		MergeMethods: []github.MergeMethod{github.Squash, github.Rebase},
	})
	merge := func(method github.MergeMethod) error {
		return errOf(w.repo.Merge(w.ctx, 1, w.site.Head(p.HeadRef), method))
	}
	w.oscar.Review(1, "APPROVE", "")
	w.refused(merge(github.Squash), github.ErrMergeRefused, "approving review")
	w.alice.Review(1, "APPROVE", "")
	w.refused(merge(github.Squash), github.ErrMergeRefused, "not up to date")
	w.alice.UpdateBranch(1)
	w.refused(merge(github.Squash), github.ErrMergeRefused, `"fsd/test" is expected`)
	must(w.repo.PostCheck(w.ctx, github.NewCheck{Name: "fsd/test", SHA: w.site.Head(p.HeadRef), Passed: true}))
	w.refused(merge(github.MergeCommit), github.ErrMergeRefused, "not allowed")
	w.ok(merge(github.Squash))

	p = w.propose("unsigned", "", standin.Files{"d.txt": "d\n"})
	w.site.SetRules("main", standin.Rules{SignedCommits: true})
	w.refused(errOf(w.repo.Merge(w.ctx, 2, p.Head, github.Squash)), github.ErrMergeRefused, "signatures")
}

func TestMergeQueue(t *testing.T) {
	w := newWorld(t)
	p := w.propose("work", "", standin.Files{"b.txt": "b\n"})
	w.site.SetRules("main", standin.Rules{MergeQueue: true})
	w.equal(must(w.repo.Rules(w.ctx, "main")).MergeQueue, true)
	w.refused(errOf(w.repo.Merge(w.ctx, 1, p.Head, github.Squash)), github.ErrMergeRefused, "merge queue")
	w.refused(errOf(w.repo.Enqueue(w.ctx, 1, w.site.Head("main"))), github.ErrMergeRefused, "modified")
	w.equal([]bool{must(w.repo.Enqueue(w.ctx, 1, p.Head)), must(w.repo.Enqueue(w.ctx, 1, p.Head)), w.site.Pull(1).Merged}, []bool{true, true, false})
	w.site.RunMergeQueue()
	w.equal(w.site.File("main", "b.txt"), "b\n")
}

func TestChecksAndTheirLogs(t *testing.T) {
	w := newWorld(t)
	w.site.SetCI(standin.CI{Run: func(_ context.Context, job standin.Job) standin.Result {
		return standin.Result{Conclusion: "failure", Log: "read " + job.File("b.txt"), Annotations: []standin.Annotation{{Path: "b.txt", Line: 1, Message: "Bad."}}}
	}})
	p := w.propose("work", "", standin.Files{"b.txt": "oops\n"})
	w.ok(w.hub.Wait(w.ctx, func() bool { return w.site.CheckRuns("work")[0].Conclusion != "" }))
	must(w.repo.PostCheck(w.ctx, github.NewCheck{Name: "fsd/test", SHA: p.Head, Summary: strings.Repeat("x", 70000)}))
	must(w.repo.PostCheck(w.ctx, github.NewCheck{Name: "fsd/test", SHA: p.Head, Passed: true}))
	w.alice.SetStatus(p.Head, "deploy", "pending")

	checks, states := must(w.repo.Checks(w.ctx, p.Head)), []string{}
	for _, c := range checks {
		states = append(states, c.Name+" "+string(c.State))
	}
	w.equal(states, []string{"fsd/test passed", "ci failed", "deploy pending"})
	w.equal(must(w.repo.FailureLog(w.ctx, checks[1])), "b.txt:1: failure: Bad.\n\nread oops")
}

func TestAForksBranchIsNotOurs(t *testing.T) {
	w := newWorld(t)
	n := w.oscar.OpenForkPull("work", "Mine", "", standin.Files{"b.txt": "theirs\n"})
	ours := w.propose("work", "", standin.Files{"b.txt": "ours\n"})
	theirs := must(w.repo.Pull(w.ctx, n))
	w.equal([]any{theirs.HeadRef, w.site.File(theirs.Head, "b.txt")}, []any{"work", "theirs\n"})
	found := must(w.repo.Pulls(w.ctx, github.PullFilter{Head: "work"}))
	w.equal([]int{len(found), found[0].Number}, []int{1, ours.Number})
}
