package standin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// A node is a GraphQL object. A field is a value, a node, a list of nodes, or
// a resolver that gives one of those.
type node map[string]any

type resolver func(args map[string]any) (any, error)

type graphRequest struct {
	Query     string
	Variables map[string]any
}

func (in graphRequest) operation() (*ast.OperationDefinition, error) {
	doc, err := parser.ParseQuery(&ast.Source{Input: in.Query})
	if err != nil {
		return nil, err
	}
	if len(doc.Operations) != 1 {
		return nil, errors.New("a request must hold one operation")
	}
	return doc.Operations[0], nil
}

func isMutation(body []byte) bool {
	var in graphRequest
	_ = json.Unmarshal(body, &in) // then it has no operation
	op, err := in.operation()
	return err == nil && op.Operation == ast.Mutation
}

// graphql serves the small part of GitHub's schema that REST has no match for.
func (c *call) graphql() (any, error) {
	var in graphRequest
	if err := cmp.Or(c.decode(&in), pick[error](c.user == nil, errAnonymous, nil)); err != nil {
		return nil, err
	}
	op, err := in.operation()
	var data any
	if err == nil {
		root := node{"repository": resolver(c.findRepository), "node": resolver(func(args map[string]any) (any, error) { return c.findNode(args["id"]) })}
		if op.Operation == ast.Mutation {
			root = node{"markPullRequestReadyForReview": c.draftMutation(false), "convertPullRequestToDraft": c.draftMutation(true)}
		}
		data, err = selectFrom(root, op.SelectionSet, in.Variables)
	}
	if r, ok := errors.AsType[*refusal](err); ok { // GraphQL refuses with a 200
		kind := map[int]string{403: "FORBIDDEN", 404: "NOT_FOUND", 422: "UNPROCESSABLE"}[r.status]
		return obj{"data": nil, "errors": []obj{{"type": kind, "message": r.message}}}, nil
	} else if err != nil {
		return obj{"errors": []obj{{"message": err.Error()}}}, nil
	}
	return obj{"data": data}, nil
}

func selectFrom(value any, set ast.SelectionSet, variables map[string]any) (any, error) {
	switch v := value.(type) {
	case []node:
		out := make([]any, len(v))
		for i, n := range v {
			var err error
			if out[i], err = selectFrom(n, set, variables); err != nil {
				return nil, err
			}
		}
		return out, nil
	case node:
		out := obj{}
		return out, v.fill(out, set, variables)
	}
	return value, nil
}

func (n node) fill(out obj, set ast.SelectionSet, variables map[string]any) (err error) {
	for _, selection := range set {
		switch s := selection.(type) {
		case *ast.InlineFragment:
			if _, isText := n["lastEditedAt"]; s.TypeCondition == n["__typename"] || s.TypeCondition == "Comment" && isText {
				err = n.fill(out, s.SelectionSet, variables)
			}
		case *ast.Field:
			out[s.Alias], err = n.field(s, variables)
		default:
			err = errors.New("the stand-in serves no named fragments")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (n node) field(f *ast.Field, variables map[string]any) (_ any, err error) {
	value, ok := n[f.Name]
	if !ok {
		return nil, fmt.Errorf("the stand-in does not serve the field %q", f.Name)
	}
	if resolve, ok := value.(resolver); ok {
		args := map[string]any{}
		for _, arg := range f.Arguments {
			if args[arg.Name], err = arg.Value.Value(variables); err != nil {
				return nil, err
			}
		}
		if value, err = resolve(args); err != nil {
			return nil, err
		}
	}
	return selectFrom(value, f.SelectionSet, variables)
}

func integer(arg any) int {
	n, _ := strconv.ParseFloat(fmt.Sprint(arg), 64)
	return int(n)
}

func (c *call) findRepository(args map[string]any) (any, error) {
	r := c.s.names[strings.ToLower(fmt.Sprint(args["owner"], "/", args["name"]))]
	if r == nil {
		return nil, refuse(404, "Could not resolve to a Repository.")
	}
	find := func(kind string) resolver {
		return func(args map[string]any) (any, error) {
			if is := r.issue(integer(args["number"])); is != nil && (is.pull == nil) == (kind == "Issue") {
				return is.node(), nil
			}
			return nil, refuse(404, "Could not resolve to an %s with the number of %v.", kind, args["number"])
		}
	}
	return node{"issue": find("Issue"), "pullRequest": find("PullRequest")}, c.may(r, false, either, Read)
}

// subject is the key under which a node keeps its issue. No query can name it.
const subject = " issue"

func (c *call) findNode(id any) (node, error) {
	find := c.s.nodes[fmt.Sprint(id)]
	if find == nil {
		return nil, refuse(404, "Could not resolve to a node with the global id of '%v'", id)
	}
	n := find()
	return n, c.may(n[subject].(*issue).repo, false, either, Read)
}

func (c *call) draftMutation(draft bool) resolver {
	return func(args map[string]any) (any, error) {
		input, _ := args["input"].(map[string]any)
		n, err := c.findNode(input["pullRequestId"])
		if err != nil || n["__typename"] != "PullRequest" {
			return nil, cmp.Or[error](err, errNotFound)
		}
		is := n[subject].(*issue)
		role := pick(c.user == is.author, Read, Write)
		switch err := cmp.Or(c.may(is.repo, true, "pull_requests", role), c.may(is.repo, true, "contents", role)); {
		case err != nil:
			return nil, err
		case !is.open():
			return nil, refuse(422, "The pull request is closed.")
		case draft && is.repo.settings.NoDrafts:
			return nil, errNoDrafts
		}
		is.setDraft(c.user, draft)
		return node{"pullRequest": is.node()}, nil
	}
}

// node names a bot without its suffix, as GraphQL does.
func (u *user) node() node {
	return node{"__typename": u.kind, "login": strings.TrimSuffix(u.login, "[bot]")}
}

func (t *text) node(is *issue, kind, id string) node {
	edits := each(t.edits, func(e edit) node { return node{"editedAt": e.at, "editor": e.by.node()} })
	slices.Reverse(edits)
	n := node{
		subject: is, "__typename": kind, "id": id, "body": t.body, "author": t.author.node(), "createdAt": t.created, "lastEditedAt": nil, "editor": nil,
		"includesCreatedEdit": len(edits) > 0,
		"userContentEdits": resolver(func(args map[string]any) (any, error) {
			return node{"totalCount": len(edits), "nodes": edits[:min(len(edits), max(integer(args["first"]), 0))]}, nil
		}),
	}
	if len(edits) > 0 {
		n["lastEditedAt"], n["editor"] = edits[0]["editedAt"], edits[0]["editor"]
	}
	return n
}

func (is *issue) node() node {
	n := is.text.node(is, pick(is.pull == nil, "Issue", "PullRequest"), is.nodeID())
	n["number"], n["title"] = is.number, is.title
	renames := each(where(is.events, func(e *event) bool { return e.kind == "renamed" }), func(e *event) node {
		return node{"__typename": "RenamedTitleEvent", "createdAt": e.at, "actor": e.by.node()}
	})
	n["timelineItems"] = resolver(func(args map[string]any) (any, error) {
		if fmt.Sprint(args["itemTypes"]) != "[RENAMED_TITLE_EVENT]" {
			return nil, errors.New("of a timeline, the stand-in serves only the renames")
		}
		return node{"nodes": renames[max(0, len(renames)-integer(args["last"])):]}, nil
	})
	if is.pull != nil {
		n["isDraft"] = is.pull.draft
	}
	return n
}
