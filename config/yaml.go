package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

const maxBytes = 256 << 10

// parseYAML returns a file's one document, or nil if it holds only comments.
func parseYAML(file string, src []byte) (*yaml.Node, error) {
	if len(src) > maxBytes {
		return nil, source{file: file}.errorf("the file is larger than 256 KB")
	}
	// Text copied from a web page is often indented with non-breaking spaces.
	src = bytes.ReplaceAll(src, []byte("\u00a0"), []byte(" "))
	lines := lineEnd.Split(strings.TrimPrefix(string(src), "\ufeff"), -1)
	var doc *yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(src)); ; {
		var next yaml.Node
		switch err := dec.Decode(&next); {
		case errors.Is(err, io.EOF):
			return doc, nil
		case err != nil:
			return nil, syntaxError(file, lines, err)
		case len(next.Content) == 0 || isNull(next.Content[0]):
		case doc != nil:
			return nil, source{file, next.Line}.errorf(`"---" starts a second document; keep all the settings in one`)
		default:
			doc = &next
			if n := tagged(doc, lines); n != nil {
				return nil, source{file, n.Line}.errorf(`YAML drops a "!" that starts a value; put the value in quotes`)
			}
		}
	}
}

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

// tagged finds a value that starts with "!". In "test: ! grep TODO", losing it would invert the gate.
func tagged(n *yaml.Node, lines []string) *yaml.Node {
	if n.Kind == yaml.ScalarNode && n.Line > 0 && n.Line <= len(lines) && strings.Contains(lines[n.Line-1], "!") {
		column := 0
		for _, r := range lines[n.Line-1] {
			if column++; column == n.Column {
				if r == '!' {
					return n
				}
				break
			}
		}
	}
	for _, child := range n.Content {
		if found := tagged(child, lines); found != nil {
			return found
		}
	}
	return nil
}

func syntaxError(file string, lines []string, err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return source{file: file}.errorf("this is not valid YAML: %v", err)
	}
	at := source{file, min(load.Mark.Line, len(lines))}
	if load.Stage == yaml.ReaderStage {
		return at.errorf("the file is not plain text (%s); save it as UTF-8", load.Message)
	}
	if at.line > 0 {
		line := lines[at.line-1]
		if strings.HasPrefix(strings.TrimLeft(line, " "), "\t") {
			return at.errorf("this line is indented with a tab; YAML needs spaces")
		}
	}
	if strings.Contains(load.ContextMsg, "quoted") || strings.Contains(load.ContextMsg, "simple key") || strings.Contains(load.ContextMsg, "flow") {
		at.line = load.ContextMark.Line // where the unfinished thing began
	}
	return at.errorf(`this is not valid YAML (%s); check the indentation, and quote a value that holds ": " or starts with a symbol`, load.Message)
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func scalar(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}
