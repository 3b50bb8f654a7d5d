package agent

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// readers are the programs that only read, each with the arguments that would make it do more.
var readers = map[string]*regexp.Regexp{
	"cat": nil, "cut": nil, "diff": nil, "echo": nil, "grep": nil, "head": nil, "ls": nil, "nl": nil, "pwd": nil, "tail": nil, "wc": nil,
	"rg":   regexp.MustCompile(`^--(pre|hostname-bin)`),
	"find": regexp.MustCompile(`^-(exec|ok|delete|fprint|fls)`),
	"git":  regexp.MustCompile(`^(--(ou|op|ext|textc)|-[a-zA-Z]*O)`),
	"sed":  regexp.MustCompile(`^-`),
}

var (
	gitReaders = []string{"blame", "diff", "grep", "log", "ls-files", "rev-parse", "show", "status"}
	sedPrint   = regexp.MustCompile(`^\d+(,(\d+|\$))?p$`)
)

// onlyReads reports whether a shell command certainly changes nothing. Some
// engines have no other way to read, and a reviewer needs `git diff`.
func onlyReads(command string) bool {
	if len(command) > 4096 {
		return false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || len(file.Stmts) == 0 {
		return false
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.File, *syntax.BinaryCmd, *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.Stmt:
			if node.Background {
				return false
			}
		case *syntax.Redirect:
			if to := node.Word.Lit(); to != "/dev/null" && (node.Op != syntax.DplOut || to != "1") {
				return false
			}
		case *syntax.CallExpr:
			if !callOnlyReads(node) {
				return false
			}
		default:
			return false
		}
	}
	return true
}

func callOnlyReads(call *syntax.CallExpr) bool {
	var args []string
	globs := false // which could match a file named like an option
	for _, word := range call.Args {
		text, ok := literal(word)
		if !ok {
			return false
		}
		args = append(args, text)
		globs = globs || slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
			lit, ok := part.(*syntax.Lit)
			return ok && strings.ContainsAny(lit.Value, "*?[")
		})
	}
	if len(args) == 0 {
		return false
	}
	program, args := args[0], args[1:]
	switch program {
	case "git":
		if len(args) == 0 || !slices.Contains(gitReaders, args[0]) {
			return false
		}
	case "sed":
		if len(args) < 2 || args[0] != "-n" || !sedPrint.MatchString(args[1]) {
			return false
		}
		args = args[2:]
	}
	unsafe, ok := readers[program]
	return ok && (unsafe == nil || !globs && !slices.ContainsFunc(args, unsafe.MatchString))
}
