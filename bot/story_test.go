package bot_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"mvdan.cc/sh/v3/shell"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/loop"
	"fsd/loop/store"
	"fsd/loop/store/storetest"
)

// TestStories tells each file of testdata to the bot. Its files are the repository's,
// but for those under later/, which the story can commit. Each line is one of:
//
//	USER VERB ARGS        what alice or bob (writers), trish (triage), mallory or robot[bot] does: see act
//	VERB ARGS             what happens to the world: see happen
//	[!] expect WHAT REGEXP   what must (not) be so once the bot has come to rest: see show
//	count N WHAT REGEXP   how often it must match
//
// Words are split as a shell does, and \n in one is a line end. $last is the
// id of the last comment, and $head that of the last commit, made or noted. @N is
// the number of issue N's pull request.
func TestStories(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txtar")
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
			}
			tell(t, archive)
		})
	}
}

type story struct {
	*bottest.World
	t        *testing.T
	later    map[string]string
	vars     map[string]string
	rested   bool
	patient  bool // an agent is being kept waiting, so only looks are waited for
	troubled bool // the story brings errors about
}

func tell(t *testing.T, archive *txtar.Archive) {
	s := &story{t: t, later: map[string]string{}, vars: map[string]string{}}
	files := standin.Files{}
	for _, f := range archive.Files {
		if name, ok := strings.CutPrefix(f.Name, "later/"); ok {
			s.later[name] = string(f.Data)
		} else if files[f.Name] = string(f.Data); string(f.Data) == "(none)\n" {
			files[f.Name] = standin.Deleted
		}
	}
	s.World = bottest.New(t, files)
	s.Start()
	var line string
	defer func() {
		if t.Failed() {
			t.Logf("at: %s%s", line, s.Errors.String())
		}
		if os.Getenv("FSD_TEST_SHOW") != "" {
			t.Log(s.everything())
		}
	}()
	for line = range strings.Lines(string(archive.Comment)) {
		words, err := shell.Fields(line, func(name string) string { return s.vars[name] })
		if err != nil {
			t.Fatal(err)
		}
		for i := range words {
			words[i] = strings.ReplaceAll(words[i], `\n`, "\n")
			if issue, ok := strings.CutPrefix(words[i], "@"); ok && i > 0 && strings.Trim(issue, "0123456789") == "" {
				words[i] = s.pullFor(issue)
			}
		}
		if len(words) > 0 {
			s.step(words)
		}
		if t.Failed() {
			return
		}
	}
	if s.rest(); !s.troubled && s.Errors.String() != "" {
		t.Error("the bot logged errors")
	}
}

func (s *story) rest() {
	switch {
	case s.rested:
	case s.patient:
		s.Look()
	default:
		for s.Settle(); s.ciRuns(); s.Settle() {
			s.Await("CI ends", func() bool { return !s.ciRuns() })
		}
		s.Settle()
	}
	s.rested = true
}

func (s *story) ciRuns() bool {
	return slices.ContainsFunc(s.Repo.Branches(), func(branch string) bool {
		return slices.ContainsFunc(s.Repo.CheckRuns(branch), func(c standin.CheckRun) bool { return c.Conclusion == "" })
	})
}

func (s *story) step(words []string) {
	switch words[0] {
	case "expect", "!", "count":
		s.rest()
		want := -1
		if words[0] != "expect" {
			want, words = s.number(strings.Replace(words[1], "expect", "0", 1)), words[1:]
		}
		last := len(words) - 1
		text := s.show(words[1], words[2:last])
		got := len(regexp.MustCompile("(?m)"+words[last]).FindAllString(text, -1))
		if want < 0 && got == 0 || want >= 0 && got != want {
			s.t.Errorf("%d matches in:\n%s", got, text)
		}
	case "alice", "bob", "trish", "mallory", "robot[bot]":
		s.act(s.Repo.As(words[0]), words[1], words[2:])
		s.rested = false
	default:
		s.happen(words[0], words[1:])
	}
}

func (s *story) number(word string) int {
	n, err := strconv.Atoi(word)
	if err != nil {
		s.t.Fatal(err)
	}
	return n
}

func (s *story) pullFor(issue string) string {
	for _, p := range s.Repo.Pulls() {
		if strings.HasPrefix(p.HeadRef, "fsd/"+issue+"-") {
			return strconv.Itoa(p.Number)
		}
	}
	s.t.Fatalf("#%s has no pull request", issue)
	return ""
}

