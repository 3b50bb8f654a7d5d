package agent

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// A commandLine is an owner's shell command, made ready to run in a box.
type commandLine struct {
	line      string
	visible   []string
	container string // the container program that it starts, if any
}

// parseCommand finds the programs and scripts that line names. The box has
// another home, folder and PATH, so they are rewritten as the host finds them.
func parseCommand(line string) (commandLine, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return commandLine{}, err
	}
	var c commandLine
	var words []*syntax.Word
	first := map[*syntax.Word]bool{}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words, first[call.Args[0]] = append(words, call.Args...), true
		}
	}
	slices.SortFunc(words, func(a, b *syntax.Word) int { return int(b.Pos().Offset()) - int(a.Pos().Offset()) })
	for _, word := range words { // from the end, so that offsets hold
		text, ok := literal(word)
		if name := filepath.Base(text); (name == "docker" || name == "podman") && (first[word] || text == name) {
			c.container = name
		}
		if rest, tilde := strings.CutPrefix(text, "~/"); tilde {
			text = filepath.Join(os.Getenv("HOME"), rest)
		}
		if !ok || !first[word] && !filepath.IsAbs(text) && !slices.Contains(programs, text) {
			continue
		}
		if path, visible := locate(text); len(visible) > 0 {
			c.visible = append(c.visible, visible...)
			line = line[:word.Pos().Offset()] + quote(path) + line[word.End().Offset():]
		}
	}
	c.line = strings.TrimSpace(line)
	return c, nil
}

// locate returns the path by which a box can reach a program or file of the
// host, and what must be visible there: nothing for the system's own, the
// packages for one that npm or Python installed, and otherwise the file alone.
// A relative path is the clone's, and is left as it is.
func locate(name string) (path string, visible []string) {
	path = name
	if !strings.Contains(name, "/") {
		path, _ = exec.LookPath(name)
	}
	real, err := filepath.EvalSymlinks(path)
	if err != nil || !filepath.IsAbs(path) {
		return name, nil
	}
	if info, err := os.Stat(real); err != nil || !info.Mode().IsRegular() {
		return name, nil
	}
	for _, system := range []string{"/usr/", "/bin/", "/sbin/", "/proc/", "/dev/", "/etc/"} {
		if strings.HasPrefix(real, system) {
			return name, nil
		}
	}
	if before, _, ok := strings.Cut(real, "/node_modules/"); ok {
		return real, []string{before + "/node_modules"}
	}
	env := filepath.Dir(filepath.Dir(real))
	if _, err := os.Stat(filepath.Join(env, "pyvenv.cfg")); err == nil {
		return real, []string{env}
	}
	if !strings.Contains(name, "/") && !slices.Contains(programs, name) && !isScript(real) {
		return name, nil // a toolchain's program, which the sandbox shows with all that it needs
	}
	return real, []string{real}
}

func isScript(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var start [2]byte
	_, err = f.Read(start[:])
	return err == nil && string(start[:]) == "#!"
}

// simpleCommand returns the words of a command that is nothing more than words, or nil.
func simpleCommand(command string) []string {
	var words []string
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(command)) {
		if err != nil {
			return nil
		}
		text, ok := literal(word)
		if !ok {
			return nil
		}
		words = append(words, text)
	}
	return words
}

// literal returns a word's text, if the shell would only remove its quotes.
func literal(word *syntax.Word) (string, bool) {
	for node := range syntax.Preorder(word) {
		switch node := node.(type) {
		case *syntax.Word, *syntax.Lit, *syntax.DblQuoted:
		case *syntax.SglQuoted:
			if node.Dollar {
				return "", false
			}
		default:
			return "", false
		}
	}
	if strings.HasPrefix(word.Lit(), "~") {
		return word.Lit(), true
	}
	fields, err := expand.Fields(nil, word)
	if err != nil || len(fields) != 1 {
		return "", false
	}
	return fields[0], true
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
