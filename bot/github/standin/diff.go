package standin

import (
	"errors"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// A fileDiff is the change to one file.
type fileDiff struct {
	path, oldPath        string
	status               string
	blob                 string
	header, patch        string
	additions, deletions int
}

// diff returns what head changes since it left base or, with no base, since its
// parent. git runs once for each pair.
func (r *Repo) diff(base, head string) ([]fileDiff, error) {
	key := [2]string{base, head}
	if files, ok := r.diffs[key]; ok {
		return files, nil
	}
	args := []string{"diff", base + "..." + head}
	if base == "" {
		args = []string{"show", "--format=", "--first-parent", head}
	}
	out, err := r.git(nil, append(args, "--raw", "--patch", "-z", "--no-abbrev", "--find-renames")...)
	if err != nil {
		return nil, err
	}
	r.diffs[key] = parseDiff(out)
	return r.diffs[key], nil
}

// parseDiff reads a list of changes, followed by their patches in the same order.
func parseDiff(out string) (files []fileDiff) {
	next := func() (field string) {
		field, out, _ = strings.Cut(out, "\x00")
		return field
	}
	var patches []int // of each file: a change of type has two
	for strings.HasPrefix(out, ":") {
		meta := strings.Fields(next())
		f := fileDiff{path: next(), blob: meta[3], status: "modified"}
		switch meta[4][0] {
		case 'A':
			f.status = "added"
		case 'D':
			f.status, f.blob = "removed", meta[2]
		case 'R':
			f.status, f.oldPath, f.path = "renamed", f.path, next()
		}
		files, patches = append(files, f), append(patches, pick(meta[4] == "T", 2, 1))
	}
	const start = "\ndiff --git "
	sections := strings.Split("\n"+strings.Trim(out, "\x00\n"), start)
	for i := range files {
		sections = sections[patches[i]:]
		header, patch, found := strings.Cut(sections[0], "\n@@")
		f := &files[i]
		f.header, f.patch = start[1:]+header, pick(found, "@@"+patch, "")
		f.additions, f.deletions = strings.Count(patch, "\n+"), strings.Count(patch, "\n-")
	}
	return files
}

func unified(files []fileDiff) string {
	return strings.Join(each(files, func(f fileDiff) string { return strings.TrimSuffix(f.header+"\n"+f.patch, "\n") + "\n" }), "")
}

var hunkStart = regexp.MustCompile(`^@@ -(\d+)\S* \+(\d+)`)

// hunkTo returns the hunk that shows a line of the old ("LEFT") or new file,
// cut off after that line, or "" if the diff does not show it.
func (f fileDiff) hunkTo(side string, line int) string {
	start, end, at := 0, 0, 0
	for text := range strings.Lines(f.patch) {
		end += len(text)
		if m := hunkStart.FindStringSubmatch(text); m != nil {
			start = end - len(text)
			at, _ = strconv.Atoi(pick(side == "LEFT", m[1], m[2]))
		} else if text[0] == ' ' || text[0] == pick[byte](side == "LEFT", '-', '+') {
			if at == line {
				return strings.TrimSuffix(f.patch[start:end], "\n")
			}
			at++
		}
	}
	return ""
}

func (r *Repo) fileJSON(sha string) func(fileDiff) obj {
	return func(f fileDiff) obj {
		page := r.web() + "/blob/" + sha + "/" + escapePath(f.path)
		o := obj{
			"sha": f.blob, "filename": f.path, "status": f.status, "additions": f.additions, "deletions": f.deletions, "changes": f.additions + f.deletions,
			"blob_url": page, "raw_url": page, "contents_url": r.api() + "/contents/" + escapePath(f.path) + "?ref=" + sha,
		}
		if f.patch != "" {
			o["patch"] = f.patch
		}
		if f.oldPath != "" {
			o["previous_filename"] = f.oldPath
		}
		return o
	}
}

// mergeTree returns the tree that merging two commits gives, or "" if they
// conflict. git runs at most once for each pair.
func (r *Repo) mergeTree(base, head string) (string, error) {
	key := [2]string{base, head}
	if tree, ok := r.merges[key]; ok {
		return tree, nil
	}
	if r.contains(head, base) {
		r.merges[key] = r.commit(head).TreeHash.String()
		return r.merges[key], nil
	}
	out, err := r.git(nil, "merge-tree", "--write-tree", "--no-messages", base, head)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		out = ""
	} else if err != nil {
		return "", err
	}
	r.merges[key] = strings.TrimSpace(out)
	return r.merges[key], nil
}
