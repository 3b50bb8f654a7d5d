package loop

import (
	"bytes"
	"context"
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Files reads a file of a project by its path. It returns nil if there is none.
type Files func(path string) []byte

func filesAt(ctx context.Context, p Project, commit string) Files {
	return func(path string) []byte {
		data, err := p.Mirror.Read(ctx, commit, path)
		if err != nil {
			return nil
		}
		return append([]byte{}, data...)
	}
}

// A Toolchain is a project's usual commands.
type Toolchain struct {
	Setup []string // install its dependencies in a clone
	Warm  []string // only fill the caches
	Test  []string // build, type-check, lint and test it
}

// manifests are the files that say what a project depends on.
var manifests = []string{
	"go.mod", "go.sum", "package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock",
	"Cargo.toml", "Cargo.lock", "pyproject.toml", "uv.lock", "poetry.lock", "requirements.txt", "requirements-dev.txt",
	"Gemfile", "Gemfile.lock", "pom.xml", "build.gradle", "build.gradle.kts", "composer.json", "composer.lock", "mix.exs", "mix.lock",
}

var makeTest = regexp.MustCompile(`(?m)^(test|check)[ \t]*:($|[^=].*)(\n\t.*)*`)

// Detect works out a project's usual commands from the files in its top folder.
func Detect(read Files) Toolchain {
	var t Toolchain
	has := func(path string) bool { return read(path) != nil }
	if has("go.mod") {
		// The first build of the standard library is most of a small project's test time.
		t.Warm = append(t.Warm, "go mod download && { go vet ./...; go test -run '^$' ./...; true; }")
		t.Test = append(t.Test, "go vet ./...", "go test ./...")
	}
	if has("Cargo.toml") {
		t.Warm = append(t.Warm, "cargo fetch")
		t.Test = append(t.Test, "cargo test")
	}
	t.addNode(read)
	t.addPython(read)
	switch {
	case has("pom.xml"):
		t.Warm, t.Test = append(t.Warm, "mvn -B -q dependency:go-offline"), append(t.Test, "mvn -B test")
	case has("gradlew"):
		t.Warm, t.Test = append(t.Warm, "./gradlew --no-daemon testClasses"), append(t.Test, "./gradlew --no-daemon check")
	case has("mix.exs"):
		t.Setup, t.Test = append(t.Setup, "mix deps.get"), append(t.Test, "mix test")
	case has("Gemfile") && has(".rspec"):
		t.Setup, t.Test = append(t.Setup, "bundle install"), append(t.Test, "bundle exec rspec")
	}
	// A project that has a make target for its tests means that one.
	if target := makeTest.FindSubmatch(read("Makefile")); target != nil {
		t.Test = []string{"make " + string(target[1])}
	}
	return t
}

// subproject returns the folder of the project that the first plan belongs to, or "" if that is the top one.
func (p Project) subproject() string {
	dir := "."
	if len(p.Plans) > 0 {
		dir = path.Dir(p.Plans[0])
	} else if len(p.Docs) > 0 {
		dir = p.Docs[0]
	}
	if path.Base(dir) == "docs" {
		dir = path.Dir(dir)
	}
	if dir == "." {
		return ""
	}
	return dir
}

// within reads the files of a folder. A member of a JavaScript workspace has the top folder's lock file.
func (read Files) within(dir string) Files {
	member := read("pnpm-workspace.yaml") != nil || bytes.Contains(read("package.json"), []byte(`"workspaces"`))
	return func(name string) []byte {
		data := read(path.Join(dir, name))
		if data == nil && member && slices.Contains([]string{"package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"}, name) {
			return read(name)
		}
		return data
	}
}

// toolchain returns the usual commands of the top folder, and then those of the plan's subproject.
func (p Project) toolchain(read Files) Toolchain {
	t, dir := Detect(read), p.subproject()
	if dir == "" {
		return t
	}
	there := func(commands []string) []string {
		for i, command := range commands {
			commands[i] = "cd " + shellWord("./"+dir) + " && " + command
		}
		return commands
	}
	own := Detect(read.within(dir))
	return Toolchain{append(t.Setup, there(own.Setup)...), append(t.Warm, there(own.Warm)...), append(t.Test, there(own.Test)...)}
}

// gateScripts are the scripts of a package.json that make up its gate, in the order that they run.
var gateScripts = []string{"build", "typecheck", "type-check", "lint", "test"}

type packageJSON struct {
	Scripts         map[string]string
	Dependencies    map[string]any
	DevDependencies map[string]any
}

func readPackage(data []byte) (pkg packageJSON) {
	_ = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &pkg) // npm reports a broken one better than we can
	return pkg
}

func (t *Toolchain) addNode(read Files) {
	pkg := readPackage(read("package.json"))
	tool, install := "npm", "npm install --no-package-lock --no-audit --no-fund"
	switch {
	case read("pnpm-lock.yaml") != nil:
		tool, install = "pnpm", "pnpm install --frozen-lockfile"
	case read("yarn.lock") != nil:
		tool, install = "yarn", "yarn install --frozen-lockfile"
	case read("bun.lock") != nil:
		tool, install = "bun", "bun install --frozen-lockfile"
	case read("package-lock.json") != nil:
		install = "npm ci --prefer-offline --no-audit --no-fund"
	}
	if len(pkg.Dependencies)+len(pkg.DevDependencies) > 0 {
		t.Setup = append(t.Setup, install)
	}
	for _, name := range gateScripts {
		if script := pkg.Scripts[name]; script != "" && !strings.Contains(script, "no test specified") {
			t.Test = append(t.Test, tool+" run "+name)
		}
	}
}

func (t *Toolchain) addPython(read Files) {
	usesPytest := read("pytest.ini") != nil || read("conftest.py") != nil ||
		slices.ContainsFunc([]string{"pyproject.toml", "setup.cfg", "requirements.txt", "requirements-dev.txt"},
			func(path string) bool { return bytes.Contains(read(path), []byte("pytest")) })
	if !usesPytest {
		return
	}
	if read("uv.lock") != nil {
		t.Setup, t.Test = append(t.Setup, "uv sync --frozen"), append(t.Test, "uv run pytest")
		return
	}
	install := []string{"python3 -m venv .venv && .venv/bin/pip install -q pytest"}
	for _, path := range []string{"requirements.txt", "requirements-dev.txt"} {
		if read(path) != nil {
			install = append(install, "-r", path)
		}
	}
	if bytes.Contains(read("pyproject.toml"), []byte("[build-system]")) {
		install = append(install, "-e", ".")
	}
	t.Setup, t.Test = append(t.Setup, strings.Join(install, " ")), append(t.Test, ".venv/bin/python -m pytest")
}

// A setup is how a project gets its dependencies.
type setup struct {
	each []string // in every clone
	once []string // only to fill the cache
	key  string   // changes when they would fetch something else
}

func setupFor(ctx context.Context, p Project, commit string) setup {
	read := filesAt(ctx, p, commit)
	usual := p.toolchain(read)
	s := setup{each: usual.Setup, once: usual.Warm}
	if len(p.Settings.Setup) > 0 {
		s.each = p.Settings.Setup
	}
	if len(s.each)+len(s.once) > 0 {
		parts := []any{s.each, s.once, p.Settings.Image, p.Settings.Env}
		for _, name := range manifests {
			parts = append(parts, read(name), read(path.Join(p.subproject(), name)))
		}
		s.key = Digest(parts...)
	}
	return s
}