// branch takes a pull request's number for its branch.
func (s *story) branch(word string) string {
	if n, err := strconv.Atoi(word); err == nil {
		return s.Repo.Pull(n).HeadRef
	}
	return word
}

// files reads PATH=TEXT, where the text may be @NAME of a later file, or nothing to delete it.
func (s *story) files(words []string) standin.Files {
	files := standin.Files{}
	for _, word := range words {
		path, text, _ := strings.Cut(word, "=")
		switch name, later := strings.CutPrefix(text, "@"); {
		case later:
			files[path] = s.later[name]
		case text == "":
			files[path] = standin.Deleted
		default:
			files[path] = text + "\n"
		}
	}
	return files
}

func (s *story) act(who standin.Actor, verb string, args []string) {
	n, _ := strconv.Atoi(args[0])
	remember := func(id int64) { s.vars["last"] = fmt.Sprint(id) }
	switch args = append(args, "", ""); verb {
	case "opens":
		who.OpenIssue(args[0], args[1])
	case "starts": // opens, with the label
		who.OpenIssue(args[0], args[1], "fsd")
	case "labels":
		who.Label(n, "fsd")
	case "tags":
		who.Label(n, args[1])
	case "unlabels":
		who.Unlabel(n, "fsd")
	case "edits":
		who.EditIssue(n, args[1], args[2])
	case "closes":
		if args[1] == "" {
			who.Close(n)
		} else {
			who.CloseAs(n, args[1])
		}
	case "reopens":
		who.Reopen(n)
	case "says":
		remember(who.Comment(n, args[1]))
	case "rewrites":
		who.EditComment(int64(n), args[1])
	case "locks":
		who.Lock(n, args[1] != "no")
	case "updates": // a pull request, by the button
		who.UpdateBranch(n)
	case "deletes":
		who.DeleteComment(int64(n))
	case "reviews": // N EVENT BODY [PATH:TEXT]...
		var inline []standin.Inline
		for _, arg := range args[3 : len(args)-2] {
			path, text, _ := strings.Cut(arg, ":")
			inline = append(inline, standin.Inline{Path: path, Line: 1, Body: text})
		}
		remember(who.Review(n, args[1], args[2], inline...))
	case "replies": // in the first thread
		remember(who.Reply(n, s.Repo.ReviewComments(n)[0].ID, args[1]))
	case "commits":
		s.vars["head"] = who.Commit(s.branch(args[0]), "Change things by hand", s.files(args[1:len(args)-2]))
	case "replaces": // a branch, by a force-push
		s.vars["head"] = who.ForcePush(s.branch(args[0]), "main", "Start again", s.files(args[1:len(args)-2]))
	case "proposes": // BRANCH BODY
		who.OpenPull(args[0], "main", "By hand", args[1])
	case "merges":
		who.Merge(n, args[1])
	case "drafts":
		who.SetDraft(n, args[1] != "no")
	case "reports": // BRANCH NAME STATE
		who.SetStatus(s.Repo.Head(s.branch(args[0])), args[1], args[2])
	default:
		s.t.Fatalf("nobody %s", verb)
	}
}

