package github

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

const (
	maxLog         = 32 << 10
	maxAnnotations = 50
)

// FailureLog returns what a failed check has to say, as text of bounded size:
// its summary, its annotations and, for GitHub Actions, the end of its job's
// log. A part that has expired or that the App may not read is left out.
func (r *Repo) FailureLog(ctx context.Context, c Check) (string, error) {
	parts := []string{clip(strings.TrimSpace(c.Title+"\n"+c.Summary), 4000, "…")}
	if c.AppID == 0 {
		return parts[0], nil
	}
	var annotations []struct {
		Path, Message string
		Line          int    `json:"start_line"`
		Level         string `json:"annotation_level"`
	}
	err := r.get(ctx, r.at("/check-runs/%d/annotations?per_page=%d", c.ID, maxAnnotations), &annotations)
	if ignore(err, http.StatusNotFound) != nil {
		return "", err
	}
	for _, a := range annotations {
		parts = append(parts, fmt.Sprintf("%s:%d: %s: %s", a.Path, a.Line, a.Level, clip(a.Message, 500, "…")))
	}
	if c.ofActions() {
		log, err := r.jobLog(ctx, c.ID) // a job and its check run share an id
		if ignore(err, http.StatusForbidden, http.StatusNotFound, http.StatusGone) != nil {
			return "", err
		}
		parts = append(parts, "", log)
	}
	return strings.TrimSpace(strings.Join(parts, "\n")), nil
}

func (r *Repo) jobLog(ctx context.Context, job int64) (string, error) {
	q := r.at("/actions/jobs/%d/logs", job)
	q.stay = true
	header, err := r.s.do(ctx, q, nil)
	if err != nil {
		return "", err
	}
	// The log is on a storage host, which must not see the token.
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, header.Get("Location"), nil)
	if err != nil {
		return "", errors.New("GitHub gave no usable address for the job's log")
	}
	resp, err := (&http.Client{Transport: r.s.app.opts.Transport, Timeout: 2 * time.Minute}).Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the URL, which is signed
	}
	if err != nil {
		return "", fmt.Errorf("cannot fetch the job's log: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", &Error{Op: "fetch the job's log", Status: resp.StatusCode, Message: resp.Status}
	}
	var end tail
	if _, err := io.Copy(&end, resp.Body); err != nil {
		return "", fmt.Errorf("cannot fetch the job's log: %w", err)
	}
	return excerpt(string(end)), nil
}

// A tail keeps the last megabyte or two written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const keep = 1 << 20
	if *t = append(*t, p...); len(*t) > 2*keep {
		*t = append((*t)[:0], (*t)[len(*t)-keep:]...)
	}
	return len(p), nil
}

// logNoise matches the time that starts each line of a log, and colour codes.
var logNoise = regexp.MustCompile(`(?m)^\x{FEFF}?\d{4}-\d\d-\d\dT[\d:.]+Z |\x1b\[[\d;]*[A-Za-z]`)

// excerpt returns the end of a log, less the clean-up after its last error.
func excerpt(log string) string {
	if i := strings.LastIndex(log, "##[error]"); i >= 0 {
		line, _, _ := strings.Cut(log[i:], "\n")
		log = log[:i+len(line)]
	}
	log = logNoise.ReplaceAllString(lastLines(log, 2*maxLog), "")
	return strings.ToValidUTF8(lastLines(log, maxLog), "")
}

// lastLines returns at most n bytes from the end of s, in whole lines if it can.
func lastLines(s string, n int) string {
	if len(s) <= n {
		return s
	}
	s = s[len(s)-n:]
	if _, rest, _ := strings.Cut(s, "\n"); rest != "" {
		return rest
	}
	return s
}
