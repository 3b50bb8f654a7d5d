package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"go.yaml.in/yaml/v4"
)

// Set gives one setting a value in the machine's file, which it creates if need
// be. The path is like "budget.task". The value is text as a person would type
// it, or a value of the setting's own type; nil removes the setting.
//
// The file keeps its comments, is replaced atomically, and is readable by its
// owner alone. If the result would hold a mistake, nothing is written.
func Set(file, path string, value any) error { return SetAll(file, map[string]any{path: value}) }

// SetAll is [Set] for several settings that must change together.
func SetAll(file string, values map[string]any) error {
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	lock := flock.New(file + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	src, err := readIfAny(file)
	if err != nil {
		return err
	}
	if src, err = edit(file, src, values); err != nil {
		return err
	}
	if _, err := parseMachine(file, src); err != nil {
		if mistake, ok := errors.AsType[*Error](err); ok {
			mistake.Line = 0 // of a file that was never written
		}
		return err
	}
	return replace(file, src)
}

func edit(file string, src []byte, values map[string]any) ([]byte, error) {
	doc, err := parseYAML(file, src)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if doc == nil {
		doc = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		for line := range strings.Lines(string(src)) {
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "#") {
				out.WriteString(line + "\n")
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(values)) {
		var value *yaml.Node
		if values[path] != nil {
			value = encode(reflect.ValueOf(values[path]))
		}
		if !put(doc.Content[0], reflect.TypeFor[Machine](), strings.Split(path, "."), value) {
			return nil, source{file: file}.errorf("%.80q is not a setting that can be changed on its own", path)
		}
	}
	root := doc.Content[0]
	if len(root.Content) == 0 && doc.HeadComment+doc.FootComment+root.HeadComment == "" {
		return out.Bytes(), nil
	}
	if root.Kind == yaml.MappingNode {
		root.Style = 0
	}
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	err = cmp.Or(enc.Encode(doc), enc.Close())
	return out.Bytes(), err
}

// put sets or, if value is nil, removes what keys lead to in n, a setting of type t.
func put(n *yaml.Node, t reflect.Type, keys []string, value *yaml.Node) bool {
	var inner reflect.Type
	switch t.Kind() {
	case reflect.Map:
		inner = t.Elem()
	case reflect.Struct:
		field, _ := fieldOf(t, keys[0])
		if inner = field.Type; inner == nil && value != nil {
			keys = keys[:1] // the decoder refuses it, and suggests a name
		}
	}
	switch short, ok := shortFor[t]; {
	case inner == nil && len(keys) > 1, t.Kind() != reflect.Map && t.Kind() != reflect.Struct:
		return false
	case isNull(n):
		*n = yaml.Node{Kind: yaml.MappingNode}
	case ok && n.Kind == yaml.ScalarNode:
		lone := *n
		*n = yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar(short), &lone}}
	case n.Kind != yaml.MappingNode:
		return false
	}
	i := 0
	for i < len(n.Content) && n.Content[i].Value != keys[0] {
		i += 2
	}
	if i == len(n.Content) {
		n.Content = append(n.Content, scalar(keys[0]), &yaml.Node{Kind: yaml.MappingNode})
	}
	old := n.Content[i+1]
	if len(keys) > 1 && !put(old, inner, keys[1:], value) {
		return false
	}
	switch {
	case value == nil && (len(keys) == 1 || len(old.Content) == 0):
		// The comment above a setting may be about the whole file.
		heir := n
		if i+2 < len(n.Content) {
			heir = n.Content[i+2]
		}
		heir.HeadComment = strings.TrimSpace(n.Content[i].HeadComment + "\n" + heir.HeadComment)
		n.Content = slices.Delete(n.Content, i, i+2)
	case len(keys) == 1:
		value.HeadComment, value.LineComment, value.FootComment = old.HeadComment, old.LineComment, old.FootComment
		n.Content[i+1] = value
	}
	return true
}

func replace(file string, content []byte) error {
	tmp, err := os.CreateTemp(filepath.Dir(file), ".config-*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	_, err = tmp.Write(content)
	if err = cmp.Or(err, tmp.Sync(), tmp.Close()); err != nil {
		return fmt.Errorf("cannot save the settings: %w", err)
	}
	return os.Rename(tmp.Name(), file)
}
