package github

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// paged serves items by cursor, with ETags that cover the body alone. It counts
// the requests that would cost quota.
func paged(items *[]string, counted *int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.URL.Query().Get("after"))
		to := min(from+pageSize, len(*items))
		body := "[" + strings.Join((*items)[from:to], ",") + "]"
		etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256([]byte(body)))
		if r.Header.Get("If-None-Match") == etag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		*counted++
		if to < len(*items) {
			w.Header().Set("Link", fmt.Sprintf(`<https://api.github.test/x>; rel="prev", <https://api.github.test%s?after=%d>; rel="next"`, r.URL.Path, to))
		}
		say(200, body, "ETag", etag)(w, r)
	}
}

func TestCommentPastAFullPageIsSeen(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		comments, counted := slices.Repeat([]string{`{"id":1}`}, pageSize), 0
		s.on("GET ~/issues/1/comments", paged(&comments, &counted))
		must(s.repo.Comments(s.Context(), 1))
		comments = append(comments, `{"id":2}`)
		equal(s, "comments", len(must(s.repo.Comments(s.Context(), 1))), pageSize+1)
		counted = 0
		equal(s, "comments, unchanged", len(must(s.repo.Comments(s.Context(), 1))), pageSize+1)
		equal(s, "counted requests", counted, 0)
	})
}

func TestIssuesCostWhatChanged(t *testing.T) {
	scripted(t, Options{}, func(s *script) {
		at := func(second int) time.Time { return time.Unix(int64(second), 0).UTC() }
		issue := func(n, updated int) string {
			return fmt.Sprintf(`{"number":%d,"updated_at":%q}`, n, at(updated).Format(time.RFC3339))
		}
		var issues []string
		for n := 250; n > 0; n-- {
			issues = append(issues, issue(n, n))
		}
		counted := 0
		serve := paged(&issues, &counted)
		s.on("GET ~/issues", serve, func(w http.ResponseWriter, r *http.Request) {
			issues = append([]string{issue(1, 300)}, issues[:249]...)
			serve(w, r)
		}, serve)
		all := must(s.repo.Issues(s.Context(), IssueFilter{}))
		equal(s, "issues, though one was updated during the walk", len(all), 250)
		equal(s, "the latest", all[0].Number, 1)

		s.seen, counted = nil, 0
		equal(s, "since", len(must(s.repo.Issues(s.Context(), IssueFilter{Since: at(250)}))), 2)
		equal(s, "requests, and counted ones", []int{len(s.seen), counted}, []int{1, 0})
	})
}

func TestCacheIsBounded(t *testing.T) {
	reply := cached{body: make([]byte, 1000)}
	c := newCache(3 * reply.size())
	for _, url := range []string{"a", "b", "c", "a", "a", "d"} {
		c.put(cacheKey{1, url}, reply)
	}
	equal(t, "kept", c.replies.Keys(), []cacheKey{{1, "c"}, {1, "a"}, {1, "d"}})
	c.put(cacheKey{1, "huge"}, cached{body: make([]byte, 10000)})
	equal(t, "room", c.room, 3*reply.size())
}

func TestCacheDropsWhatIsNoLongerRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCache(1 << 20)
		c.put(cacheKey{1, "swept"}, cached{})
		c.put(cacheKey{1, "merged"}, cached{})
		time.Sleep(cacheLife - time.Minute)
		c.get(cacheKey{1, "swept"})
		time.Sleep(time.Minute)
		c.put(cacheKey{1, "new"}, cached{})
		if c.replies.Len() != 2 || c.replies.Contains(cacheKey{1, "merged"}) {
			t.Errorf("it keeps %v", c.replies.Keys())
		}
	})
}
