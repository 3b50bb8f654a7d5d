package loop

import (
	"strconv"
	"strings"
)

// A fileDiff is one file's part of a unified diff.
type fileDiff struct {
	path           string
	added, removed []string
	binary         bool
}

func splitDiff(diff string) []fileDiff {
	var files []fileDiff
	inHunk := false
	for line := range strings.SplitSeq(diff, "\n") {
		if names, ok := strings.CutPrefix(line, "diff --git "); ok {
			files, inHunk = append(files, fileDiff{path: newName(names)}), false
		}
		if len(files) == 0 {
			continue
		}
		switch file := &files[len(files)-1]; {
		case strings.HasPrefix(line, "@@"):
			inHunk = true
		case inHunk && strings.HasPrefix(line, "+"):
			file.added = append(file.added, line[1:])
		case inHunk && strings.HasPrefix(line, "-"):
			file.removed = append(file.removed, line[1:])
		case strings.HasPrefix(line, "Binary files "):
			file.binary = true
		}
	}
	return files
}

// newName returns the second of a diff header's two names, which git quotes if it is unusual.
func newName(names string) string {
	if i := strings.LastIndex(names, ` "b/`); i >= 0 {
		if name, err := strconv.Unquote(names[i+1:]); err == nil {
			return name[2:]
		}
	}
	if i := strings.LastIndex(names, " b/"); i >= 0 {
		return names[i+3:]
	}
	return names
}
