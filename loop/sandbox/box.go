package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"fsd/loop/sandbox/inside"
	"fsd/loop/sandbox/proxy"
)

// Where an isolated box sees its folders. They are the same for every clone, so that build caches hit.
const (
	insideDir   = "/box/work"
	insideHome  = "/box/home"
	insideCache = "/box/cache"
	insideEtc   = "/box/etc"
	insideSelf  = "/box/" + inside.Name
)

// A Spec says what a box holds and may reach.
type Spec struct {
	// Dir and Home are host folders, writable: the clone and a private home. They are made if missing.
	Dir, Home string
	// ReadOnly are host paths, visible at the same path: the mirror's objects, an engine's install.
	ReadOnly []string
	Env      []string
	Image    string // for the container kind, in place of the machine's

	Hosts       []string // allowed beside the owner's list and the registries
	OpenNetwork bool     // the setup run: any public host, still through the proxy, recorded
	Routes      []Route

	Cache      string // the repository's dependency cache on the host, or ""
	WriteCache bool   // only the setup run; others get a throwaway layer over it

	probe int // for the trial: a port of the machine's loopback that must be out of reach
}

// A Route lets a box call an API without holding its key.
type Route = proxy.Route

// A Box is a running sandbox. Its commands run side by side and share its
// files and its loopback. It is safe for concurrent use.
type Box struct {
	Dir, Home, Tmp string // as seen inside

	spec    Spec
	view    view
	env     []string
	scratch scratch
	proxy   *proxy.Proxy
	address string // of the proxy, on the box's loopback
	first   *firstProcess
	closed  sync.Once
}

// A view is the host's paths that make up a box.
type view struct {
	dir, home string
	cache     string // "" for none
	layered   bool   // writes to cache must not reach the host
	etc, tmp  string // the box's own: files that fsd wrote for it, and an empty folder, its TMPDIR unless it is isolated
	readOnly  []string
}

// Start makes a box, which lasts until it is closed or fsd dies. ctx bounds only the start.
func (s *Sandbox) Start(ctx context.Context, spec Spec) (*Box, error) {
	if s.refusal != nil {
		return nil, s.refusal
	}
	b := &Box{spec: spec}
	if err := s.start(ctx, b); err != nil {
		b.Close()
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	return b, nil
}

func (s *Sandbox) start(ctx context.Context, b *Box) (err error) {
	if b.proxy, err = s.gateway.New(proxy.Rules{Hosts: b.spec.Hosts, Open: b.spec.OpenNetwork, Routes: b.spec.Routes}); err != nil {
		return err
	}
	if b.scratch, err = newScratch(); err != nil {
		return err
	}
	if b.view, err = s.prepare(ctx, b.spec, b.scratch.path); err != nil {
		return err
	}
	seen := b.view
	setup := inside.Setup{MemoryMB: s.cfg.MemoryMB, Processes: s.cfg.Processes, Probe: b.spec.probe}
	var forwards []string
	if s.isolated() {
		seen = view{dir: insideDir, home: insideHome, etc: insideEtc, tmp: "/tmp"}
		if b.view.cache != "" {
			seen.cache = insideCache
		}
		setup.Ports, forwards = s.forwards()
		setup.Ports = append(setup.Ports, 0)
	} else {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		b.serveProxy(l)
	}
	if b.view.layered && s.kind == Bubblewrap {
		setup.Layer = insideCache
	}
	b.Dir, b.Home, b.Tmp = seen.dir, seen.home, seen.tmp
	setup.Files = s.registries.files(seen)
	if s.tools.versions != "" {
		setup.Files[filepath.Join(seen.home, toolVersions)] = s.tools.versions
	}

	if b.first, err = s.launch(ctx, b, setup); err != nil {
		return err
	}
	for i, l := range b.first.listeners {
		if i < len(forwards) {
			b.proxy.Forward(l, forwards[i])
		} else {
			b.serveProxy(l)
		}
	}
	b.env = slices.Concat(b.first.env, s.environment(seen, b.address), b.spec.Env)
	return nil
}

func (b *Box) serveProxy(l net.Listener) {
	b.address = l.Addr().String()
	b.proxy.Serve(l)
}

// forwards returns the ports of the machine's loopback that the owner allows, and the entries that name them.
func (s *Sandbox) forwards() (ports []int, entries []string) {
	for _, entry := range s.ownersHosts() {
		// A box may not listen below 1024.
		if port, _ := strconv.Atoi(proxy.Loopback(entry)); port >= 1024 && !slices.Contains(ports, port) {
			ports, entries = append(ports, port), append(entries, entry)
		}
	}
	return ports, entries
}

func (s *Sandbox) ownersHosts() []string {
	hosts := slices.Concat(s.cfg.Hosts, s.registries.urls)
	for _, c := range s.cfg.Credentials {
		hosts = append(hosts, c.URL)
	}
	return hosts
}

// prepare makes the folders of a box.
func (s *Sandbox) prepare(ctx context.Context, spec Spec, scratch string) (v view, err error) {
	if spec.Dir == "" || spec.Home == "" {
		return v, errors.New("a box needs a folder and a home")
	}
	if v.dir, err = ensureDir(spec.Dir); err != nil {
		return v, err
	}
	if v.home, err = ensureDir(spec.Home); err != nil {
		return v, err
	}
	if v.etc, err = ensureDir(filepath.Join(scratch, "etc")); err != nil {
		return v, err
	}
	if v.tmp, err = ensureDir(filepath.Join(scratch, "tmp")); err != nil {
		return v, err
	}
	for _, path := range spec.ReadOnly {
		if path, err = filepath.Abs(path); err != nil {
			return v, err
		}
		v.readOnly = append(v.readOnly, path)
	}
	if v.cache, v.layered, err = s.prepareCache(ctx, spec, scratch); err != nil {
		return v, err
	}
	for name, data := range s.etcFiles() {
		if err := os.WriteFile(filepath.Join(v.etc, name), data, 0o644); err != nil {
			return v, err
		}
	}
	return v, nil
}

// URL returns the base URL of a route, on the box's loopback, with no slash at the end.
func (b *Box) URL(route string) string { return "http://" + b.address + b.proxy.Path(route) }

// Watch shows see each successful answer on a route, until stop is called. see may wrap the answer's body.
func (b *Box) Watch(route string, see func(*http.Response)) (stop func()) {
	return b.proxy.Watch(route, see)
}

// Reached returns the hosts that the box has reached through the proxy, routes aside.
// Each is fit for [Spec.Hosts]: a name, with its port unless that is 80 or 443.
func (b *Box) Reached() []string { return b.proxy.Reached() }

// Refused returns the hosts that the proxy has refused, each fit for the sandbox.hosts setting.
func (b *Box) Refused() []string { return b.proxy.Refused() }

// Close ends every process in the box, and returns once they have gone. It leaves Dir and Home.
func (b *Box) Close() (err error) {
	b.closed.Do(func() {
		if b.first != nil {
			b.first.stop()
		}
		if b.proxy != nil {
			b.proxy.Close()
		}
		err = b.scratch.remove()
	})
	return err
}
