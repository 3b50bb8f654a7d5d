package bot_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"fsd/bot/github/standin"
	"fsd/loop"
	"fsd/loop/store"
	"fsd/loop/store/storetest"
)

var marks = regexp.MustCompile(`\s*<!-- fsd:\{.*\} -->$`)

// show returns what a story's "expect" matches against.
func (s *story) show(what string, args []string) string {
	var b strings.Builder
	n := 0
	if len(args) > 0 {
		n, _ = strconv.Atoi(args[0])
	}
	switch what {
	case "issues":
		for _, is := range s.Repo.Issues() {
			fmt.Fprintf(&b, "#%d %s %s %v %s\n", is.Number, state(is), is.Title, is.Labels, blockers(is))
		}
	case "pulls":
		for _, p := range s.Repo.Pulls() {
			fmt.Fprintf(&b, "#%d %s %s into %s: %s\n", p.Number, pullState(p), p.HeadRef, p.BaseRef, p.Title)
		}
	case "body":
		b.WriteString(marks.ReplaceAllString(s.Repo.Issue(n).Body, ""))
	case "status", "comments": // the App's status comment, or all the others
		for _, c := range s.Repo.Comments(n) {
			if isStatus := c.Author == s.App.Login && strings.Contains(c.Body, `"status":`); isStatus == (what == "status") {
				b.WriteString(comment(c))
			}
		}
	case "reviews":
		for _, r := range s.Repo.Reviews(n) {
			fmt.Fprintf(&b, "%s %s: %s\n", r.Author, r.State, marks.ReplaceAllString(r.Body, ""))
		}
		for _, c := range s.Repo.ReviewComments(n) {
			fmt.Fprintf(&b, "%s:%d %s", c.Path, c.Line, comment(c))
		}
	case "checks":
		for _, c := range s.Repo.CheckRuns(s.branch(args[0])) {
			fmt.Fprintf(&b, "%s %s: %s\n", c.Name, c.Conclusion, c.Title)
		}
	case "branches":
		b.WriteString(strings.Join(s.Repo.Branches(), " "))
	case "file":
		b.WriteString(s.Repo.File(s.branch(args[0]), args[1]))
	case "log":
		for _, c := range s.Repo.Log(s.branch(args[0])) {
			fmt.Fprintf(&b, "%s %s: %s\n", c.SHA, c.Author, c.Message)
		}
	case "green": // whether the gate passes at each commit of main
		b.WriteString(gateAlong(s.t, s.Repo))
	case "diff":
		p := s.Repo.Pull(n)
		b.WriteString(git(s.t, s.Repo, "diff", "--name-only", p.BaseRef+"..."+p.HeadRef))
	case "calls":
		for _, step := range s.Steps(n) {
			if step.Kind == loop.KindDevelop || step.Kind == loop.KindReview {
				b.WriteString(strings.TrimSuffix(step.Kind+":"+string(step.In.Purpose), ":") + map[bool]string{true: "(cancelled)"}[step.State == store.Cancelled] + " ")
			}
		}
	case "consults":
		fmt.Fprint(&b, storetest.CountSteps(s.t, s.Machine.DatabaseURL, s.ID(), loop.KindConsult))
	case "prompts":
		b.WriteString(s.Prompts(n))
	case "writes":
		for _, w := range s.Hub.Writes() {
			fmt.Fprintln(&b, w.Route)
		}
	case "cards":
		cards, err := s.Store.Cards(s.t.Context(), s.ID())
		if err != nil {
			s.t.Fatal(err)
		}
		for _, c := range cards {
			fmt.Fprintf(&b, "%s %s %s [%s] %s\n", c.Task, c.Stage, c.Title, c.Needs, c.ApprovedBy)
		}
	default:
		s.t.Fatalf("there is no %q to show", what)
	}
	return b.String()
}

func comment(c standin.Comment) string {
	var reactions []string
	for _, r := range c.Reactions {
		reactions = append(reactions, r.Content)
	}
	return fmt.Sprintf("%s%v: %s\n", c.Author, reactions, marks.ReplaceAllString(c.Body, ""))
}

func state(is standin.Issue) string {
	if is.Open {
		return "open"
	}
	return is.StateReason
}

func blockers(is standin.Issue) string {
	if len(is.BlockedBy) == 0 {
		return ""
	}
	return fmt.Sprint("blocked by ", is.BlockedBy)
}

func pullState(p standin.Pull) string {
	switch {
	case p.Merged:
		return "merged"
	case !p.Open:
		return "closed"
	case p.Queued:
		return "queued"
	case p.Draft:
		return "draft"
	}
	return "open"
}

// everything is all that people can see, which FSD_TEST_SHOW=1 prints after a story.
func (s *story) everything() string {
	var text strings.Builder
	text.WriteString(s.show("issues", nil) + s.show("pulls", nil))
	for n := 1; n <= min(40, len(s.Repo.Issues())+len(s.Repo.Pulls())); n++ {
		arg := []string{strconv.Itoa(n)}
		fmt.Fprintf(&text, "\n==== #%d\n%s\n----\n%s%s%s", n, s.show("body", arg), s.show("status", arg), s.show("comments", arg), s.show("reviews", arg))
	}
	return text.String()
}
