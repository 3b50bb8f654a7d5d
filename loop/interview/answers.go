package interview

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"fsd/loop"
)

// Skipped is the answer on record for a question that was passed over.
const Skipped = "(skipped)"

var (
	questionLine = regexp.MustCompile(`(?m)^#{2,4} *Q(\d+) *(?:\[([^\]\n]*)\])? *:? *(.*)`)
	answerLabel  = regexp.MustCompile(`(?im)^ *(?:\*\*Answer(?:\*\*:|:\*\*)|_Answer(?::_|_:))`)
	structure    = regexp.MustCompile(`(?m)^(#{2,4} *Q\d)`)
)

// An Exchange is one entry of QUESTIONS.md.
type Exchange struct {
	Number int
	Question
	Answer string // empty while it has none
}

// Exchanges reads QUESTIONS.md, in its present form or the older one.
func Exchanges(answers string) []Exchange {
	var all []Exchange
	found := questionLine.FindAllStringSubmatchIndex(answers, -1)
	for i, at := range found {
		end := len(answers)
		if i+1 < len(found) {
			end = found[i+1][0]
		}
		m := questionLine.FindStringSubmatch(answers[at[0]:at[1]])
		e := Exchange{Question: Question{m[2], strings.TrimSpace(m[3])}}
		if n, err := strconv.ParseInt(m[1], 10, 32); err == nil {
			e.Number = int(n)
		}
		if parts := answerLabel.Split(answers[at[1]:end], 2); len(parts) == 2 {
			e.Answer = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(parts[1]), "---"))
		}
		all = append(all, e)
	}
	return all
}

// Tally counts the personas' questions that have an answer. Agents that work
// on tasks put their questions in the same file, and those don't count.
func Tally(answers string) (total int, byPersona map[string]int) {
	byPersona = map[string]int{}
	for _, p := range Personas {
		byPersona[p.ID] = 0
	}
	for _, e := range Exchanges(answers) {
		if p, known := personaOf(e.Persona); known && e.Answer != "" {
			byPersona[p.ID]++
			total++
		}
	}
	return total, byPersona
}

// AddAnswer returns QUESTIONS.md with one more exchange at its end.
func AddAnswer(answers string, q Question, answer string) string {
	last := 0
	for _, e := range Exchanges(answers) {
		last = max(last, e.Number)
	}
	p, _ := personaOf(q.Persona)
	answer = structure.ReplaceAllString(cmp.Or(strings.TrimSpace(loop.Plain(answer)), Skipped), `\$1`)
	return fmt.Sprintf("%s\n\n### Q%d [%s]: %s\n\n**Answer**: %s\n",
		cmp.Or(strings.TrimRight(answers, "\n"), "# Questions and answers"), last+1, p.ID, loop.Line(q.Text, 1000), answer)
}
