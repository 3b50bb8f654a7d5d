package bot_test

import (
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
//
// What people do between two waits reaches the bot all at once, so that the
// story does not depend on how fast it is told. In a REGEXP, ^ and $ match at each
// line, even the empty one after the last: nothing at all is \A\z.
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
	t       *testing.T
	later   map[string]string
	vars    map[string]string
	rested  bool
	patient bool // an agent is being kept waiting, so only looks are waited for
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
	if s.rest(); s.Errors.String() != "" {
		t.Error("the bot logged errors")
	}
}

// deliver lets go of the webhooks for what people have done.
func (s *story) deliver() {
	s.Hub.ReleaseWebhooks(nil)
	if err := s.Hub.FlushWebhooks(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
}

func (s *story) look() {
	s.deliver()
	s.Look()
}

func (s *story) rest() {
	switch {
	case s.rested:
	case s.patient:
		s.look()
	default:
		s.deliver()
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
	case "expect":
		s.expect(words[1:], func(matches int) bool { return matches > 0 })
	case "!":
		s.expect(words[2:], func(matches int) bool { return matches == 0 })
	case "count":
		s.expect(words[2:], func(matches int) bool { return matches == s.number(words[1]) })
	case "alice", "bob", "trish", "mallory", "robot[bot]":
		s.Hub.HoldWebhooks()
		s.act(s.Repo.As(words[0]), words[1], words[2:])
		s.rested = false
	default:
		s.happen(words[0], words[1:])
	}
}

// expect takes what to show, its arguments and a pattern.
func (s *story) expect(words []string, ok func(matches int) bool) {
	s.rest()
	last := len(words) - 1
	text := s.show(words[0], words[1:last])
	if matches := len(regexp.MustCompile("(?m)"+words[last]).FindAllString(text, -1)); !ok(matches) {
		s.t.Errorf("%d matches in:\n%s", matches, text)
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
	n := bottest.PullOf(s.Repo, s.number(issue)).Number
	if n == 0 {
		s.t.Fatalf("#%s has no pull request", issue)
	}
	return strconv.Itoa(n)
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
