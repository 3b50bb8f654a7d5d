//go:build unix

// Package storetest gives tests a real PostgreSQL, and a look into any store.
package storetest

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"fsd/loop/tooltest"
)

// Postgres returns the URL of a new, empty database. One server on loopback
// serves the whole test process, and stops and is deleted when that ends.
func Postgres(tb testing.TB) string {
	tb.Helper()
	if binaries() == "" {
		tooltest.Missing(tb, "PostgreSQL")
	}
	server, err := start()
	if err != nil {
		tb.Fatalf("starting PostgreSQL: %v", err)
	}
	url := func(name string) string { return server + "/" + name + "?sslmode=disable" }
	conn, err := pgx.Connect(tb.Context(), url("postgres"))
	if err != nil {
		tb.Fatal(err)
	}
	defer conn.Close(tb.Context())
	name := "test_" + strings.ToLower(rand.Text())
	if _, err := conn.Exec(tb.Context(), "CREATE DATABASE "+name+" TEMPLATE template0"); err != nil {
		tb.Fatal(err)
	}
	return url(name)
}

// binaries returns the folder of PostgreSQL's programs, which Debian keeps off PATH.
func binaries() string {
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path)
	}
	return ""
}

// script runs the server until its own input ends, as it does however the test process dies.
const script = `
trap 'cd /; rm -rf "$DIR"' EXIT
trap '' PIPE
"$BIN/initdb" -D data -U fsd -A password --pwfile password -E UTF8 --locale C --no-sync >log 2>&1 &&
"$BIN/pg_ctl" -D data -l server.log -w -t 120 -o "-p $PORT -h 127.0.0.1 -k '' -F -c full_page_writes=off -c max_connections=300" start >>log 2>&1 ||
	{ cat log server.log; exit 1; }
echo ready
read -r _
"$BIN/pg_ctl" -D data -m immediate -w stop >/dev/null 2>&1
`

// lifeline is the script's input, kept here so that it is never collected and closed.
var lifeline io.WriteCloser

var start = sync.OnceValues(func() (string, error) {
	for {
		// Another program may take the free port in the seconds before the server is ready to.
		if url, err := startOnFreePort(); err == nil || !strings.Contains(err.Error(), "Address already in use") {
			return url, err
		}
	}
})

func startOnFreePort() (url string, err error) {
	dir, err := os.MkdirTemp("", "fsd-postgres-")
	if err != nil {
		return "", err
	}
	password := rand.Text()
	if err := os.WriteFile(filepath.Join(dir, "password"), []byte(password), 0o644); err != nil {
		return "", err
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	port := strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	free.Close()

	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C", "BIN=" + binaries(), "DIR=" + dir, "PORT=" + port}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that Ctrl-C leaves it to tidy up
	if os.Getuid() == 0 {
		if cmd.SysProcAttr.Credential, err = giveToNobody(dir); err != nil {
			return "", err
		}
	}
	if lifeline, err = cmd.StdinPipe(); err != nil {
		return "", err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	out := bufio.NewReader(stdout)
	if first, _ := out.ReadString('\n'); first != "ready\n" {
		lifeline.Close()
		rest, _ := io.ReadAll(out)
		return "", errors.Join(cmd.Wait(), fmt.Errorf("%s%s", first, rest))
	}
	return fmt.Sprintf("postgres://fsd:%s@127.0.0.1:%s", password, port), nil
}

// giveToNobody finds a user for the server, which refuses to run as root.
func giveToNobody(dir string) (*syscall.Credential, error) {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
}
