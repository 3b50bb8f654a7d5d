package plan

import (
	"regexp"
	"strings"
	"unicode"
)

// What headings, labels and marks mean.

const (
	asideWord = `(?:backlog|future|deferred|ideas?|nice to haves?|out of scope|someday|later|icebox|wish ?list|parking lot|postponed|non goals|post mvp|won t do|not planned)`
	// fillerWord may stand beside an asideWord without changing its sense, as "page" would.
	fillerWord = `(?:work|tasks?|items?|features?|enhancements?|improvements?|extensions?|considerations?|directions?|plans?|phases?|steps|` +
		`goals|versions?|releases?|roadmap|scope|additions|possible|potential|optional|other|more|further|product|technical|explicitly|maybe|and|or|the|for|v?\d+)`
)

var (
	asideName    = regexp.MustCompile(`^(?:` + fillerWord + ` )*` + asideWord + `(?: ` + fillerWord + `| ` + asideWord + `)*(?: (?:for|to|until|from|in|after) .*)?$`)
	criteriaName = regexp.MustCompile(`(?:^| )(?:(?:acceptance|success|exit|completion) criteri(?:a|on)|definition of done|(?:test|testing|verification|qa) checklist)(?: checklist| \d+| (?:for|and|of) .*)?$`)
	testsName    = regexp.MustCompile(`^(?:\d+ )*test(?:ing)? infrastructure$`)
	phaseName    = regexp.MustCompile(`(?i)^[^\pL]*(?:phase|stage|step|milestone|sprint|iteration|этап|фаза|étape|etapa|fase|schritt|阶段)[\s#-]*(?:\d|(?:[a-z]|[ivx]+|one|two|three|four|five|six|seven|eight|nine|ten)\s*(?:$|[:.(–—-]))`)
	nameBreak    = regexp.MustCompile(`[:()\[\]–—|]| - `)
	boldLabel    = regexp.MustCompile(`^[^\pL\d*_]*(?:\*\*[^*]+\*\*|__[^_]+__)\s*(?:\([^()]*\))?:?$`)
	stopWord     = regexp.MustCompile(`(?:^|[^\w@])@STOP\b`)
	codeSpan     = regexp.MustCompile("`([^`]+)`")
)

// isNamed reports whether a heading, or a part of it such as the text after a colon, is one of a kind.
func isNamed(kind *regexp.Regexp, heading string) bool {
	if len(heading) > 200 {
		return false
	}
	for _, part := range nameBreak.Split(strings.ToLower(heading), -1) {
		if kind.MatchString(strings.Join(strings.FieldsFunc(part, isWordBreak), " ")) {
			return true
		}
	}
	return false
}

func isWordBreak(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// label returns the text of a line that is only a bold label, or only names criteria.
func label(line string) (string, bool) {
	if len(line) > 200 || !strings.HasSuffix(line, ":") && !strings.Contains(line, "**") && !strings.Contains(line, "__") {
		return "", false
	}
	name, _ := plain(line)
	name = strings.TrimSuffix(name, ":")
	return name, boldLabel.MatchString(line) || len(strings.Fields(name)) <= 3 && isNamed(criteriaName, name)
}

// isStop reports whether a line holds @STOP, outside code.
func isStop(line string) bool {
	return strings.Contains(line, "@STOP") && stopWord.MatchString(codeSpan.ReplaceAllString(line, ""))
}

// cutBox splits the box off the start of some text.
func cutBox(text string) (mark, rest string, ok bool) {
	end := strings.IndexByte(text[:min(len(text), 12)], ']')
	if end < 0 || text[0] != '[' {
		return "", "", false
	}
	mark, rest = strings.TrimSuffix(strings.TrimSpace(text[1:end]), "\ufe0f"), text[end+1:]
	link := strings.HasPrefix(rest, "(")
	return mark, rest, len([]rune(mark)) <= 1 && mark != "[" && !link
}

func stateOf(mark string) State {
	switch mark {
	case "":
		return Open
	case "x", "X", "✓", "✔", "✅", "☑", "🗸":
		return Done
	}
	return Held
}
