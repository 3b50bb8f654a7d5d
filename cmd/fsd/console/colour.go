package console

import (
	"html"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Colours go by families of languages, a line at a time. A hunk may begin
// inside a string or a comment, which would mislead a full lexer, and loading
// one for every language would slow the start of every fsd command.

const keywords = "abstract and as assert async await begin break case catch chan class const continue def default defer del do done " +
	"elif else elsif end enum esac except export extends false False fi final finally fn for from fun func function go if impl " +
	"implements import in interface is lambda let loop match mod module mut namespace new nil None not null or override package " +
	"pass private protected pub public raise range require return select self static struct super switch then this throw trait true " +
	"True try type typeof unless use using val var void when where while with yield"

// A syntax matches, as its groups in order, a comment, a string, a number and a word.
type syntax func() *regexp.Regexp

func family(comment string) syntax {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(` + comment + `)|("(?:\\.|[^"\\])*"|\B'(?:\\.|[^'\\])*'\B|` + "`[^`]*`" + `)|(\d[\w.]*)|([A-Za-z_]\w*\(?)`)
	})
}

var families = []struct {
	extensions string
	syntax     syntax
}{
	{"c cc cjs cpp cs css dart go h hpp java js json jsx kt mjs php proto rs scala scss swift templ ts tsx zig", family(`//.*|/\*.*?(?:\*/|$)|^\s*\*(?:[ /].*)?$`)},
	{"bash ex exs pl py r rb sh tf toml yaml yml zsh dockerfile makefile", family(`(?:^|\s)#.*`)},
	{"elm hs lua sql", family(`--.*`)},
	{"html svelte svg vue xml", family(`<!--.*?(?:-->|$)`)},
}

var isKeyword = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(keywords) {
		set[word] = true
	}
	return set
})

// syntaxOf returns the syntax of a file, or nil for prose and the unknown.
func syntaxOf(file string) syntax {
	name := strings.ToLower(path.Base(file))
	extension := name[strings.LastIndex(name, ".")+1:]
	for _, f := range families {
		if slices.Contains(strings.Fields(f.extensions), extension) {
			return f.syntax
		}
	}
	return nil
}

// maxColoured is the length of a line that no person wrote.
const maxColoured = 500

// colour returns a line of code as HTML.
func (s syntax) colour(line string) string {
	if s == nil || len(line) > maxColoured {
		return html.EscapeString(line)
	}
	var out strings.Builder
	done := 0
	for _, m := range s().FindAllStringSubmatchIndex(line, -1) {
		word, called := strings.CutSuffix(line[m[0]:m[1]], "(")
		var class string
		switch {
		case m[2] >= 0:
			class = "c"
		case m[4] >= 0:
			class = "s"
		case m[6] >= 0:
			class = "n"
		case isKeyword()[word]:
			class = "k"
		case called:
			class = "f"
		default:
			continue
		}
		out.WriteString(html.EscapeString(line[done:m[0]]) + `<i class="` + class + `">` + html.EscapeString(word) + "</i>")
		done = m[0] + len(word)
	}
	return out.String() + html.EscapeString(line[done:])
}
