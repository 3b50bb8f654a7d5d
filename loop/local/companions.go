package local

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fsd/loop"
)

var (
	questionNumber = regexp.MustCompile(`(?m)^#+ *Q(\d+)`)
	questionMark   = regexp.MustCompile(`(?m)^<!-- fsd:question (\S+) \S+ -->`)
	answerLabel    = regexp.MustCompile(`(?mi)^[ \t]*(\*\*Answer:?\*\*:?|_Answer:?_:?|Answer:)`)
	nextQuestion   = regexp.MustCompile(`(?m)^#+ `)
)

// ask writes a developer's question in QUESTIONS.md, once.
func (r *run) ask(t *task) error {
	mark := fmt.Sprintf("<!-- fsd:question %s %s -->", t.key, t.state.QuestionID)
	return r.appendTo(questionsFile, "# Questions", func(src string) string {
		if strings.Contains(src, mark) {
			return ""
		}
		number := 0
		for _, m := range questionNumber.FindAllStringSubmatch(src, -1) {
			n, _ := strconv.Atoi(m[1])
			number = max(number, n)
		}
		// Quoted, so that nothing the agent wrote can pass for an answer.
		question, more, _ := strings.Cut(strings.TrimSpace(loop.Plain(t.state.Question)), "\n")
		about := strings.ReplaceAll(strings.TrimSpace("The task: "+t.name()+"\n"+more), "\n", "\n> ")
		return fmt.Sprintf("\n### Q%d [DEVELOPER]: %s\n%s\n> %s\n\n**Answer**:\n", number+1, cmp.Or(question, "How should this go on?"), mark, about)
	})
}

// readAnswers returns what people have answered in QUESTIONS.md, by task.
func (r *run) readAnswers() map[string][]loop.Feedback {
	src, _ := r.tree.read(r.tree.find(questionsFile, r.place.Dirs...)) // most runs have none
	answers := map[string][]loop.Feedback{}
	for _, part := range nextQuestion.Split(loop.Plain(string(src)), -1) {
		_, body, _ := strings.Cut(part, "\n")
		mark, label := questionMark.FindStringSubmatch(body), answerLabel.FindStringIndex(body)
		if mark == nil || label == nil {
			continue
		}
		if answer := strings.TrimSpace(body[label[1]:]); answer != "" {
			_, question, _ := strings.Cut(part[:len(part)-len(body)], ": ")
			answers[mark[1]] = append(answers[mark[1]], loop.Feedback{
				ID: "answer-" + loop.Digest(mark[0]+answer), Author: r.user(),
				Text: fmt.Sprintf("You asked: %s\nThe answer: %s", question, loop.Clip(answer, 32<<10)),
			})
		}
	}
	return answers
}

// keepProposals writes down what a task's developers suggested. It commits none of it.
func (r *run) keepProposals(t *task) {
	p := t.evidence.Proposals
	ideas := slices.Concat(p.FollowUps, p.Ideas)
	for _, skill := range p.Skills {
		ideas = append(ideas, "A skill, "+skill.ID+": "+loop.Line(skill.Text, 500))
	}
	for i, idea := range ideas {
		ideas[i] = "- " + idea + "\n"
	}
	for i, note := range p.Notes {
		p.Notes[i] = fmt.Sprintf("\n## After %q\n\n%s\n", t.name(), strings.TrimSpace(loop.Plain(note)))
	}
	for _, doc := range []struct {
		name, heading string
		entries       []string
	}{{ideasFile, "# Ideas\n", ideas}, {loop.NotesFile, "# Notes", p.Notes}} {
		if len(doc.entries) == 0 {
			continue
		}
		err := r.appendTo(doc.name, doc.heading, func(src string) string {
			return strings.Join(slices.DeleteFunc(doc.entries, func(e string) bool { return strings.Contains(src, e) }), "")
		})
		if err != nil {
			r.say("Cannot write %s: %v", doc.name, err)
		}
	}
}

// appendTo adds text to one of the plan's companions, in the file's own line ends. A new file gets the heading.
func (r *run) appendTo(name, heading string, text func(src string) string) error {
	return r.tree.edit(r.companion(name), func(src []byte) ([]byte, error) {
		more := text(strings.ReplaceAll(string(src), "\r\n", "\n"))
		switch {
		case more == "":
			return src, nil
		case len(src) == 0:
			more = heading + "\n" + more
		case !bytes.HasSuffix(src, []byte("\n")):
			more = "\n" + more
		}
		if bytes.Contains(src, []byte("\r\n")) {
			more = strings.ReplaceAll(more, "\n", "\r\n")
		}
		return slices.Concat(src, []byte(more)), nil
	})
}
