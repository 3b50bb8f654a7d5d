package github

import (
	"cmp"
	"context"
	"fmt"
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
