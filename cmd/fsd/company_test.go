package main

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"fsd/bot/github/standin"
	"fsd/loop/agent/scripted"
)

// company is a name that only the company's proxy can reach.
const company = "github.test"

// behindProxy puts the owner's GitHub, and /alert, at https://github.test, under
// an authority of the company's own. It returns that authority's file.
func (o *owner) behindProxy(alerts chan<- string) (caFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	o.must(err)
	cert := &x509.Certificate{
		Subject: pkix.Name{CommonName: company}, DNSNames: []string{company}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, cert, cert, key.Public(), key)
	o.must(err)
	hub, err := url.Parse(o.hub.URL)
	o.must(err)

	mux := http.NewServeMux()
	mux.HandleFunc("POST /alert", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		alerts <- string(body)
	})
	mux.Handle("/", &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(hub) },
		ModifyResponse: func(r *http.Response) error {
			body, err := io.ReadAll(r.Body)
			r.Body.Close()
			r.Header.Del("Content-Length")
			r.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(o.hub.URL), []byte("https://"+company))))
			return err
		},
	})
	site := httptest.NewUnstartedServer(mux)
	site.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	site.StartTLS()
	o.Cleanup(site.Close)

	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != company+":443" {
			o.Errorf("the proxy was asked for %s %s", r.Method, r.Host)
			return
		}
		far, err := net.Dial("tcp", site.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near); far.Close() }()
		_, _ = io.Copy(near, far)
	}))
	o.Cleanup(proxy.Close)
	o.setenv("HTTPS_PROXY="+proxy.URL, "FSD_GITHUB_URL=https://"+company)
	return o.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
}

// An agent is called only once the API and git have both got through, and the alert follows that.
func TestTheAPIGitAndAlertsGoThroughACompanysProxy(t *testing.T) {
	o := newOwner(t)
	o.register(standin.AppConfig{})
	alerts := make(chan string, 16)
	caFile := o.behindProxy(alerts)
	settings := string(scripted.Start(t, scripted.Steps(scripted.Fail(http.StatusUnauthorized))).Settings(t, "api"))
	o.write("config.yml", settings)
	o.start("serve").exits(1, "fsd config set ca_file")

	o.write("config.yml", settings+"ca_file: "+caFile+"\nalert_url: https://"+company+"/alert\n")
	o.alice.OpenIssue("Greet", "Say hello.", "fsd")
	p, _ := o.serve()
	select {
	case alert := <-alerts:
		o.matches(alert, `^\{"text":"fsd: api .*key`)
	case <-patiently(t).Done():
		t.Fatal("no alert came")
	}
	o.matches(p.stop(), "api is paid for by your API key")
}
