package setup

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

func TestTheEmbeddedManifestIsTheRepositorys(t *testing.T) {
	if root, err := os.ReadFile("../../../app.yml"); err != nil || !bytes.Equal(root, appFile) {
		t.Errorf("run `cp app.yml cmd/fsd/setup/` (%v)", err)
	}
	if m := Needs(); m.Public || m.Permissions["contents"] != "write" || len(m.Events) == 0 {
		t.Errorf("it reads as %+v", m)
	}
}

func TestAnswersAsPeopleTypeThem(t *testing.T) {
	const refused = "refused"
	check := func(typed, got, want string, err error) {
		if err != nil {
			got = refused
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", typed, got, want)
		}
	}
	for typed, want := range map[string]string{
		"": "", "@acme": "acme", "https://github.test/acme/": "acme", "https://github.test/orgs/acme": "acme", "acme/site": refused, "../x": refused,
	} {
		got, err := ParseOrg(typed)
		check(typed, got, want, err)
	}
	const hook = "https://fsd.test/webhook"
	for typed, want := range map[string]string{
		"": "", "fsd.test": hook, "https://fsd.test/": hook, hook + "/": hook, "https://fsd.test/a": "https://fsd.test/a/webhook",
		"localhost:8080": refused, "http://127.0.0.1": refused, "ftp://fsd.test": refused, "no thanks": refused,
	} {
		got, err := ParsePublicURL(typed, "https://github.test/api/v3")
		check(typed, got, want, err)
	}
}

func TestEventsGoOnlyWithAWebhook(t *testing.T) {
	for address, want := range map[string]bool{"": false, "https://fsd.example.test/webhook": true} {
		page, err := Options{PublicURL: address}.page("state", nowhere)
		if err != nil || strings.Contains(page, "issue_comment") != want {
			t.Errorf("with the address %q: %s (%v)", address, page, err)
		}
	}
}
