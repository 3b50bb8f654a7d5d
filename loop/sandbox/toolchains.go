package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// toolchains are the machine's compilers and interpreters, as a box gets them.
type toolchains struct {
	folders  []string // to show read-only, beside the system's
	secrets  []mask   // within those or the system's, to cover
	revealed []string // folders that lie within a secret, to show again
	env      []string
	versions string // the text of the home's toolVersions
}

// A mask covers a path with an empty file or folder.
type mask struct {
	path string
	dir  bool
}

// toolVersions is the file in which asdf and mise look up which version to run.
const toolVersions = ".tool-versions"

// systemFolders are shown whole.
var systemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"}

// A manager keeps toolchains in a folder that a variable names, by default in the home.
type manager struct {
	variable, folder string
	parts            []string // to show, where the folder holds credentials too
	private          bool     // the variable is not passed on, because the tool writes there
}

var managers = []manager{
	{variable: "RUSTUP_HOME", folder: ".rustup"},
	{variable: "CARGO_HOME", folder: ".cargo", parts: []string{"bin"}, private: true},
	{variable: "PYENV_ROOT", folder: ".pyenv"},
	{variable: "RBENV_ROOT", folder: ".rbenv"},
	{variable: "NODENV_ROOT", folder: ".nodenv"},
	{variable: "GOENV_ROOT", folder: ".goenv"},
	{variable: "NVM_DIR", folder: ".nvm", parts: []string{"versions", "alias", "nvm.sh"}},
	{variable: "FNM_DIR", folder: ".local/share/fnm"},
	{variable: "VOLTA_HOME", folder: ".volta"},
	{variable: "ASDF_DATA_DIR", folder: ".asdf"},
	{variable: "MISE_DATA_DIR", folder: ".local/share/mise"},
	{variable: "SDKMAN_DIR", folder: ".sdkman", parts: []string{"candidates"}},
	{variable: "PIPX_HOME", folder: ".local/share/pipx", private: true},
	{variable: "UV_PYTHON_INSTALL_DIR", folder: ".local/share/uv/python", private: true},
	{variable: "UV_TOOL_DIR", folder: ".local/share/uv/tools", private: true},
	{variable: "BUN_INSTALL", folder: ".bun", parts: []string{"bin", "install/global"}, private: true},
	{variable: "GHCUP_HOME", folder: ".ghcup", private: true},
	{variable: "DOTNET_ROOT"},
	{variable: "GOROOT"},
	{variable: "JAVA_HOME"},
	{variable: "ANDROID_HOME"},
	{variable: "HOMEBREW_PREFIX", parts: []string{"bin", "sbin", "lib", "opt", "Cellar", "share", "include"}},
}

