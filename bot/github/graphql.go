package github

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"
)

// graphql runs a query or, if what describes a write, a mutation.
func (r *Repo) graphql(ctx context.Context, what, query string, variables fields, out any) error {
	q := request{method: http.MethodPost, path: "graphql", body: fields{"query": query, "variables": variables}, what: r.about(what)}
	if strings.HasSuffix(r.s.app.api.Path, "/api/v3/") {
		q.path = "../graphql"
	}
	var reply struct {
		Data   json.RawMessage
		Errors []struct{ Type, Message string }
	}
	header, err := r.s.do(ctx, q, &reply)
	if err != nil {
		return err
	}
	if len(reply.Errors) == 0 {
		return decode(q, reply.Data, out)
	}
	// GraphQL refuses with a 200.
	first := reply.Errors[0]
	if strings.HasPrefix(first.Type, "RATE_LIMIT") {
		return r.s.limits.reached(header)
	}
	kinds := map[string]error{"NOT_FOUND": ErrNotFound, "FORBIDDEN": ErrForbidden, "UNPROCESSABLE": ErrInvalid}
	return &Error{q.String(), http.StatusOK, first.Message, kinds[first.Type]}
}

// An Edit is one change to an issue's body or title.
type Edit struct {
	Editor User // empty if the account is gone
	At     time.Time
}

// Edits are an issue's text and the edits that led to it, read at one instant.
type Edits struct {
	Title, Body string
	// Edits is newest first, and empty if the body was never edited. Otherwise
	// GitHub counts the first writing as an edit too.
	Edits []Edit
	// Renames are the changes of title, newest first.
	Renames []Edit
}

// MaxEdits is how many of the latest edits, and of the latest renames, GitHub tells.
const MaxEdits = 100

// An actorJSON is a user as GraphQL names one.
type actorJSON struct {
	Type  string `json:"__typename"`
	Login string
}

func (w actorJSON) plain() User {
	who := userJSON(w).plain()
	if who.Bot {
		// GraphQL leaves the suffix off, and the bare name may be a person's.
		who.Login = strings.TrimSuffix(who.Login, "[bot]") + "[bot]"
	}
	return who
}

// BodyEdits returns the text of issue n and its latest changes. They come in
// one reply, as the list of events can lag behind the title.
func (r *Repo) BodyEdits(ctx context.Context, n int) (Edits, error) {
	const query = `query($owner: String!, $name: String!, $number: Int!) {
		repository(owner: $owner, name: $name) { issue(number: $number) {
			title body userContentEdits(first: 100) { nodes { editedAt editor { __typename login } } }
			timelineItems(last: 100, itemTypes: [RENAMED_TITLE_EVENT]) { nodes { ... on RenamedTitleEvent { createdAt actor { __typename login } } } }
		} }
	}`
	var w struct {
		Repository struct {
			Issue *struct {
				Title, Body      string
				UserContentEdits struct {
					Nodes []struct {
						EditedAt time.Time
						Editor   actorJSON
					}
				}
				TimelineItems struct {
					Nodes []struct {
						CreatedAt time.Time
						Actor     actorJSON
					}
				}
			}
		}
	}
	if err := r.graphql(ctx, "", query, fields{"owner": r.Owner, "name": r.Name, "number": n}, &w); err != nil {
		return Edits{}, err
	}
	issue := w.Repository.Issue
	if issue == nil {
		return Edits{}, ErrNotFound
	}
	edits := Edits{Title: issue.Title, Body: issue.Body}
	for _, e := range issue.UserContentEdits.Nodes {
		edits.Edits = append(edits.Edits, Edit{e.Editor.plain(), e.EditedAt})
	}
	for _, e := range slices.Backward(issue.TimelineItems.Nodes) {
		edits.Renames = append(edits.Renames, Edit{e.Actor.plain(), e.CreatedAt})
	}
	return edits, nil
}

// CommentEdited reports whether a comment, review or review comment was ever
// edited. Its timestamps cannot tell: they miss an edit in the first second.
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

// SetDraft makes a pull request a draft, or ready for review.
func (r *Repo) SetDraft(ctx context.Context, nodeID string, draft bool) error {
	what, mutation := "mark a pull request ready for review", "markPullRequestReadyForReview"
	if draft {
		what, mutation = "make a pull request a draft", "convertPullRequestToDraft"
	}
	query := `mutation($id: ID!) { ` + mutation + `(input: {pullRequestId: $id}) { pullRequest { isDraft } } }`
	return r.graphql(ctx, what, query, fields{"id": nodeID}, nil)
}
