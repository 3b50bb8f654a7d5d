package config

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Setting is one value in force, fit to be shown.
type Setting struct {
	Path   string `json:"path"` // such as "budget.task"
	Value  string `json:"value"`
	Source string `json:"source"` // "default", a file and line, a variable or a flag
}

const hidden = "(hidden)"

var (
	secretPath = regexp.MustCompile(`^alert_url$|\.(?:key|webhook_secret|password)$|\.(?:env|headers)\.`)
	secretName = regexp.MustCompile(`(?i)key|token|secret|pass|auth|credential|cookie`)
	// A password in a URL, and a value given to a secret's name in a query or on a command line.
	secretPart = regexp.MustCompile(`(?i)://[^/:@\s]*:(\S+)@|(?:key|token|secret|password)=([^\s&]+)|--[\w-]*(?:key|token|secret|password) (\S+)`)
)

// Settings lists every value that is set, with where it came from. Secrets are hidden.
func (m Machine) Settings() []Setting {
	var pairs []string
	for _, secret := range m.Secrets() {
		pairs = append(pairs, secret, hidden)
	}
	hide := strings.NewReplacer(pairs...)
	var list []Setting
	m.each(func(path, value string) {
		at, given := m.sources[path]
		if !given && strings.HasSuffix(path, ".kind") && strings.HasPrefix(path, "engines.") {
			return // it only repeats the engine's name
		}
		for _, part := range secretParts(value) {
			value = strings.ReplaceAll(value, part, hidden)
		}
		if value = hide.Replace(value); secretPath.MatchString(path) {
			value = hidden
		}
		list = append(list, Setting{path, value, cmp.Or(at.String(), "default")})
	})
	return list
}

// Names lists the machine's settings that [Set] takes. A dot at the end stands for names of the owner's choice.
func Names() []string { return namesIn(reflect.TypeFor[Machine](), "") }

func namesIn(t reflect.Type, path string) (names []string) {
	for field := range t.Fields() {
		switch name := child(path, keyOf(field)); {
		case keyOf(field) == "":
		case field.Type.Kind() == reflect.Struct:
			names = append(names, namesIn(field.Type, name)...)
		case field.Type.Kind() == reflect.Map:
			names = append(names, name+".")
		default:
			names = append(names, name)
		}
	}
	return names
}

// Secrets returns the values that must never reach a log or GitHub, longest
// first. Those under 8 bytes are left out: they would match ordinary text.
func (m Machine) Secrets() []string {
	var secrets []string
	m.each(func(path, value string) {
		name := path[strings.LastIndexByte(path, '.')+1:]
		if path == "alert_url" || secretPath.MatchString(path) && secretName.MatchString(name) {
			secrets = append(secrets, value, strings.TrimPrefix(value, "Bearer "))
		}
		for _, part := range secretParts(value) {
			plain, _ := url.PathUnescape(part) // empty, if it is not escaped
			secrets = append(secrets, part, plain)
		}
	})
	secrets = unique(slices.DeleteFunc(secrets, func(s string) bool { return len(s) < 8 }))
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	return secrets
}

func secretParts(value string) (parts []string) {
	for _, m := range secretPart.FindAllStringSubmatch(value, -1) {
		parts = append(parts, m[1]+m[2]+m[3])
	}
	return parts
}

// each visits the values that are set. A list of single values counts as one.
func (m Machine) each(visit func(path, value string)) {
	var walk func(path string, n *yaml.Node)
	walk = func(path string, n *yaml.Node) {
		var values []string
		for i, item := range n.Content {
			switch {
			case n.Kind == yaml.MappingNode:
				if i%2 == 1 {
					walk(child(path, n.Content[i-1].Value), item)
				}
			case item.Kind == yaml.ScalarNode:
				values = append(values, item.Value)
			default:
				walk(fmt.Sprintf("%s[%d]", path, i+1), item)
			}
		}
		separator := ", "
		if strings.HasSuffix(path, ".args") {
			separator = " "
		}
		if value := n.Value + strings.Join(values, separator); value != "" {
			visit(path, value)
		}
	}
	walk("", encode(reflect.ValueOf(m)))
}

// encode is the decoder's inverse. It leaves out fields that are not set.
func encode(v reflect.Value) *yaml.Node {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if gate, ok := v.Interface().(Gate); ok {
		if gate.CI {
			return scalar("ci")
		}
		v = reflect.ValueOf(gate.Commands)
	}
	n := &yaml.Node{Kind: yaml.MappingNode}
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if keyOf(field) != "" && (!value.IsZero() || value.Kind() == reflect.Bool) {
				n.Content = append(n.Content, scalar(keyOf(field)), encode(value))
			}
		}
	case reflect.Map:
		values := map[string]reflect.Value{}
		for key, value := range v.Seq2() {
			values[key.String()] = value
		}
		for _, key := range slices.Sorted(maps.Keys(values)) {
			n.Content = append(n.Content, scalar(key), encode(values[key]))
		}
	case reflect.Slice:
		n.Kind = yaml.SequenceNode
		for _, item := range v.Seq2() {
			n.Content = append(n.Content, encode(item))
		}
	case reflect.String:
		return scalar(v.String())
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(v.Interface())}
	}
	return n
}
