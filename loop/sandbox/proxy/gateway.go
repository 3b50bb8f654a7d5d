// Package proxy is a box's only way out.
//
// A [Gateway] holds what the machine's owner allows, and the connections that
// all boxes share. Each box has a [Proxy] of its own, which serves routes (an
// API whose key is added on the way out), tunnels and plain HTTP to allowed
// hosts, and downloads from private registries.
package proxy

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"fsd/config"
)

// A Gateway is the part of the proxy that boxes share.
type Gateway struct {
	hosts       []string
	registries  func() []string
	credentials []credential
	authority   *authority // nil unless a credential is for HTTPS

	trusted *http.Transport // to what the owner configured
	guarded *http.Transport // to public addresses only
}

// NewGateway returns a gateway that connects as base does: through its proxy,
// trusting its roots. It lets through hosts and registries, wherever they
// resolve, and calls registries only for a host that is on no other list.
func NewGateway(base *http.Transport, hosts []string, registries func() []string, credentials []config.Credential) (*Gateway, error) {
	g := &Gateway{hosts: hosts, registries: registries, trusted: base.Clone()}
	g.trusted.DisableCompression = true
	g.trusted.MaxIdleConnsPerHost = 32
	g.trusted.DialContext = (&net.Dialer{Timeout: 30 * time.Second}).DialContext
	g.guarded = g.trusted.Clone()
	g.guarded.Proxy = nil
	g.guarded.DialContext = (&net.Dialer{Timeout: 30 * time.Second, Control: onlyPublic}).DialContext
	return g, g.addCredentials(credentials)
}

var errPrivate = errors.New("not a public address")

// onlyPublic judges the very address about to be dialled, so a name cannot change its answer after the check.
func onlyPublic(_, addr string, _ syscall.RawConn) error {
	ap, err := netip.ParseAddrPort(addr)
	if err != nil {
		return err
	}
	return checkPublic(ap.Addr())
}

func checkPublic(ips ...netip.Addr) error {
	for _, ip := range ips {
		if !public(ip) || own(ip) {
			return errPrivate
		}
	}
	return nil
}

// owners reports whether the owner configured a, which may then be a private address.
func (g *Gateway) owners(a address) bool {
	return listed(g.hosts, a) || g.schemeFor(a) != "" || listed(g.registries(), a)
}

// upstream returns the company's proxy for a, or nil.
func (g *Gateway) upstream(scheme string, a address) (*url.URL, error) {
	if g.trusted.Proxy == nil {
		return nil, nil
	}
	return g.trusted.Proxy(&http.Request{URL: &url.URL{Scheme: scheme, Host: a.dialable()}})
}

// transport returns the way to a. Unless trusted, it leads to public addresses only.
func (g *Gateway) transport(ctx context.Context, scheme string, a address, trusted bool) (*http.Transport, error) {
	if trusted {
		return g.trusted, nil
	}
	if via, err := g.upstream(scheme, a); via == nil {
		return g.guarded, err
	}
	// The company's proxy resolves the name itself. Often only it can, and then its rules decide.
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", a.host)
	if err != nil && a.numeric() {
		return nil, errPrivate
	}
	return g.trusted, checkPublic(ips...)
}

// dial opens a connection to a for a tunnel.
func (g *Gateway) dial(ctx context.Context, a address, trusted bool) (net.Conn, error) {
	t, err := g.transport(ctx, "https", a, trusted)
	if err != nil {
		return nil, err
	}
	via, err := g.upstream("https", a)
	if err != nil {
		return nil, err
	}
	if via == nil {
		return t.DialContext(ctx, "tcp", a.dialable())
	}
	if via.Scheme != "http" && via.Scheme != "https" {
		return nil, fmt.Errorf("HTTPS_PROXY must be an http or https URL, not %s", via.Scheme)
	}
	conn, err := t.DialContext(ctx, "tcp", addressOf(via).dialable())
	if err != nil {
		return nil, err
	}
	if via.Scheme == "https" {
		settings := &tls.Config{ServerName: via.Hostname()}
		if t.TLSClientConfig != nil {
			settings.RootCAs = t.TLSClientConfig.RootCAs
		}
		conn = tls.Client(conn, settings)
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	rest, err := connect(conn, via, a)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("asking the proxy %s: %w", via.Host, err)
	}
	return buffered{conn, rest}, nil
}

// connect asks the proxy at the other end of conn for a tunnel to a.
func connect(conn net.Conn, via *url.URL, a address) (*bufio.Reader, error) {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: a.dialable()}, Host: a.dialable(), Header: http.Header{}}
	if password, _ := via.User.Password(); via.User != nil {
		req.Header.Set("Proxy-Authorization", basic(via.User.Username(), password))
	}
	if err := req.Write(conn); err != nil {
		return nil, err
	}
	r := bufio.NewReader(conn)
	resp, err := http.ReadResponse(r, req) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, errors.New(resp.Status)
	}
	return r, nil
}

func basic(username, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+password))
}

// buffered is a connection of which some bytes may have been read ahead.
type buffered struct {
	net.Conn
	r *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.r.Read(p) }

func (b buffered) CloseWrite() error { return closeWrite(b.Conn) }

func closeWrite(c net.Conn) error {
	if half, ok := c.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return c.Close()
}
