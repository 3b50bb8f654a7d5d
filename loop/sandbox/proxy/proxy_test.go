package proxy

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"fsd/config"
)

// echo answers with what it was asked, and the credentials that came with that.
var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, strings.Join(strings.Fields(fmt.Sprintln(r.Method, r.URL, r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"))), " "))
})

func listen(tb testing.TB, start func(http.Handler) *httptest.Server, h http.Handler) *httptest.Server {
	server := start(h)
	tb.Cleanup(server.Close)
	return server
}

// owner is what a machine's owner configured.
type owner struct {
	hosts, registries []string
	credentials       []config.Credential
	trusts            *httptest.Server
	via               *url.URL
}

// A box is a client whose only way out is its proxy.
type box struct {
	*Proxy
	tb     testing.TB
	url    string
	client *http.Client
}

func (o owner) box(tb testing.TB, rules Rules) box {
	roots := x509.NewCertPool()
	if o.trusts != nil {
		roots.AddCert(o.trusts.Certificate())
	}
	base := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots.Clone()}, Proxy: http.ProxyURL(o.via)}
	g, err := NewGateway(base, o.hosts, func() []string { return o.registries }, o.credentials)
	must(tb, err)
	if own := g.Authority(); own != nil {
		roots.AddCert(own)
	}
	p, err := g.New(rules)
	must(tb, err)
	tb.Cleanup(p.Close)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	p.Serve(l)
	self := &url.URL{Scheme: "http", Host: l.Addr().String()}
	return box{p, tb, self.String(), &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(self), TLSClientConfig: &tls.Config{RootCAs: roots}}}}
}

// ask returns the body of a good answer, or else the text of its status.
func (b box) ask(method, target string, header ...string) string {
	req, err := http.NewRequest(method, target, nil)
	must(b.tb, err)
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := b.client.Do(req)
	if err != nil {
		return err.(*url.Error).Err.Error() //nolint:errorlint // as Do promises
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return http.StatusText(resp.StatusCode)
	}
	body, err := io.ReadAll(resp.Body)
	must(b.tb, err)
	return string(body)
}

func (b box) want(method, target, want string, header ...string) {
	b.tb.Helper()
	if got := b.ask(method, target, header...); got != want {
		b.tb.Errorf("%s %s: got %q, want %q", method, target, got, want)
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func TestTheKeyIsAddedOnInferencePathsOnly(t *testing.T) {
	api := listen(t, httptest.NewServer, echo)
	b := owner{}.box(t, Rules{Routes: []Route{{
		Name: "model", Upstream: api.URL + "/v1", Header: http.Header{"x-api-key": {"real"}},
		Allow: func(method, path string) bool { return method == "POST" && strings.HasPrefix(path, "/messages") },
	}}})
	model := b.url + b.Path("model")
	b.want("POST", model+"/messages?beta=true&key=dummy", "POST /v1/messages?beta=true real", "X-Api-Key", "dummy", "Authorization", "Bearer dummy")
	b.want("GET", model+"/messages", "Forbidden")
	for _, path := range []string{"/files", "/messages/../files", "/messages/%2e%2e/files", "/messages/%252e%252e/files", "/messages/..;/files", "/messages%3F/files"} {
		b.want("POST", model+path, "Forbidden")
	}
	b.want("POST", b.url+"/model/messages", "Not Found")
	b.want("POST", model+"s/messages", "Not Found")
	b.want("POST", api.URL+"/v1/messages", "Forbidden")
}

func TestARedirectTakesNoKeyAlong(t *testing.T) {
	other := listen(t, httptest.NewServer, echo)
	api := listen(t, httptest.NewServer, http.RedirectHandler(other.URL+"/moved", http.StatusTemporaryRedirect))
	b := owner{hosts: []string{other.URL}, credentials: []config.Credential{{URL: api.URL, Password: "token"}}}.
		box(t, Rules{Routes: []Route{{Name: "model", Upstream: api.URL, Header: http.Header{"X-Api-Key": {"real"}}}}})
	b.want("GET", b.url+b.Path("model"), "GET /moved")
	b.want("GET", api.URL+"/package", "GET /moved")
}

func TestAnAnswerStreamsAndEndsWithTheBox(t *testing.T) {
	ended := make(chan struct{})
	api := listen(t, httptest.NewServer, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "first")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(ended)
	}))
	b := owner{}.box(t, Rules{Routes: []Route{{Name: "model", Upstream: api.URL}}})
	resp, err := b.client.Get(b.url + b.Path("model"))
	must(t, err)
	defer resp.Body.Close()
	if line, err := bufio.NewReader(resp.Body).ReadString('\n'); line != "first\n" {
		t.Errorf("read %q, %v", line, err)
	}
	b.Close()
	<-ended
}

