package console

import (
	"fmt"
	"strconv"
	"strings"
)

// A fileDiff is one file's changes, with the old and the new side by side.
type fileDiff struct {
	Path, Note     string
	Added, Deleted int
	Rows           []diffRow
}

// A diffRow is a hunk's heading, or a line on one side or both.
type diffRow struct {
	Heading  string
	Old, New diffLine
	Same     bool
}

// A diffLine with the number 0 is a gap.
type diffLine struct {
	Number int
	Text   string
}

// sideBySide reads a patch of git's, which may have been cut short.
func sideBySide(patch string) (files []*fileDiff) {
	var (
		f             *fileDiff
		before, after int // the next line's number on each side
		unpaired      int // the first row that an added line may share
	)
	for line := range strings.Lines(patch) {
		line = strings.TrimRight(line, "\r\n")
		switch {
		case strings.HasPrefix(line, "diff --git "):
			f = &fileDiff{Path: newPath(line)}
			files = append(files, f)
		case f == nil || line == "":
		case strings.HasPrefix(line, "@@ -"):
			old, fresh, _ := strings.Cut(line, " +")
			_, _ = fmt.Sscanf(old, "@@ -%d", &before) // git wrote it
			_, _ = fmt.Sscanf(fresh, "%d", &after)
			f.Rows = append(f.Rows, diffRow{Heading: line})
			unpaired = len(f.Rows)
		case len(f.Rows) == 0:
			f.readHeader(line)
		case line[0] == ' ':
			f.Rows = append(f.Rows, diffRow{Old: diffLine{before, line[1:]}, New: diffLine{after, line[1:]}, Same: true})
			before, after, unpaired = before+1, after+1, len(f.Rows)
		case line[0] == '-':
			f.Rows = append(f.Rows, diffRow{Old: diffLine{before, line[1:]}})
			before, f.Deleted = before+1, f.Deleted+1
		case line[0] == '+':
			if unpaired == len(f.Rows) {
				f.Rows = append(f.Rows, diffRow{})
			}
			f.Rows[unpaired].New = diffLine{after, line[1:]}
			after, unpaired, f.Added = after+1, unpaired+1, f.Added+1
		}
	}
	return files
}

func (f *fileDiff) readHeader(line string) {
	switch word, rest, _ := strings.Cut(line, " "); {
	case strings.HasPrefix(line, "new file"):
		f.Note = "new"
	case strings.HasPrefix(line, "new mode"):
		f.Note = rest
	case word == "deleted":
		f.Note = word
	case word == "Binary":
		f.Note = strings.TrimSpace(f.Note + " binary")
	case strings.HasPrefix(line, "rename from"):
		f.Note = "renamed " + rest
	case strings.HasPrefix(line, "rename to"):
		f.Path = unquote(strings.TrimPrefix(rest, "to "))
	}
}

// newPath reads "diff --git a/PATH b/PATH". The two are alike unless a later line tells of a rename.
func newPath(line string) string {
	both := strings.TrimPrefix(line, "diff --git ")
	return strings.TrimPrefix(unquote(strings.TrimPrefix(both[len(both)/2:], " ")), "b/")
}

func unquote(path string) string {
	if plain, err := strconv.Unquote(path); err == nil {
		return plain
	}
	return path
}

// oneSided reports whether the file has no old side to show.
func (f *fileDiff) oneSided() bool { return f.Note == "new" }

// patchTone is the class of line i in a diff that is shown as it came.
func patchTone(i int, line string) string {
	switch {
	case i == 0 && strings.HasPrefix(line, "--- "), i == 1 && strings.HasPrefix(line, "+++ "):
		return "names"
	case strings.HasPrefix(line, "+"):
		return "add"
	case strings.HasPrefix(line, "-"):
		return "del"
	}
	return ""
}
