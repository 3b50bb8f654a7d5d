package plan

import (
	"fmt"
	"strconv"
	"strings"
)

// notes says what the file holds that fsd will not work on.
func (r *reader) notes(tasks []*box) []string {
	var notes []string
	var held, later groups
	stopped := 0
	for _, b := range tasks {
		switch {
		case b.State == Held:
			held.add(b.mark, b.Line)
		case b.State == Later:
			later.add(b.aside, b.Line)
		case b.State == Open && b.Stopped:
			stopped++
		}
	}
	for _, mark := range held.keys {
		notes = append(notes, fmt.Sprintf("The mark [%s] on %s has no agreed meaning, so that work is held. Write [ ] to start it, or [x] if it is done.", mark, listLines(held.lines[mark])))
	}
	for _, why := range later.keys {
		lines := later.lines[why]
		notes = append(notes, fmt.Sprintf("%s set aside for later: %s (%s).", tasksAre(len(lines)), why, listLines(lines)))
	}
	if stopped > 0 {
		notes = append(notes, fmt.Sprintf("%s waiting below the @STOP on line %d. Remove it to go on.", tasksAre(stopped), r.plan.Stop))
	}
	if len(r.strays) > 0 {
		notes = append(notes, fmt.Sprintf(`A box on %s is not in a Markdown list, so it is no task. Start the line with "- [ ] ", not indented, after an empty line, and close any code block or comment above it.`, listLines(r.strays)))
	}
	return notes
}

func noTasks(file string) string {
	return fmt.Sprintf("The plan has no task. `fsd create-plan --from %s` rewrites it as a checklist.", file)
}

// groups holds line numbers by key, in the order in which the keys came.
type groups struct {
	keys  []string
	lines map[string][]int
}

func (g *groups) add(key string, line int) {
	if g.lines == nil {
		g.lines = map[string][]int{}
	}
	if g.lines[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.lines[key] = append(g.lines[key], line)
}

func tasksAre(n int) string {
	if n == 1 {
		return "1 task is"
	}
	return fmt.Sprintf("%d tasks are", n)
}

func listLines(lines []int) string {
	const most = 10
	if len(lines) == 1 {
		return "line " + strconv.Itoa(lines[0])
	}
	var shown []string
	for _, n := range lines[:min(len(lines), most)] {
		shown = append(shown, strconv.Itoa(n))
	}
	list := "lines " + strings.Join(shown, ", ")
	if len(lines) > most {
		list += fmt.Sprintf(" and %d more", len(lines)-most)
	}
	return list
}
