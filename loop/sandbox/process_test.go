package sandbox_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"fsd/config"
	"fsd/loop/sandbox"
	"fsd/loop/sandbox/sandboxtest"
)

func TestCommandsRunAsTheyWouldOutside(t *testing.T) {
	each(t, allKinds, func(t *testing.T, s *sandbox.Sandbox) {
		dir := filepath.Join(t.TempDir(), `a "clone", née work`)
		write(t, dir, "sub/file", "text")
		b := sandboxtest.Start(t, s, sandbox.Spec{Dir: dir, Env: []string{"A=box", "B=box"}})

		var stdout, stderr bytes.Buffer
		err := b.Run(t.Context(), sandbox.Cmd{
			Args: []string{"sh", "-c", `cd sub; cat - file; echo "$A $B" >&2; echo made >made; exit 3`}, Env: []string{"B=command"},
			Stdin: strings.NewReader("input "), Stdout: &stdout, Stderr: &stderr,
		})
		if exit := new(sandbox.ExitError); !errors.As(err, &exit) || exit.Code != 3 || stdout.String() != "input text" || stderr.String() != "box command\n" {
			t.Errorf("got %v, %q and %q", err, &stdout, &stderr)
		}
		if made, _ := os.ReadFile(filepath.Join(dir, "sub/made")); string(made) != "made\n" {
			t.Errorf("the host reads %q", made)
		}
		wantError(t, b.Run(t.Context(), sandbox.Cmd{Args: []string{"no-such-program"}}), "no-such-program: command not found")
		_, err = try(t, b, "kill -9 $$")
		wantError(t, err, "exit status 137")
		want(t, b, "sleep 1000 & echo left behind", "left behind")
		if s.Kind() == sandbox.Container {
			want(t, b, "echo $FROM_IMAGE", "yes")
		}

		var g errgroup.Group
		large := bytes.Repeat([]byte("0123456789\x00\xff"), 100_000)
		for range 8 {
			g.Go(func() error {
				var out bytes.Buffer
				err := b.Run(t.Context(), sandbox.Cmd{Args: []string{"cat"}, Stdin: bytes.NewReader(large), Stdout: &out})
				if !bytes.Equal(out.Bytes(), large) {
					t.Errorf("%d of %d bytes came back", out.Len(), len(large))
				}
				return err
			})
		}
		must(t, g.Wait())
	})
}

func TestRemoveAllTakesLockedFoldersAndFollowsNoLink(t *testing.T) {
	each(t, []string{sandbox.Bubblewrap}, func(t *testing.T, s *sandbox.Sandbox) {
		dir, kept := filepath.Join(t.TempDir(), "clone"), write(t, t.TempDir(), "kept", "")
		b := sandboxtest.Start(t, s, sandbox.Spec{Dir: dir})
		sh(t, b, `mkdir -p a/b && : >a/b/c && ln -s "${1%/*}" a/link && chmod 0 a/b a`, kept)
		must(t, sandbox.RemoveAll(dir))
		if _, err := os.Stat(dir); err == nil {
			t.Error("the clone is still there")
		}
		_, err := os.Stat(kept)
		must(t, err)
	})
}

func BenchmarkOpen(b *testing.B) {
	for _, kind := range allKinds {
		b.Run(kind, func(b *testing.B) {
			open(b, config.Sandbox{Kind: kind}) // which imports the image
			for b.Loop() {
				open(b, config.Sandbox{Kind: kind, Registries: true})
			}
		})
	}
}

// BenchmarkStart starts a box over a cache, runs a command, and closes the box.
func BenchmarkStart(b *testing.B) {
	for _, kind := range allKinds {
		b.Run(kind, func(b *testing.B) {
			s := open(b, config.Sandbox{Kind: kind, Registries: true, MemoryMB: 8192, Processes: 4096})
			spec := sandbox.Spec{Dir: b.TempDir(), Home: b.TempDir(), Cache: b.TempDir()}
			for b.Loop() {
				box, err := s.Start(b.Context(), spec)
				must(b, err)
				sh(b, box, ":")
				must(b, box.Close())
			}
		})
	}
}

func BenchmarkRun(b *testing.B) {
	box := sandboxtest.Start(b, open(b, config.Sandbox{}), sandbox.Spec{})
	for b.Loop() {
		sh(b, box, ":")
	}
}
