package github

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Finding is a remark on a line of a file as the pull request leaves it.
type Finding struct {
	Path string
	Line int
	Body string
}

// place sorts findings into the comments that can go on a diff's lines, and the rest.
func place(findings []Finding, diff string) (inline []fields, rest []Finding) {
	hunks, inline := parseHunks(diff), []fields{}
	for _, f := range findings {
		if slices.ContainsFunc(hunks[f.Path], func(h hunk) bool { return h.first <= f.Line && f.Line < h.first+h.lines }) {
			inline = append(inline, fields{"path": f.Path, "line": f.Line, "side": "RIGHT", "body": clipBody(f.Body)})
		} else {
			rest = append(rest, f)
		}
	}
	return inline, rest
}

// withFindings lists findings at the end of a body, ahead of its marks.
func withFindings(body string, findings []Finding) string {
	if len(findings) == 0 {
		return body
	}
	text, marks := cutMarks(body)
	var b strings.Builder
	b.WriteString(strings.TrimSpace(text) + "\n\n")
	for _, f := range findings {
		// Either character would let the path out of its code span.
		where := strings.NewReplacer("`", "'", "\n", " ", "\r", " ").Replace(f.Path)
		if where != "" {
			if f.Line > 0 {
				where += ":" + strconv.Itoa(f.Line)
			}
			where = "`" + where + "`: "
		}
		b.WriteString("- " + where + strings.ReplaceAll(strings.TrimSpace(f.Body), "\n", "\n  ") + "\n")
	}
	return strings.TrimSpace(b.String() + "\n" + marks)
}

// A hunk is a run of lines, in a file's new version, that a diff shows.
type hunk struct{ first, lines int }

var hunkHeader = regexp.MustCompile(`^@@ -\S+ \+(\d+)(?:,(\d+))? @@`)

// parseHunks returns the hunks of a unified diff, by path.
func parseHunks(diff string) map[string][]hunk {
	hunks := map[string][]hunk{}
	path, left := "", 0
	for line := range strings.Lines(diff) {
		if left > 0 { // in a hunk, where an added line can look like a header
			if line[0] != '-' && line[0] != '\\' {
				left--
			}
		} else if name, ok := strings.CutPrefix(line, "+++ "); ok {
			name = strings.TrimRight(name, "\t\r\n")
			if unquoted, err := strconv.Unquote(name); err == nil {
				name = unquoted
			}
			path = strings.TrimPrefix(name, "b/")
		} else if m := hunkHeader.FindStringSubmatch(line); m != nil {
			first, _ := strconv.Atoi(m[1])
			left, _ = strconv.Atoi(cmp.Or(m[2], "1"))
			hunks[path] = append(hunks[path], hunk{first, left})
		}
	}
	return hunks
}
