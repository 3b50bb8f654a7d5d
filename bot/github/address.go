package github

import (
	"cmp"
	"errors"
	"net/url"
	"strings"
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
		return nil, errors.New("the GitHub URL must look like https://api.github.com or https://github.example.com/api/v3")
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
