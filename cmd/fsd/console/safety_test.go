package console

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"fsd/loop"
	"fsd/loop/agent/scripted"
	"fsd/loop/store"
)

// addresses returns one address for each way of reading from the console.
func addresses(step int64) []string {
	return []string{
		"/", "/figures", "/settings", "/p/1", "/p/1/graph", "/p/1/chat", "/p/1/figures", "/p/1/settings",
		"/p/1/t/1", "/p/1/t/1?tab=changes", "/p/1/t/1?tab=checks",
		fmt.Sprint("/p/1/steps/", step, "?before=9"), fmt.Sprint("/p/1/steps/", step, "/text"), "/assets/console.js", "/metrics",
	}
}

func TestNoRouteWorksWithoutTheToken(t *testing.T) {
	s := newSite(t, "api", scripted.Steps())
	d := s.shelf()
	paths := addresses(d.oneTask(numbered(1, 9)...))
	if host, _, _ := net.SplitHostPort(s.host); !net.ParseIP(host).IsLoopback() {
		t.Errorf("it listens on %s by default", host)
	}
	for _, path := range paths {
		if got := s.do(s.request(path, nil)); got.status != http.StatusOK || got.header.Get("Content-Security-Policy") != policy {
			t.Errorf("%s with the token: %d, with the policy %q", path, got.status, got.header.Get("Content-Security-Policy"))
		}
	}
	for _, path := range append(paths, "/?live=", "/nowhere", "/?token=", "/?token=wrong", "/folders", "/settings/mode", "/p/1/requests/1") {
		for _, form := range []url.Values{nil, {"kind": {"stop"}}} {
			for _, given := range []string{"", "Bearer ", "Bearer wrong"} {
				r := s.request(path, form)
				r.Header.Set("Authorization", given)
				if got := s.do(r); got.status != http.StatusUnauthorized || strings.Contains(fmt.Sprint(got), s.opts.Token) {
					t.Errorf("%s %s with %q: %v", r.Method, path, given, got)
				}
			}
		}
	}
}

func TestTheLinkBecomesACookie(t *testing.T) {
	s := newSite(t, "api", scripted.Steps())
	follow := func(link string) reply {
		r := s.request(strings.TrimPrefix(link, s.base), nil)
		r.Header.Del("Authorization")
		return s.do(r)
	}
	got := follow(s.URL())
	cookie, err := http.ParseSetCookie(got.header.Get("Set-Cookie"))
	must(t, err)
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || got.header.Get("Location") != "/" {
		t.Errorf("the link gave %v", got)
	}
	once := s.OnceURL()
	if first, second := follow(once), follow(once); first.status != http.StatusSeeOther || second.status != http.StatusUnauthorized {
		t.Errorf("a link for one use gave %d, then %d", first.status, second.status)
	}
}

func TestHostAndOriginAreChecked(t *testing.T) {
	s := newSite(t, "api", scripted.Steps())
	d := s.shelf()
	d.oneTask()
	for _, c := range []struct {
		host, origin string
		want         int
	}{
		{s.host, s.base, http.StatusOK},
		{"localhost:9000", "http://localhost:9000", http.StatusOK}, // a tunnel
		{"other.example", "http://other.example", http.StatusForbidden},
		{"localhost.other.example", "", http.StatusForbidden},
		{s.host, "https://other.example", http.StatusForbidden},
		{s.host, "http://127.0.0.1:1", http.StatusForbidden},
		{s.host, "null", http.StatusForbidden},
	} {
		r := s.request("/p/1", url.Values{"kind": {"run"}})
		r.Host = c.host // only a header: the request still goes to the test's own server
		r.Header.Set("Origin", c.origin)
		if got := s.do(r); got.status != c.want {
			t.Errorf("host %s and origin %q gave %d, want %d", c.host, c.origin, got.status, c.want)
		}
	}
	if messages, err := d.Store().Messages(t.Context(), ""); len(messages) != 2 {
		t.Errorf("%d messages were sent, want 2 (%v)", len(messages), err)
	}
}