func TestLoopbackIsRefusedUnlessTheOwnerConfiguredIt(t *testing.T) {
	for _, start := range []func(*httptest.Server){(*httptest.Server).Start, (*httptest.Server).StartTLS} {
		var connections atomic.Int32
		server := httptest.NewUnstartedServer(echo)
		server.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
		start(server)
		defer server.Close()
		host := server.Listener.Addr().String()

		// A repository's hosts, and setup's open network, are for public addresses.
		for _, name := range []string{"127.0.0.1", "localhost"} {
			host := strings.Replace(host, "127.0.0.1", name, 1)
			for _, rules := range []Rules{{}, {Open: true}, {Hosts: []string{host}}} {
				b := owner{}.box(t, rules)
				b.want("GET", strings.Replace(server.URL, "127.0.0.1", name, 1), "Forbidden")
				if !slices.Equal(b.Refused(), []string{host}) || len(b.Reached()) > 0 || connections.Load() > 0 {
					t.Errorf("with %+v: refused %q, reached %q, %d connections", rules, b.Refused(), b.Reached(), connections.Load())
				}
			}
		}
		for _, o := range []owner{{hosts: []string{host}}, {registries: []string{server.URL + "/packages"}}} {
			if server.TLS != nil {
				o.trusts = server
			}
			b := o.box(t, Rules{Open: true})
			b.want("GET", server.URL, "GET /")
			if !slices.Equal(b.Reached(), []string{host}) || len(b.Refused()) > 0 {
				t.Errorf("refused %q, reached %q", b.Refused(), b.Reached())
			}
		}
	}
}

func TestARegistrysCredentialIsAddedToDownloadsOnly(t *testing.T) {
	plain, secure := listen(t, httptest.NewServer, echo), listen(t, httptest.NewTLSServer, echo)
	for _, registry := range []string{plain.URL, secure.URL} {
		b := owner{trusts: secure, credentials: []config.Credential{
			{URL: registry + "/npm", Password: "token"}, {URL: registry + "/npm/team/", Username: "a", Password: "b"},
		}}.box(t, Rules{})
		b.want("GET", registry+"/npm/@scope%2fname", "GET /npm/@scope%2fname Bearer token")
		b.want("GET", registry+"/npm/team/a", "GET /npm/team/a Basic YTpi")
		for _, method := range []string{"PUT", "POST", "DELETE", "PATCH"} {
			b.want(method, registry+"/npm/a", method+" /npm/a")
		}
		for _, path := range []string{"/admin", "/npm-admin", "/npm/../admin", "/npm/%2e%2e/admin"} {
			b.want("GET", registry+path, "GET "+path)
		}
	}
}

func TestARegistryThatIsNotTrustedGetsNoCredential(t *testing.T) {
	registry := httptest.NewUnstartedServer(echo)
	registry.Config.ErrorLog = quiet
	registry.StartTLS()
	defer registry.Close()
	owner{credentials: []config.Credential{{URL: registry.URL, Password: "token"}}}.box(t, Rules{}).want("GET", registry.URL, "Bad Gateway")
}

func TestTunnelsGoThroughTheCompanysProxy(t *testing.T) {
	server := listen(t, httptest.NewTLSServer, echo)
	asked := make(chan string, 8)
	// Whatever it is asked for, this proxy connects to server.
	company := listen(t, httptest.NewServer, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Method + " " + r.Host + " " + r.Header.Get("Proxy-Authorization")
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		near, _, _ := w.(http.Hijacker).Hijack()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		splice(t.Context(), near, far)
	}))
	via := &url.URL{Scheme: "http", Host: company.Listener.Addr().String(), User: url.UserPassword("a", "b")}
	// example.com is the name in the server's certificate.
	b := owner{hosts: []string{"example.com"}, trusts: server, via: via}.box(t, Rules{Hosts: []string{server.URL}})
	b.want("GET", "https://example.com/a", "GET /a")
	b.want("GET", "https://unlisted.test/a", "Forbidden")
	b.want("GET", server.URL, "Forbidden")
	if got := <-asked; got != "CONNECT example.com:443 Basic YTpi" || len(asked) > 0 {
		t.Errorf("the company's proxy was asked %q, and %d more", got, len(asked))
	}
}

func BenchmarkRoute(b *testing.B) {
	api := listen(b, httptest.NewServer, echo)
	box := owner{}.box(b, Rules{Routes: []Route{{Name: "model", Upstream: api.URL}}})
	for b.Loop() {
		box.want("POST", box.url+box.Path("model")+"/messages", "POST /messages")
	}
}
