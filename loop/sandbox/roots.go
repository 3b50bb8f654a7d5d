package sandbox

import (
	"crypto/x509"
	"encoding/pem"
	"os"
	"path"
	"slices"
)

// The names of the certificate files in a box.
const (
	allRoots   = "roots.pem"
	extraRoots = "extra-roots.pem"
)

// bundleVariables each name a file that replaces some tool's roots.
var bundleVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO",
}

// nodeVariable names a file that adds to Node's own roots. Node parses it at every start, so it is kept short.
const nodeVariable = "NODE_EXTRA_CA_CERTS"

var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// roots are the certificate authorities that tools in a box trust, as PEM.
type roots struct {
	all   []byte
	extra []byte // those that this machine's owner added; if none, boxes just use the system's
}

// readRoots gathers the authorities that tools on the host are told to trust, and the proxy's own.
func readRoots(caFile string, own *x509.Certificate) (r roots) {
	inAll, inExtra := map[string]bool{}, map[string]bool{}
	add := func(to *[]byte, in map[string]bool, der []byte) bool {
		if in[string(der)] {
			return false
		}
		in[string(der)] = true
		*to = append(*to, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
		return true
	}
	added := slices.Concat(certificates(caFile), certificates(os.Getenv(nodeVariable)))
	if own != nil {
		added = append(added, own.Raw)
	}
	system := ""
	if i := slices.IndexFunc(systemBundles, exists); i >= 0 {
		system = systemBundles[i]
	}
	var bundles []string
	for _, name := range bundleVariables {
		if file := os.Getenv(name); file != "" && file != system && !slices.Contains(bundles, file) {
			bundles = append(bundles, file)
		}
	}
	if len(added) == 0 && len(bundles) == 0 {
		return r
	}
	for _, der := range certificates(system) {
		add(&r.all, inAll, der)
	}
	for _, file := range bundles {
		for _, der := range certificates(file) {
			if add(&r.all, inAll, der) {
				add(&r.extra, inExtra, der)
			}
		}
	}
	for _, der := range added {
		add(&r.all, inAll, der)
		add(&r.extra, inExtra, der)
	}
	return r
}

// certificates returns those in a file, and nothing else of it: it may hold a private key as well.
func certificates(file string) (ders [][]byte) {
	data, _ := os.ReadFile(file)
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			ders = append(ders, block.Bytes)
		}
	}
	return ders
}

func (r roots) env(etc string) []string {
	if len(r.extra) == 0 {
		return nil
	}
	env := []string{nodeVariable + "=" + path.Join(etc, extraRoots)}
	for _, name := range bundleVariables {
		env = append(env, name+"="+path.Join(etc, allRoots))
	}
	return env
}

// Roots returns the certificates in caFile together with the machine's own, as
// PEM, for a program that reads one file in place of the system's.
func Roots(caFile string) []byte { return readRoots(caFile, nil).all }
