package loop

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"fsd/config"
)

// A gate is the commands that a change must pass, as one commit defines them.
type gate struct {
	commands []config.Command
	// scripts are the files of the repository that those commands run.
	scripts []string
	// dirs are the folders whose package.json or Makefile they may run.
	dirs []string
}

// gateAt returns a commit's gate: the configured commands, else an executable
// unit-test beside the plan, else those that the plan lists, else the
// project's usual ones, else what the tester found.
func gateAt(ctx context.Context, p Project, commit string, configured config.Gate, found []string) gate {
	read := filesAt(ctx, p, commit)
	g := gate{commands: configured.Commands, dirs: slices.Compact([]string{"", p.subproject()})}
	if configured.CI {
		return g
	}
	for _, next := range []func() []string{
		func() []string { return unitTest(ctx, p, commit) },
		func() []string { return listedInPlan(ctx, p) },
		func() []string { return p.toolchain(read).Test },
		func() []string { return found },
	} {
		if len(g.commands) > 0 {
			break
		}
		for _, run := range next() {
			g.commands = append(g.commands, config.Command{Run: run})
		}
	}
	for _, c := range g.commands {
		g.scripts = append(g.scripts, scriptsOf(c.Run, read)...)
	}
	return g
}

// Gate returns the commands that test the trunk, as far as they are known without asking the tester.
func (p Project) Gate(ctx context.Context) []string {
	if p.Settings.Test.CI {
		return []string{"the repository's own checks"}
	}
	return commandsOf(gateAt(ctx, p, p.Trunk, p.Settings.Test, nil).commands)
}

func unitTest(ctx context.Context, p Project, commit string) []string {
	dirs := slices.Clone(p.Docs)
	if len(p.Plans) > 0 {
		dirs = slices.Insert(dirs, 0, path.Dir(p.Plans[0]))
	}
	for _, dir := range dirs {
		entries, _ := p.Mirror.List(ctx, commit, dir) // the folder need not exist
		for _, e := range entries {
			if e.Name == "unit-test" && e.Mode&0o111 != 0 && !e.Mode.IsDir() {
				return []string{shellWord("./" + path.Join(dir, e.Name))}
			}
		}
	}
	return nil
}

// listedInPlan returns the commands of the plan's "Test Infrastructure" section.
func listedInPlan(ctx context.Context, p Project) []string {
	if len(p.Plans) == 0 {
		return nil
	}
	file, _ := p.planFile(ctx, p.Trunk, p.Plans[0])
	return file.tests
}

// scriptsOf returns the files that a command line runs as shell scripts.
func scriptsOf(command string, read Files) []string {
	var scripts []string
	words := strings.Fields(strings.NewReplacer(";", " ; ", "&&", " ; ", "||", " ; ", "'", "", `"`, "").Replace(command))
	for i, word := range words {
		runs := i == 0 || slices.Contains([]string{";", "sh", "bash", "zsh", "exec"}, words[i-1])
		if name := path.Clean(word); runs && strings.ContainsAny(word, "./") && name != "gradlew" && read(name) != nil {
			scripts = append(scripts, name)
		}
	}
	return scripts
}

func shellWord(s string) string {
	if strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./_-") == "" {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

func commandsOf(commands []config.Command) []string {
	var lines []string
	for _, c := range commands {
		lines = append(lines, c.Run)
	}
	return lines
}

// applying returns the commands whose path filters match a change. Without a change, all do.
func (g gate) applying(changed []string) []string {
	return commandsOf(slices.DeleteFunc(slices.Clone(g.commands), func(c config.Command) bool {
		return changed != nil && !c.Applies(changed)
	}))
}

func (g gate) runs(word string) bool {
	return slices.ContainsFunc(g.commands, func(c config.Command) bool { return strings.Contains(c.Run, word) })
}

func (g gate) runsPackageScripts() bool {
	return g.runs("npm ") || g.runs("yarn ") || g.runs("bun ")
}

// redefined returns the files in which a change from before to after alters what the gate does.
func (g gate) redefined(before, after Files) []string {
	var files []string
	for _, script := range g.scripts {
		if !bytes.Equal(before(script), after(script)) {
			files = append(files, script)
		}
	}
	for _, dir := range g.dirs {
		if file := path.Join(dir, "package.json"); g.runsPackageScripts() {
			old, now := readPackage(before(file)).Scripts, readPackage(after(file)).Scripts
			if slices.ContainsFunc(append(gateScripts, "pretest", "posttest"), func(name string) bool { return old[name] != "" && old[name] != now[name] }) {
				files = append(files, file)
			}
		}
		if file := path.Join(dir, "Makefile"); g.runs("make ") && !bytes.Equal(makeTest.Find(before(file)), makeTest.Find(after(file))) {
			files = append(files, file)
		}
	}
	return files
}

// impose returns tree with the gate defined as the trunk defines it.
func (g gate) impose(ctx context.Context, p Project, tree string, redefined []string) (string, error) {
	restore, packages := slices.Clone(g.scripts), []string{}
	for _, file := range redefined {
		switch path.Base(file) {
		case "Makefile":
			restore = append(restore, file)
		case "package.json":
			packages = append(packages, file)
		}
	}
	tree, err := p.Mirror.Restore(ctx, tree, p.Trunk, restore...)
	if err != nil || len(packages) == 0 {
		return tree, err
	}
	// Only their scripts: the change may need the dependencies that it adds.
	edits := map[string][]byte{}
	for _, file := range packages {
		data := filesAt(ctx, p, tree)(file)
		pkg := map[string]any{}
		_ = json.Unmarshal(data, &pkg) // a broken one fails the new gate
		scripts := map[string]string{}
		maps.Copy(scripts, readPackage(data).Scripts)
		maps.Copy(scripts, readPackage(filesAt(ctx, p, p.Trunk)(file)).Scripts)
		pkg["scripts"] = scripts
		edits[file] = encode(pkg)
	}
	return p.Mirror.Edit(ctx, tree, edits)
}
