package sandbox_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"fsd/config"
	"fsd/loop/sandbox"
	"fsd/loop/sandbox/sandboxtest"
)

// clinging is a script whose child leaves its session, ignores polite signals, and holds the pipe "alive" open.
const clinging = `trap '' HUP INT TERM; setsid sh -c 'echo up; exec sleep 1000' >alive 2>&1 & sleep 1000`

// A pulse tells whether the child of clinging lives.
type pulse struct {
	t    *testing.T
	path string
	pipe *os.File
}

func newPulse(t *testing.T, dir string) pulse {
	p := pulse{t: t, path: filepath.Join(dir, "alive")}
	must(t, syscall.Mkfifo(p.path, 0o600))
	return p
}

func (p *pulse) awaitStart() {
	var err error
	p.pipe, err = os.Open(p.path)
	must(p.t, err)
	p.t.Cleanup(func() { p.pipe.Close() })
	_, err = bufio.NewReader(p.pipe).ReadString('\n')
	must(p.t, err)
}

func (p *pulse) awaitEnd() {
	p.t.Helper()
	must(p.t, p.pipe.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadAll(p.pipe); err != nil {
		p.t.Errorf("a process outlived its run: %v", err)
	}
}

func TestNothingOutlivesItsCommandOrItsBox(t *testing.T) {
	each(t, allKinds, func(t *testing.T, s *sandbox.Sandbox) {
		dir := t.TempDir()
		child := newPulse(t, dir)
		b := sandboxtest.Start(t, s, sandbox.Spec{Dir: dir})
		start := func(ctx context.Context) *sandbox.Process {
			p, err := b.Start(ctx, sandbox.Cmd{Args: []string{"sh", "-c", clinging}})
			must(t, err)
			child.awaitStart()
			return p
		}

		ctx, cancel := context.WithCancel(t.Context())
		p := start(ctx)
		cancel()
		if err := p.Wait(); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled command ended with %v", err)
		}
		child.awaitEnd()

		p = start(t.Context())
		must(t, b.Close())
		child.awaitEnd()
		if _, again := try(t, b, ":"); !errors.Is(p.Wait(), sandbox.ErrClosed) || !errors.Is(again, sandbox.ErrClosed) {
			t.Errorf("commands in a closed box ended with %v and %v", p.Wait(), again)
		}
	})
}

const victimVariable = "FSD_TEST_VICTIM"

// victim plays an fsd that is about to be killed.
func victim(kind, dir string) {
	ctx := context.Background()
	s, err := sandbox.Open(ctx, config.Sandbox{Kind: kind, Image: imageName, Runtime: "podman"})
	if err != nil {
		log.Fatal(err)
	}
	b, err := s.Start(ctx, sandbox.Spec{Dir: dir, Home: dir, Cache: filepath.Join(dir, "cache")})
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(b.Run(ctx, sandbox.Cmd{Args: []string{"sh", "-c", clinging}}))
}

func TestNothingOutlivesAKilledFsd(t *testing.T) {
	each(t, allKinds, func(t *testing.T, s *sandbox.Sandbox) {
		dir := t.TempDir()
		child := newPulse(t, dir)
		self, err := os.Executable()
		must(t, err)
		fsd := exec.Command(self, dir)
		fsd.Env, fsd.Stderr = append(os.Environ(), victimVariable+"="+s.Kind()), os.Stderr
		must(t, fsd.Start())
		go func() {
			_ = fsd.Wait()
			// If it failed early, awaitStart must not wait for ever.
			if f, err := os.OpenFile(child.path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
				f.Close()
			}
		}()
		child.awaitStart()
		must(t, fsd.Process.Kill())
		child.awaitEnd()
	})
}

func TestCapsEndTheCommandAndSayWhy(t *testing.T) {
	t.Parallel()
	for _, kind := range allKinds {
		t.Run(kind, func(t *testing.T) {
			b := sandboxtest.Start(t, open(t, config.Sandbox{Kind: kind, MemoryMB: 32, Processes: 20}), sandbox.Spec{})
			for script, reason := range map[string]string{
				`for i in {1..30}; do sleep 1000 & done; wait`:    "20 processes (sandbox.processes)",
				`printf -v held '%*s' 50000000 ''; sleep 1000; :`: "32 MB of memory (sandbox.memory_mb)",
				`trap '' PIPE; yes; sleep 1000`:                   "printed more than 1 MB",
			} {
				var out strings.Builder
				wantError(t, b.Run(t.Context(), sandbox.Cmd{Args: []string{"bash", "-c", script}, Stdout: &out, MaxOutput: 1 << 20}), reason)
				if out.Len() > 1<<20 {
					t.Errorf("%d bytes came through", out.Len())
				}
				want(t, b, "echo still works", "still works")
			}
		})
	}
}
