package proxy

import (
	"errors"
	"net/netip"
	"testing"
)

// These tests only decide. Nothing here is dialled.

func TestOnlyAddressesOnTheInternetArePublic(t *testing.T) {
	for _, ip := range []string{
		"127.0.0.1", "127.8.9.10", "0.0.0.0", "0.1.2.3", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1", "255.255.255.255",
		"::", "::1", "fe80::1", "fe80::1%eth0", "fd00::1", "ff02::1", "::ffff:127.0.0.1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::",
	} {
		addr := netip.AddrPortFrom(netip.MustParseAddr(ip), 443).String()
		if err := onlyPublic("tcp", addr, nil); !errors.Is(err, errPrivate) {
			t.Errorf("%s: %v, want a refusal", ip, err)
		}
	}
	for _, ip := range []string{"203.0.113.7", "172.32.0.1", "2001:db8::1", "::ffff:203.0.113.7", "64:ff9b::203.0.113.7"} {
		if !public(netip.MustParseAddr(ip)) {
			t.Errorf("%s is not public", ip)
		}
	}
	if checkPublic(netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("10.0.0.1")) == nil {
		t.Error("a name with one private address passes")
	}
}

func TestEntriesMatchWhatTheyName(t *testing.T) {
	for _, c := range []struct {
		entry, host string
		want        bool
	}{
		{"a.test", "a.test:443", true},
		{"A.test", "a.TEST.:80", true},
		{"a.test", "a.test:22", false},
		{"a.test", "b.a.test:443", false},
		{"a.test", "a.test.evil.test:443", false},
		{"*.a.test", "c.b.a.test:443", true},
		{"*.a.test", "a.test:443", false},
		{"*.a.test", "evila.test:443", false},
		{"a.test:8443", "a.test:8443", true},
		{"a.test:8443", "a.test:443", false},
		{"a.test:*", "a.test:22", true},
		{"https://me@a.test/path", "a.test:443", true},
		{"https://a.test", "a.test:80", false},
		{"[fd00::1]:8080", "[fd00::1]:8080", true},
	} {
		if got := listed([]string{c.entry}, parseAddress(c.host)); got != c.want {
			t.Errorf("%s lets %s through: %v", c.entry, c.host, got)
		}
	}
}

func TestOddSpellingsOfAnAddressAreNumeric(t *testing.T) {
	for host, want := range map[string]bool{"0x7f.1": true, "2130706433": true, "0177.0.0.0x1": true, "1.a.test": false} {
		if got := (address{host, "80"}).numeric(); got != want {
			t.Errorf("%s is numeric: %v", host, got)
		}
	}
}

func TestWhatABoxMakesUpIsNotRecorded(t *testing.T) {
	var p Proxy
	for _, host := range []string{"*.test:443", "a.test:*", "[a](b).test:443", "@all:443", "a.test:443", "a.test:80", "b.test:22"} {
		p.record(&p.refused, parseAddress(host))
	}
	if got := p.Refused(); len(got) != 2 || got[0] != "a.test" || got[1] != "b.test:22" {
		t.Errorf("recorded %q", got)
	}
}
