package github

import (
	"strings"
	"unicode/utf8"
)

// GitHub's limits, in characters.
const (
	maxTitle = 256
	maxBody  = 65536
)

func clipTitle(title string) string { return clip(title, maxTitle, "…") }

// clipBody cuts a body to GitHub's limit. The marks at its end, of the form
// <!-- fsd:… -->, are kept whole.
func clipBody(body string) string {
	if len(body) <= maxBody {
		return body
	}
	text, marks := cutMarks(body)
	return clip(text, maxBody-utf8.RuneCountInString(marks), "…\n\n") + marks
}

// clipSummary cuts a check's summary, whose limit is in bytes.
func clipSummary(s string) string {
	const limit = 65535
	if len(s) <= limit {
		return s
	}
	text, marks := cutMarks(s)
	const tail = "…\n\n"
	return strings.ToValidUTF8(text[:max(limit-len(marks)-len(tail), 0)], "") + tail + marks
}

// clip cuts s to n characters, the last of which are tail if any were lost.
func clip(s string, n int, tail string) string {
	if utf8.RuneCountInString(s) <= n {
		return s
	}
	keep := n - utf8.RuneCountInString(tail)
	for i := range s {
		if keep <= 0 {
			return s[:i] + tail
		}
		keep--
	}
	return s
}

// cutMarks splits body before the run of marks that ends it.
func cutMarks(body string) (text, marks string) {
	text = body
	for {
		rest, closed := strings.CutSuffix(strings.TrimRight(text, " \r\n"), "-->")
		i := strings.LastIndex(rest, "<!-- fsd:")
		if !closed || i < 0 || strings.Contains(rest[i:], "-->") {
			return text, body[len(text):]
		}
		text = text[:i]
	}
}
