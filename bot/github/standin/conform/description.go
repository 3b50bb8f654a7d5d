package conform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"

	"fsd/loop/tooltest"
)

var (
	rest  = sync.OnceValues(func() (*description, error) { return load(restFile, "paths") })
	hooks = sync.OnceValues(func() (*description, error) { return load(hooksFile, "webhooks") })
)

// A description is an OpenAPI file that is decoded only as far as it is used.
// Loading all of one takes many seconds under the race detector.
type description struct {
	section string // that holds its operations
	root    *part

	mu         sync.Mutex
	operations map[string]*openapi3.Operation
	schemas    map[string]*openapi3.Schema // by reference
}

func load(name, section string) (*description, error) {
	path, _ := tooltest.FindPinned(name)
	text, err := os.ReadFile(path)
	return &description{section: section, root: &part{text: text}, operations: map[string]*openapi3.Operation{}, schemas: map[string]*openapi3.Schema{}}, err
}

// A part is a JSON value in the file. The files are pinned, and indented by two
// spaces, so an object's members can be found without parsing what is in them.
type part struct {
	text    []byte
	depth   int
	members map[string]*part
}

func (p *part) member(name string) *part {
	if p.members == nil {
		p.members = map[string]*part{}
		indent := "\n" + strings.Repeat("  ", p.depth+1)
		inside := bytes.TrimSuffix(bytes.TrimSpace(p.text), []byte("}"))
		for _, text := range bytes.Split(inside, []byte(indent+`"`))[1:] {
			key, value, _ := bytes.Cut(text, []byte(`": `))
			p.members[string(key)] = &part{text: bytes.TrimRight(value, ", \n"), depth: p.depth + 1}
		}
	}
	return p.members[name]
}

// decode decodes the value at a path of keys.
func (d *description) decode(into any, keys ...string) error {
	p := d.root
	for _, key := range keys {
		if p = p.member(key); p == nil {
			return fmt.Errorf("nothing is described at %s", strings.Join(keys, " "))
		}
	}
	return json.Unmarshal(p.text, into)
}

// follow returns o or, if that is a reference, what it refers to.
func (d *description) follow(o map[string]any) (target map[string]any, err error) {
	ref, ok := o["$ref"].(string)
	if !ok {
		return o, nil
	}
	err = d.decode(&target, strings.Split(ref, "/")[1:]...)
	return target, err
}

func (d *description) operation(path, method string) (*openapi3.Operation, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if op := d.operations[method+path]; op != nil {
		return op, nil
	}
	var raw struct {
		Parameters  []map[string]any
		RequestBody map[string]any
		Responses   map[string]map[string]any
	}
	if err := d.decode(&raw, d.section, path, strings.ToLower(method)); err != nil {
		return nil, err
	}
	b := builder{description: d}
	op := &openapi3.Operation{Responses: openapi3.NewResponses()}
	for _, p := range raw.Parameters {
		if p = b.target(p); p["in"] == "query" {
			op.AddParameter(&openapi3.Parameter{In: "query", Name: fmt.Sprint(p["name"]), Schema: b.schema(p["schema"])})
		}
	}
	if raw.RequestBody != nil {
		op.RequestBody = &openapi3.RequestBodyRef{Value: &openapi3.RequestBody{Required: raw.RequestBody["required"] == true, Content: b.content(raw.RequestBody)}}
	}
	for status, response := range raw.Responses {
		op.Responses.Set(status, &openapi3.ResponseRef{Value: &openapi3.Response{Content: b.content(b.target(response))}})
	}
	if b.err == nil {
		d.operations[method+path] = op
	}
	return op, b.err
}

// A builder turns decoded JSON into kin-openapi's schemas, and keeps its first error.
type builder struct {
	*description
	err error
}

func (b *builder) target(o map[string]any) map[string]any {
	o, err := b.follow(o)
	if b.err == nil {
		b.err = err
	}
	return o
}

func as[T any](v any) T {
	t, _ := v.(T)
	return t
}

func (b *builder) content(o map[string]any) openapi3.Content {
	media, ok := as[map[string]any](o["content"])["application/json"].(map[string]any)
	if !ok {
		return nil
	}
	return openapi3.NewContentWithJSONSchemaRef(b.schema(media["schema"]))
}

// schema reads both OpenAPI 3.0 and 3.1, which the webhooks are in. Formats are
// left out, and oneOf is read as anyOf because GitHub's alternatives overlap.
func (b *builder) schema(v any) *openapi3.SchemaRef {
	o, s := as[map[string]any](v), new(openapi3.Schema)
	if ref, ok := o["$ref"].(string); ok {
		if known := b.schemas[ref]; known != nil {
			return known.NewRef()
		}
		b.schemas[ref], o = s, b.target(o)
	}
	types, ok := o["type"].([]any)
	if !ok && o["type"] != nil {
		types = []any{o["type"]}
	}
	s.Enum = as[[]any](o["enum"])
	s.Nullable = o["nullable"] == true || slices.Contains(types, "null")
	if kinds := slices.DeleteFunc(texts(types), func(t string) bool { return t == "null" }); len(kinds) > 0 {
		s.Type = (*openapi3.Types)(&kinds)
	} else if len(types) > 0 {
		s.Enum = []any{nil}
	}
	s.Required, s.Properties = texts(as[[]any](o["required"])), openapi3.Schemas{}
	for name, property := range as[map[string]any](o["properties"]) {
		s.Properties[name] = b.schema(property)
	}
	if more, ok := o["additionalProperties"].(bool); ok {
		s.AdditionalProperties.Has = &more
	} else if more, ok := o["additionalProperties"]; ok {
		s.AdditionalProperties.Schema = b.schema(more)
	}
	if items, ok := o["items"]; ok {
		s.Items = b.schema(items)
	}
	if n, ok := o["maxLength"].(float64); ok {
		s.WithMaxLength(int64(n))
	}
	if n, ok := o["maxItems"].(float64); ok {
		s.WithMaxItems(int64(n))
	}
	for _, alternative := range slices.Concat(as[[]any](o["oneOf"]), as[[]any](o["anyOf"])) {
		s.AnyOf = append(s.AnyOf, b.schema(alternative))
	}
	for _, part := range as[[]any](o["allOf"]) {
		s.AllOf = append(s.AllOf, b.schema(part))
		// The REST description has an installation's account be a user and an
		// enterprise at once. That of the webhooks has it right.
		if as[map[string]any](part)["$ref"] == "#/components/schemas/enterprise" {
			s.AnyOf, s.AllOf = s.AllOf, nil
		}
	}
	return s.NewRef()
}

func texts(values []any) (out []string) {
	for _, v := range values {
		out = append(out, as[string](v))
	}
	return out
}
