package bot_test

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"fsd/bot/bottest"
	"fsd/loop/tooltest"
)

// BenchmarkWebhooks sends signed 25 KB deliveries about 1,000 issues over 64
// connections, and stops the clock once the look that follows the last has ended.
// Probot, with a handler that does nothing, gets the same.
func BenchmarkWebhooks(b *testing.B) {
	b.Run("fsd", floodFSD)
	b.Run("probot", floodProbot)
}

func floodProbot(b *testing.B) {
	const program = `const { Probot, createNodeMiddleware } = await import(process.argv[1]);
		const probot = new Probot({ appId: 1, privateKey: process.env.KEY, secret: "secret", logLevel: "error" });
		const handler = await createNodeMiddleware((app) => app.on("issues", () => {}), { probot });
		const server = (await import("node:http")).createServer(handler).listen(0, "127.0.0.1", () => console.log(server.address().port));`
	node := exec.CommandContext(b.Context(), tooltest.Program(b, "node"), "--input-type=module", "-e", program, tooltest.Pinned(b, "probot/lib/exports.js"))
	node.Env, node.Stderr = []string{"KEY=" + string(bottest.Unchecked(b, nil).App.Key)}, os.Stderr
	out, err := node.StdoutPipe()
	if err := cmp.Or(err, node.Start()); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = node.Wait() }) // the end of its context kills it
	var port int
	if _, err := fmt.Fscan(out, &port); err != nil {
		b.Fatal(err)
	}
	floodWebhooks(b, fmt.Sprintf("http://127.0.0.1:%d/api/github/webhooks", port), "secret", 1, 1, func() {})
}

func floodFSD(b *testing.B) {
	w := bottest.Unchecked(b, nil)
	w.Hub.WebhooksOff()
	for i := range 1000 {
		w.Mallory.OpenIssue(fmt.Sprint("Wish ", i), "")
	}
	w.Hub.SetClock(10 * time.Minute)
	w.Mallory.OpenIssue("Later", "")
	w.Start()
	w.Settle()
	floodWebhooks(b, w.App.Config().WebhookURL, w.App.Secret, w.Repo.ID, w.Installation.ID, w.Look)
}

func floodWebhooks(b *testing.B, url, secret string, repo, installation int64, drain func()) {
	type delivery struct {
		body      []byte
		signature string
	}
	deliveries := make([]delivery, 1000)
	for i := range deliveries {
		var fields strings.Builder
		for n := 0; fields.Len() < 25_000; n++ { // GitHub's payloads are mostly short fields
			fmt.Fprintf(&fields, `"field_%d_url":"https://api.example.com/repos/acme/site/things/%d{/more}",`, n, n)
		}
		body := fmt.Appendf(nil, `{"action":"edited","issue":{%s"number":%d},"repository":{"id":%d},"sender":{"login":"mallory"},"installation":{"id":%d}}`,
			fields.String(), i+1, repo, installation)
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		deliveries[i] = delivery{body, "sha256=" + hex.EncodeToString(mac.Sum(nil))}
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, WriteBufferSize: 32 << 10}}
	defer client.CloseIdleConnections()
	times := make([]time.Duration, b.N)
	var next atomic.Int64
	var senders sync.WaitGroup
	b.ResetTimer()
	for range 64 {
		senders.Go(func() {
			for i := int(next.Add(1)) - 1; i < b.N; i = int(next.Add(1)) - 1 {
				d, began := deliveries[i%len(deliveries)], time.Now()
				request, _ := http.NewRequest(http.MethodPost, url, bytes.NewReader(d.body))
				request.Header = http.Header{"Content-Type": {"application/json"}, "X-Github-Event": {"issues"}, "X-Github-Delivery": {fmt.Sprint(i)}, "X-Hub-Signature-256": {d.signature}}
				reply, err := client.Do(request)
				if err != nil {
					b.Error(err)
					return
				}
				_, _ = io.Copy(io.Discard, reply.Body)
				if reply.Body.Close(); reply.StatusCode >= 300 {
					b.Error(reply.Status)
				}
				times[i] = time.Since(began)
			}
		})
	}
	senders.Wait()
	drain()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "deliveries/s")
	b.ReportMetric(percentile(times, 99), "p99-ms")
}
