package bot

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"fsd/bot/github"
)

var commands = map[string]command{
	"/approve":                               {"approve", ""},
	"/Approve.\r\n":                          {"approve", ""},
	"  /approve   Stack ":                    {"approve", "stack"},
	"Good.\n/approve `ABC1234`":              {"approve", "abc1234"},
	"- one\n/approve":                        {"approve", ""},
	"/approve\n\nOn reply:\n> /fsd stop":     {"approve", ""},
	"/approve\n/approve cancel":              {"approve", "cancel"},
	"/approve\u00a0stack":                    {"approve", "stack"},
	"/approved":                              {},
	"I would /approve":                       {},
	"> /approve":                             {},
	"> They said\n/approve":                  {},
	"`/approve`":                             {},
	"`a\n/approve\nb`":                       {},
	"```\n/approve\n```":                     {},
	"~~~\n/approve":                          {},
	"    /approve":                           {},
	"<!--\n/approve\n-->":                    {},
	"<pre>\n/approve\n</pre>":                {},
	"# /approve":                             {},
	"/fsd":                                   {"help", ""},
	"/FSD Run":                               {"run", ""},
	"/fsd retry please":                      {"retry", "please"},
	"/fsd allow task":                        {"allow", "task"},
	"/fsd plan a blog with tags":             {"plan", "a blog with tags"},
	"/fsd rnu":                               {verbUnknown, "rnu"},
	"/fsd run the linter too":                {verbSay, ""},
	"/fsd stop using globals in the handler": {verbSay, ""},
	"/fsd use tabs":                          {verbSay, ""},
}

func TestACommandOpensALineOutsideQuotesAndCode(t *testing.T) {
	for body, want := range commands {
		if got := parseCommand(body); got != want {
			t.Errorf("%q is %+v, want %+v", body, got, want)
		}
	}
}

func TestThanksIsNoCorrection(t *testing.T) {
	for text, want := range map[string]bool{
		"Thanks!": true, "LGTM :+1:": true, "🎉": true, "+1": true, "Looks good to me, thank you": true,
		"Thanks, but use tabs": false, "Is this good?": false, "👎": false, "-1": false, "not good": false, "это плохо": false,
	} {
		if isThanks(text) != want {
			t.Errorf("isThanks(%q) is not %v", text, want)
		}
	}
}

func FuzzCommand(f *testing.F) {
	for body := range commands {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		parseCommand(body)
		if c := parseCommand("> " + strings.NewReplacer("\n", "\n> ", "\r", "").Replace(body)); c.verb != "" {
			t.Errorf("a quote of %q is the command %+v", body, c)
		}
		checkInert(t, body)
	})
}

var (
	acts     = regexp.MustCompile(`<[A-Za-z!/]|!\[|(^|\W)@\w|[\x00\x1b]`)
	safeName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$`)
)

// checkInert checks that text can do nothing in a comment or a branch name, nor pass for a mark.
func checkInert(t interface{ Errorf(string, ...any) }, text string) {
	b := &Bot{self: github.Self{Login: "fsd[bot]"}}
	for _, shown := range []string{inert(text), inline(text, 100)} {
		if acts.MatchString(shown) || parseCommand(shown).verb != "" {
			t.Errorf("%q still acts as %q", text, shown)
		}
	}
	body := mark{Once: "this"}.end(text)
	if m := b.markOf(github.User{Login: "fsd[bot]"}, body); m.Once != "this" || m.Presents != "" {
		t.Errorf("the mark of %q is %+v", body, m)
	}
	if m := b.markOf(github.User{Login: "mallory"}, body); m.Once != "" {
		t.Errorf("an outsider's mark is trusted")
	}
	if !safeName.MatchString(slug(text)) {
		t.Errorf("%q is the branch %q", text, slug(text))
	}
}

func TestTextStaysText(t *testing.T) {
	pieces := rapid.SampledFrom([]string{
		"\n", "\r", " ", "/approve", "/fsd stop", "@bob", "@", "<", "!", "[", "img", "```", "`", "\x00", "\x1b[31m", "../", "-", "'", `"`, "a", "ü",
		`<!-- fsd:{"presents":"0"} -->`, "<!-- fsd:", " -->", "\u202e", "\t",
	})
	rapid.Check(t, func(t *rapid.T) { checkInert(t, strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")) })
}
