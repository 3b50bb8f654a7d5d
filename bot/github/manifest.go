package github

import (
	"context"
	"net/http"
	"net/url"
)

// Credentials are those of an App that was just registered.
type Credentials struct {
	AppID         int64  `json:"id"`
	Slug          string `json:"slug"`
	URL           string `json:"html_url"`
	Key           string `json:"pem"`
	WebhookSecret string `json:"webhook_secret"`
}

// ConvertManifest trades the code that ends the manifest flow for the new App's
// credentials. A code works once. A nil transport means the default one.
func ConvertManifest(ctx context.Context, apiURL, code string, transport http.RoundTripper) (Credentials, error) {
	a, err := newApp(Options{URL: apiURL, Transport: transport})
	if err != nil {
		return Credentials{}, err
	}
	defer a.Close()
	var c Credentials
	_, err = a.newSession(0, a.opts.Transport).do(ctx, request{
		method: http.MethodPost, path: "app-manifests/" + url.PathEscape(code) + "/conversions", what: "register the App",
	}, &c)
	return c, err
}
