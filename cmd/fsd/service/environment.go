package service

import (
	"os"
	"regexp"
	"strings"

	"fsd/config"
)

// read matches the variables that fsd reads: its own, and those of engines, the network and toolchains.
const read = `^(PATH|FSD_\w+|XDG_(CONFIG|STATE|DATA|CACHE)_HOME|PG(PASSWORD|PASSFILE|SSL\w+)` +
	`|(ANTHROPIC|OPENAI|GEMINI)_(API_KEY|AUTH_TOKEN|BASE_URL)|GOOGLE_GEMINI_BASE_URL|CLAUDE_(CMD|CONFIG_DIR|CODE_OAUTH_TOKEN)|CODEX_HOME` +
	`|(?i:(HTTPS?|ALL|NO)_PROXY)|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|\w+_CA_?(BUNDLE|INFO)` +
	`|GO(ROOT|ENV|PROXY|PRIVATE|NOPROXY|SUMDB|NOSUMDB|FLAGS|TOOLCHAIN)|DEVELOPER_DIR|HOMEBREW_PREFIX|BUN_INSTALL|(?i:NPM_CONFIG_\w+)|(PIP|UV|COREPACK)_\w+` +
	`|(RUSTUP|CARGO|PYENV|RBENV|NODENV|GOENV|NVM|FNM|VOLTA|ASDF_DATA|MISE_DATA|SDKMAN|PIPX|GHCUP|DOTNET|JAVA|ANDROID)_(HOME|ROOT|DIR|VERSION|TOOLCHAIN))$`

// Environment returns what a service needs of this process's environment to run
// with the same settings, m. A service has another working folder, so paths are made absolute.
func Environment(m config.Machine) map[string]string {
	env, wanted := map[string]string{}, regexp.MustCompile(read)
	carry := func(name, value string) {
		if os.Getenv(name) != "" {
			env[name] = value
		}
	}
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); wanted.MatchString(name) {
			carry(name, value)
		}
	}
	for _, e := range m.Engines {
		carry(e.KeyEnv, os.Getenv(e.KeyEnv))
	}
	carry("FSD_HOME", m.StateDir)
	carry("FSD_PRIVATE_KEY_FILE", m.GitHub.PrivateKeyFile)
	return env
}
