package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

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

var (
	// "1,500" is a count. "1,50" and "1.500" may be two things in dollars, and are refused.
	wholeNumber = regexp.MustCompile(`^(\d{1,15}|\d{1,3}(?:[,_]\d{3}){1,4})$|^(\d{1,9}) ?([kKM])$`)
	dollars     = regexp.MustCompile(`^(?:\$|USD)? ?(\d{1,9}(?:\.\d{1,2}|\.\d{4,9})?|0\.\d{3}|\.\d{1,9}) ?(?:\$|USD)?$`)
	timeUnit    = regexp.MustCompile(`\s*(?:(h)(?:ou)?rs?|(m)in(?:ute)?s?|(s)ec(?:ond)?s?|([hms]))\b\s*`)
)

func setScalar(v reflect.Value, text string) error {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Bool:
		on := slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(text))
		if !on && !isOff(text) {
			return fmt.Errorf("must be true or false, not %.40q", text)
		}
		v.SetBool(on)
	case v.Type() == reflect.TypeFor[time.Duration]():
		d, err := time.ParseDuration(timeUnit.ReplaceAllString(text, "$1$2$3$4"))
		if err != nil || d <= 0 {
			return fmt.Errorf("must be a time with its unit, such as 90s, 30m or 2h, not %.40q", text)
		}
		v.SetInt(int64(d))
	case v.CanFloat():
		m := dollars.FindStringSubmatch(text)
		if m == nil {
			return fmt.Errorf("must be an amount in dollars, such as 5 or 2.50, not %.40q", text)
		}
		amount, err := strconv.ParseFloat(m[1], 64)
		v.SetFloat(amount)
		return err
	default:
		var n int64
		if m := wholeNumber.FindStringSubmatch(text); m != nil {
			digits := strings.NewReplacer(",", "", "_", "", "k", "000", "K", "000", "M", "000000").Replace(m[1] + m[2] + m[3])
			n, _ = strconv.ParseInt(digits, 10, 64) // fifteen digits at most
		}
		if n == 0 || v.OverflowInt(n) {
			return fmt.Errorf("must be a whole number above 0, not %.40q", text)
		}
		v.SetInt(n)
	}
	return nil
}

func isOff(text string) bool {
	return slices.Contains([]string{"off", "false", "no", "none", "never"}, strings.ToLower(text))
}

var errEmpty = errors.New("is empty")
