package github

import (
	"bytes"
	"io"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"github.com/klauspost/compress/s2"
)

// fromCache is the header on a reply that GitHub said was unchanged.
const fromCache = "X-From-Cache"

type cacheKey struct {
	installation int64
	url          string
}

type cached struct {
	etag, link string
	body       []byte // compressed: GitHub's JSON repeats itself
	used       time.Time
}

func (c cached) size() int {
	const overhead = 400 // the key and the bookkeeping, roughly
	return overhead + len(c.etag) + len(c.link) + len(c.body)
}

// cacheLife is how long an unused reply is kept. All that is still of interest is read again sooner.
const cacheLife = 15 * time.Minute

// A cache holds the replies most recently used, up to a number of bytes.
type cache struct {
	mu      sync.Mutex
	room    int
	replies *simplelru.LRU[cacheKey, cached]
}

func newCache(size int) *cache {
	c := &cache{room: size}
	c.replies, _ = simplelru.NewLRU(math.MaxInt, func(_ cacheKey, old cached) { c.room += old.size() })
	return c
}

func (c *cache) get(key cacheKey) (cached, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reply, ok := c.replies.Peek(key)
	if reply.used = time.Now(); ok {
		c.replies.Add(key, reply)
	}
	return reply, ok
}

func (c *cache) put(key cacheKey, reply cached) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replies.Remove(key)
	reply.used = time.Now()
	c.replies.Add(key, reply)
	c.room -= reply.size()
	for {
		if _, oldest, ok := c.replies.GetOldest(); !ok || c.room >= 0 && time.Since(oldest.used) < cacheLife {
			return
		}
		c.replies.RemoveOldest()
	}
}

// Forget drops the replies that are kept about some issues or pull requests, and about some commits.
func (r *Repo) Forget(numbers []int, commits []string) {
	over := map[string]bool{}
	for _, n := range numbers {
		over["issues/"+strconv.Itoa(n)], over["pulls/"+strconv.Itoa(n)] = true, true
	}
	for _, commit := range commits {
		over["commits/"+commit] = true
	}
	if len(over) == 0 {
		return
	}
	root, c := r.s.app.api.String()+r.at("/").path, r.s.app.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.replies.Keys() {
		if path, ours := strings.CutPrefix(key.url, root); ours && over[subject.FindString(path)] {
			c.replies.Remove(key)
		}
	}
}

var subject = regexp.MustCompile(`^\w+/\w+`)

// conditional sends every GET with the ETag of its last reply, and turns a 304
// back into that reply. It never answers without asking.
type conditional struct {
	cache        *cache
	installation int64
	next         http.RoundTripper
}

func (c conditional) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet {
		return c.next.RoundTrip(req)
	}
	key := cacheKey{c.installation, req.URL.String()}
	old, known := c.cache.get(key)
	if known && req.Header.Get("Cache-Control") == "" {
		req = req.Clone(req.Context())
		req.Header.Set("If-None-Match", old.etag)
	}
	resp, err := c.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}

	var body []byte
	switch etag := resp.Header.Get("ETag"); {
	case resp.StatusCode == http.StatusNotModified && known:
		body, err = s2.Decode(nil, old.body)
		resp.StatusCode = http.StatusOK
		resp.Header.Set(fromCache, "1")
		if resp.Header.Get("Link") == "" {
			resp.Header.Set("Link", old.link)
		}
	case resp.StatusCode == http.StatusOK && etag != "":
		if body, err = io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReply)); err == nil {
			c.cache.put(key, cached{etag: etag, link: resp.Header.Get("Link"), body: bytes.Clone(s2.Encode(nil, body))})
		}
	default:
		return resp, nil
	}
	resp.Body.Close()
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}
