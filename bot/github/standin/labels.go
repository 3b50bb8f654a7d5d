package standin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

type label struct {
	repo                     *Repo
	id                       int64
	name, color, description string
}

func (l *label) json() obj {
	return obj{
		"id": l.id, "node_id": nodeID("LA", l.id), "url": l.repo.api() + "/labels/" + url.PathEscape(l.name),
		"name": l.name, "color": l.color, "description": l.description, "default": false, "archived_at": nil, "archived_by": nil,
	}
}

func named(labels []*label, name string) *label {
	return first(labels, func(l *label) bool { return strings.EqualFold(l.name, name) })
}

// label returns the repository's label with a name, making it if need be.
func (r *Repo) label(name string) *label {
	l := named(r.labels, name)
	if l == nil {
		l = &label{repo: r, id: r.s.newID(), name: name, color: "ededed"}
		r.labels = append(r.labels, l)
	}
	return l
}

type labelNames []labelName

// A labelName is sent as a string, or as an object with a name.
type labelName struct{ Name string }

func (n *labelName) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, (*struct{ Name string })(n))
	}
	return json.Unmarshal(data, &n.Name)
}

func (names labelNames) check() error {
	return cmp.Or(each(names, func(n labelName) error { return filled("name", n.Name, maxLabel) })...)
}

func (is *issue) addLabels(by *user, names labelNames) {
	for _, n := range names {
		if l := is.repo.label(n.Name); !slices.Contains(is.labels, l) {
			is.labels = append(is.labels, l)
			is.labelChanged(by, "labeled", l)
		}
	}
}

func (is *issue) removeLabel(by *user, l *label) {
	is.labels = where(is.labels, func(other *label) bool { return other != l })
	is.labelChanged(by, "unlabeled", l)
}

func (is *issue) setLabels(by *user, names labelNames) {
	for _, l := range is.labels {
		if !slices.ContainsFunc(names, func(n labelName) bool { return strings.EqualFold(n.Name, l.name) }) {
			is.removeLabel(by, l)
		}
	}
	is.addLabels(by, names)
}

func (is *issue) labelChanged(by *user, action string, l *label) {
	is.record(by, action, obj{"label": obj{"name": l.name, "color": l.color}})
	is.changed(by, action, obj{"label": l.json()})
}

func (c *call) listRepoLabels() (any, error) { return page(c, c.repo.labels, (*label).json), nil }
func (c *call) listLabels() (any, error)     { return page(c, c.issue.labels, (*label).json), nil }

func (c *call) createLabel() (any, error) {
	var in struct{ Name, Color, Description string }
	if err := cmp.Or(c.decode(&in), filled("name", in.Name, maxLabel), within("description", in.Description, 100)); err != nil {
		return nil, err
	}
	if named(c.repo.labels, in.Name) != nil {
		return nil, &refusal{status: 422, message: "Validation Failed", errors: []any{obj{"resource": "Label", "code": "already_exists", "field": "name"}}}
	}
	l := c.repo.label(in.Name)
	l.color, l.description = cmp.Or(in.Color, l.color), in.Description
	return l.json(), nil
}

// addLabels adds labels or, for a PUT, replaces them.
func (c *call) addLabels() (any, error) {
	var in struct{ Labels labelNames }
	bare := bytes.HasPrefix(bytes.TrimSpace(c.body), []byte("["))
	if err := cmp.Or(c.decode(pick[any](bare, &in.Labels, &in)), in.Labels.check()); err != nil {
		return nil, err
	}
	pick(c.req.Method == http.MethodPut, c.issue.setLabels, c.issue.addLabels)(c.user, in.Labels)
	return each(c.issue.labels, (*label).json), nil
}

func (c *call) removeLabel() (any, error) {
	l := named(c.issue.labels, c.params["name"])
	if l == nil {
		return nil, refuse(404, "Label does not exist")
	}
	c.issue.removeLabel(c.user, l)
	return each(c.issue.labels, (*label).json), nil
}
