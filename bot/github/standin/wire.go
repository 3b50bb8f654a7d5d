package standin

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// An obj is a JSON object. Replies are encoded without the lock, so one must
// hold nothing that is later changed in place.
type obj map[string]any

// with adds more to o.
func (o obj) with(more obj) obj {
	maps.Copy(o, more)
	return o
}

// links adds NAME_url, below base, for each of the names.
func (o obj) links(base, names string) obj {
	for name := range strings.FieldsSeq(names) {
		o[name+"_url"] = base + "/" + name
	}
	return o
}

func href(url string) obj { return obj{"href": url} }

func encode(v any) json.RawMessage {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err) // all that is encoded here is plain data
	}
	return data
}

// orNull turns a zero value into JSON's null.
func orNull[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

func nodeID(kind string, id int64) string { return kind + "_" + strconv.FormatInt(id, 36) }

// epoch dates what has no date worth keeping.
const epoch = "2020-01-01T00:00:00Z"

// A refusal is an error as GitHub answers it.
type refusal struct {
	status  int
	message string
	errors  []any
	needs   string // the permissions that would do
}

func (r *refusal) Error() string {
	if len(r.errors) > 0 {
		return fmt.Sprintf("%d %s: %s", r.status, r.message, encode(r.errors))
	}
	return fmt.Sprintf("%d %s", r.status, r.message)
}

func (r *refusal) json() obj {
	o := obj{"message": r.message, "documentation_url": "https://docs.github.com/rest", "status": strconv.Itoa(r.status)}
	if len(r.errors) > 0 {
		o["errors"] = r.errors
	}
	return o
}

var errNotFound = refuse(404, "Not Found")

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status: status, message: fmt.Sprintf(format, args...)}
}

// invalid is GitHub's 422 about one field.
func invalid(field, format string, args ...any) error {
	return &refusal{status: 422, message: "Validation Failed", errors: []any{
		obj{"code": "custom", "field": field, "message": fmt.Sprintf(format, args...)},
	}}
}

// GitHub's limits, in characters.
const (
	maxTitle   = 256
	maxBody    = 65536
	maxLabel   = 50
	maxSummary = 65535
)

// within refuses text that is longer than limit.
func within(field, text string, limit int) error {
	if utf8.RuneCountInString(text) > limit {
		return invalid(field, "%s is too long (maximum is %d characters)", field, limit)
	}
	return nil
}

// filled is within for text that may not be blank.
func filled(field, text string, limit int) error {
	if strings.TrimSpace(text) == "" {
		return invalid(field, "%s cannot be blank", field)
	}
	return within(field, text, limit)
}

// A text is a body that somebody wrote, and its history.
type text struct {
	author           *user
	body             string
	created, updated time.Time
	edits            []edit // oldest first; from the first edit on, the first writing counts too
}

const maxEdits = 100

type edit struct {
	by *user
	at time.Time
}

func (s *Server) newText(author *user, body string) text {
	now := s.now()
	return text{author: author, body: body, created: now, updated: now}
}

// rewrite returns the change, as a webhook gives it.
func (t *text) rewrite(by *user, body string, now time.Time) obj {
	if len(t.edits) == 0 {
		t.edits = []edit{{t.author, t.created}}
	}
	change := obj{"from": t.body}
	t.body, t.updated, t.edits = body, now, append(t.edits, edit{by, now})
	if len(t.edits) > maxEdits {
		t.edits = slices.Delete(t.edits, 1, 2) // the first writing always stays
	}
	return change
}
