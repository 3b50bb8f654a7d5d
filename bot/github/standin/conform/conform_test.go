package conform

import (
	"strings"
	"testing"

	"fsd/bot/github/standin"
	"fsd/loop/tooltest"
)

func TestEveryRouteIsGitHubs(t *testing.T) {
	tooltest.Pinned(t, restFile)
	d, err := rest()
	if err != nil {
		t.Fatal(err)
	}
	for _, route := range standin.Routes() {
		method, path, _ := strings.Cut(route, " ")
		if _, err := d.operation(path, method); err != nil && path != "/graphql" {
			t.Errorf("%s: %v", route, err)
		}
	}
}

func TestMistakesAreFound(t *testing.T) {
	for _, name := range []string{restFile, hooksFile, graphqlFile} {
		tooltest.Pinned(t, name)
	}
	exchange := func(method, path, query, body string, status int, reply string) error {
		r := standin.Request{Route: method + " " + path, Query: query, Body: []byte(body), Status: status}
		return Exchange(r, []byte(reply))
	}
	const issues = "/repos/{owner}/{repo}/issues"
	for want, err := range map[string]error{
		"no such operation":      Exchange(standin.Request{}, nil),
		`no parameter "label"`:   exchange("GET", issues, "label=a", "", 200, "[]"),
		`parameter "state"`:      exchange("GET", issues, "state=shut", "", 200, "[]"),
		`"title" is missing`:     exchange("POST", issues, "", "{}", 201, "{}"),
		"no status 200":          exchange("POST", issues, "", `{"title":"A"}`, 200, "{}"),
		"at /0/id":               exchange("GET", issues, "", "", 200, `[{"id":"one"}]`),
		"at /0/title":            exchange("GET", issues, "", "", 200, `[{"title":null}]`),
		`query field "nickname"`: exchange("POST", "/graphql", "", `{"query":"{ viewer { nickname } }"}`, 200, "{}"),
		"at /forced":             Webhook(standin.Webhook{Event: "push", Body: []byte(`{"forced":1}`)}),
		"issues-tickled":         Webhook(standin.Webhook{Event: "issues", Action: "tickled"}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
