// Package conform checks a stand-in's traffic against GitHub's own description
// of its API, so that the client and the stand-in cannot agree on a mistake.
// It is for tests only.
package conform

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator"

	"fsd/bot/github/standin"
	"fsd/loop/tooltest"
)

const (
	restFile    = "@octokit/openapi/generated/api.github.com.json"
	hooksFile   = "@octokit/openapi-webhooks/generated/api.github.com.json"
	graphqlFile = "@octokit/graphql-schema/schema.graphql"
)

// Start starts a stand-in that is watched, and that closes with the test. An
// actor's refusal fails the test.
func Start(tb testing.TB) *standin.Server {
	tb.Helper()
	tooltest.Program(tb, "git")
	s, err := standin.Start(standin.Options{Refused: func(err error) { tb.Error(err) }})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	Watch(tb, s)
	return s
}

// Watch fails the test for each request, reply, webhook and GraphQL query of
// s's that GitHub's description does not allow. Without the pinned description
// it checks nothing, unless FSD_TEST_STRICT makes that a failure.
func Watch(tb testing.TB, s *standin.Server) {
	tb.Helper()
	for _, name := range []string{restFile, hooksFile, graphqlFile} {
		if _, ok := tooltest.FindPinned(name); !ok {
			if os.Getenv("FSD_TEST_STRICT") != "" {
				tooltest.Missing(tb, name)
			}
			return
		}
	}
	// Loading takes a moment, which must not look like a slow GitHub.
	_, restErr := rest()
	_, hooksErr := hooks()
	if err := errors.Join(restErr, hooksErr); err != nil {
		tb.Fatal(err)
	}
	var (
		mu     sync.Mutex
		ended  bool
		seed   = maphash.MakeSeed()
		passed sync.Map // a sweep reads the same again and again
		told   = map[string]bool{}
	)
	tb.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		ended = true
	})
	report := func(what string, err error) {
		mu.Lock()
		defer mu.Unlock()
		if err != nil && !ended && !told[what] {
			told[what] = true
			tb.Errorf("%s is not as GitHub describes it: %v", what, err)
		}
	}
	s.Watch(func(r standin.Request, reply []byte) {
		key := [...]uint64{maphash.String(seed, r.String()+"?"+r.Query), maphash.Bytes(seed, r.Body), maphash.Bytes(seed, reply)}
		if _, again := passed.LoadOrStore(key, true); !again {
			report(r.Method+" "+r.Path, Exchange(r, reply))
		}
	})
	s.WatchWebhooks(func(w standin.Webhook) { report("the webhook "+w.Event+" "+w.Action, Webhook(w)) })
}

// Exchange checks one request and the body of its reply.
func Exchange(r standin.Request, reply []byte) error {
	switch r.Route {
	case standin.GitPush:
		return nil
	case "":
		return errors.New("the stand-in serves no such operation")
	case "POST /graphql":
		return checkQuery(r.Body)
	}
	d, err := rest()
	if err != nil {
		return err
	}
	method, path, _ := strings.Cut(r.Route, " ")
	op, err := d.operation(path, method)
	if err != nil {
		return err
	}
	if err := checkRequest(op, r); err != nil {
		return fmt.Errorf("request: %w", err)
	}
	response := op.Responses.Status(r.Status)
	switch {
	case response == nil && r.Status >= 300 && r.Status < 500: // the description lists only some refusals
		return nil
	case response == nil:
		return fmt.Errorf("reply: no status %d is described: %s", r.Status, reply)
	case reply == nil, r.Status >= 400 && response.Value.Content == nil:
		return nil
	}
	if err := checkBody(response.Value.Content, reply); err != nil {
		return fmt.Errorf("reply %d: %w", r.Status, err)
	}
	return nil
}

func checkRequest(op *openapi3.Operation, r standin.Request) error {
	query, err := url.ParseQuery(r.Query)
	if err != nil {
		return err
	}
	for name := range query {
		p := op.Parameters.GetByInAndName("query", name)
		if p == nil {
			if name == "per_page" { // harmless where a list has no pages
				continue
			}
			return fmt.Errorf("there is no parameter %q", name)
		}
		var value any = query.Get(name)
		if n, err := strconv.ParseFloat(query.Get(name), 64); err == nil && p.Schema.Value.Type.Is("integer") {
			value = n
		}
		if err := p.Schema.Value.VisitJSON(value); err != nil {
			return fmt.Errorf("parameter %q: %w", name, brief(err))
		}
	}
	switch {
	case len(r.Body) == 0 && (op.RequestBody == nil || !op.RequestBody.Value.Required):
		return nil
	case op.RequestBody == nil:
		return errors.New("it takes no body")
	case strings.HasSuffix(r.Route, "{issue_number}/labels") && bytes.HasPrefix(r.Body, []byte("[")):
		// The description's prose allows a bare list of labels, and its schema does not.
		r.Body = fmt.Appendf(nil, `{"labels":%s}`, r.Body)
	}
	return checkBody(op.RequestBody.Value.Content, r.Body)
}

// Webhook checks one webhook's payload.
func Webhook(w standin.Webhook) error {
	d, err := hooks()
	if err != nil {
		return err
	}
	op, err := d.operation(strings.Trim(strings.ReplaceAll(w.Event+"-"+w.Action, "_", "-"), "-"), "POST")
	if err != nil {
		return err
	}
	return checkBody(op.RequestBody.Value.Content, w.Body)
}

func checkBody(content openapi3.Content, body []byte) error {
	media := content["application/json"]
	if media == nil {
		return errors.New("no JSON body is described")
	}
	var value any
	if err := json.Unmarshal(body, &value); err != nil {
		return err
	}
	return brief(media.Schema.Value.VisitJSON(value))
}

// brief leaves out the schema and the value, which run to pages.
func brief(err error) error {
	e, ok := errors.AsType[*openapi3.SchemaError](err)
	if !ok {
		return err
	}
	at := "/" + strings.Join(e.JSONPointer(), "/")
	if e.Origin != nil {
		return fmt.Errorf("at %s: %w", at, brief(e.Origin))
	}
	return fmt.Errorf("at %s: %s", at, e.Reason)
}

var graphql = sync.OnceValues(func() (*ast.Schema, error) {
	path, _ := tooltest.FindPinned(graphqlFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return gqlparser.LoadSchema(&ast.Source{Name: graphqlFile, Input: string(text)})
})

func checkQuery(body []byte) error {
	var in struct {
		Query     string
		Variables map[string]any
	}
	schema, err := graphql()
	if err := errors.Join(err, json.Unmarshal(body, &in)); err != nil {
		return err
	}
	doc, problems := gqlparser.LoadQueryWithRules(schema, in.Query, nil)
	if len(problems) > 0 {
		return problems
	}
	for _, op := range doc.Operations {
		if _, err := validator.VariableValues(schema, op, in.Variables); err != nil {
			return err
		}
	}
	return nil
}
