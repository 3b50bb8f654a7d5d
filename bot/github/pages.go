package github

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"regexp"
	"strings"
)

const pageSize = 100

var nextLink = regexp.MustCompile(`<([^>]+)>;\s*rel="next"`)

// pages reads a list a page at a time. It follows GitHub's links as they are:
// deep in a list they hold a cursor, which go-github v62 would drop.
func pages[W any](ctx context.Context, s *session, q request) iter.Seq2[[]W, error] {
	return func(yield func([]W, error) bool) {
		q := q
		q.method = http.MethodGet
		if strings.Contains(q.path, "?") {
			q.path += "&per_page=100"
		} else {
			q.path += "?per_page=100"
		}
		for {
			page, header, err := readPage[W](ctx, s, q)
			next := nextLink.FindStringSubmatch(header.Get("Link"))
			if next == nil && len(page) == pageSize && header.Get(fromCache) != "" && !q.fresh && !q.newestFirst && q.field == "" {
				// A full last page keeps its ETag when the list grows past it, unless it comes with a total.
				q.fresh = true
				continue
			}
			if !yield(page, err) || err != nil || next == nil {
				return
			}
			q.path, q.fresh = next[1], false
		}
	}
}

func readPage[W any](ctx context.Context, s *session, q request) (page []W, header http.Header, err error) {
	if q.field == "" {
		header, err = s.do(ctx, q, &page)
		return page, header, err
	}
	var object map[string]json.RawMessage
	if header, err = s.do(ctx, q, &object); err == nil {
		err = decode(q, object[q.field], &page)
	}
	return page, header, err
}

// list reads a whole list, and turns each item from its wire form W into a T.
func list[W, T any](ctx context.Context, s *session, q request, plain func(W) T) ([]T, error) {
	var all []T
	for page, err := range pages[W](ctx, s, q) {
		if err != nil {
			return nil, err
		}
		for _, w := range page {
			all = append(all, plain(w))
		}
	}
	return all, nil
}

func same[T any](v T) T { return v }