// plant puts text wherever people's and agents' words are shown. Where fsd
// itself has written or scrubbed the words, it puts own instead.
func (d shelf) plant(text, own string) (step int64) {
	ctx := d.tb.Context()
	var events []store.Event
	for _, kind := range []string{"prompt", "text", "tool", "output", "notice"} {
		events = append(events, store.Event{Kind: kind, Title: "Edit " + text, Text: text})
	}
	step = d.oneTask(events...)
	d.project(store.Project{ID: "1", Name: "acme/ledger", Problem: own, URL: own})
	d.cards(store.Card{Project: "1", Task: "1", Title: own, Section: own, Reason: own, URL: own, PullURL: own, Stage: loop.StageWaiting, Needs: store.NeedsApproval})
	d.step(store.Step{Project: "1", Task: "1", Kind: loop.KindReview, State: store.Done}, loop.Input{Body: text}, loop.Result{
		Review: &loop.Review{Summary: own, Findings: []loop.Finding{{Path: own, Text: own}}},
		Gate:   &loop.GateResult{Runs: []loop.Run{{Command: own, Output: own}}},
	})
	diff := "diff --git a/a.js b/a.js\n@@ -0,0 +1 @@\n+" + strings.ReplaceAll(text, "\n", "\n+")
	must(d.tb, d.Store().Put(ctx, "1", loop.ChangesKey("1"), loop.Changes{Diff: diff}))
	_, err := d.Store().Ask(ctx, store.Request{Project: "1", Task: "1", Step: step, Kind: "edit", Title: own, Detail: own})
	must(d.tb, err)
	return step
}

func TestTextStaysText(t *testing.T) {
	const markup = "javascript:go() \"></textarea><img class=planted src=/x> ![a](/y) [b](javascript:go())\n\n<script class=planted>go()</script>"
	s := newSite(t, "api", scripted.Steps())
	d := s.shelf()
	step := d.plant(markup, markup)
	page := s.tab()
	check := func(path string) {
		if n := page.count(`.planted, main img, [href^="javascript" i]`); n > 0 {
			t.Errorf("%s made %d elements of text", path, n)
		}
	}
	for _, path := range []string{"/", "/p/1", "/p/1/graph", "/p/1/t/1?tab=changes", "/p/1/t/1?tab=checks", "/p/1/t/1"} {
		page.open(path)
		page.shows("main", "<img class=planted src=/x>", "<script class=planted>go()</script>")
		check(path)
	}
	d.Store().Append(step, store.Event{Kind: "text", Text: markup + "\n\ndata: later"})
	page.shows(".event:last-child", "<script class=planted>go()</script>", "data: later")
	check("the stream")
}

func TestSecretsAreMasked(t *testing.T) {
	s := newSite(t, "api", scripted.Steps())
	own := scripted.Key + " " + s.opts.Token
	theirs := "ghp_" + "x7Qm2LpZ9vKt4Rb8Yc1Wd6Hn3Js5Fg0AeUoI" // made up, and in two parts so that no scanner reports this file
	step := s.shelf().plant(own+" "+theirs, own)
	for _, path := range append(addresses(step), "/p/1/t/1?live=") {
		var body string
		if strings.Contains(path, "live") {
			body = s.listen(path)()
		} else {
			body = s.do(s.request(path, nil)).body
		}
		for _, secret := range []string{scripted.Key, s.opts.Token, theirs} {
			if strings.Contains(body, secret) {
				t.Errorf("%s shows %s", path, secret)
			}
		}
		if strings.HasPrefix(path, "/p/") && !strings.Contains(body, "[secret]") {
			t.Errorf("%s masks nothing", path)
		}
	}
}

