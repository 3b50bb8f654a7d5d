package inside

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	prSetChildSubreaper = 36
	keyctlJoinSession   = 1
	rlimitNproc         = 6
)

// takeCharge makes this process the parent of every orphan, and closes its
// memory and descriptors to commands, which run as the same user.
func takeCharge(s Setup) error {
	if s.Processes > 0 && os.Getpid() == 1 {
		// This slows a fork bomb until watch sees it. The kernel counts threads, so it is well above the cap.
		threads := uint64(4*s.Processes + 4096)
		_ = syscall.Setrlimit(rlimitNproc, &syscall.Rlimit{Cur: threads, Max: threads}) // fails if it is lower already
	}
	if os.Getpid() == 1 {
		// No namespace covers the session's keyring, where Kerberos and others keep secrets. Commands
		// inherit this thread's new, empty one. Where the call is forbidden, it is to them as well.
		_, _, _ = syscall.RawSyscall(syscall.SYS_KEYCTL, keyctlJoinSession, 0, 0)
	}
	// When the machine runs out of memory, a box goes before fsd does.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0)
	for _, call := range [][2]uintptr{{prSetChildSubreaper, 1}, {syscall.PR_SET_DUMPABLE, 0}} {
		if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, call[0], call[1], 0); errno != 0 {
			return os.NewSyscallError("prctl", errno)
		}
	}
	return nil
}

type process struct{ pid, parent, session int }

// below returns the live processes that descend from root or are in its session.
func below(root int) []int {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]process{}
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil || pid == root {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + e.Name() + "/stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) < 4 {
			continue
		}
		p := process{pid: pid}
		p.parent, _ = strconv.Atoi(fields[1])
		if p.session, _ = strconv.Atoi(fields[3]); p.session == root {
			p.parent = root
		}
		children[p.parent] = append(children[p.parent], p)
	}
	found := []int{root}
	for i := 0; i < len(found); i++ {
		for _, p := range children[found[i]] {
			found = append(found, p.pid)
		}
		delete(children, found[i])
	}
	return found[1:]
}

// killBelow first freezes the processes below root, so that none forks or loses its parent meanwhile.
func killBelow(root int) {
	frozen := map[int]bool{}
	for more := true; more; {
		more = false
		for _, pid := range below(root) {
			if !frozen[pid] {
				frozen[pid], more = true, true
				_ = syscall.Kill(pid, syscall.SIGSTOP)
			}
		}
	}
	for pid := range frozen {
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}

// end kills a command and its children.
func end(pid int) {
	_ = syscall.Kill(-pid, syscall.SIGSTOP)
	killBelow(pid)
	_ = syscall.Kill(-pid, syscall.SIGKILL)
}

// endBox kills all that is left, and waits for it.
func endBox([]int) {
	if os.Getpid() == 1 {
		return // the kernel does it
	}
	if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); err != nil {
		return // no children
	}
	killBelow(os.Getpid())
	for {
		if _, err := syscall.Wait4(-1, nil, 0, nil); err == syscall.ECHILD {
			return
		}
	}
}

// watch enforces the caps. It counts for itself because a plain user has no
// cgroup to rely on, and because a limit on address space breaks Node and the JVM.
func (f *family) watch(s Setup) {
	if s.MemoryMB == 0 && s.Processes == 0 {
		return
	}
	for {
		// After a slow count, a ticker would start the next at once, and blame new commands for those still dying.
		time.Sleep(250 * time.Millisecond)
		pids := below(os.Getpid())
		var reason string
		switch {
		case s.Processes > 0 && len(pids) > s.Processes:
			reason = fmt.Sprintf("the sandbox went past %d processes (sandbox.processes)", s.Processes)
		case s.MemoryMB > 0 && memory(pids, s.Layer)>>20 > int64(s.MemoryMB):
			reason = fmt.Sprintf("the sandbox went past %d MB of memory (sandbox.memory_mb)", s.MemoryMB)
		default:
			continue
		}
		f.mu.Lock()
		for _, c := range f.running {
			c.reason = reason
		}
		if os.Getpid() == 1 {
			_ = syscall.Kill(-1, syscall.SIGKILL) // the whole namespace at once, which no fork outruns
		} else {
			killBelow(os.Getpid())
		}
		f.mu.Unlock()
	}
}

// memory returns the bytes that the processes hold and no file backs, plus those written to layer.
func memory(pids []int, layer string) (total int64) {
	for _, pid := range pids {
		var size, resident, shared int64
		statm, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/statm")
		if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err == nil {
			total += (resident - shared) * int64(os.Getpagesize())
		}
	}
	var fs syscall.Statfs_t
	if syscall.Statfs(layer, &fs) == nil {
		total += int64(fs.Blocks-fs.Bfree) * int64(fs.Bsize) //nolint:unconvert // Bsize is narrower on some processors
	}
	return total
}
