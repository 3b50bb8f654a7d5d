package github_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"fsd/bot/github"
	"fsd/bot/github/standin"
)

func TestAnIssuesLife(t *testing.T) {
	w := newWorld(t)
	is := must(w.repo.CreateIssue(w.ctx, strings.Repeat("é", 300), strings.Repeat("x", 70000), "fsd:task"))
	w.equal(is.Author, github.User{Login: "fsd[bot]", Bot: true})
	w.equal(is.Labels, []string{"fsd:task"})

	w.ok(w.repo.AddLabel(w.ctx, 1, "a/b#c"))
	w.ok(w.repo.RemoveLabel(w.ctx, 1, "a/b#c"))
	w.ok(w.repo.RemoveLabel(w.ctx, 1, "a/b#c"))
	w.hub.ResetCounts()
	is = must(w.repo.UpdateIssue(w.ctx, 1, github.IssueEdit{Title: "Greet", Body: "Hello.", State: "closed", Reason: github.NotPlanned}))
	w.equal([]any{is.Title, is.Body, is.Open, is.StateReason, w.hub.Counts().Writes}, []any{"Greet", "Hello.", false, github.NotPlanned, 1})
	must(w.repo.UpdateIssue(w.ctx, 1, github.IssueEdit{State: "open"}))
	w.alice.Close(1)
	w.equal(must(w.repo.Issue(w.ctx, 1)).ClosedBy.Login, "alice")

	var story []string
	for _, e := range must(w.repo.Events(w.ctx, 1)) {
		story = append(story, e.Kind+e.Label)
	}
	w.equal(strings.Join(story, " "), "labeledfsd:task labeleda/b#c unlabeleda/b#c renamed closed reopened closed")
	w.alice.CloseAs(1, "duplicate")
	w.equal(must(w.repo.Issue(w.ctx, 1)).StateReason, github.NotPlanned)
	w.refused(errOf(w.repo.Issue(w.ctx, 9)), github.ErrNotFound, "")
	w.site.Configure(func(s *standin.Settings) { s.NoIssues = true })
	w.refused(errOf(w.repo.CreateIssue(w.ctx, "More", "")), nil, "disabled")
}

func TestEditsShowWhoWroteWhat(t *testing.T) {
	w := newWorld(t)
	n := w.oscar.OpenIssue("Help", "First.")
	w.equal(must(w.repo.History(w.ctx, n)), github.History{Title: "Help", Body: "First."})
	must(w.repo.UpdateIssue(w.ctx, n, github.IssueEdit{Body: "Second."}))
	w.alice.EditIssue(n, "Please help", "")
	h := must(w.repo.History(w.ctx, n))
	w.equal([]any{len(h.Edits), h.Edits[0].Editor.Login, h.Edits[1].Editor.Login, h.Forgotten.IsZero()}, []any{2, "fsd[bot]", "alice", true})

	// GitHub keeps the first writing and the last 99 edits.
	w.hub.SetClock(time.Minute)
	w.oscar.EditIssue(n, "", "Sly.")
	sly := must(w.repo.Issue(w.ctx, n)).UpdatedAt
	for i := range 99 {
		w.alice.EditIssue(n, "", fmt.Sprint("Sly. ", i))
	}
	w.equal(must(w.repo.History(w.ctx, n)).Forgotten.Before(sly), false)
	w.refused(errOf(w.repo.History(w.ctx, 9)), github.ErrNotFound, "")

	id := w.alice.Comment(n, "Thanks.")
	node := must(w.repo.Comments(w.ctx, n))[0].NodeID
	w.equal(must(w.repo.CommentEdited(w.ctx, node)), false)
	w.alice.EditComment(id, "/approve")
	w.equal(must(w.repo.CommentEdited(w.ctx, node)), true)
	w.alice.DeleteComment(id)
	w.refused(errOf(w.repo.CommentEdited(w.ctx, node)), github.ErrNotFound, "")
}

func TestCommentsAndReactions(t *testing.T) {
	w := newWorld(t)
	n := w.alice.OpenIssue("Greet", "")
	c := must(w.repo.Comment(w.ctx, n, "Working."))
	must(w.repo.EditComment(w.ctx, c.ID, "Done."))
	w.ok(w.repo.React(w.ctx, github.OnIssue, c.ID, github.Eyes))
	w.ok(w.repo.React(w.ctx, github.OnIssue, c.ID, github.Eyes))
	got := must(w.repo.Comments(w.ctx, n))[0]
	w.equal([]any{got.Body, got.Reactions}, []any{"Done.", map[string]int{github.Eyes: 1}})
	w.equal(must(w.repo.Reactions(w.ctx, github.OnIssue, c.ID)), []github.Reaction{{Content: github.Eyes, User: got.Author}})
	w.refused(w.repo.React(w.ctx, github.OnDiff, c.ID, github.Eyes), github.ErrNotFound, "")
	w.ok(w.repo.DeleteComment(w.ctx, c.ID))
	w.ok(w.repo.DeleteComment(w.ctx, c.ID))
	w.equal(len(w.site.Comments(n)), 0)
}

func TestLongListsAreWholeAndFreeToReadAgain(t *testing.T) {
	w := newWorld(t)
	for i := range 105 {
		w.alice.OpenIssue(fmt.Sprint("Task ", i), "")
	}
	for range 100 {
		w.alice.Comment(1, "More.")
	}
	w.equal(len(must(w.repo.Issues(w.ctx, github.IssueFilter{}))), 105)
	w.hub.ResetCounts()
	w.equal(len(must(w.repo.Issues(w.ctx, github.IssueFilter{}))), 105)
	w.equal(w.hub.Counts().Counted, 0)

	w.equal(len(must(w.repo.Comments(w.ctx, 1))), 100)
	w.hub.SetClock(3 * time.Second)
	w.alice.Comment(1, "The first of a new page.")
	w.equal(len(must(w.repo.Comments(w.ctx, 1))), 101)
	since := must(w.repo.Issue(w.ctx, 1)).UpdatedAt
	w.equal(len(must(w.repo.Issues(w.ctx, github.IssueFilter{Since: since, Creator: "alice", State: "open"}))), 1)
	w.equal(len(must(w.repo.Issues(w.ctx, github.IssueFilter{Label: "fsd"}))), 0)
}

func TestDependenciesAndLinks(t *testing.T) {
	w := newWorld(t)
	a, b := must(w.repo.CreateIssue(w.ctx, "A", "")), must(w.repo.CreateIssue(w.ctx, "B", ""))
	w.ok(w.repo.AddBlockedBy(w.ctx, b.Number, a.ID))
	w.ok(w.repo.AddBlockedBy(w.ctx, b.Number, a.ID))
	w.ok(w.repo.AddBlockedBy(w.ctx, a.Number, b.ID))
	w.equal([]int{len(must(w.repo.BlockedBy(w.ctx, a.Number))), len(must(w.repo.BlockedBy(w.ctx, b.Number)))}, []int{0, 1})
	w.ok(w.repo.RemoveBlockedBy(w.ctx, b.Number, a.ID))
	w.equal(w.site.Issue(b.Number).BlockedBy, []int{})

	w.alice.Label(a.Number, "fsd")
	w.alice.EditIssue(a.Number, "A, reworded", "")
	w.alice.Comment(a.Number, "On it.")
	w.propose("work", "Fixes #1, and see #2.", standin.Files{"b.txt": "b\n"})
	w.equal([]bool{must(w.repo.LinkedPulls(w.ctx, 1))[0].Closes, must(w.repo.LinkedPulls(w.ctx, 2))[0].Closes}, []bool{true, false})
}
