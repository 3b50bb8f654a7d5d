package inside

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// Name is the argv[0] under which a program that links this package becomes a box's first process.
const Name = "fsd-box"

// Setup is the first process's one argument, as JSON.
type Setup struct {
	// Socket is where the host listens. If empty, the control socket is descriptor 3.
	Socket string
	// Ports are opened on the box's loopback and handed to the host, in order. Zero is any free port.
	Ports []int
	// Probe, unless zero, is a port on which the host listens. A box that can reach it does not start.
	Probe int
	// Files are written before any command runs, here so that the host need not touch a box's folders.
	Files map[string]string

	MemoryMB  int
	Processes int
	// Layer is a folder whose changes are held in memory, and count against MemoryMB.
	Layer string
}

// Request is a command, sent on a socket of its own. Shutting that socket stops the command.
type Request struct {
	Args, Env []string
	Dir       string
}

// Reply is sent twice for a command: when it has started, or could not, and when it has ended.
type Reply struct {
	Code   int
	Reason string
}

// Pair returns two connected sockets that no child inherits by accident.
func Pair() (a, b *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(fds[0])
	syscall.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "box"), os.NewFile(uintptr(fds[1]), "box"), nil
}

// Rights returns the n descriptors in a control message.
func Rights(oob []byte, n int) ([]int, error) {
	if len(oob) == 0 {
		return nil, io.EOF
	}
	messages, err := syscall.ParseSocketControlMessage(oob)
	if err != nil {
		return nil, err
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err == nil && len(fds) != n {
		err = errors.New("too many open files")
	}
	return fds, err
}
