package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// decoder lays YAML over settings that may hold values already. Unlike the
// library's own, it takes the short forms that people type, words its errors
// for them, and remembers where each value was given.
type decoder struct {
	file    string
	sources map[string]source
	nodes   int // counted, because aliases can multiply them
}

const maxNodes = 100_000

// shortFor names the setting that a lone value stands for, as in "sandbox: none".
var shortFor = map[reflect.Type]string{
	reflect.TypeFor[Sandbox](): "kind",
	reflect.TypeFor[Budget]():  "task",
	reflect.TypeFor[Command](): "run",
	reflect.TypeFor[Choice]():  "engine",
}

func (d *decoder) read(src []byte, into any) error {
	doc, err := parseYAML(d.file, src)
	if doc == nil {
		return err
	}
	return d.decode(doc.Content[0], reflect.ValueOf(into).Elem(), "", nil)
}

// decode sets v, the setting at path. Each single value in it must pass check, if that is not nil.
func (d *decoder) decode(n *yaml.Node, v reflect.Value, path string, check check) error {
	at := source{d.file, n.Line}
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	if d.nodes++; d.nodes > maxNodes {
		return at.errorf("the file holds too many values")
	}
	if isNull(n) {
		return nil
	}
	d.sources[path] = at
	if gate, ok := v.Addr().Interface().(*Gate); ok {
		return d.gate(n, gate, path)
	}
	switch v.Kind() {
	case reflect.Struct, reflect.Map:
		if key, ok := shortFor[v.Type()]; ok && n.Kind == yaml.ScalarNode {
			n = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar(key), n}}
		}
		if n.Kind != yaml.MappingNode {
			return at.errorf(`%s must hold "name: value" lines, with a space after each colon`, cmp.Or(path, "the file"))
		}
		return d.mapping(n, v, path, check)
	case reflect.Slice:
		items := n.Content
		if n.Kind != yaml.SequenceNode {
			items = []*yaml.Node{n}
		}
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i, item := range items {
			if isNull(item) {
				return source{d.file, item.Line}.errorf("%s has an empty item", path)
			}
			if err := d.decode(item, v.Index(i), fmt.Sprintf("%s[%d]", path, i+1), check); err != nil {
				return err
			}
		}
		return nil
	}
	if n.Kind != yaml.ScalarNode {
		return at.errorf(`%s must be a single value; put it in quotes if it holds ": " or brackets`, path)
	}
	text, err := n.Value, error(nil)
	if check != nil {
		text, err = check(text)
	}
	if err == nil {
		err = setScalar(v, text)
	}
	if err != nil {
		return at.errorf("%s %v", path, err)
	}
	return nil
}

func (d *decoder) gate(n *yaml.Node, gate *Gate, path string) error {
	*gate = Gate{}
	if err := d.decode(n, reflect.ValueOf(&gate.Commands).Elem(), path, nil); err != nil {
		return err
	}
	if slices.ContainsFunc(gate.Commands, func(c Command) bool { return strings.EqualFold(c.Run, "ci") }) {
		if len(gate.Commands) > 1 || gate.Commands[0].Paths != nil {
			return d.sources[path].errorf(`%s is either "ci" alone, or commands`, path)
		}
		*gate = Gate{CI: true}
	}
	return nil
}

func (d *decoder) mapping(n *yaml.Node, v reflect.Value, path string, check check) error {
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0].Value, pair[1]
		at := source{d.file, pair[0].Line}
		if first, twice := seen[key]; twice {
			return at.errorf("%s is set twice, here and on line %d", child(path, key), first)
		}
		seen[key] = at.line
		if v.Kind() == reflect.Map {
			if err := d.entry(at, key, value, v, path, check); err != nil {
				return err
			}
			continue
		}
		field, ok := fieldOf(v.Type(), key)
		if !ok {
			return at.errorf("%.80q is not a setting; %s", child(path, key), hint(v.Type(), key))
		}
		if err := d.decode(value, v.FieldByIndex(field.Index), child(path, key), checks[v.Type().Name()+"."+field.Name]); err != nil {
			return err
		}
	}
	if c, ok := v.Interface().(interface{ complete() error }); ok {
		if err := c.complete(); err != nil {
			return d.sources[path].errorf("%s %v", path, err)
		}
	}
	return nil
}

// entry sets one key of a map. For a map, check is for the keys.
func (d *decoder) entry(at source, key string, value *yaml.Node, m reflect.Value, path string, check check) error {
	if check != nil {
		if _, err := check(key); err != nil {
			return at.errorf("%s %v", path, err)
		}
	}
	if m.IsNil() {
		m.Set(reflect.MakeMap(m.Type()))
	}
	k, elem := reflect.ValueOf(key).Convert(m.Type().Key()), reflect.New(m.Type().Elem()).Elem()
	if old := m.MapIndex(k); old.IsValid() {
		elem.Set(old)
	}
	err := d.decode(value, elem, child(path, key), nil)
	d.sources[child(path, key)] = at
	m.SetMapIndex(k, elem)
	return err
}

func child(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// keyOf returns a field's name in YAML, or "" if it has none.
func keyOf(f reflect.StructField) string { return strings.TrimPrefix(f.Tag.Get("yaml"), "-") }

func fieldOf(t reflect.Type, key string) (reflect.StructField, bool) {
	for f := range t.Fields() {
		if key != "" && keyOf(f) == key {
			return f, true
		}
	}
	return reflect.StructField{}, false
}

// hint says what may have been meant by an unknown key.
func hint(t reflect.Type, key string) string {
	var keys []string
	for f := range t.Fields() {
		if keyOf(f) == "" {
			continue
		}
		keys = append(keys, keyOf(f))
		if f.Type.Kind() == reflect.Struct {
			if _, ok := fieldOf(f.Type, key); ok {
				return fmt.Sprintf("did you mean to indent it under %q?", keyOf(f))
			}
		}
	}
	if _, ok := fieldOf(reflect.TypeFor[Machine](), key); ok && t == reflect.TypeFor[Repo]() {
		return "only the machine's owner can set it, in config.yml"
	}
	if t == reflect.TypeFor[Command]() && strings.Contains(key, " ") {
		return `put a command that holds ": " in quotes`
	}
	return suggest(key, keys)
}
