package loop

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"fsd/loop/store"
)

var escapes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)?)`)

// Plain returns text without terminal escapes, control characters or
// reordering marks. Line ends and tabs stay.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || unicode.Is(unicode.Bidi_Control, r) {
			return -1
		}
		return r
	}, escapes.ReplaceAllString(text, ""))
}

// Line returns text as one plain line of at most n bytes.
func Line(text string, n int) string { return Clip(strings.Join(strings.Fields(Plain(text)), " "), n) }

// Clip shortens text to at most n bytes, and shows that it did.
func Clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	n = max(0, n-len("…"))
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n] + "…"
}

// Code returns text as a Markdown code span, whatever it holds.
func Code(text string) string {
	text = Line(text, 200)
	if !strings.Contains(text, "`") {
		return "`" + text + "`"
	}
	ticks := ticksFor(text, 2)
	return ticks + " " + text + " " + ticks
}

// Fence returns text as a Markdown code block, whatever it holds.
func Fence(text string) string {
	ticks := ticksFor(text, 3)
	return ticks + "\n" + strings.TrimRight(text, "\n") + "\n" + ticks
}

// ticksFor returns at least n backticks, and more than any run of them in text.
func ticksFor(text string, n int) string {
	run := 0
	for _, b := range []byte(text) {
		if run++; b != '`' {
			run = 0
		}
		n = max(n, run+1)
	}
	return strings.Repeat("`", n)
}

// List names up to n paths.
func List(paths []string, n int) string {
	var names []string
	for _, path := range paths[:min(n, len(paths))] {
		names = append(names, Code(path))
	}
	if len(paths) > n {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-n)
	}
	return strings.Join(names, ", ")
}

// joiner is invisible, and parts a sign from the word that would make it act.
const joiner = "\u2060"

var (
	mention  = regexp.MustCompile(`(^|[^\w])(@|&#0*64;|&#[xX]0*40;|&commat;)(\w)`)
	closing  = regexp.MustCompile(`(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)(:?\s+)((?:[\w.-]+/[\w.-]+)?#\d|gh-\d|https?://\S+/(?:issues|pull)/\d)`)
	skipsCI  = regexp.MustCompile(`(?im)\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]|^skip-checks:.*`)
	trailers = regexp.MustCompile(`(?im)^(signed-off-by|co-authored-by|reviewed-by|approved-by):.*\n?`)
)

// Disarm returns text with its mentions and closing keywords made inert.
func Disarm(text string) string {
	text = mention.ReplaceAllString(Plain(text), "$1$2"+joiner+"$3")
	return closing.ReplaceAllString(text, "$1${2}issue $3")
}

// Message returns an agent's text as a commit message that mentions nobody,
// closes nothing, switches no CI off and speaks for no person.
func Message(text string) string {
	text = trailers.ReplaceAllString(skipsCI.ReplaceAllString(Disarm(text), ""), "")
	subject, body, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(Line(subject, 200) + "\n\n" + Clip(strings.TrimSpace(body), 4000))
}

// Capital returns text with its first letter in upper case.
func Capital(text string) string {
	r, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(r)) + text[size:]
}

// Sentence makes a sentence of one of fsd's reasons or errors. A first word
// that may be a name or a path keeps its case.
func Sentence(text string) string {
	if word, _, _ := strings.Cut(text, " "); !strings.HasPrefix(word, "fsd") && !strings.ContainsAny(word, "./_:") {
		text = Capital(text)
	}
	if text == "" || strings.ContainsAny(text[len(text)-1:], ".?!") {
		return text
	}
	return text + "."
}

// Count returns "1 thing" or "2 things".
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// Dollars returns an amount as "$1.50".
func Dollars(amount float64) string { return fmt.Sprintf("$%.2f", amount) }

// Tokens returns a count as "950", "12k" or "1.5M".
func Tokens(n int64) string {
	switch {
	case n >= 1_000_000:
		return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(n)/1e6), ".0") + "M"
	case n >= 10_000:
		return fmt.Sprintf("%dk", n/1000)
	}
	return fmt.Sprint(n)
}

// Digest is a short name for the given values, which must have a JSON form.
func Digest(values ...any) string {
	sum := sha256.Sum256(encode(values))
	return hex.EncodeToString(sum[:12])
}

// Cost describes a spend as people are told it.
func Cost(s store.Spend) string {
	switch {
	case s.Tokens == 0 && s.Cost == 0:
		return "cost unknown"
	case s.Unpriced == 0:
		return Dollars(s.Cost)
	case s.Cost == 0:
		return fmt.Sprintf("%s tokens, cost unknown", Tokens(s.Unpriced))
	}
	return fmt.Sprintf("%s, and %s tokens of unknown cost", Dollars(s.Cost), Tokens(s.Unpriced))
}
