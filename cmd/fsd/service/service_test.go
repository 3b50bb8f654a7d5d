package service

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"fsd/loop/tooltest"
)

const awkward = "a \"b\" <c> & 100% $HOME `d` \\e\nExecStartPre=/bin/false"

func TestSystemdAcceptsTheUnit(t *testing.T) {
	analyze, dir := tooltest.Program(t, "systemd-analyze"), filepath.Join(t.TempDir(), "100% mine")
	m, program := systemd(dir), filepath.Join(dir, "fsd")
	unit, env, err := m.render(Service{Command: []string{program, "serve", awkward}, Env: map[string]string{"FSD_X": awkward}, Grace: time.Minute})
	for _, err := range []error{err, os.MkdirAll(filepath.Dir(m.File), 0o700), os.WriteFile(program, []byte("#!/bin/sh\n"), 0o700), writePrivate(m.File, unit)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	verify := exec.CommandContext(t.Context(), analyze, "--user", "verify", m.File)
	verify.Env = []string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir}
	if out, err := verify.CombinedOutput(); err != nil || strings.Contains(string(out), "fsd.service") {
		t.Errorf("%v: %s\n%s", err, out, unit)
	}
	if want := `"serve" "a \"b\" <c> & 100%% $$HOME ` + "`d`" + ` \\e\nExecStartPre=/bin/false"` + "\n"; !strings.Contains(unit, want) {
		t.Errorf("no %s in:\n%s", want, unit)
	}
	// systemd reads a value in double quotes as a shell does.
	if got, err := exec.CommandContext(t.Context(), "sh", "-c", env+`printf %s "$FSD_X"`).Output(); err != nil || string(got) != awkward {
		t.Errorf("the variable reads as %q, %v", got, err)
	}
}

func TestThePlistKeepsTextAsText(t *testing.T) {
	s := Service{Command: []string{"/Users/a b/fsd", "serve", awkward}, Env: map[string]string{"FSD_X": awkward}, Grace: 90 * time.Second}
	text, _, err := launchd("/Users/a b", "/state").render(s)
	if err != nil {
		t.Fatal(err)
	}
	var got struct {
		Command  []string `xml:"dict>array>string"`
		Env      []string `xml:"dict>dict>string"`
		Integers []int    `xml:"dict>integer"`
	}
	if err := xml.Unmarshal([]byte(text), &got); err != nil || !slices.Equal(got.Command, s.Command) || !slices.Equal(got.Env, []string{awkward}) || !slices.Contains(got.Integers, 90) {
		t.Errorf("%+v, %v, from:\n%s", got, err, text)
	}
}
