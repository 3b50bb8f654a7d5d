package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"fsd/bot/github"
	"fsd/config"
)

// githubAway tells a GitHub that is down or out of reach from one that refuses the App.
func githubAway(err error) bool {
	if refusal, ok := errors.AsType[*github.Error](err); ok {
		return refusal.Status >= http.StatusInternalServerError
	}
	_, lost := errors.AsType[*url.Error](err)
	_, limited := errors.AsType[*github.Limited](err)
	return limited || lost && !untrusted(err)
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}

// ExplainSignIn adds its fix to a failure to sign in as m's App.
func ExplainSignIn(m config.Machine, err error) error {
	refusal, refused := errors.AsType[*github.Error](err)
	switch {
	case untrusted(err):
		return fmt.Errorf("%w\nif your company has a certificate authority of its own, run `fsd config set ca_file FILE`", err)
	case githubAway(err):
		return fmt.Errorf("%w\ncheck the network, HTTPS_PROXY and FSD_GITHUB_URL", err)
	case refused && refusal.Status == http.StatusUnauthorized:
		return fmt.Errorf("%w\ncheck that %s is a current private key of App %d; the App's settings page makes a new one, and `fsd setup --new` a new App",
			err, m.GitHub.PrivateKeyFile, m.GitHub.AppID)
	case refused:
		return fmt.Errorf("%w\ncheck that App %d exists at %s (FSD_APP_ID and FSD_GITHUB_URL)", err, m.GitHub.AppID, m.GitHub.URL)
	}
	return err
}
