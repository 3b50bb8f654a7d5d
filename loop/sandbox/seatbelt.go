package sandbox

import (
	"context"
	_ "embed"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"fsd/loop/sandbox/inside"
	"fsd/loop/sandbox/proxy"
)

//go:embed seatbelt.sb
var seatbeltBase string

func (s *Sandbox) openSeatbelt(ctx context.Context) (err error) {
	if s.program, err = exec.LookPath("sandbox-exec"); err != nil {
		return fmt.Errorf("sandbox-exec comes with macOS, and is not on this machine: set sandbox.kind to auto: %w", err)
	}
	if err := s.try(ctx); err != nil {
		return fmt.Errorf("sandbox-exec does not hold here: %w\nRun fsd in a Linux virtual machine, where it uses bubblewrap", err)
	}
	return nil
}

func (s *Sandbox) seatbeltCommand(b *Box, argument string) (*exec.Cmd, error) {
	// sandbox-exec cannot set argv[0], so a link gives fsd its other name.
	link := filepath.Join(b.view.etc, inside.Name)
	if err := os.Symlink(s.self, link); err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(b.address)
	ports := []string{port}
	for _, entry := range s.cfg.Hosts {
		ports = append(ports, proxy.Loopback(entry))
	}
	p := s.seatbeltProfile(b.view, ports)
	return exec.Command(s.program, append(p.parameters, "-p", p.text, link, argument)...), nil
}

// A profile is sandbox-exec's rules. Paths are parameters, so that no name can be read as a rule.
type profile struct {
	text       string
	parameters []string
}

// add writes rule for each path, with the path's filter in place of %s.
func (p *profile) add(rule string, paths ...string) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		name := "P" + strconv.Itoa(len(p.parameters)/2)
		p.parameters = append(p.parameters, "-D", name+"="+resolve(path))
		p.text += strings.ReplaceAll(rule, "%s", `(subpath (param "`+name+`"))`) + "\n"
	}
}

// seatbeltProfile returns the rules of a box that may connect to these ports of the machine's loopback.
func (s *Sandbox) seatbeltProfile(v view, ports []string) profile {
	p := profile{text: seatbeltBase}
	p.add("(allow file-read* file-map-executable %s)", slices.Concat(systemFolders, s.tools.folders)...)
	for _, m := range s.tools.secrets {
		p.add("(deny file-read-data file-write* %s)", m.path)
	}
	// A rule for one operation beats a rule for a family of them, so those denied above are named again.
	p.add("(allow file-read* file-read-data file-map-executable %s)", slices.Concat(s.tools.revealed, v.readOnly, []string{s.self, v.etc})...)
	own := []string{v.dir, v.home, v.tmp, v.cache}
	p.add("(allow file-read* file-read-data file-write* file-map-executable %s)", own...)
	p.add("(allow network-bind network-inbound network-outbound %s)", own...) // unix sockets
	for _, port := range ports {
		if _, err := strconv.ParseUint(port, 10, 16); err == nil || port == "*" {
			p.text += `(allow network-outbound (remote ip "localhost:` + port + `"))` + "\n"
		}
	}
	return p
}
