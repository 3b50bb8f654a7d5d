package agent

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// What has a vendor reach the network on a request's behalf, in the three APIs. Names are in lower case, without underscores.
var (
	reachingField = regexp.MustCompile(`^(mcpservers|websearchoptions|googlesearch|googlesearchretrieval|urlcontext|serverurl)$`)
	reachingType  = regexp.MustCompile(`^(websearch|webfetch|mcp$|mcptoolset$|url$)`)
	addressField  = regexp.MustCompile(`^(imageurl|fileurl|fileuri|url)$`)
	// These hold a tool's schema, arguments or result, which are the agent's own data.
	opaqueField = regexp.MustCompile(`^(inputschema|parameters|parametersjsonschema|schema|args|response|input)$`)
)

// staysAtTheVendor refuses a request that asks the vendor to fetch, search or
// call something, as that would take the agent around the sandbox's allow-list.
func staysAtTheVendor(body []byte) error {
	if !gjson.ValidBytes(body) {
		return errors.New("the request is not plain JSON")
	}
	if what := reach(gjson.ParseBytes(body), 0); what != "" {
		return fmt.Errorf("%.40q would have the model's vendor reach the network", what)
	}
	return nil
}

// reach names the first thing in v that reaches the network. It sees every one of doubled keys, whichever the vendor takes.
func reach(v gjson.Result, depth int) (what string) {
	if depth > 32 {
		return "nesting"
	}
	plain := func(s string) string { return strings.ReplaceAll(strings.ToLower(s), "_", "") }
	v.ForEach(func(key, value gjson.Result) bool {
		switch name := plain(key.Str); {
		case reachingField.MatchString(name):
			what = key.Str
		case name == "type" && reachingType.MatchString(plain(value.Str)):
			what = value.Str
		case addressField.MatchString(name) && value.Str != "" && !strings.HasPrefix(value.Str, "data:"):
			what = key.Str
		case value.IsArray() || value.IsObject() && !opaqueField.MatchString(name):
			what = reach(value, depth+1)
		}
		return what == ""
	})
	return what
}
