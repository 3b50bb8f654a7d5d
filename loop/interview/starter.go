package interview

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Brief returns a BRIEF.md that says what is given, or is there to be filled in.
func Brief(wish string) string {
	if wish = strings.TrimSpace(wish); wish != "" {
		return "# Brief\n\n" + wish + "\n"
	}
	return `# Brief

<!-- A few clear paragraphs work best. The interview asks about the rest. -->

## What to build

<!-- What is it, and what should it do? -->

## Who it is for

<!-- Who uses it, and for what? -->

## Constraints

<!-- Language, platform, what it must not do. Leave out what you don't mind. -->
`
}

// Blank reports whether a brief says nothing that the empty [Brief] doesn't.
func Blank(brief string) bool {
	empty := strings.Split(Brief(""), "\n")
	for line := range strings.Lines(brief) {
		// Text typed between a comment's marks is the owner's too.
		if !slices.Contains(empty, strings.TrimSpace(line)) {
			return false
		}
	}
	return true
}

// Settings returns a first .github/fsd.yml. Test and plans may be empty.
func Settings(test, plans []string) string {
	var b strings.Builder
	list := func(name string, values []string, example string) {
		if len(values) == 0 {
			b.WriteString("# " + name + ": " + example + "\n")
			return
		}
		b.WriteString(name + ":\n")
		for _, value := range values {
			if !plainScalar.MatchString(value) {
				value = strconv.Quote(value)
			}
			b.WriteString("  - " + value + "\n")
		}
	}
	b.WriteString("# fsd's settings for this repository. Each has a default.\n" +
		"# Where the GitHub App is installed, this file switches on plan sync and the schedule.\n\n" +
		"# What every change must pass. Unset, it is the unit-test script beside the plan, or the project's usual commands.\n")
	list("test", test, "make test")
	b.WriteString("\n# The plans to work on. Unset, it is PLAN.md in docs or the root.\n")
	list("plans", plans, "[backend/PLAN.md, frontend/PLAN.md]")
	b.WriteString("\n# When the App works through the plan: a time, a cron line, or off.\n# schedule: \"02:00\"\n# timezone: UTC\n\n" +
		"# Dollars. A repository may lower the machine's caps, never raise them.\n# budget:\n#   task: 10\n#   day: 50\n")
	return b.String()
}

var plainScalar = regexp.MustCompile(`^[\w.][\w ./-]*[ /][\w./-]+$`)
