package standin

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An event is something that happened to an issue.
type event struct {
	id     int64
	kind   string
	by     *user
	at     time.Time
	more   obj
	source *issue // for a mention, which only the timeline shows
}

func (is *issue) record(by *user, kind string, more obj) *event {
	e := &event{id: is.repo.s.newID(), kind: kind, by: by, at: is.repo.s.now(), more: more}
	is.events = append(is.events, e)
	return e
}

// reference matches a mention of an issue, with any closing keyword before it.
var reference = regexp.MustCompile(`(?i)(\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+)?(?:([\w-]+/[\w.-]+)?#|https?://[^/\s]+/([\w-]+/[\w.-]+)/(?:issues|pull)/)(\d+)\b`)

// code matches the parts of Markdown in which a mention is only text.
var code = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`|<!--.*?-->")

// mentioned returns r's issues that body mentions or, with closing, says that it closes.
func (r *Repo) mentioned(body string, closing bool) (issues []*issue) {
	if !strings.Contains(body, "#") && !strings.Contains(body, "://") {
		return nil
	}
	for _, m := range reference.FindAllStringSubmatch(code.ReplaceAllString(body, "."), -1) {
		n, _ := strconv.Atoi(m[4])
		here := strings.EqualFold(cmp.Or(m[2], m[3], r.fullName()), r.fullName())
		if is := r.issue(n); is != nil && here && (m[1] != "" || !closing) {
			issues = append(issues, is)
		}
	}
	return issues
}

// mention leaves a link to the issue on each other one that body names.
func (is *issue) mention(by *user, body string) {
	for _, target := range is.repo.mentioned(body, false) {
		if target != is && first(target.events, func(e *event) bool { return e.source == is }) == nil {
			target.record(by, "cross-referenced", nil).source = is
		}
	}
}

// closeNamed closes the issues that follow a closing keyword in body.
func (r *Repo) closeNamed(by *user, body, commit string) {
	for _, is := range r.mentioned(body, true) {
		if is.open() && is.pull == nil && !r.settings.NoAutoClose {
			is.close(by, "completed", commit)
		}
	}
}

func (r *Repo) eventJSON(e *event) obj {
	o := obj{"event": e.kind, "actor": e.by.json(), "created_at": e.at}
	if e.source != nil {
		return o.with(obj{"updated_at": e.at, "source": obj{"type": "issue", "issue": e.source.json().with(obj{"repository": r.json()})}})
	}
	return o.with(obj{
		"id": e.id, "node_id": nodeID("E", e.id), "url": fmt.Sprintf("%s/issues/events/%d", r.api(), e.id),
		"commit_id": nil, "commit_url": nil, "performed_via_github_app": nil,
	}).with(e.more)
}

func (c *call) listEvents() (any, error) {
	return page(c, where(c.issue.events, func(e *event) bool { return e.source == nil }), c.repo.eventJSON), nil
}

func (c *call) listTimeline() (any, error) {
	type entry struct {
		id   int64
		json func() obj
	}
	entries := slices.Concat(
		each(c.issue.events, func(e *event) entry { return entry{e.id, func() obj { return c.repo.eventJSON(e) }} }),
		each(c.issue.comments, func(m *comment) entry {
			return entry{m.id, func() obj { return m.json().with(obj{"event": "commented", "actor": m.author.json()}) }}
		}),
	)
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.id, b.id) })
	return page(c, entries, func(e entry) obj { return e.json() }), nil
}
