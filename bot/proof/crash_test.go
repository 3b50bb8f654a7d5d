package proof

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"fsd/bot/bottest"
	"fsd/bot/github/standin"
	"fsd/loop/store"
)

var crashes = flag.String("crashes", "some", `"some" of the store's writes, "all" of them many a run, or "each" write in a run of its own`)

// The strides are odd, so that they fall before and after writes in turn, and
// long enough for a restarted bot to get somewhere.
const (
	githubStride = 3
	storeStride  = 151
)

var storyFiles = standin.Files{
	".github/fsd.yml": "",
	".agent/planner":  `result '{"after":{"2":[1]}}'`,
	"PLAN.md": "- [ ] One\n  - do: echo UGLY > src/one.txt\n  - fix: echo one > src/one.txt\n" +
		"- [ ] Two\n  - do: echo BROKEN > src/two.txt\n  - fix: echo two > src/two.txt\n",
}

// A beat is what people do in the story, between two rests of the bot.
type beat func(w *bottest.World)

// The story: a plan becomes a stack, which is corrected at the bottom and
// approved at the top, beside an outsider's issue that a person finishes.
var (
	night = []beat{
		func(*bottest.World) {},
		func(w *bottest.World) { w.Alice.Comment(3, "/fsd run") },
		func(w *bottest.World) { w.Alice.Label(w.Mallory.OpenIssue("Three", "Please."), "fsd") },
		func(w *bottest.World) {
			w.Alice.Review(4, "COMMENT", "Nearly there, I think.", standin.Inline{Path: "src/one.txt", Line: 1, Body: "do: echo uno > src/one.txt"})
			w.Mallory.Comment(5, "/approve")
			w.Bob.Comment(6, "/fsd help")
		},
		func(w *bottest.World) {
			w.Bob.Commit("fsd/6-three", "Finish it", standin.Files{"src/bob.txt": "mine\n"})
		},
	}
	morning = []beat{
		func(w *bottest.World) { w.Alice.Comment(5, "/approve stack") },
		func(w *bottest.World) { w.Bob.Comment(7, "/approve") },
	}
)

func tell(w *bottest.World, rest func(), beats ...beat) {
	for _, b := range beats {
		w.Hub.HoldWebhooks()
		b(w)
		w.Hub.ReleaseWebhooks(nil)
		rest()
	}
}

// The story has one ending, whatever befalls the bot.
const (
	wantCalls = `1 develop:build review develop:fix review develop:correct review
2 develop:build develop:fix review
6 develop:build review review
`
	wantEnding = `#1 completed [fsd:task] One
  fsd: **Done.** #4 is merged, as approved by alice.
#2 completed [fsd:task] Two
  fsd: **Done.** #5 is merged, as approved by alice.
#3 open [fsd:plan] Overview of PLAN.md
  alice: /fsd run +1
  fsd: **The cycle took up 2 tasks**
#4 merged into main
  fsd: I did as I was asked.
  fsd: **The reviewer has no objection.**
  alice: Nearly there, I think.
  alice: do: echo uno > src/one.txt eyes
  fsd: I did as I was asked.
#5 merged into main
  mallory: /approve
  alice: /approve stack
  fsd: **The reviewer has no objection.**
#6 completed [fsd] Three
  fsd: **Done.** #7 is merged, as approved by bob.
  bob: /fsd help
  fsd: Add the ` + "`fsd`" + ` label to an issue and I work on it. Comment on my pull request to correct it or to ask about it.
#7 merged into main
  fsd: COMMIT is tested and reviewed. ` + "`/approve`" + ` merges it.
  bob: /approve
  fsd: **The reviewer has no objection.**
branches: main
main: 4 commits besides ticks, 2 ticks, uno two Three mine
`
)

var (
	commitName = regexp.MustCompile(`\b[0-9a-f]{7}\b`)
	afterword  = regexp.MustCompile(`(?s)(\n| \(| \[).*`)
)

