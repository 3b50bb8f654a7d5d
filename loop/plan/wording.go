package plan

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// wording is what a task says, less how it says it.
type wording struct {
	words    []string // stems, sorted
	negative bool     // it takes something away
	body     string
}

var (
	numbering = regexp.MustCompile(`^(?:(?:task|step|item) ?|[a-z]{1,2}-?)?\d+(?:(?:\.\d+)+[.:)]?|[.:)]| [-–—]) `)
	emptyWord = setOf("a an the to of for in on at by with and or its it that is be from as into new add create implement build write make support")
	undoWord  = setOf("not no don never without remove delete drop disable stop revert undo deprecate")
)

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for w := range strings.FieldsSeq(words) {
		set[w] = true
	}
	return set
}

func newWording(title, body string) wording {
	const maxWords = 100
	w := wording{body: oneLine(body)}
	for word := range strings.FieldsFuncSeq(title[len(numbering.FindString(title)):], isWordBreak) {
		w.negative = w.negative || undoWord[word]
		switch {
		case emptyWord[word] || len(w.words) >= maxWords:
		case strings.ContainsFunc(word, unspaced):
			w.words = append(w.words, strings.Split(word, "")...)
		default:
			w.words = append(w.words, stem(word))
		}
	}
	slices.Sort(w.words)
	w.words = slices.Compact(w.words)
	return w
}

// unspaced reports whether r is of a script that puts no spaces between words.
func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

func stem(word string) string {
	for _, suffix := range []string{"s", "ing", "ed", "e"} {
		if len(word) >= len(suffix)+3 {
			word = strings.TrimSuffix(word, suffix)
		}
	}
	return word
}

// likeness is above 0 if b may be a rewording of a, and higher the likelier that is.
// A task that also moved may gain or lose words, but hardly swap one for another.
func likeness(a, b wording, inPlace bool) float64 {
	onlyA, onlyB := without(a.words, b.words), without(b.words, a.words)
	if len(onlyA) == 1 && len(onlyB) == 1 && isTypo(onlyA[0], onlyB[0]) {
		onlyA, onlyB = nil, nil
	}
	shared := len(a.words) - len(onlyA)
	if shared == 0 || a.negative != b.negative || slices.ContainsFunc(onlyA, hasDigit) && slices.ContainsFunc(onlyB, hasDigit) {
		return 0
	}
	score := 2 * float64(shared) / float64(len(a.words)+len(b.words))
	swapped := len(onlyA) > 0 && len(onlyB) > 0
	sameBody := len(a.body) >= 20 && a.body == b.body
	switch {
	case sameBody && (inPlace || score > 0.5):
		return score + 0.2
	case inPlace && (score > 0.5 || !swapped && score >= 0.3):
		return score + 0.1
	case score >= 0.9 || !swapped && score >= 0.65:
		return score
	}
	return 0
}

// without returns the words of a that are not in b.
func without(a, b []string) (rest []string) {
	for _, word := range a {
		if _, found := slices.BinarySearch(b, word); !found {
			rest = append(rest, word)
		}
	}
	return rest
}

func hasDigit(word string) bool { return strings.ContainsFunc(word, unicode.IsDigit) }

// isTypo reports whether two long words differ by one letter too many, or by two that changed places.
func isTypo(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	if len(b) < 5 || hasDigit(a) || hasDigit(b) {
		return false
	}
	i := 0
	for i < len(a) && a[i] == b[i] {
		i++
	}
	if len(a) < len(b) {
		return i > 0 && a[i:] == b[i+1:]
	}
	return i+1 < len(a) && a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
}
