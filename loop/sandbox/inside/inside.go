// Package inside is the first process of every box.
//
// It is fsd's own binary, executed again under the name [Name]. It takes over
// in init, and imports little, so that it runs before the heavy libraries have
// set themselves up, and from any test binary.
//
// It opens the proxy's ports on the box's loopback and hands the listening
// sockets to the host. From then on the control socket runs one way: the host
// sends commands, and never reads it again. When it closes, for whatever
// reason, the box ends.
package inside

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path"
	"syscall"
)

var loopback = [4]byte{127, 0, 0, 1}

func init() {
	if len(os.Args) != 2 || path.Base(os.Args[0]) != Name {
		return
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0) // os.Exit would run a test binary's exit hooks, one of which sleeps
}

func run(arg string) error {
	var setup Setup
	if err := json.Unmarshal([]byte(arg), &setup); err != nil {
		return err
	}
	if err := takeCharge(setup); err != nil {
		return err
	}
	// Caught rather than ignored, because commands would inherit "ignored".
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)

	for name, text := range setup.Files {
		// A box that spoiled its own folders only loses these settings.
		if os.MkdirAll(path.Dir(name), 0o755) == nil {
			_ = os.Remove(name)
			_ = os.WriteFile(name, []byte(text), 0o644)
		}
	}
	if setup.Probe != 0 && reaches(setup.Probe) {
		return errors.New("it could reach a port of this machine")
	}
	control, err := connect(setup.Socket)
	if err != nil {
		return fmt.Errorf("reaching fsd: %w", err)
	}
	if err := greet(control, setup.Ports); err != nil {
		return fmt.Errorf("opening the proxy's port: %w", err)
	}

	f := newFamily()
	defer f.endAll()
	go f.watch(setup)
	for {
		fds, err := receive(control)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// One at a time, so that no command inherits another's descriptors.
		f.start(fds[:3], os.NewFile(uintptr(fds[3]), "command"))
	}
}

func reaches(port int) bool {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	if syscall.Connect(fd, &syscall.SockaddrInet4{Port: port, Addr: loopback}) != nil {
		return false
	}
	// A socket that happens to be given that very port connects to itself.
	own, _ := syscall.Getsockname(fd)
	self, ok := own.(*syscall.SockaddrInet4)
	return !ok || self.Port != port
}

func connect(socket string) (int, error) {
	fd := 3
	if socket != "" {
		var err error
		if fd, err = syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0); err != nil {
			return 0, err
		}
		if err := syscall.Connect(fd, &syscall.SockaddrUnix{Name: socket}); err != nil {
			return 0, err
		}
	}
	syscall.CloseOnExec(fd)
	return fd, nil
}

// greet tells the host that the box is up, and gives it a listener for each port.
func greet(control int, ports []int) error {
	var fds []int
	for _, port := range ports {
		fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		defer syscall.Close(fd)
		if err := syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: loopback}); err != nil {
			return err
		}
		if err := syscall.Listen(fd, 1024); err != nil {
			return err
		}
		fds = append(fds, fd)
	}
	var rights []byte
	if len(fds) > 0 {
		rights = syscall.UnixRights(fds...)
	}
	return syscall.Sendmsg(control, []byte{0}, rights, nil, 0)
}

// receive waits for a command's input, output, error output and socket.
func receive(control int) ([]int, error) {
	oob := make([]byte, syscall.CmsgSpace(4*4))
	for {
		_, n, _, _, err := syscall.Recvmsg(control, make([]byte, 1), oob, 0)
		if errors.Is(err, syscall.EINTR) {
			continue
		} else if err != nil {
			return nil, err
		}
		fds, err := Rights(oob[:n], 4)
		for _, fd := range fds {
			syscall.CloseOnExec(fd)
		}
		return fds, err
	}
}
