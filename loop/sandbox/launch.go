package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"fsd/loop/sandbox/inside"
)

// patience is how long a box has to do as it is told before it is killed.
const patience = 10 * time.Second

// firstProcess is the host's hold on package inside.
type firstProcess struct {
	cmd       *exec.Cmd
	control   *net.UnixConn
	listeners []net.Listener // on the box's loopback
	env       []string       // that a container's image sets
	output    tail
	exited    chan struct{}
	kill      func()
}

// launch starts the first process of b, and waits until it is ready for commands.
func (s *Sandbox) launch(ctx context.Context, b *Box, setup inside.Setup) (*firstProcess, error) {
	f := &firstProcess{exited: make(chan struct{})}
	f.kill = func() { _ = f.cmd.Process.Kill() }
	var err error
	if s.kind == Container {
		err = s.launchContainer(ctx, f, b, setup)
	} else {
		err = s.launchChild(f, b, setup)
	}
	if err == nil {
		err = f.await(ctx, len(setup.Ports))
	}
	if err != nil {
		f.stop()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, f.output.explain(err)
	}
	return f, nil
}

func argument(setup inside.Setup) string {
	data, _ := json.Marshal(setup) // strings and numbers only
	return string(data)
}

// launchChild starts a first process that inherits its control socket.
func (s *Sandbox) launchChild(f *firstProcess, b *Box, setup inside.Setup) (err error) {
	switch s.kind {
	case Bubblewrap:
		f.cmd = exec.Command(s.program, append(s.bubblewrapArgs(b.view), insideSelf, argument(setup))...)
	case Seatbelt:
		if f.cmd, err = s.seatbeltCommand(b, argument(setup)); err != nil {
			return err
		}
	default:
		f.cmd = &exec.Cmd{Path: s.self, Args: []string{inside.Name, argument(setup)}}
	}
	var theirs *os.File
	if f.control, theirs, err = socketPair(); err != nil {
		return err
	}
	defer theirs.Close()
	f.cmd.Env, f.cmd.Dir, f.cmd.ExtraFiles = []string{}, "/", []*os.File{theirs}
	return f.start()
}

func socketPair() (*net.UnixConn, *os.File, error) {
	ours, theirs, err := inside.Pair()
	if err != nil {
		return nil, nil, err
	}
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn.(*net.UnixConn), theirs, nil
}

func (f *firstProcess) start() error {
	// A session of its own keeps it from the terminal, and from the Ctrl-C that asks fsd to drain.
	f.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	f.cmd.Stderr, f.cmd.WaitDelay = &f.output, time.Second
	started := make(chan error)
	go func() {
		// bwrap's --die-with-parent fires when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(f.exited)
		err := f.cmd.Start()
		started <- err
		if err == nil {
			_ = f.cmd.Wait() // what went wrong is in output
		}
	}()
	return <-started
}

var errEarlyEnd = errors.New("it ended at once")

// await reads the greeting, which comes before any command has run. The host never reads the socket again.
func (f *firstProcess) await(ctx context.Context, ports int) error {
	defer context.AfterFunc(ctx, func() { _ = f.control.SetReadDeadline(time.Now()) })()
	oob := make([]byte, syscall.CmsgSpace(4*ports))
	n, oobn, _, _, err := f.control.ReadMsgUnix(make([]byte, 1), oob)
	if err != nil || n == 0 {
		return errEarlyEnd
	}
	if ports == 0 {
		return nil
	}
	fds, err := inside.Rights(oob[:oobn], ports)
	for _, fd := range fds {
		file := os.NewFile(uintptr(fd), "listener")
		l, failed := net.FileListener(file)
		file.Close()
		f.listeners, err = append(f.listeners, l), errors.Join(err, failed)
	}
	return err
}

// stop ends the box by closing its control socket, just as fsd's death would.
func (f *firstProcess) stop() {
	if f.control != nil {
		f.control.Close()
	}
	if f.cmd == nil || f.cmd.Process == nil {
		return
	}
	select {
	case <-f.exited:
	case <-time.After(patience):
		f.kill()
		<-f.exited
	}
}
