package inside

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path"
	"strings"
	"sync"
	"syscall"
)

// A family is the commands of a box, and all that they started.
type family struct {
	mu       sync.Mutex
	running  map[int]*command // by process id
	sessions []int            // of every command so far
}

type command struct {
	conn   *os.File
	shut   bool   // the host has shut its side of conn
	reason string // the limit that the box went past while this ran
}

func newFamily() *family {
	f := &family{running: map[int]*command{}}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			f.reap()
		}
	}()
	return f
}

// start runs the command that conn asks for, in a session of its own.
func (f *family) start(stdio []int, conn *os.File) {
	var req Request
	err := json.NewDecoder(conn).Decode(&req)

	f.mu.Lock()
	defer f.mu.Unlock()
	var pid int
	if err == nil {
		pid, err = spawn(req, stdio)
	}
	for _, fd := range stdio {
		syscall.Close(fd)
	}
	if err != nil {
		reply(conn, Reply{Code: 127, Reason: err.Error()})
		conn.Close()
		return
	}
	c := &command{conn: conn}
	f.running[pid] = c
	f.sessions = append(f.sessions, pid)
	reply(conn, Reply{})
	go func() {
		_, _ = io.Copy(io.Discard, conn)
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.running[pid] == c {
			end(pid)
		} else {
			conn.Close()
		}
		c.shut = true
	}()
}

// reply has nobody to tell of a failure: the host has stopped listening.
func reply(conn *os.File, r Reply) { _ = json.NewEncoder(conn).Encode(r) }

func spawn(req Request, stdio []int) (int, error) {
	program, err := find(req)
	if err != nil {
		return 0, err
	}
	pid, err := syscall.ForkExec(program, req.Args, &syscall.ProcAttr{
		Dir:   req.Dir,
		Env:   req.Env,
		Files: []uintptr{uintptr(stdio[0]), uintptr(stdio[1]), uintptr(stdio[2])},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return 0, fmt.Errorf("starting %s in %s: %w", program, req.Dir, err)
	}
	return pid, nil
}

// find looks for the program on the command's PATH, where exec.LookPath would use this process's.
func find(req Request) (string, error) {
	name := req.Args[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, v := range req.Env {
		dirs, ok := strings.CutPrefix(v, "PATH=")
		if !ok {
			continue
		}
		for dir := range strings.SplitSeq(dirs, ":") {
			file := path.Join(dir, name)
			if info, err := os.Stat(file); err == nil && path.IsAbs(file) && !info.IsDir() && info.Mode()&0o111 != 0 {
				return file, nil
			}
		}
	}
	return "", fmt.Errorf("%s: command not found in the sandbox", name)
}

// reap collects commands and orphans that have ended, and reports the commands.
func (f *family) reap() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		c := f.running[pid]
		if c == nil {
			continue
		}
		delete(f.running, pid)
		r := Reply{Code: status.ExitStatus()}
		if status.Signaled() {
			r.Code = 128 + int(status.Signal())
		}
		if r.Code != 0 {
			r.Reason = c.reason
		}
		reply(c.conn, r)
		if c.shut {
			c.conn.Close()
		}
	}
}

// endAll ends every process, and keeps the lock so that nothing is reported after.
func (f *family) endAll() {
	f.mu.Lock()
	endBox(f.sessions)
}
