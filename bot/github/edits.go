package github

import (
	"context"
	"slices"
	"time"
)

// An Edit is one change to an issue's body or title.
type Edit struct {
	Editor User // empty if the account is gone
	At     time.Time
}

// A History is an issue's text and the edits that led to it, read at one instant.
type History struct {
	Title, Body string
	Edits       []Edit // the first writing is none
	// Forgotten is the time up to which Edits may lack some, or zero if it is whole.
	Forgotten time.Time
}

// maxEdits is how many versions of a body GitHub keeps, and how many renames are read.
const maxEdits = 100

type editsJSON struct {
	Nodes []struct {
		At time.Time
		By actorJSON
	}
}

// addTo adds the edits to h, less the oldest if that is the first writing.
func (w editsJSON) addTo(h *History, hasFirstWriting bool) {
	var edits []Edit
	for _, e := range slices.Backward(w.Nodes) { // GitHub tells a body's newest first, which settles a tie
		edits = append(edits, Edit{e.By.plain(), e.At})
	}
	slices.SortStableFunc(edits, func(a, b Edit) int { return a.At.Compare(b.At) })
	if hasFirstWriting && len(edits) > 0 {
		edits = edits[1:]
	}
	if len(w.Nodes) == maxEdits && edits[0].At.After(h.Forgotten) {
		h.Forgotten = edits[0].At
	}
	h.Edits = append(h.Edits, edits...)
}

// History returns the text of issue n and its latest edits. They come in one
// reply, as the list of events can lag behind the title.
func (r *Repo) History(ctx context.Context, n int) (History, error) {
	const query = `query($owner: String!, $name: String!, $number: Int!, $most: Int!) {
		repository(owner: $owner, name: $name) { issue(number: $number) {
			title body includesCreatedEdit
			versions: userContentEdits(first: $most) { totalCount nodes { at: editedAt by: editor { __typename login } } }
			renames: timelineItems(last: $most, itemTypes: [RENAMED_TITLE_EVENT]) {
				nodes { ... on RenamedTitleEvent { at: createdAt by: actor { __typename login } } }
			}
		} }
	}`
	var w struct {
		Repository struct {
			Issue *struct {
				Title, Body         string
				IncludesCreatedEdit bool
				Renames             editsJSON
				Versions            struct {
					editsJSON
					TotalCount int
				}
			}
		}
	}
	if err := r.graphql(ctx, "", query, fields{"owner": r.Owner, "name": r.Name, "number": n, "most": maxEdits}, &w); err != nil {
		return History{}, err
	}
	issue := w.Repository.Issue
	if issue == nil {
		return History{}, ErrNotFound
	}
	h := History{Title: issue.Title, Body: issue.Body}
	issue.Versions.addTo(&h, issue.IncludesCreatedEdit && issue.Versions.TotalCount <= maxEdits)
	issue.Renames.addTo(&h, false)
	return h, nil
}

// CommentEdited reports whether a comment, review or review comment was ever
// edited. Its timestamps cannot tell: they miss an edit in the first second,
// and can differ without one (palantir/policy-bot#459).
func (r *Repo) CommentEdited(ctx context.Context, nodeID string) (bool, error) {
	const query = `query($id: ID!) { node(id: $id) { ... on Comment { lastEditedAt } } }`
	var w struct {
		Node *struct{ LastEditedAt *time.Time }
	}
	if err := r.graphql(ctx, "", query, fields{"id": nodeID}, &w); err != nil {
		return false, err
	}
	if w.Node == nil {
		return false, ErrNotFound
	}
	return w.Node.LastEditedAt != nil, nil
}
