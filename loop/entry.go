package loop

import (
	"fmt"
	"strings"
	"time"

	"fsd/loop/store"
)

// Entry is how `fsd logs` shows something: the time and a heading, with any text indented below.
func Entry(at time.Time, heading, text string) string {
	var entry strings.Builder
	fmt.Fprintln(&entry, at.Local().Format(time.TimeOnly), strings.TrimSpace(heading))
	for line := range strings.Lines(Plain(text)) {
		fmt.Fprintln(&entry, "    "+strings.TrimSuffix(line, "\n"))
	}
	return entry.String()
}

// Entry is [Entry] for an event of the step's transcript.
func (s Step) Entry(e store.Event) string {
	return Entry(e.At, fmt.Sprintf("[%s] %s %s: %s", Line(s.In.Title, 60), s.Kind, e.Kind, Line(e.Title, 200)), Clip(e.Text, 64<<10))
}
