package agent

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// What the three vendors' APIs can be asked for. Names are in lower case, without underscores.
var (
	// localTool is a tool that the client runs, or a list or search of such tools. A tool of any other type is refused.
	localTool = regexp.MustCompile(`^(function|custom|namespace|toolsearch.*|localshell|applypatch|(bash|texteditor|memory)\d+)$`)

	// These reach the network wherever in a request they stand.
	reachingField = regexp.MustCompile(`^(mcpservers|websearchoptions|searchparameters|plugins|googlesearch|urlcontext|serverurl)$`)
	addressField  = regexp.MustCompile(`^(imageurl|fileurl|fileuri|url)$`)

	// These hold a tool's schema, arguments or result, which are the agent's own data.
	opaqueField = regexp.MustCompile(`^(.*schema|parameters|args|response|input)$`)
)

// staysAtTheVendor refuses a request that asks the vendor to fetch, search or
// call something, as that would take the agent around the sandbox's allow-list.
// It also refuses one that the vendor would work on after it has replied.
func staysAtTheVendor(body []byte) error {
	if !gjson.ValidBytes(body) {
		return errors.New("the request is not plain JSON")
	}
	request := gjson.ParseBytes(body)
	if what := reach(request, 0); what != "" {
		return fmt.Errorf("%.40q could have the model's vendor reach the network", what)
	}
	for key, value := range request.ForEach {
		if plain(key.Str) == "background" && value.Type != gjson.False && value.Type != gjson.Null {
			return errors.New("an answer in the background would go uncounted, and outlive the call")
		}
	}
	return nil
}

// reach names the first thing in v that reaches the network. It sees every one of doubled keys, whichever the vendor takes.
func reach(v gjson.Result, depth int) (what string) {
	if depth > 32 {
		return "nesting"
	}
	v.ForEach(func(key, value gjson.Result) bool {
		switch name := plain(key.Str); {
		case reachingField.MatchString(name):
			what = key.Str
		case (name == "tools" || name == "definition") && unknownTool(value) != "":
			what = unknownTool(value)
		case addressField.MatchString(name) && value.Str != "" && !strings.HasPrefix(value.Str, "data:"):
			what = key.Str
		case value.IsArray() || value.IsObject() && !opaqueField.MatchString(name):
			what = reach(value, depth+1)
		}
		return what == ""
	})
	return what
}

// unknownTool names the first of tools that is not known to be local.
func unknownTool(tools gjson.Result) (what string) {
	for _, tool := range tools.Array() {
		// Anthropic's tools have a type or a schema, and OpenAI's a type. Google's have neither: each field is a kind of tool.
		googles := !tool.Get("type").Exists() && !tool.Get("input_schema").Exists()
		tool.ForEach(func(key, value gjson.Result) bool {
			switch name := plain(key.Str); {
			case name == "type" && !localTool.MatchString(plain(value.Str)):
				what = cmp.Or(value.Str, key.Str)
			case googles && name != "functiondeclarations":
				what = key.Str
			}
			return what == ""
		})
		if what != "" {
			break
		}
	}
	return what
}

func plain(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "") }
