package server

import (
	"io"
	"log/slog"
	"regexp"

	"fsd/config"
)

// Masker returns a function that hides m's secrets, and GitHub's tokens, in a text.
func Masker(m config.Machine) func(string) string {
	own := config.Masker(m.Secrets())
	tokens := regexp.MustCompile(`ghs_[\w.-]{36,}|eyJ[\w-]+\.[\w-]+\.[\w-]+`)
	return func(text string) string { return tokens.ReplaceAllString(own.Replace(text), config.Masked) }
}

// NewLog returns a log, as text or as JSON, that shows none of m's secrets.
func NewLog(w io.Writer, m config.Machine, json bool, level slog.Level) *slog.Logger {
	mask := Masker(m)
	o := &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if kind := a.Value.Kind(); kind == slog.KindString || kind == slog.KindAny || kind == slog.KindDuration {
			a.Value = slog.StringValue(mask(a.Value.String()))
		}
		return a
	}}
	if json {
		return slog.New(slog.NewJSONHandler(w, o))
	}
	return slog.New(slog.NewTextHandler(w, o))
}