// listen opens a page's stream, and returns a function that waits for its next message.
func (s *site) listen(path string) (next func() string) {
	s.Helper()
	response, err := http.DefaultTransport.RoundTrip(s.request(path, nil))
	must(s, err)
	s.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewReader(response.Body)
	return func() string {
		for {
			line, err := lines.ReadString('\n')
			must(s, err)
			if data, ok := strings.CutPrefix(line, "data: "); ok {
				return data
			}
		}
	}
}

// stalled is a connection whose other end has stopped reading.
type stalled struct {
	http.ResponseWriter
	writing, gone chan struct{}
}

func (c stalled) Write([]byte) (int, error) {
	close(c.writing)
	<-c.gone
	return 0, net.ErrClosed
}

func TestAStalledBrowserHoldsNothingUp(t *testing.T) {
	s := newSite(t, "api", scripted.Steps())
	d := s.shelf()
	step := d.oneTask()
	slow := stalled{httptest.NewRecorder(), make(chan struct{}), make(chan struct{})}
	var serving sync.WaitGroup
	serving.Go(func() { s.http.Handler.ServeHTTP(slow, s.request("/p/1/t/1?live=", nil)) })
	defer serving.Wait()
	defer close(slow.gone)
	<-slow.writing

	next := s.listen("/p/1/t/1?live=")
	next()
	d.Store().Append(step, numbered(1, 1000)...)
	must(t, d.Store().Flush(t.Context()))
	if got := next(); !strings.Contains(got, "line 1000") || !strings.Contains(got, "Show earlier (750 more)") {
		t.Errorf("another browser was sent %.300s", got)
	}
}

func TestBadFormsAreRefusedInWords(t *testing.T) {
	s := newSite(t, "api", scripted.Steps())
	d := s.shelf()
	d.oneTask()
	for _, c := range []struct{ path, form, want string }{
		{"/p/1/t/1", "kind=approve&text=abc", "on GitHub"},
		{"/p/1/t/1", "kind=say&text=+", "Write something"},
		{"/p/1/t/1", "kind=say&text=" + strings.Repeat("a", maxMessage+1), "the limit is 20000"},
		{"/p/1/t/1", "kind=say&text=" + strings.Repeat("a", maxForm), "too long"},
		{"/p/1/t/2", "kind=stop", "Not found"},
		{"/p/1", "kind=stop", "nothing that can be asked"},
		{"/p/1/requests/1", "answer=maybe", "once, task or deny"},
		{"/p/1/chat", "text=hi&mode=wild", "safety mode"},
		{"/settings/mode", "mode=wild", "wild"},
		{"/settings/roles", "role=tester&changed=key", "no such role or choice"},
		{"/settings/mcp", "name=a&target=run+$KEY", "no $variables"},
		{"/settings/mcp", "name=a&target=run&values=KEY", "NAME=value"},
	} {
		form, err := url.ParseQuery(c.form)
		must(t, err)
		if got := s.do(s.request(c.path, form)); got.status/100 != 4 || !strings.Contains(got.body, c.want) {
			t.Errorf("%s with %.40s gave %d %s, want %q", c.path, c.form, got.status, got.body, c.want)
		}
	}
	if messages, err := d.Store().Messages(t.Context(), ""); len(messages) > 0 || err != nil {
		t.Errorf("sent: %v, %v", messages, err)
	}
}

func TestABusyPortGivesWayOnlyIfAllowed(t *testing.T) {
	first, err := Start(t.Context(), Options{})
	must(t, err)
	defer first.Close()
	if _, err := Start(t.Context(), Options{Addr: first.host}); err == nil {
		t.Error("two consoles share a port")
	}
	second, err := Start(t.Context(), Options{Addr: first.host, AnyPort: true})
	must(t, err)
	defer second.Close()
	if second.host == first.host || second.opts.Token == first.opts.Token {
		t.Errorf("the links are %s and %s", first.URL(), second.URL())
	}
}