// versionVariables choose among a manager's toolchains.
var versionVariables = []string{"RUSTUP_TOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "GOTOOLCHAIN", "DEVELOPER_DIR"}

// settingsInInstalls are where package managers keep settings, and so tokens, below an install's root.
var settingsInInstalls = []string{
	"etc/npmrc", ".npmrc", "pip.conf", ".condarc", "conf/settings.xml", "credentials", "credentials.toml", ".env",
}

// findToolchains looks on PATH and where version managers live. It shows
// neither the home nor a folder above it, unless the owner lists that in extra.
func findToolchains(home string, extra []string) toolchains {
	f := finder{home: resolve(home), open: []string{"/tmp", "/var/tmp", "/var/lib", "/run", "/etc", "/opt", "/srv", "/mnt", resolve(os.TempDir())}}
	if home != "" {
		f.open = append(f.open, home, f.home, f.home+"/.local/share", f.home+"/.config", f.home+"/.cargo")
	}
	var t toolchains
	for _, m := range managers {
		dir := os.Getenv(m.variable)
		if dir == "" && m.folder != "" {
			dir = filepath.Join(home, m.folder)
		}
		if !filepath.IsAbs(dir) || !exists(dir) {
			continue
		}
		if m.parts == nil {
			f.show(dir)
		}
		for _, part := range m.parts {
			f.show(filepath.Join(dir, part))
		}
		if !m.private {
			t.env = append(t.env, m.variable+"="+dir)
		}
	}
	for _, name := range versionVariables {
		if value := os.Getenv(name); value != "" {
			t.env = append(t.env, name+"="+value)
		}
	}
	versions, _ := os.ReadFile(filepath.Join(home, toolVersions))
	t.versions = string(versions)
	f.show("/opt/google/chrome") // reached only through /etc/alternatives

	var path []string
	for _, dir := range slices.Concat(filepath.SplitList(os.Getenv("PATH")), []string{"/usr/local/bin", "/usr/bin", "/bin"}) {
		if dir = filepath.Clean(dir); !slices.Contains(path, dir) && f.showPrograms(dir) {
			path = append(path, dir)
		}
	}
	for _, dir := range extra {
		if rest, ok := strings.CutPrefix(dir, "~/"); ok {
			dir = filepath.Join(home, rest)
		}
		f.folders = append(f.folders, filepath.Clean(dir))
	}
	t.env = append(t.env, "PATH="+strings.Join(path, ":"))
	t.folders = outermost(f.folders)
	t.findSecrets(f)
	return t
}

// A finder collects folders to show.
type finder struct {
	home    string
	open    []string // hold more than programs: neither they nor a folder above them is shown
	folders []string
	roots   []string // of installs
}

// show adds path, and where it leads, if it exists and is safe to show.
func (f *finder) show(path string) bool {
	path = filepath.Clean(path)
	target, err := filepath.EvalSymlinks(path)
	if err != nil || !filepath.IsAbs(path) ||
		slices.ContainsFunc(f.open, func(open string) bool { return within(open, path) || within(open, target) }) {
		return false
	}
	f.folders = append(f.folders, path, target)
	f.roots = append(f.roots, target)
	return true
}

// showPrograms shows a folder on PATH, with the install that it belongs to and those that its links lead to.
func (f *finder) showPrograms(dir string) bool {
	if !f.show(dir) {
		return false
	}
	f.showInstall(resolve(dir))
	if inAny(dir, systemFolders) && !within(dir, "/usr/local") {
		return true // thousands of files, which lead nowhere else
	}
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.Type()&os.ModeSymlink == 0 {
			continue
		}
		if program := resolve(filepath.Join(dir, e.Name())); !inAny(program, systemFolders) && !inAny(program, f.folders) && executable(program) {
			f.showInstall(filepath.Dir(program))
			if !inAny(program, f.folders) {
				f.show(program)
			}
		}
	}
	return true
}

// showInstall shows what the programs in a bin folder need beside them.
func (f *finder) showInstall(bin string) {
	root := filepath.Dir(bin)
	if filepath.Base(bin) != "bin" || root == f.home || root == "/" {
		return
	}
	f.roots = append(f.roots, root)
	// The root of a Go, a JDK, a conda or virtual environment, a Node or a Maven holds nothing else.
	for _, sign := range []string{"pkg/tool", "lib/modules", "conda-meta", "pyvenv.cfg", "include/node", "bin/m2.conf"} {
		if exists(filepath.Join(root, sign)) && f.show(root) {
			return
		}
	}
	// Not etc or var. And in the home, share is where applications keep their data.
	for _, part := range []string{"bin", "lib", "lib64", "libexec", "include", "share"} {
		f.show(filepath.Join(root, part))
	}
}

// findSecrets notes what must be covered within the folders that are shown.
func (t *toolchains) findSecrets(f finder) {
	settings, _ := os.UserConfigDir()
	paths := []string{"/usr/local/etc", "/usr/local/var", "/usr/etc/npmrc", os.Getenv("FSD_HOME"), os.Getenv("FSD_PRIVATE_KEY_FILE"), filepath.Join(settings, "fsd")}
	if !slices.Contains(t.folders, f.home) && !slices.Contains(systemFolders, f.home) && f.home != "/usr/sbin" {
		paths = append(paths, f.home)
	}
	for _, root := range outermostFirst(f.roots) {
		for _, name := range settingsInInstalls {
			paths = append(paths, filepath.Join(root, name))
		}
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || !t.shows(resolve(path)) {
			continue
		}
		path = resolve(path)
		t.secrets = append(t.secrets, mask{path, info.IsDir()})
		for _, dir := range outermostFirst(f.folders) {
			if dir != path && within(dir, path) && !inAny(dir, t.revealed) {
				t.revealed = append(t.revealed, dir)
			}
		}
	}
}

// shows reports whether every box sees path already.
func (t *toolchains) shows(path string) bool {
	return (inAny(path, systemFolders) || inAny(path, t.folders)) &&
		!slices.ContainsFunc(t.secrets, func(m mask) bool { return within(path, m.path) })
}

// outermost drops the folders that lie within another, or within the system's.
func outermost(folders []string) (kept []string) {
	for _, dir := range outermostFirst(folders) {
		if !inAny(dir, systemFolders) && !inAny(dir, kept) {
			kept = append(kept, dir)
		}
	}
	return kept
}
