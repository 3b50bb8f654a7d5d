package service

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

const unit = `[Unit]
Description=fsd, which turns plans into pull requests
StartLimitIntervalSec=0

[Service]
ExecStart=%s
EnvironmentFile=%s
Restart=on-failure
RestartSec=30
# Only fsd gets the first signal, so that its agents can finish.
KillMode=mixed
TimeoutStopSec=%.0f
# A test that runs out of memory must not take fsd with it.
OOMPolicy=continue

[Install]
WantedBy=default.target
`

func systemd(configDir string) Manager {
	ctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
	const name = "fsd.service"
	file := filepath.Join(configDir, "systemd", "user", name)
	secrets := filepath.Join(filepath.Dir(file), "fsd.env")
	return Manager{
		File: file, secrets: secrets,
		Hint:   "`journalctl --user -u fsd` shows its log, and `loginctl enable-linger` keeps it running when you log out.",
		render: func(s Service) (string, string, error) { return renderUnit(s, secrets) },
		load:   [][]string{ctl("daemon-reload"), ctl("enable", name), ctl("restart", name)},
		stop:   [][]string{ctl("disable", "--now", name)},
		forget: [][]string{ctl("daemon-reload")},
		status: ctl("show", "--property=SubState", name),
	}
}

func renderUnit(s Service, envFile string) (definition, env string, err error) {
	if strings.ContainsAny(s.Command[0]+envFile, "\"'\\\n") {
		return "", "", fmt.Errorf("systemd takes no quote, backslash or line break in the paths %q and %q", s.Command[0], envFile)
	}
	path := strings.NewReplacer("%", "%%")
	argument := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "%", "%%", "$", "$$")
	words := []string{path.Replace(s.Command[0])}
	for _, arg := range s.Command[1:] {
		words = append(words, argument.Replace(arg))
	}
	value := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$", `\$`)
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		env += name + `="` + value.Replace(s.Env[name]) + "\"\n"
	}
	return fmt.Sprintf(unit, `"`+strings.Join(words, `" "`)+`"`, path.Replace(envFile), s.Grace.Seconds()), env, nil
}
