package proxy

import (
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// An address is a host, in lower case, and a port.
type address struct{ host, port string }

// parseAddress reads "host", "host:port" or a URL. Only the first leaves the port empty.
func parseAddress(s string) address {
	if u, err := url.Parse(s); err == nil && u.Host != "" {
		return addressOf(u)
	}
	host, port, err := net.SplitHostPort(s)
	if err != nil {
		host = strings.Trim(s, "[]")
	}
	return address{strings.TrimSuffix(strings.ToLower(host), "."), port}
}

func addressOf(u *url.URL) address {
	a := address{strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), u.Port()}
	if a.port == "" && u.Scheme == "http" {
		a.port = "80"
	} else if a.port == "" {
		a.port = "443"
	}
	return a
}

func (a address) dialable() string { return net.JoinHostPort(a.host, a.port) }

func (a address) web() bool { return a.port == "80" || a.port == "443" }

// String returns the entry of an allow-list that would let a through.
func (a address) String() string {
	if a.web() {
		return a.host
	}
	return a.dialable()
}

// wellFormed keeps what a box makes up, such as a wildcard or markup, out of the lists of hosts.
func (a address) wellFormed() bool {
	return a.host != "" && len(a.host) <= 253 && a.port != "" && len(a.port) <= 5 &&
		strings.Trim(a.host, "abcdefghijklmnopqrstuvwxyz0123456789.-_:") == "" &&
		strings.Trim(a.port, "0123456789") == ""
}

// listed reports whether a matches an entry: "host" (ports 80 and 443),
// "host:port", "host:*" or a URL. "*.host" matches every name below host.
func listed(entries []string, a address) bool {
	return slices.ContainsFunc(entries, func(entry string) bool {
		e := parseAddress(entry)
		if e.port != a.port && e.port != "*" && (e.port != "" || !a.web()) {
			return false
		}
		return e.host == a.host || strings.HasPrefix(e.host, "*.") && strings.HasSuffix(a.host, e.host[1:])
	})
}

// Loopback returns the port of an entry that names this machine's loopback, or "".
func Loopback(entry string) string {
	if a := parseAddress(entry); a.host == "localhost" || a.host == "127.0.0.1" {
		return a.port
	}
	return ""
}

// reserved are the ranges that are not on the internet and that netip has no name for.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"), // carriers, VPNs and some clouds
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("2002::/16"), // 6to4, which wraps any IPv4 address
	netip.MustParsePrefix("fec0::/10"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// public reports whether ip is on the internet: not loopback, private, link-local or reserved.
func public(ip netip.Addr) bool {
	ip = ip.Unmap().WithZone("")
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	return ip.IsGlobalUnicast() && !ip.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(ip) })
}

// own reports whether ip is one of this machine's, which may well be public.
func own(ip netip.Addr) bool {
	addrs, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(addrs, func(a net.Addr) bool {
		n, ok := a.(*net.IPNet)
		return ok && n.IP.Equal(ip.AsSlice())
	})
}

// numeric reports whether the host may be an address in one of the odd forms that C libraries accept, such as 0x7f.1.
func (a address) numeric() bool {
	last := a.host[strings.LastIndexByte(a.host, '.')+1:]
	return strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x")
}
