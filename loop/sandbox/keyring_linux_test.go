package sandbox_test

import (
	"strconv"
	"syscall"
	"testing"

	"fsd/config"
	"fsd/loop/sandbox"
	"fsd/loop/sandbox/sandboxtest"
	"fsd/loop/tooltest"
)

func TestABoxHasAKeyringOfItsOwn(t *testing.T) {
	t.Parallel()
	tooltest.Program(t, "perl")
	// This describes the session's keyring. One that was made for the session is named "_ses".
	const describe = `perl -e '$d = " " x 99; syscall($ARGV[0] + 0, 6, -3, $d, 99); print $d =~ /;(\w+)[.\0]/, " ", syscall($ARGV[0] + 0, 0, -3, 0)' "$1"`
	s, seen := open(t, config.Sandbox{}), map[string]bool{}
	for range 2 {
		keyring := sh(t, sandboxtest.Start(t, s, sandbox.Spec{}), describe, strconv.Itoa(syscall.SYS_KEYCTL))
		if keyring == "-1" {
			return // keyrings are forbidden here, and so to boxes
		}
		if seen[keyring] || keyring[:5] != "_ses " {
			t.Errorf("a box has the keyring %q, and those before it had %v", keyring, seen)
		}
		seen[keyring] = true
	}
}
