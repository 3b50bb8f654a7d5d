package bot

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"fsd/loop"
)

// joiner is invisible, and parts a sign from what would make it act.
const joiner = "\u2060"

var (
	tag       = regexp.MustCompile(`<([A-Za-z!/?])`)
	botCall   = regexp.MustCompile(`(?m)^([ \t]*)/(\w)`)
	fenceLine = regexp.MustCompile("(?m)^ {0,3}(`{3,}|~{3,})(.*)$")
)

// inert returns an agent's text, or a program's, so that it mentions nobody,
// closes nothing, commands no bot, loads no image, hides nothing and leaves no code block open.
func inert(text string) string {
	text = tag.ReplaceAllString(loop.Disarm(text), "<"+joiner+"$1")
	text = botCall.ReplaceAllString(strings.ReplaceAll(text, "![", "!"+joiner+"["), "$1"+joiner+"/$2")
	open := ""
	for _, m := range fenceLine.FindAllStringSubmatch(text, -1) {
		switch fence, rest := m[1], strings.TrimSpace(m[2]); {
		case open == "" && !strings.Contains(rest, "`"):
			open = fence
		case open != "" && rest == "" && strings.HasPrefix(fence, open):
			open = ""
		}
	}
	return strings.TrimSpace(text + "\n" + open)
}

// inline is [inert] for text that must stay on one line, or in one cell of a table.
func inline(text string, n int) string {
	return strings.NewReplacer("|", `\|`, "\n", " ").Replace(inert(loop.Line(text, n)))
}

// folded returns text under a summary that opens it.
func folded(summary, text string) string {
	return "<details><summary>" + summary + "</summary>\n\n" + text + "\n\n</details>"
}

// paragraphs joins the parts that are not empty.
func paragraphs(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part = strings.TrimSpace(part); part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, "\n\n")
}

// bullets returns the first n items as a list, and says how many more there are.
func bullets(items []string, n int) string {
	if len(items) == 0 {
		return ""
	}
	list := "- " + strings.Join(items[:min(n, len(items))], "\n- ")
	if len(items) > n {
		list += fmt.Sprintf("\n- and %d more", len(items)-n)
	}
	return list
}

// section returns text under a heading, or nothing if there is no text.
func section(heading, text string) string {
	if text == "" {
		return ""
	}
	return "### " + heading + "\n\n" + text
}

func either[T any](yes bool, then, otherwise T) T {
	if yes {
		return then
	}
	return otherwise
}

func short(commit string) string { return commit[:min(7, len(commit))] }

// refs returns issue numbers as "#1, #2".
func refs(numbers ...int) string {
	names := make([]string, len(numbers))
	for i, n := range numbers {
		names[i] = fmt.Sprint("#", n)
	}
	return strings.Join(names, ", ")
}

func duration(d time.Duration) string {
	if d < 2*time.Minute {
		return fmt.Sprintf("%d s", int(d.Round(time.Second).Seconds()))
	}
	return fmt.Sprintf("%d min", int(d.Round(time.Minute).Minutes()))
}

// spending sums up what a task has taken.
func spending(l loop.Ledger) string {
	return loop.Cost(l.Spent) + " · " + duration(time.Duration(l.Seconds)*time.Second)
}

var notSlug = regexp.MustCompile(`[^a-z0-9]+`)

// slug returns the start of a title in a form that is safe in any branch name.
func slug(title string) string {
	s := strings.Trim(notSlug.ReplaceAllString(strings.ToLower(title), "-"), "-")
	if len(s) > 40 {
		s = s[:max(strings.LastIndex(s[:41], "-"), 20)]
	}
	if s = strings.Trim(s, "-"); s == "" {
		return "task"
	}
	return s
}
