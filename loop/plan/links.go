package plan

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
)

var (
	// A Markdown link to a relative path, or the usual name of a sub-plan on its own.
	fileLink    = regexp.MustCompile(`(?i)\[[^\[\]]*\]\(<?([^():<>#\s/][^():<>#\s]*\.md)(?:#[^()\s]*)?>?(?: "[^"]*")?\)|(?:^|[\s(` + "`" + `])((?:\./)?plan-section[\w-]*\.md)`)
	subPlanName = regexp.MustCompile(`(?i)(?:^|/)(?:plan[-_.\d][^/]*|sub-?plan[^/]*|(?:sub-?)?plans?/(?:\d|phase|section|part|stage|milestone)[^/]*)\.md$`)
	notCurrent  = regexp.MustCompile(`(?i)(?:^|[^a-z])(?:old|archived?|backup|bak|templates?|examples?|draft|v\d+)[^a-z]`)
	pointer     = regexp.MustCompile(`(?i)(?:^|[-:(–—→]|\bsee|^(?:complete|finish|do)(?: all| the| tasks| in)*)[\s*_]*$`)
)

func (r *reader) findLinks(line span, at place) {
	if !strings.Contains(line.text, ".md") && !strings.Contains(line.text, ".MD") {
		return
	}
	for _, m := range fileLink.FindAllStringSubmatch(line.text, maxFiles) {
		file, err := url.PathUnescape(cmp.Or(m[1], m[2]))
		if err != nil || !subPlanName.MatchString(file) || notCurrent.MatchString(file) || len(r.plan.Links) >= 10*maxFiles {
			continue
		}
		link := Link{Path: file, Line: r.line(line.at), section: at.section, phase: at.phase, state: Open}
		if at.aside != "" {
			link.state = Later
		}
		if b := at.parent; b != nil {
			if b.State == Later || b.State == Held {
				link.state = b.State
			}
			link.whole = b.Line == link.Line && onlyLinks(b.Markdown, strings.TrimSpace(m[0]))
		}
		r.plan.Links = append(r.plan.Links, link)
	}
}

// onlyLinks reports whether a task's text is a link, with no more than a name before it.
func onlyLinks(text, link string) bool {
	if len(text) > 300 {
		return false
	}
	before, after, found := strings.Cut(text, link)
	return found && pointer.MatchString(before) && strings.Trim(after, ").*_` ") == ""
}
