package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"time"
)

// An Event is something that happened to an issue or pull request.
type Event struct {
	ID    int64
	Kind  string // "labeled", "unlabeled", "renamed", "closed", "reopened", …
	Actor User
	Label string
	At    time.Time
}

type eventJSON struct {
	ID        int64
	Event     string
	Actor     userJSON
	Label     struct{ Name string }
	CreatedAt time.Time `json:"created_at"`
}

func (w eventJSON) plain() Event {
	return Event{w.ID, w.Event, w.Actor.plain(), w.Label.Name, w.CreatedAt}
}

// Events lists what has happened to issue n, oldest first.
func (r *Repo) Events(ctx context.Context, n int) ([]Event, error) {
	events, err := list(ctx, r.s, r.at("/issues/%d/events", n), eventJSON.plain)
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
	return events, err
}

// A LinkedPull is an open pull request that mentions an issue.
type LinkedPull struct {
	Issue
	Closes bool // its body says that it closes the issue
}

// LinkedPulls lists this repository's open pull requests that mention issue n.
func (r *Repo) LinkedPulls(ctx context.Context, n int) ([]LinkedPull, error) {
	type entry struct {
		Event  string
		Source struct {
			Issue struct {
				issueJSON
				Repository struct{ ID int64 }
			}
		}
	}
	timeline, err := list(ctx, r.s, r.at("/issues/%d/timeline", n), same[entry])
	closes := regexp.MustCompile(fmt.Sprintf(`(?i)\b(close[sd]?|fix(e[sd])?|resolve[sd]?):?\s+((%[1]s)?#|\S+/%[1]s/issues/)%[2]d\b`,
		regexp.QuoteMeta(r.Owner+"/"+r.Name), n))
	var pulls []LinkedPull
	for _, e := range timeline {
		from := e.Source.Issue.plain()
		here := cmp.Or(e.Source.Issue.Repository.ID, r.ID) == r.ID
		seen := slices.ContainsFunc(pulls, func(p LinkedPull) bool { return p.Number == from.Number })
		if e.Event == "cross-referenced" && from.IsPull && from.Open && here && !seen {
			pulls = append(pulls, LinkedPull{from, closes.MatchString(from.Body)})
		}
	}
	return pulls, err
}

// BlockedBy lists the issues that block issue n, which may be in other
// repositories. On a server without dependencies there are none.
func (r *Repo) BlockedBy(ctx context.Context, n int) ([]Issue, error) {
	issues, err := list(ctx, r.s, r.at("/issues/%d/dependencies/blocked_by", n), issueJSON.plain)
	return issues, ignore(err, http.StatusNotFound, http.StatusGone)
}

// AddBlockedBy records that issue n waits for the issue whose ID, not number,
// is blocker. It does nothing on a server without dependencies, or if GitHub
// finds the link doubled or circular.
func (r *Repo) AddBlockedBy(ctx context.Context, n int, blocker int64) error {
	what := fmt.Sprintf("mark #%d as blocked by another issue", n)
	err := r.write(ctx, what, http.MethodPost, r.at("/issues/%d/dependencies/blocked_by", n), fields{"issue_id": blocker}, nil)
	return ignore(err, http.StatusNotFound, http.StatusGone, http.StatusUnprocessableEntity)
}

// RemoveBlockedBy undoes [Repo.AddBlockedBy], if there is anything to undo.
func (r *Repo) RemoveBlockedBy(ctx context.Context, n int, blocker int64) error {
	what := fmt.Sprintf("mark #%d as no longer blocked by another issue", n)
	err := r.write(ctx, what, http.MethodDelete, r.at("/issues/%d/dependencies/blocked_by/%d", n, blocker), nil, nil)
	return ignore(err, http.StatusNotFound, http.StatusGone)
}
