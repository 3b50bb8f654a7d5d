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
