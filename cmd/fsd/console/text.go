package console

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/a-h/templ"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer"
	"github.com/yuin/goldmark/util"

	"fsd/loop"
	"fsd/loop/store"
)

var prose = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(
		goldmark.WithExtensions(
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), // the policy forbids inline styles
			extension.Strikethrough,
		),
		goldmark.WithRendererOptions(renderer.WithNodeRenderers(util.Prioritized(inert{}, 0))),
	)
})

// markdown shows what an agent or a person wrote.
func markdown(text string) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		return prose().Convert([]byte(loop.Plain(text)), w)
	})
}

// inert shows HTML as the text that it is, and an image as its description.
type inert struct{}

func (inert) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(ast.KindImage, func(util.BufWriter, []byte, ast.Node, bool) (ast.WalkStatus, error) {
		return ast.WalkContinue, nil
	})
	literal := func(w util.BufWriter, source []byte, n ast.Node, entering bool) (ast.WalkStatus, error) {
		var err error
		if entering {
			_, err = w.Write(util.EscapeHTML(n.Text(source))) //nolint:staticcheck // the one method that both kinds share
		}
		return ast.WalkSkipChildren, err
	}
	r.Register(ast.KindRawHTML, literal)
	r.Register(ast.KindHTMLBlock, literal)
}

func lines(text string) int { return strings.Count(text, "\n") + 1 }

// price is a spend in a word or two.
func price(s store.Spend) string {
	if s.Cost == 0 && s.Unpriced > 0 {
		return loop.Tokens(s.Unpriced) + " tokens"
	}
	return loop.Dollars(s.Cost)
}

// span is a duration as console.js writes it too.
func span(d time.Duration) string {
	switch s := int(d.Round(time.Second).Seconds()); {
	case d < 10*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm %02ds", s/60, s%60)
	default:
		return fmt.Sprintf("%dh %02dm", s/3600, s/60%60)
	}
}

// percent writes a share, from 0 to 1, as an SVG length.
func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*min(1, max(0, share))) }

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
