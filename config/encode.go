package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
)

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
