package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

const secret = "It's a Secret to Everybody"

var labeled = Delivery{Event: "issues", Action: "labeled", Installation: 7, Repo: 1 << 40, Number: 12, Sender: "alice"}

// payload returns labeled's payload, of exactly size bytes and with decoys.
func payload(size int) string {
	const (
		head   = `{"action":"labeled","issue":{"milestone":{"number":3},"number":12,"title":"\"}, \"repository\":{\"id\":9}","user":{"login":"bob"},`
		filler = `"events_url":"https://api.github.com/users/bob/events{/privacy}","id":583231,`
		tail   = `"x":0},"repository":{"owner":{"id":5},"id":1099511627776,"custom_properties":{"a":["b"]}},"sender":{"login":"alice"},"installation":{"id":7}}`
	)
	room := size - len(head) - len(tail)
	return head + strings.Repeat(filler, room/len(filler)) + strings.Repeat(" ", room%len(filler)) + tail
}

func sign(body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}

func handler(tb testing.TB, deliver func(Delivery)) http.Handler {
	h, err := New(Options{Secret: secret, Deliver: deliver})
	if err != nil {
		tb.Fatal(err)
	}
	return h
}

// post sends a body, whose length is declared only if it is a strings.Reader.
func post(h http.Handler, event, signature string, body io.Reader) int {
	req := httptest.NewRequest(http.MethodPost, "/webhook", body)
	req.Header.Set("X-GitHub-Event", event)
	req.Header.Set("X-Hub-Signature-256", signature)
	w := httptest.NewRecorder()
	h.ServeHTTP(w, req)
	return w.Code
}

func TestSignedDeliveries(t *testing.T) {
	for name, c := range map[string]struct {
		body string
		want Delivery
	}{
		"JSON":          {payload(1000), labeled},
		"form":          {"payload=" + url.QueryEscape(payload(1000)), labeled},
		"nearly large":  {payload(smallBody - 1), labeled},
		"just large":    {payload(smallBody), labeled},
		"large":         {payload(3 * smallBody), labeled},
		"pull request":  {`{"pull_request":{"id":1,"number":4}}`, Delivery{Event: "pull_request", Number: 4}},
		"unknown event": {` {"action":5,"repository":null}` + "\n", Delivery{Event: "from_the_future"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []Delivery
			h := handler(t, func(d Delivery) { got = append(got, d) })
			for _, body := range []io.Reader{strings.NewReader(c.body), iotest.HalfReader(strings.NewReader(c.body))} {
				if code := post(h, c.want.Event, sign(c.body), body); code != http.StatusAccepted {
					t.Errorf("answered %d", code)
				}
			}
			post(h, "issues", sign(""), strings.NewReader(strings.Repeat("x", smallBody))) // reuses the buffer
			if len(got) != 2 || got[0] != c.want || got[1] != c.want {
				t.Errorf("delivered %+v, want %+v twice", got, c.want)
			}
		})
	}
}

type endless struct{ read *atomic.Int64 }

func (e endless) Read(p []byte) (int, error) {
	e.read.Add(int64(len(p)))
	return len(p), nil
}

func TestRefusals(t *testing.T) {
	h := handler(t, func(d Delivery) { t.Errorf("delivered %+v", d) })
	body := payload(1000)
	for name, c := range map[string]struct {
		signature string
		body      io.Reader
		want      int
	}{
		"no signature":        {"", strings.NewReader(body), 401},
		"another body's":      {sign(body + " "), strings.NewReader(body), 401},
		"SHA-1":               {strings.Replace(sign(body), "256", "1", 1), strings.NewReader(body), 401},
		"half a signature":    {sign(body)[:39], strings.NewReader(body), 401},
		"25 MB is not over":   {sign(body), io.LimitReader(endless{new(atomic.Int64)}, maxBody), 401},
		"endless":             {sign(body), endless{new(atomic.Int64)}, 413},
		"dropped connection":  {sign(body), iotest.ErrReader(io.ErrUnexpectedEOF), 400},
		"signed, but not all": {sign(body[:100]), strings.NewReader(body[:100]), 400},
		// GitHub's documented example has a good signature, and no JSON.
		"GitHub's example": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17", strings.NewReader("Hello, World!"), 400},
	} {
		if got := post(h, "issues", c.signature, c.body); got != c.want {
			t.Errorf("%s: answered %d, want %d", name, got, c.want)
		}
	}
}

