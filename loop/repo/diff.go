package repo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// What happened to a path, in git's letters.
const (
	Added    = "A"
	Modified = "M" // its contents, mode or type
	Deleted  = "D"
)

// A Change is one path that differs between two commits.
type Change struct {
	Path           string
	Status         string
	Added, Deleted int // lines; none for a binary file
}

// Changes returns the paths that differ between from and to, in order. A rename
// is a deletion and an addition, so that a check of paths sees both of its ends.
func (m *Mirror) Changes(ctx context.Context, from, to string) ([]Change, error) {
	from, to, err := m.trees(from, to)
	if err != nil || from == to {
		return nil, err
	}
	a, err := m.ask(ctx, "diff-tree", "-r", "-z", "--no-renames", "--raw", "--numstat", from, to)
	if err != nil {
		return nil, err
	}
	// First each path's ":modes ids status" and name, then each one's "added deleted name".
	f := fields(a.text)
	n := len(f) / 3
	changes := make([]Change, n)
	for i := range changes {
		raw, counts := f[2*i], strings.SplitN(f[2*n+i], "\t", 3)
		if len(counts) < 3 || counts[2] != f[2*i+1] {
			return nil, fmt.Errorf("git diff-tree: cannot read %q", f[2*n+i])
		}
		c := Change{Path: counts[2], Status: strings.Replace(raw[len(raw)-1:], "T", Modified, 1)}
		c.Added, _ = strconv.Atoi(counts[0]) // "-" for a binary file
		c.Deleted, _ = strconv.Atoi(counts[1])
		changes[i] = c
	}
	return changes, nil
}

// Diff returns the patch between from and to, with renames found. Past limit
// bytes, or 64 MB if that is 0, it is cut at the end of a line.
func (m *Mirror) Diff(ctx context.Context, from, to string, limit int) (patch string, truncated bool, err error) {
	from, to, err = m.trees(from, to)
	if err != nil || from == to {
		return "", false, err
	}
	key := "patch " + from + to
	if a, ok := m.answers.Get(key); ok && (limit <= 0 || len(a.text) <= limit) {
		return a.text, false, nil
	}
	out, err := m.run(ctx, call{args: []string{"diff-tree", "-p", "-M", from, to}, limit: max(limit, 0)})
	if errors.Is(err, ErrTooLarge) {
		return string(out[:bytes.LastIndexByte(out, '\n')+1]), true, nil
	}
	if err == nil && len(out) <= maxAnswer {
		m.answers.Add(key, answer{text: string(out)})
	}
	return string(out), false, err
}

func (m *Mirror) trees(a, b string) (string, string, error) {
	first, errA := m.root(a)
	second, errB := m.root(b)
	return first.String(), second.String(), errors.Join(errA, errB)
}
