package plan

import (
	"bytes"
	"errors"
	"fmt"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Markdown parsers are quadratic on some input. So blocks nest only so deep,
// and inline markup is read for titles alone, where it is short.
const (
	maxDepth  = 32
	maxMarkup = 200
)

var (
	blockParser = func() parser.Parser {
		parsers := parser.DefaultBlockParsers()
		for i, p := range parsers {
			if b := p.Value.(parser.BlockParser); b == parser.NewListParser() || b == parser.NewBlockquoteParser() {
				parsers[i].Value = shallow{b}
			}
		}
		return parser.NewParser(parser.WithBlockParsers(parsers...))
	}()
	inlineParser = parser.NewParser(
		parser.WithBlockParsers(util.Prioritized(parser.NewParagraphParser(), 0)),
		parser.WithInlineParsers(append(parser.DefaultInlineParsers(), util.Prioritized(extension.NewStrikethroughParser(), 500))...),
	)
)

// shallow is a parser of containers that opens none past maxDepth.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, r text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		depth++
	}
	if depth > maxDepth {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, r, pc)
}

// tidy undoes what editors do to text. It keeps every line and every "[", so
// that a box found in the tidy text can be found again in the file.
var tidy = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\ufeff", "", "\u200b", "",
	"\u00a0", " ", "\u202f", " ", "\u2007", " ", "\u2009", " ", "\u3000", " ")

// source is a plan's tidy text.
type source struct {
	text   string
	starts []int // the offset of each line
}

func newSource(src []byte) (source, error) {
	if len(src) > MaxBytes {
		return source{}, errTooLarge
	}
	if bytes.HasPrefix(src, []byte("\xff\xfe")) || bytes.HasPrefix(src, []byte("\xfe\xff")) || bytes.IndexByte(src, 0) >= 0 {
		return source{}, errors.New("the plan is saved as UTF-16, or is not text; save it as UTF-8")
	}
	s := source{text: tidy.Replace(string(src))}
	at := 0
	for line := range strings.Lines(s.text) {
		s.starts = append(s.starts, at)
		at += len(line)
		if !utf8.ValidString(line) {
			return source{}, fmt.Errorf("line %d of the plan is not UTF-8; save the file as UTF-8", len(s.starts))
		}
		if len(s.starts) > maxLines {
			return source{}, errTooManyLines
		}
	}
	return s, nil
}

func (s source) blocks() ast.Node { return blockParser.Parse(text.NewReader([]byte(s.text))) }

// line returns the line, from 1, that holds an offset.
func (s source) line(offset int) int { return max(sort.SearchInts(s.starts, offset+1), 1) }

// start returns the offset of a line, or the text's end.
func (s source) start(line int) int {
	if line > len(s.starts) {
		return len(s.text)
	}
	return s.starts[line-1]
}

func (s source) firstLine(n ast.Node) int {
	if isText(n) {
		return s.line(n.Lines().At(0).Start)
	}
	return s.line(n.Pos())
}

// A span is one line of a block, without the markers and spaces around it.
type span struct {
	text string
	at   int
}

func (s source) spans(n ast.Node) []span {
	spans := make([]span, n.Lines().Len())
	for i := range spans {
		seg := n.Lines().At(i)
		spans[i] = span{s.text[seg.Start:seg.Stop], seg.Start}.trim()
	}
	return spans
}

func (s span) trim() span {
	rest := strings.TrimLeft(s.text, " \t")
	return span{strings.TrimRight(rest, " \t\n"), s.at + len(s.text) - len(rest)}
}

func join(spans []span) string {
	parts := make([]string, len(spans))
	for i, s := range spans {
		parts[i] = s.text
	}
	return strings.Join(parts, "\n")
}

// body returns the lines from one up to another, dedented, less any @STOP.
func (s source) body(from, to int) string {
	if from >= to {
		return ""
	}
	var lines []string
	indent := len(s.text)
	for line := range strings.Lines(s.text[s.start(from):s.start(to)]) {
		if isStop(line) {
			continue
		}
		if strings.TrimSpace(line) == "" {
			line = "\n"
		} else {
			indent = min(indent, len(line)-len(strings.TrimLeft(line, " \t")))
		}
		lines = append(lines, line)
	}
	for i, line := range lines {
		if line != "\n" {
			lines[i] = line[indent:]
		}
	}
	return strings.Trim(strings.Join(lines, ""), "\n")
}

func isText(n ast.Node) bool {
	switch n.(type) {
	case *ast.Paragraph, *ast.TextBlock, *ast.Heading:
		return n.Lines().Len() > 0
	}
	return false
}

// plain returns inline Markdown as one line of text, and whether it opens
// struck through. What looks like a tag, as in Vec<T>, stays.
func plain(markdown string) (title string, struck bool) {
	markup := 0
	for _, c := range []byte(markdown) {
		if strings.IndexByte("*_`~[<\\&", c) >= 0 {
			markup++
		}
	}
	if markup == 0 || markup > maxMarkup {
		return oneLine(markdown), false
	}
	src := []byte(markdown)
	var b strings.Builder
	_ = ast.Walk(inlineParser.Parse(text.NewReader(src)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.Text:
			word := n.Value(src)
			if !n.IsRaw() {
				word = util.ResolveNumericReferences(util.ResolveEntityNames(util.UnescapePunctuations(word)))
			}
			struck = struck || b.Len() == 0 && inStrike(n)
			b.Write(word)
			if n.SoftLineBreak() || n.HardLineBreak() {
				b.WriteByte(' ')
			}
		case *ast.AutoLink:
			b.Write(n.Label(src))
		case *ast.RawHTML:
			if tag := n.Segments.Value(src); !bytes.HasPrefix(tag, []byte("<!--")) {
				b.Write(tag)
			}
		}
		return ast.WalkContinue, nil
	})
	return oneLine(b.String()), struck
}

func inStrike(n ast.Node) bool {
	return n != nil && (n.Kind() == extast.KindStrikethrough || inStrike(n.Parent()))
}
