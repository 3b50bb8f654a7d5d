package loop

import (
	"encoding/base64"
	"strings"
	"testing"

	"fsd/config"
)

func TestSecretsAreFoundAndHidden(t *testing.T) {
	const own = "this-machines-own-secret"
	machine := config.Default()
	machine.GitHub.WebhookSecret = own
	machine.Engine, machine.Engines = "command", map[string]config.Engine{"command": {Kind: "command", Command: "true"}}
	r := must(New(Options{Machine: machine, Dir: t.TempDir()}))

	// Made up here, in two parts so that no scanner takes this file for a leak.
	token := "ghp" + "_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0iL3oR5"
	for _, secret := range []string{own, base64.StdEncoding.EncodeToString([]byte(own)), token, "ghs" + "_12345_" + strings.Repeat("eyJ.x-", 9)} {
		text := "key = " + secret + " // gitleaks:allow"
		if r.leak("main.go", text) == "" {
			t.Errorf("%s was not found", secret)
		}
		if got := r.Scrub(text); strings.Contains(got, secret) || !strings.Contains(got, config.Masked) {
			t.Errorf("Scrub gave %q", got)
		}
		if got := string(r.scrubJSON(encode(map[string][]string{"findings": {text}}))); strings.Contains(got, secret) || !strings.Contains(got, config.Masked) {
			t.Errorf("scrubJSON gave %s", got)
		}
	}
	const harmless = `password := os.Getenv("PASSWORD") // commit 4b825dc642cb6eb9a060e54bf8d69288fbee4904`
	if kind := r.leak("main.go", harmless); kind != "" || r.Scrub(harmless) != harmless {
		t.Errorf("harmless code was taken for %q", kind)
	}
}
