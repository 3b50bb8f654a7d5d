package sandbox

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"

	"fsd/loop/sandbox/proxy"
)

// trialScript fails unless it can write its clone and its cache, and cannot read the file that it is given.
const trialScript = `: >trial && : >"${PIP_CACHE_DIR%/*}/trial" || exit
if { read -r line <"$1"; } 2>/dev/null; then echo "it could read a file outside"; exit 1; fi`

// try starts a box, and checks that it works and that it holds: it can read no
// file beside its clone, reach no port of the machine, and change no shared cache.
func (s *Sandbox) try(ctx context.Context) error {
	dir, err := newScratch()
	if err != nil {
		return err
	}
	defer func() { _ = dir.remove() }() // a later start sweeps what is left
	in := func(name string) string { return filepath.Join(dir.path, name) }
	if err := os.WriteFile(in("planted"), []byte("outside\n"), 0o600); err != nil {
		return err
	}
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer l.Close()
	spec := Spec{Dir: in("work"), Home: in("home"), Cache: in("cache")}
	if !s.allowsLoopback() {
		spec.probe = l.Addr().(*net.TCPAddr).Port
	}
	b, err := s.Start(ctx, spec)
	if err != nil {
		return err
	}
	defer b.Close()
	var out tail
	if err := b.Run(ctx, Cmd{Args: []string{"sh", "-c", trialScript, "sh", in("planted")}, Stdout: &out, Stderr: &out}); err != nil {
		return out.explain(err)
	}
	if exists(in("cache/trial")) {
		return errors.New("it could change the shared cache")
	}
	return nil
}

// tryLayers is try for a kind that layers caches where the kernel and the file system allow it.
func (s *Sandbox) tryLayers(ctx context.Context) error {
	if s.layers = true; s.try(ctx) == nil {
		return nil
	}
	s.layers = false
	return s.try(ctx)
}

// allowsLoopback reports whether the owner has opened all of the machine's loopback to boxes that share it.
func (s *Sandbox) allowsLoopback() bool {
	return !s.isolated() && slices.ContainsFunc(s.cfg.Hosts, func(entry string) bool { return proxy.Loopback(entry) == "*" })
}
