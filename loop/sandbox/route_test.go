package sandbox_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"fsd/loop/sandbox"
	"fsd/loop/sandbox/sandboxtest"
	"fsd/loop/tooltest"
)

func TestARouteAddsTheKeyOnTheWayOut(t *testing.T) {
	tooltest.Program(t, "curl")
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.URL, " ", r.Header.Get("X-Api-Key"))
	}))
	defer api.Close()
	eachKind(t, func(t *testing.T, s *sandbox.Sandbox) {
		b := sandboxtest.Start(t, s, sandbox.Spec{Routes: []sandbox.Route{
			{Name: "model", Upstream: api.URL + "/v1", Header: http.Header{"x-api-key": {"real"}}},
		}})
		want(t, b, `curl -sS -H 'x-api-key: dummy' "$1/messages?beta=true"`, "/v1/messages?beta=true real", b.URL("model"))
	})
}
