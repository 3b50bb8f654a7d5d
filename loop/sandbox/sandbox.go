// Package sandbox contains agents and tests.
//
// [Open] picks a kind of boundary and tries it. [Sandbox.Start] makes a [Box]:
// one clone, a private home, the machine's toolchains read-only, and a loopback
// whose only way out is package proxy. Commands run in a box side by side,
// started by its first process, package inside, and all end with it.
//
// The kinds (bubblewrap.go, container.go, seatbelt.go, and none) differ only in
// how they launch that first process. What a box sees is in toolchains.go,
// env.go, registries.go and cache.go. What Open demands of it is in trial.go.
//
// A box's folders are hostile once it has run: the host follows no link and
// runs nothing there.
package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"

	"fsd/config"
	"fsd/loop/sandbox/proxy"
)

// The kinds of sandbox.
const (
	Bubblewrap = "bubblewrap"
	Container  = "container"
	Seatbelt   = "sandbox-exec"
	None       = "none"
)

// A Sandbox starts boxes. It is safe for concurrent use.
type Sandbox struct {
	cfg        config.Sandbox
	kind       string
	self       string   // fsd's own binary
	program    string   // bwrap, docker, podman or sandbox-exec
	usage      string   // bwrap's, which tells what this version can do
	system     []string // arguments for it that every box shares
	uid, gid   int      // of an isolated box's user
	tools      toolchains
	registries registries
	roots      roots
	gateway    *proxy.Gateway
	refusal    error // why it starts no box, if so
	layers     bool  // a cache can be layered rather than copied
}

// Open returns the sandbox that cfg asks for, after trying it. If it does not
// hold, the error says how to fix that. Only the kind "none" runs uncontained.
func Open(ctx context.Context, cfg config.Sandbox) (*Sandbox, error) {
	s := &Sandbox{cfg: cfg, kind: cmp.Or(cfg.Kind, "auto"), uid: insideID, gid: insideID}
	if s.kind == "auto" {
		s.kind = Bubblewrap
		if runtime.GOOS == "darwin" {
			s.kind = Seatbelt
		}
	}
	var err error
	if s.self, err = os.Executable(); err != nil {
		return nil, err
	}
	home, _ := os.UserHomeDir()
	if s.kind != Container {
		s.tools = findToolchains(home, cfg.Paths)
	}
	if s.registries = noRegistries(); cfg.Registries {
		s.registries = readRegistries(home)
	}
	base, err := Transport(cfg.CAFile)
	if err != nil {
		return nil, err
	}
	s.gateway, err = proxy.NewGateway(base, slices.Concat(cfg.Hosts, s.registries.urls), s.registries.defaults,
		slices.Concat(cfg.Credentials, s.registries.credentials))
	if err != nil {
		return nil, err
	}
	s.roots = readRoots(cfg.CAFile, s.gateway.Authority())

	switch s.kind {
	case None:
		return s, nil
	case Bubblewrap:
		err = s.openBubblewrap(ctx)
	case Container:
		err = s.openContainer(ctx)
	case Seatbelt:
		err = s.openSeatbelt(ctx)
	default:
		err = fmt.Errorf("unknown sandbox %q: use auto, bubblewrap, container, sandbox-exec or none", s.kind)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return s, nil
}

// Unavailable returns a sandbox that starts no box, and says why, for a process that must run no agent.
func Unavailable(why error) *Sandbox { return &Sandbox{kind: "unavailable", refusal: why} }

// Kind returns the kind in use, never "auto".
func (s *Sandbox) Kind() string { return s.kind }

// Contained reports whether boxes have a boundary.
func (s *Sandbox) Contained() bool { return s.kind != None }

// isolated reports whether a box has paths and a loopback of its own.
func (s *Sandbox) isolated() bool { return s.kind == Bubblewrap || s.kind == Container }
