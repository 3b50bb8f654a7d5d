package agent

import (
	"cmp"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"fsd/config"
	"fsd/loop/sandbox"
)

// A vendor is a model API, and the variables by which programs find it.
type vendor struct {
	baseURL        string
	keyHeader      string // empty: the key is a bearer token
	keyVar, urlVar string
	gatewayKeyVar  string // holds the key of the gateway that urlVar names
}

var (
	anthropic = vendor{"https://api.anthropic.com", "X-Api-Key", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"}
	openAI    = vendor{"https://api.openai.com/v1", "", "OPENAI_API_KEY", "OPENAI_BASE_URL", ""}
	google    = vendor{"https://generativelanguage.googleapis.com", "X-Goog-Api-Key", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", ""}
)

// vendorOf returns the vendor whose key or API a program of the owner's uses, if it is one that fsd knows.
func vendorOf(c config.Engine) vendor {
	for _, v := range []vendor{anthropic, openAI, google} {
		if c.KeyEnv == v.keyVar || c.KeyEnv == "" && v.serves(c.BaseURL) {
			return v
		}
	}
	return vendor{}
}

func (v vendor) serves(url string) bool { return strings.HasPrefix(url+"/", v.baseURL+"/") }

// findKey fills in c's key from wherever the owner keeps it, so that the proxy can hold it.
func (k kind) findKey(c *config.Engine) {
	switch inEnv := cmp.Or(c.Env[k.gatewayKeyVar], c.Env[k.keyVar]); {
	case inEnv != "" && k.install != "":
		c.Key, c.BaseURL = inEnv, cmp.Or(c.Env[k.urlVar], c.BaseURL)
		c.Env = maps.Clone(c.Env)
		for _, name := range []string{k.gatewayKeyVar, k.keyVar, k.urlVar} {
			delete(c.Env, name)
		}
	case c.Key != "":
	case c.KeyEnv != "":
		c.Key = os.Getenv(c.KeyEnv)
	case c.BaseURL == "":
		// The vendor's variables go together: its key is never sent to another base_url.
		c.Key, c.BaseURL = cmp.Or(os.Getenv(k.keyVar), os.Getenv(k.gatewayKeyVar)), os.Getenv(k.urlVar)
		if c.Key == "" && c.BaseURL == "" && k.login != nil {
			c.Key, _ = k.login.read()[k.keyVar].(string) // as `codex login --with-api-key` saves it
		}
	}
}

// modelRoute is the proxy's route to the engine's API.
const modelRoute = "model"

func (e *engine) route() sandbox.Route {
	upstream, header := cmp.Or(e.BaseURL, e.baseURL), http.Header{}
	if e.Key != "" && e.keyHeader != "" {
		header.Set(e.keyHeader, e.Key)
	}
	// Some gateways to Anthropic's API take its own header, and others only a bearer token.
	if e.Key != "" && (e.keyHeader == "" || e.gatewayKeyVar != "" && !e.serves(upstream)) {
		header.Set("Authorization", "Bearer "+e.Key)
	}
	return sandbox.Route{Name: modelRoute, Upstream: upstream, Header: header, Allow: inference, Inspect: staysAtTheVendor}
}

// inference reports whether a request only asks a model for text. A key can do
// much else, such as list an account's files or start batches that outlive the call.
func inference(method, path string) bool {
	if method != http.MethodPost {
		return false
	}
	path = strings.TrimPrefix(path, "/v1/")
	if model, ok := strings.CutPrefix(path, "/v1beta/models/"); ok {
		model, path, _ = strings.Cut(model, ":")
		return !strings.Contains(model, "/") && slices.Contains([]string{"generateContent", "streamGenerateContent", "countTokens"}, path)
	}
	return slices.Contains([]string{"messages", "messages/count_tokens", "responses", "responses/compact", "chat/completions"}, strings.TrimPrefix(path, "/"))
}
