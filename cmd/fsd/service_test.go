package main

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"fsd/bot/github/standin"
	"fsd/loop/tooltest"
)

// A test can't start a user's systemd, so its systemctl only notes what it is asked.
func TestServiceInstallsAndUninstalls(t *testing.T) {
	if runtime.GOOS != "linux" {
		tooltest.Missing(t, "Linux")
	}
	o := newOwner(t)
	o.start("service", "install").exits(1, "`fsd setup` registers one")
	o.register(standin.AppConfig{})
	o.setenv("FSD_PRIVATE_KEY_FILE=key.pem", "ANTHROPIC_API_KEY=a-dummy-key", "GITHUB_TOKEN=not-ours")
	o.start("service", "install", "--agent-cmd=true").exits(1, "has no systemctl")
	o.must(os.WriteFile(o.tool("systemctl"), []byte("#!/bin/sh\necho \"$*\" >>\"$HOME/asked\"\necho SubState=running\n"), 0o755))
	o.start("service", "status").exits(1, "not installed")

	o.start("service", "install", "--agent-cmd=true").exits(0, "Installed .*fsd.service", "ANTHROPIC_API_KEY, FSD_APP_ID")
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(o.home, name))
		o.must(err)
		return string(text)
	}
	const units = ".config/systemd/user/"
	o.matches(read(units+"fsd.service"), `^ExecStart=".*fsd" "serve" "--agent-cmd=true"$`, `^TimeoutStopSec=90$`)
	o.matches(read(units+"fsd.env"), `\AANTHROPIC_API_KEY="a-dummy-key"\n(FSD_.*\n)+PATH=.*\n\z`, `^FSD_PRIVATE_KEY_FILE="/.*/key.pem"$`)
	if info, err := os.Stat(filepath.Join(o.home, units, "fsd.env")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the keys' file: %v, %v", info, err)
	}
	o.write("console-link", "http://127.0.0.1:8033/?token=T\n")
	o.start("service", "status").exits(0, "is running", `token=T$`)
	o.start("service", "uninstall").exits(0)
	o.matches(read("asked"), `(?s)daemon-reload.*enable fsd.service.*restart fsd.service.*disable --now fsd.service`)
	if left, _ := os.ReadDir(filepath.Join(o.home, units)); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
