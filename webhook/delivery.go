package webhook

import (
	"net/url"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// A Delivery says where something happened. What it lacks is zero.
type Delivery struct {
	Event        string // "issues", "push", …
	Action       string // "labeled", "created", …
	Installation int64
	Repo         int64
	Number       int // of the issue or pull request
	Sender       string
}

// parse picks the ids out of a body, JSON or a form, in one pass that skips the
// rest. The result shares no memory with body.
func parse(event string, body []byte) (Delivery, bool) {
	// A copy would be nearly all that a delivery allocates.
	text := unsafe.String(unsafe.SliceData(body), len(body))
	if form, ok := strings.CutPrefix(text, "payload="); ok {
		text, _ = url.QueryUnescape(form)
	}
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") || !strings.HasSuffix(text, "}") {
		return Delivery{}, false
	}
	d := Delivery{Event: event}
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "action":
			d.Action = strings.Clone(value.Str)
		case "installation":
			d.Installation = value.Get("id").Int()
		case "repository":
			d.Repo = value.Get("id").Int()
		case "issue", "pull_request":
			d.Number = int(value.Get("number").Int())
		case "sender":
			d.Sender = strings.Clone(value.Get("login").Str)
		}
		return true
	})
	return d, true
}