func TestRefusedWithoutReading(t *testing.T) {
	h := handler(t, func(Delivery) {})
	for length, want := range map[int64]int{maxBody + 1: 413, maxBody: 401} {
		var read atomic.Int64
		req := httptest.NewRequest(http.MethodPost, "/webhook", endless{&read})
		req.ContentLength = length
		w := httptest.NewRecorder()
		h.ServeHTTP(w, req)
		if w.Code != want || read.Load() != 0 {
			t.Errorf("%d unsigned bytes: answered %d after reading %d, want %d at once", length, w.Code, read.Load(), want)
		}
	}
}

func TestLargeBodiesShareBoundedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := handler(t, func(Delivery) {})
		stalled, hangUp := io.Pipe()
		var read atomic.Int64
		var senders sync.WaitGroup
		for range 20 {
			senders.Go(func() { post(h, "push", sign(""), io.MultiReader(io.LimitReader(endless{&read}, 1<<20), stalled)) })
		}
		synctest.Wait()
		if got, want := read.Load(), int64(2<<20+18*smallBody); got != want {
			t.Errorf("holding %d bytes, want %d: two bodies, and the start of the others", got, want)
		}
		body := payload(25 << 10)
		if code := post(h, "issues", sign(body), strings.NewReader(body)); code != http.StatusAccepted {
			t.Errorf("meanwhile an ordinary delivery got %d", code)
		}
		hangUp.Close()
		senders.Wait()
	})
}

func TestRoutes(t *testing.T) {
	if _, err := New(Options{Deliver: func(Delivery) {}}); !errors.Is(err, ErrNoSecret) {
		t.Errorf("webhooks without a secret: %v", err)
	}
	h, err := New(Options{Ready: func(context.Context) error { return errors.New("no sandbox") }})
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"/healthz": "200 ok\n", "/readyz": "503 no sandbox\n"} {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
		if got := fmt.Sprint(w.Code, " ", w.Body); got != want {
			t.Errorf("%s answered %q, want %q", path, got, want)
		}
	}
	if code := post(h, "ping", sign("{}"), strings.NewReader("{}")); code != http.StatusNotFound {
		t.Errorf("with webhooks off a delivery got %d", code)
	}
}

// FuzzParse checks that no body panics, and that no text in a payload can
// change the ids read from it.
func FuzzParse(f *testing.F) {
	f.Add(payload(400))
	f.Add(`\"},"repository":{"id":2},"x":"\`)
	f.Add("payload=%7B%zz")
	f.Fuzz(func(t *testing.T, text string) {
		parse("issues", []byte(text))

		quoted, _ := json.Marshal(text)
		body := fmt.Sprintf(`{"action":"labeled","comment":%[1]s,"issue":{"body":%[1]s,"number":12},
			"repository":{"topics":[%[1]s],"id":1099511627776},"sender":{"login":"alice"},"installation":{"id":7}}`, quoted)
		for _, body := range []string{body, "payload=" + url.QueryEscape(body)} {
			if got, ok := parse("issues", []byte(body)); !ok || got != labeled {
				t.Errorf("read %+v from %s", got, body)
			}
		}
	})
}

// BenchmarkDelivery sends signed 25 KB bodies over 64 loopback connections. The
// client shares the machine with the server.
func BenchmarkDelivery(b *testing.B) {
	server := httptest.NewServer(handler(b, func(Delivery) {}))
	defer server.Close()
	transport := &http.Transport{MaxIdleConnsPerHost: 64, WriteBufferSize: 32 << 10}
	defer transport.CloseIdleConnections()
	body := []byte(payload(25 << 10))
	header := http.Header{"X-Github-Event": {"issues"}, "X-Hub-Signature-256": {sign(string(body))}}

	b.SetParallelism(max(64/runtime.GOMAXPROCS(0), 1))
	b.SetBytes(int64(len(body)))
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			req, _ := http.NewRequest(http.MethodPost, server.URL+"/webhook", bytes.NewReader(body))
			req.Header = header
			resp, err := transport.RoundTrip(req)
			if err != nil || resp.StatusCode != http.StatusAccepted {
				b.Error(resp, err)
				return
			}
			resp.Body.Close()
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
}
