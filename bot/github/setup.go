package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// APIURL returns the base URL of the API at address, without a last slash.
// Empty means github.com. A web address, such as that of an Enterprise Server,
// stands for its API. Plain HTTP addresses and those with a path are taken as
// they are.
func APIURL(address string) (string, error) {
	u, err := parseAPI(address)
	if err != nil {
		return "", err
	}
	return strings.TrimSuffix(u.String(), "/"), nil
}

func parseAPI(address string) (*url.URL, error) {
	u, err := url.Parse(cmp.Or(address, "https://api.github.com"))
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return nil, fmt.Errorf("the GitHub URL must look like https://api.github.com or https://github.example.com/api/v3")
	}
	api := &url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: strings.TrimRight(u.Path, "/")}
	switch {
	case api.Path != "", api.Scheme == "http", strings.HasPrefix(api.Host, "api."):
	case api.Host == "github.com", strings.HasSuffix(api.Host, ".ghe.com"):
		api.Host = "api." + api.Host
	default:
		api.Path = "/api/v3"
	}
	api.Path += "/"
	return api, nil
}

// WebURL returns the address of the site whose API is at apiURL, without a last
// slash, or "" if [APIURL] refuses apiURL.
func WebURL(apiURL string) string {
	u, err := parseAPI(apiURL)
	if err != nil {
		return ""
	}
	if site, ok := strings.CutSuffix(u.String(), "/api/v3/"); ok {
		return site
	}
	u.Host = strings.TrimPrefix(u.Host, "api.")
	return strings.TrimSuffix(u.String(), "/")
}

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

// A Hook says where and how GitHub delivers the App's webhooks.
type Hook struct {
	URL         string // empty when there is none
	ContentType string // "json" or "form"
	HasSecret   bool
}

// Hook returns the App's webhook settings.
func (a *App) Hook(ctx context.Context) (Hook, error) {
	var w struct {
		URL, Secret string
		ContentType string `json:"content_type"`
	}
	err := a.own.get(ctx, "app/hook/config", &w)
	return Hook{w.URL, w.ContentType, w.Secret != ""}, ignore(err, http.StatusNotFound)
}

// SetHook says where the App's webhooks go, and what signs them. It cannot
// make an inactive webhook active: only the App's settings page can.
func (a *App) SetHook(ctx context.Context, address, secret string) error {
	_, err := a.own.do(ctx, request{
		method: http.MethodPatch, path: "app/hook/config", what: "set the App's webhook",
		body: fields{"url": address, "secret": secret, "content_type": "json"},
	}, nil)
	return err
}

// A Delivery is one attempt to deliver a webhook.
type Delivery struct {
	ID         int64     `json:"id"`
	Event      string    `json:"event"`
	Action     string    `json:"action"`
	At         time.Time `json:"delivered_at"`
	Status     string    `json:"status"`
	StatusCode int       `json:"status_code"` // 0 if nothing answered
}

// Deliveries lists the latest hundred attempts, newest first.
func (a *App) Deliveries(ctx context.Context) ([]Delivery, error) {
	var all []Delivery
	err := a.own.get(ctx, "app/hook/deliveries?per_page=100", &all)
	return all, ignore(err, http.StatusNotFound)
}
