package config

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Error is a mistake in the settings.
type Error struct {
	File string // or the variable or flag that holds the mistake
	Line int    // 0 where there is none
	Msg  string
}

func (e *Error) Error() string { return source{e.File, e.Line}.String() + ": " + e.Msg }

// source is where a value was given.
type source struct {
	file string
	line int
}

func (s source) String() string {
	if s.line == 0 {
		return s.file
	}
	return fmt.Sprintf("%s:%d", s.file, s.line)
}

func (s source) errorf(format string, args ...any) error {
	return &Error{File: s.file, Line: s.line, Msg: fmt.Sprintf(format, args...)}
}

// suggest ends a sentence about an unknown word with the nearest known one, or else with them all.
func suggest[S ~string](word string, known []S) string {
	word = strings.ToLower(word[:min(len(word), 100)])
	best, least := "", min(len(word)/2, 2)+1
	all := make([]string, len(known))
	for i, k := range known {
		all[i] = string(k)
		if d := levenshtein.ComputeDistance(word, all[i]); d < least {
			best, least = all[i], d
		}
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "the choices are " + strings.Join(all, ", ")
}
