package github

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var testKey = sync.OnceValue(func() []byte {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
})

// A script is a GitHub that says what a test tells it to, for the replies that
// the stand-in has no reason to give. It runs in memory, on a fake clock.
type script struct {
	*testing.T
	app  *App
	repo *Repo

	mu      sync.Mutex
	replies map[string][]http.HandlerFunc
	seen    []heard
	minted  int
}

type heard struct {
	*http.Request
	body string
}

func scripted(t *testing.T, o Options, test func(*script)) {
	o.AppID, o.Key, o.URL = 1, testKey(), cmp.Or(o.URL, "https://api.github.test")
	synctest.Test(t, func(t *testing.T) {
		s := &script{T: t, replies: map[string][]http.HandlerFunc{}}
		o.Transport = s
		var err error
		if s.app, err = New(o); err != nil {
			t.Fatal(err)
		}
		s.repo = s.app.Repo(7, 42, "o", "r")
		test(s)
	})
}

// on sets the replies to a route, in turn; the last repeats. In a route, ~ is
// the repository's path.
func (s *script) on(route string, replies ...http.HandlerFunc) {
	s.replies[strings.Replace(route, "~", "/repos/o/r", 1)] = replies
}

func say(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func silence(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func (s *script) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.replyTo(req)(w, req)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	resp := w.Result()
	resp.Request = req
	return resp, nil
}

func (s *script) replyTo(req *http.Request) http.HandlerFunc {
	s.mu.Lock()
	defer s.mu.Unlock()
	route := req.Method + " " + req.URL.EscapedPath()
	replies := s.replies[route]
	if replies == nil && strings.HasSuffix(route, "/access_tokens") {
		s.minted++
		return say(201, fmt.Sprintf(`{"token":"t%d","expires_at":%q}`, s.minted, time.Now().Add(time.Hour).Format(time.RFC3339)))
	}
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
	}
	s.seen = append(s.seen, heard{req, strings.TrimSpace(string(body))})
	if replies == nil {
		s.Errorf("unexpected %s %s", req.Method, req.URL)
		return say(418, "")
	}
	if len(replies) > 1 {
		s.replies[route] = replies[1:]
	}
	return replies[0]
}

func (s *script) last() heard { return s.seen[len(s.seen)-1] }

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func failure[T any](_ T, err error) error { return err }
