package loop

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"fsd/loop/repo"
)

// An excerpt keeps the start and the end of a command's output, and the lines
// between that speak of failure, in bounded memory. It is safe for concurrent writes.
type excerpt struct {
	mu            sync.Mutex
	start, end    []byte
	middle        []byte
	dropped, line int
}

const (
	excerptStart  = 4 << 10
	excerptMiddle = 6 << 10
	excerptEnd    = 10 << 10
)

var failureWords = [][]byte{[]byte("FAIL"), []byte("error"), []byte("Error"), []byte("panic"), []byte("not ok")}

func newExcerpt() *excerpt { return new(excerpt) }

// Excerpt shortens a log to what a prompt should carry.
func Excerpt(log string) string {
	e := newExcerpt()
	_, _ = e.Write([]byte(log)) // it never fails
	return e.String()
}

func (e *excerpt) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	n := min(len(p), excerptStart-len(e.start))
	e.start, e.end = append(e.start, p[:n]...), append(e.end, p[n:]...)
	if len(e.end) > 2*excerptEnd {
		gone := e.end[:len(e.end)-excerptEnd]
		e.sift(gone)
		e.dropped += len(gone)
		e.end = append(e.end[:0], e.end[len(gone):]...)
	}
	return len(p), nil
}

// sift keeps each line that speaks of failure, and the two after it.
func (e *excerpt) sift(text []byte) {
	for line := range bytes.Lines(text) {
		if len(e.middle) >= excerptMiddle {
			return
		}
		for _, word := range failureWords {
			if bytes.Contains(line, word) {
				e.line = 3
			}
		}
		if e.line > 0 {
			e.middle, e.line = append(e.middle, line[:min(len(line), 400)]...), e.line-1
		}
	}
}

func (e *excerpt) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.dropped == 0 {
		return Plain(string(e.start) + string(e.end))
	}
	return Plain(fmt.Sprintf("%s\n[%d bytes are left out, but for lines that speak of failure]\n%s[…]\n%s", e.start, e.dropped, e.middle, e.end))
}

// A head keeps the first bytes written to it.
type head struct {
	text  []byte
	limit int
	cut   bool
}

func (h *head) Write(p []byte) (int, error) {
	n := min(len(p), h.limit-len(h.text))
	h.text, h.cut = append(h.text, p[:n]...), h.cut || n < len(p)
	return len(p), nil
}

func (h *head) String() string { return string(h.text) }

// A place is a line of the project that a compiler or a test pointed to.
type place struct {
	Path string
	Line int
	Text string // it, and its neighbours
}

// pointer matches file:12, file(12,5) and Python's "file", line 12.
var pointer = regexp.MustCompile(`([\w@./-]+\.\w+)(?::|\(|", line )(\d+)`)

// trace finds the places in commit that output points to.
func trace(ctx context.Context, mirror *repo.Mirror, commit, output string) []place {
	var places []place
	seen := map[string]bool{}
	for _, m := range pointer.FindAllStringSubmatch(output, 100) {
		line, _ := strconv.Atoi(m[2])
		if seen[m[0]] || len(places) == 8 {
			continue
		}
		seen[m[0]] = true
		// The output names files from the sandbox's root, or from the project's.
		for name := strings.TrimLeft(path.Clean(m[1]), "/"); name != ""; _, name, _ = strings.Cut(name, "/") {
			text, err := mirror.Read(ctx, commit, name)
			if lines := strings.Split(string(text), "\n"); err == nil && line >= 1 && line <= len(lines) {
				places = append(places, place{name, line, Clip(strings.Join(lines[max(0, line-3):min(len(lines), line+2)], "\n"), 1000)})
				break
			}
		}
	}
	return places
}
