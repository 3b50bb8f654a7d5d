package github

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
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
