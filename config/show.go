package config

import (
	"cmp"
	"fmt"
	"reflect"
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
