package plan

import (
	"bytes"
	"errors"
	"slices"
	"strings"
)

// Add returns src with open tasks added, in the file's own line ends. They go
// under the last heading called section, which is added at the end if there is
// none; with no section, at the end. Only each task's Title and Body are used.
// It fails rather than add tasks that would not be read as open ones.
func Add(src []byte, section string, tasks ...Task) ([]byte, error) {
	r, err := read(src)
	if err != nil || len(tasks) == 0 {
		return src, err
	}
	before, err := r.finish()
	if err != nil {
		return nil, err
	}
	var items strings.Builder
	for _, t := range tasks {
		items.WriteString("- [ ] " + oneLine(t.Title) + "\n")
		if body := strings.TrimSpace(tidy.Replace(t.Body)); body != "" {
			items.WriteString("\n")
			for line := range strings.SplitSeq(body, "\n") {
				items.WriteString(strings.TrimRight("  "+line, " ") + "\n")
			}
		}
	}
	section = oneLine(section)
	end := len(r.starts) + 1
	try := func(line int, lead string) []byte {
		for line > 1 && strings.TrimSpace(r.text[r.start(line-1):r.start(line)]) == "" {
			line--
		}
		text := lead + items.String()
		if line > 1 && (lead != "" || !strings.HasPrefix(r.text[r.start(line-1):], "- [")) {
			text = "\n" + text
		}
		out := insert(src, line, text)
		after, err := parse(out)
		if err != nil || after.Stop > 0 && before.Stop == 0 || len(after.Links) != len(before.Links) || countOpen(after) != countOpen(before)+len(tasks) {
			return nil
		}
		return out
	}
	var out []byte
	if line := r.endOfSection(section, end); line > 0 {
		out = try(line, "")
	}
	if section == "" {
		section = "More tasks"
	}
	// A second-level heading may still fall under a first-level "Backlog".
	for _, level := range []string{"## ", "# "} {
		if out == nil {
			out = try(end, level+section+"\n\n")
		}
	}
	if out == nil {
		return nil, errors.New("the tasks cannot be added so that each reads as one open task")
	}
	return out, nil
}

// endOfSection returns the line that follows a section's own text, or 0 if there is no such section.
func (r *reader) endOfSection(name string, end int) int {
	if name == "" {
		return end
	}
	for _, h := range slices.Backward(r.headings) {
		if normal(h.name) == normal(name) {
			return end
		}
		end = h.line
	}
	return 0
}

func countOpen(p *Plan) (n int) {
	for _, t := range p.Tasks {
		if t.State == Open {
			n++
		}
	}
	return n
}

// insert puts text before a line of src, with the line ends that src has.
func insert(src []byte, line int, text string) []byte {
	eol, at := "\n", 0
	for ; line > 1; line-- {
		i := bytes.IndexAny(src[at:], "\r\n")
		if i < 0 {
			at, text = len(src), "\n"+text
			break
		}
		eol = string(src[at+i])
		if bytes.HasPrefix(src[at+i:], []byte("\r\n")) {
			eol = "\r\n"
		}
		at += i + len(eol)
	}
	if at == 0 && bytes.HasPrefix(src, []byte("\ufeff")) {
		at = len("\ufeff")
	}
	return slices.Concat(src[:at], []byte(strings.ReplaceAll(text, "\n", eol)), src[at:])
}
