package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"fsd/config"
)

// A credential is added to downloads below a URL.
type credential struct {
	scheme        string
	address       address
	path          string // ends in a slash
	authorization string
}

func (g *Gateway) addCredentials(list []config.Credential) error {
	for _, c := range list {
		u, err := url.Parse(c.URL)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return errors.New("each url in sandbox.credentials must start with https:// or http://")
		}
		authorization := "Bearer " + c.Password
		if c.Username != "" {
			authorization = basic(c.Username, c.Password)
		}
		g.credentials = append(g.credentials, credential{u.Scheme, addressOf(u), strings.TrimSuffix(u.Path, "/") + "/", authorization})
		if u.Scheme == "https" && g.authority == nil {
			if g.authority, err = newAuthority(); err != nil {
				return err
			}
		}
	}
	return nil
}

// schemeFor returns the scheme of the private registry at a, or "".
func (g *Gateway) schemeFor(a address) string {
	for _, c := range g.credentials {
		if c.address == a {
			return c.scheme
		}
	}
	return ""
}

// authorize adds the closest credential to r, if r is a download from a private registry.
func (g *Gateway) authorize(r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead || !plainPath(r.URL.Path) {
		return
	}
	var best credential
	for _, c := range g.credentials {
		if c.scheme == r.URL.Scheme && c.address == addressOf(r.URL) && strings.HasPrefix(r.URL.Path+"/", c.path) && len(c.path) > len(best.path) {
			best = c
		}
	}
	if best.authorization != "" {
		r.Header.Set("Authorization", best.authorization)
		for _, name := range []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"} {
			r.Header.Del(name)
		}
	}
}

// An authority lets the proxy stand in for a private registry's end of a TLS
// connection, which is how a credential is added while lock files keep the
// registry's true URL. Its key stays in memory, and only boxes trust it.
type authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// Authority returns the certificate that boxes must trust to reach private registries, or nil.
func (g *Gateway) Authority() *x509.Certificate {
	if g.authority == nil {
		return nil
	}
	return g.authority.cert
}

func newAuthority() (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "fsd sandbox proxy"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return &authority{cert, key}, err
}

// serve answers TLS on conn as host.
func (a *authority) serve(conn net.Conn, host string) net.Conn {
	return tls.Server(conn, &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		template := &x509.Certificate{
			Subject:   pkix.Name{Organization: []string{"fsd"}},
			NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 1),
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		}
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = []net.IP{ip}
		} else {
			template.DNSNames = []string{host}
		}
		der, err := x509.CreateCertificate(rand.Reader, template, a.cert, &a.key.PublicKey, a.key)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.key}, err
	}})
}
