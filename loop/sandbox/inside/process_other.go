//go:build !linux

package inside

import "syscall"

// Without /proc or a way to adopt orphans, a box knows its processes only by
// their groups, and has no caps.

func takeCharge(Setup) error { return nil }

func end(pid int) { _ = syscall.Kill(-pid, syscall.SIGKILL) }

func endBox(sessions []int) {
	for _, pid := range sessions {
		end(pid)
	}
}

func (*family) watch(Setup) {}
