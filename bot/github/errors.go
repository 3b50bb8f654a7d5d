package github

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v62/github"
)

// Test for these with [errors.Is].
var (
	ErrNotFound     = errors.New("not found") // or deleted, moved to another repository, or out of the App's reach
	ErrForbidden    = errors.New("forbidden") // a missing permission, an archived repository, a locked issue
	ErrInvalid      = errors.New("invalid")   // GitHub's 422
	ErrSuspended    = errors.New("the App is suspended")
	ErrUninstalled  = errors.New("the App is no longer installed")
	ErrHeadMoved    = errors.New("the pull request's head has moved")
	ErrMergeRefused = errors.New("GitHub refused the merge") // [Message] says why
	ErrDryRun       = errors.New("a dry run writes nothing")
)

// An Error is a refusal by GitHub.
type Error struct {
	Op      string // what was asked
	Status  int
	Message string // in GitHub's words
	kind    error
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s: GitHub answered %d: %s", e.Op, e.Status, e.Message)
}

// Unwrap returns the package's Err value that e is a case of, if any.
func (e *Error) Unwrap() error { return e.kind }

// Message returns GitHub's own words for err or, failing those, err's text.
func Message(err error) string {
	if e := answer(err); e != nil {
		return e.Message
	}
	return err.Error()
}

// Limited says that a call had no effect, and can be made again at Until.
type Limited struct {
	Until time.Time
	Paced bool // by our own pacing of writes, so reads still work
}

func (l *Limited) Error() string {
	who := "GitHub's rate limit holds requests"
	if l.Paced {
		who = "pacing holds writes to GitHub"
	}
	return who + " until " + l.Until.Format(time.TimeOnly)
}

func newError(op string, r *gh.ErrorResponse) *Error {
	e := &Error{Op: op, Status: r.Response.StatusCode}
	var async mergeResult // the one refusal with a shape of its own
	_ = json.NewDecoder(r.Response.Body).Decode(&async)
	words := []string{cmp.Or(r.Message, async.Details.Message, http.StatusText(e.Status))}
	for _, d := range r.Errors {
		words = append(words, cmp.Or(d.Message, strings.TrimSpace(d.Field+" "+d.Code)))
	}
	if needs := r.Response.Header.Get("X-Accepted-GitHub-Permissions"); needs != "" && e.Status == http.StatusForbidden {
		words = append(words, "it needs the permission "+needs)
	}
	e.Message = strings.Join(words, ": ")
	switch e.Status {
	case http.StatusNotFound, http.StatusGone:
		e.kind = ErrNotFound
	case http.StatusForbidden, http.StatusUnavailableForLegalReasons:
		e.kind = ErrForbidden
		if strings.Contains(r.Message, "suspended") {
			e.kind = ErrSuspended
		}
	case http.StatusUnprocessableEntity:
		e.kind = ErrInvalid
	}
	return e
}

// answer returns the refusal in err, or nil.
func answer(err error) *Error {
	e, _ := errors.AsType[*Error](err)
	return e
}

// answered reports whether err is a refusal with one of the statuses.
func answered(err error, statuses ...int) bool {
	e := answer(err)
	return e != nil && slices.Contains(statuses, e.Status)
}

// ignore returns err, unless it is a refusal with one of the statuses.
func ignore(err error, statuses ...int) error {
	if answered(err, statuses...) {
		return nil
	}
	return err
}

// meaning returns err, made a case of kind if it has one of the statuses.
func meaning(err, kind error, statuses ...int) error {
	if answered(err, statuses...) {
		answer(err).kind = kind
	}
	return err
}