func (s *story) happen(verb string, args []string) {
	switch verb {
	case "settle":
		s.rest()
		return
	case "note": // NAME BRANCH keeps a head, and NAME alone the last comment
		if s.vars[args[0]] = s.vars["last"]; len(args) > 1 {
			s.rest()
			s.vars[args[0]] = s.Repo.Head(s.branch(args[1]))
		}
		return
	case "running": // waits until an issue's developer has been called
		s.patient = true
		s.Look()
		s.Until("the developer runs", func() bool {
			steps := s.Steps(s.number(args[0]))
			return len(steps) > 0 && steps[len(steps)-1].State == store.Running
		})
	case "signal":
		s.patient = false
		s.Signal(args[0])
	case "patient":
		s.patient = args[0] == "on"
	case "asked": // waits until an agent has asked for permission
		s.Until("an agent asks", func() bool {
			requests, _ := s.Store.Requests(context.Background(), "", "")
			return len(requests) > 0
		})
	case "down":
		s.rest()
		s.Stop()
	case "up":
		s.Start()
	case "wipe":
		s.rest()
		s.Wipe()
		s.Start()
	case "night":
		s.rest()
		s.Night()
	case "backdate": // what people do from here on
		ago, err := time.ParseDuration(args[0])
		if err != nil {
			s.t.Fatal(err)
		}
		s.Hub.SetClock(-ago)
	case "webhooks":
		s.Hub.WebhooksOff()
	case "trouble":
		s.troubled = true
	case "recount":
		s.rest()
		s.Hub.ResetCounts()
	case "rules":
		s.Repo.SetRules("main", rulesOf(args))
	case "methods":
		s.Repo.Configure(func(c *standin.Settings) { c.MergeMethods = args })
	case "repository":
		s.Repo.Configure(func(c *standin.Settings) {
			c.NoAutoClose, c.DeleteOnMerge = slices.Contains(args, "no-auto-close"), slices.Contains(args, "delete-on-merge")
		})
	case "secret": // that only GitHub knows for one
		s.Repo.Configure(func(c *standin.Settings) { c.Secret = args[0] })
	case "delete": // an issue
		s.rest()
		s.Repo.DeleteIssue(s.number(args[0]))
	case "redate": // a comment
		s.Repo.Redate(int64(s.number(args[0])))
	case "rerun": // CI, on a pull request
		s.Repo.RunCI(s.branch(args[0]))
		s.Await("CI ends", func() bool { return !s.ciRuns() })
	case "ci":
		s.Repo.SetCI(ciOf(args))
		s.Repo.RunCI("main")
	case "approve-ready":
		for _, p := range s.Repo.Pulls() {
			if p.Open {
				s.Alice.Comment(p.Number, "/approve")
			}
		}
	case "queue":
		s.Repo.RunMergeQueue()
	case "console": // KIND TASK TEXT
		args = append(args, "", "")
		_, err := s.Store.Send(context.Background(), store.Message{Project: s.ID(), Kind: args[0], Task: args[1], Text: args[2], By: "the console"})
		if err != nil {
			s.t.Fatal(err)
		}
	default:
		s.t.Fatalf("nothing called %q happens", verb)
	}
	s.rested = false
}

func rulesOf(words []string) standin.Rules {
	has := func(word string) bool { return slices.Contains(words, word) }
	rules := standin.Rules{
		PullRequired: has("pulls"), Strict: has("strict"), LinearHistory: has("linear"),
		SignedCommits: has("signed"), MergeQueue: has("queue"), Classic: has("classic"),
	}
	if has("reviews") {
		rules.Approvals = 1
	}
	for _, word := range words {
		if name, ok := strings.CutPrefix(word, "check="); ok {
			rules.RequiredChecks = append(rules.RequiredChecks, name)
		}
	}
	return rules
}

// ciOf returns a CI that fails while src/ci.txt says RED, and on the first run for each pull request in which it says FLAKY.
func ciOf(words []string) standin.CI {
	first := make(chan struct{}, 1)
	first <- struct{}{}
	return standin.CI{
		SkipDrafts: slices.Contains(words, "skips-drafts"), FiltersPaths: slices.Contains(words, "filters-paths"), DefaultBaseOnly: true,
		Run: func(_ context.Context, job standin.Job) standin.Result {
			text := job.File("src/ci.txt")
			red := strings.Contains(text, "RED")
			if strings.Contains(text, "FLAKY") {
				select {
				case <-first:
					red = true
				default:
				}
			}
			if !red {
				return standin.Result{}
			}
			return standin.Result{Conclusion: "failure", Log: "lint: src/ci.txt is the wrong colour", Annotations: []standin.Annotation{{Path: "src/ci.txt", Line: 1, Message: "too bright"}}}
		},
	}
}

var marks = regexp.MustCompile(`\s*<!-- fsd:\{.*\} -->$`)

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
		b.WriteString(marks.ReplaceAllString(s.Repo.Issue(n).Body+s.pullBody(n), ""))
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
		cards, _ := s.Store.Cards(context.Background(), s.ID())
		for _, c := range cards {
			fmt.Fprintf(&b, "%s %s %s [%s] %s\n", c.Task, c.Stage, c.Title, c.Needs, c.ApprovedBy)
		}
	default:
		s.t.Fatalf("there is no %q to show", what)
	}
	return b.String()
}

func (s *story) pullBody(n int) string {
	if s.Repo.Issue(n).Body != "" {
		return ""
	}
	return s.Repo.Pull(n).Body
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