// ending is all that people can see on GitHub, less what differs from run to run.
func ending(w *bottest.World) string {
	var b strings.Builder
	said := func(author, body string, reactions []standin.Reaction) {
		text, _ := cutMark(body)
		text = commitName.ReplaceAllString(afterword.ReplaceAllString(text, ""), "COMMIT")
		for _, r := range reactions {
			if !strings.HasPrefix(body, "/approve") { // one that merges at once needs no thumb
				text += " " + r.Content
			}
		}
		if text != "" {
			fmt.Fprintf(&b, "  %s: %s\n", strings.Replace(author, w.App.Login, "fsd", 1), text)
		}
	}
	for n := 1; w.Repo.Issue(n).Number != 0; n++ {
		switch is, p := w.Repo.Issue(n), w.Repo.Pull(n); {
		case p.Merged:
			fmt.Fprintf(&b, "#%d merged into %s\n", n, p.BaseRef)
		case is.Open:
			fmt.Fprintf(&b, "#%d open %v %s\n", n, is.Labels, is.Title)
		default:
			fmt.Fprintf(&b, "#%d %s %v %s\n", n, is.StateReason, is.Labels, is.Title)
		}
		for _, c := range w.Repo.Comments(n) {
			said(c.Author, c.Body, c.Reactions)
		}
		for _, v := range w.Repo.Reviews(n) {
			said(v.Author, v.Body, nil)
		}
		for _, c := range w.Repo.ReviewComments(n) {
			said(c.Author, c.Body, c.Reactions)
		}
	}
	commits := slices.DeleteFunc(w.Repo.Log("main"), func(c standin.Commit) bool { return strings.HasPrefix(c.Message, "Tick ") })
	var files []string
	for _, name := range []string{"one", "two", "three", "bob"} {
		files = append(files, strings.TrimSpace(w.Repo.File("main", "src/"+name+".txt")))
	}
	fmt.Fprintf(&b, "branches: %s\nmain: %d commits besides ticks, %d ticks, %s\n", strings.Join(w.Repo.Branches(), " "),
		len(commits), strings.Count(w.Repo.File("main", "PLAN.md"), "[x]"), strings.Join(files, " "))
	return b.String()
}

// calls lists the agents' finished calls. A review of a head that fails its tests may or may not get that far.
func calls(t *testing.T, w *bottest.World, db *store.Store) string {
	var lines []string
	for key, steps := range logs(t, w, db) {
		var line []string
		for _, s := range steps {
			if paidFor(s) && (s.Out.Review == nil || !strings.Contains(w.Repo.File(s.In.Head, "src/two.txt"), "BROKEN")) {
				line = append(line, strings.TrimSuffix(s.Kind+":"+string(s.In.Purpose), ":"))
			}
		}
		if len(line) > 0 {
			lines = append(lines, key+" "+strings.Join(line, " ")+"\n")
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func same(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n%s\nwant:\n%s", what, got, want)
	}
}

// crashing tells the whole story, with a crash and a restart at each point that when accepts.
func crashing(t *testing.T, when func(point) bool) *plug {
	r := newRig(t, storyFiles)
	r.Start()
	r.plug.pullWhen(when)
	tell(r.World, r.rest, slices.Concat(night, morning)...)
	r.plug.pullWhen(nil)
	r.revive()
	same(t, "the ending is", ending(r.World), wantEnding)
	same(t, "the finished calls are", calls(t, r.World, r.Store), wantCalls)
	return r.plug
}

// TestNothingIsLostAndNothingHappensTwice crashes the bot on both sides of every
// write to GitHub and to git, and of writes to the store as -crashes says.
func TestNothingIsLostAndNothingHappensTwice(t *testing.T) {
	t.Parallel()
	if *crashes == "each" {
		github, store, _ := crashing(t, nil).counts()
		for kind, writes := range map[bool]int{false: github, true: store} {
			for rank := range 2 * writes {
				only := point{kind, rank / 2, rank%2 == 1}
				t.Run(fmt.Sprintf("%+v", only), func(t *testing.T) {
					t.Parallel()
					crashing(t, func(p point) bool { return p == only })
				})
			}
		}
		return
	}
	runs := githubStride
	if *crashes == "all" {
		runs = storeStride
	}
	for run := range runs {
		t.Run(fmt.Sprint("offset ", run), func(t *testing.T) {
			t.Parallel()
			github, store, crashed := crashing(t, func(p point) bool {
				if p.store {
					return p.rank()%storeStride == run*50%storeStride
				}
				return p.rank()%githubStride == run%githubStride
			}).counts()
			t.Logf("%d crashes, among %d writes to GitHub and git and %d to the store", crashed, github, store)
		})
	}
}
