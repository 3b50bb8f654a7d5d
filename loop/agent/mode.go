package agent

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"fsd/config"
)

// An action is a use of a tool, in terms that every engine shares.
type action struct {
	Request
	paths []string // that an edit changes
}

// reading is the kind of action that changes nothing, and so never asks.
const reading = "read"

func readAction(title string) action { return action{Request: Request{Kind: reading, Title: title}} }

func editAction(diff string, paths ...string) action {
	return action{Request{Kind: "edit", Title: "Edit " + strings.Join(paths, ", "), Detail: diff}, paths}
}

func commandAction(command string) action {
	line, _, _ := strings.Cut(command, "\n")
	a := action{Request: Request{Kind: "command", Title: "Run " + line, Detail: command}}
	if onlyReads(command) {
		a.Kind = reading
	}
	return a
}

// toolAction is a call to an MCP server, or to any tool that fsd doesn't know.
func toolAction(name, arguments string) action {
	return action{Request: Request{Kind: "tool", Title: "Use " + name, Detail: arguments}}
}

// replacement shows, as a diff, that new text takes the place of old.
func replacement(file, before, after string) string {
	var diff strings.Builder
	fmt.Fprintf(&diff, "--- %s\n+++ %s\n", file, file)
	for i, text := range []string{before, after} {
		for line := range strings.Lines(text) {
			fmt.Fprintf(&diff, "%c%s\n", "-+"[i], strings.TrimSuffix(line, "\n"))
		}
	}
	return diff.String()
}

// refusal is what an agent is told when it may not act.
const refusal = "fsd did not allow this. Don't look for another way to do it: go on without it, or say what you need."

// permit decides whether the agent may do a, asking if the mode says to.
func (t *turn) permit(ctx context.Context, a action) bool {
	if ctx.Err() != nil || t.free(a) {
		return ctx.Err() == nil
	}
	allowed, why := false, fmt.Sprintf("not allowed in %s mode", t.Mode)
	if t.Mode != config.ModePlan && t.Ask != nil {
		defer t.hold()()
		t.asking.Lock()
		defer t.asking.Unlock()
		a.Title = clip(strings.ReplaceAll(a.Title, t.box.Dir+"/", ""), 200)
		allowed, why = t.Ask(ctx, a.Request), "not allowed: the answer was no, or none came"
	}
	if !allowed {
		t.emit(Event{Kind: "notice", Title: a.Title, Text: why})
	}
	return allowed
}

// free reports whether the mode lets the agent do a without asking.
func (t *turn) free(a action) bool {
	return a.Kind == reading || t.Mode == config.ModeYolo || t.Mode == config.ModeAutoEdit && a.Kind == "edit" && t.inWorkTree(a.paths)
}

// inWorkTree reports whether paths name only the project's own files. An edit
// to .git or the home folder could make a harmless command run anything.
func (t *turn) inWorkTree(paths []string) bool {
	for _, file := range paths {
		if !path.IsAbs(file) {
			file = path.Join(t.box.Dir, file)
		}
		rest, inside := strings.CutPrefix(path.Clean(file), t.box.Dir+"/")
		if !inside || strings.HasPrefix(rest, "~") || slices.Contains(strings.Split(strings.ToLower(rest), "/"), ".git") {
			return false
		}
	}
	return len(paths) > 0
}
