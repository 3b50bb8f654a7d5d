package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// insideID is the user and group of a bubblewrap box. It is not root, which PostgreSQL and others refuse.
const insideID = 1000

// etcPaths are what toolchains need of /etc. The rest, where machines keep their secrets, stays out.
var etcPaths = []string{
	"alternatives", "ld.so.cache", "localtime", "os-release", "protocols", "services", "mime.types", "fonts",
	"ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf",
	"pki/ca-trust", "pki/java", "ca-certificates/extracted", "crypto-policies",
	"java", "java-*", "maven/m2.conf", "maven/logging", "php", "R", "chromium.d",
}

func (s *Sandbox) openBubblewrap(ctx context.Context) (err error) {
	if s.program, err = exec.LookPath("bwrap"); err != nil {
		return errors.New("fsd runs agents only in a sandbox, and bubblewrap is not installed. Install it with:\n  " + installCommand("bubblewrap"))
	}
	s.system = systemMounts()
	s.overlays = sync.OnceValue(s.tryOverlay)
	if err := s.try(ctx); err != nil {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return fmt.Errorf("bubblewrap does not work here: %w\n%s", err, diagnose(os.ReadFile))
	}
	return nil
}

func installCommand(name string) string {
	for _, command := range []string{"dnf install", "pacman -S", "zypper install", "apk add"} {
		if _, err := exec.LookPath(strings.Fields(command)[0]); err == nil {
			return "sudo " + command + " " + name
		}
	}
	return "sudo apt-get install " + name
}

// diagnose names the likely reason why bubblewrap cannot make its namespaces, and the fix.
func diagnose(read func(string) ([]byte, error)) string {
	is := func(file, want string) bool {
		data, err := read(file)
		return err == nil && strings.TrimSpace(string(data)) == want
	}
	_, notPodman := read("/run/.containerenv")
	switch {
	case is("/.dockerenv", "") || notPodman == nil:
		return "A container's default seccomp profile forbids user namespaces. Run it with the seccomp profile and the security options in fsd's deploy folder."
	case is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor restricts user namespaces. Allow them for bubblewrap with:\n" +
			"  echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap\n" +
			"  sudo apparmor_parser -r /etc/apparmor.d/bwrap"
	case is("/proc/sys/kernel/unprivileged_userns_clone", "0"):
		return "User namespaces are switched off. Switch them on with:\n  sudo sysctl kernel.unprivileged_userns_clone=1"
	case is("/proc/sys/user/max_user_namespaces", "0"):
		return "User namespaces are switched off. Switch them on with:\n  sudo sysctl user.max_user_namespaces=16384"
	}
	return "It needs version 0.6 or later, and user namespaces, which a seccomp profile or systemd's RestrictNamespaces may forbid. `sandbox: container` is the other way."
}

// tryOverlay reports whether this bubblewrap (from 0.11) and kernel (from 5.11) can layer a folder.
func (s *Sandbox) tryOverlay() bool {
	dir, err := newScratch()
	if err != nil {
		return false
	}
	defer dir.remove()
	args := slices.Concat([]string{"--unshare-user"}, s.system, []string{"--overlay-src", dir.path, "--tmp-overlay", insideCache, "/bin/sh", "-c", ":"})
	return exec.Command(s.program, args...).Run() == nil
}

// systemMounts returns bwrap's arguments for the operating system's programs and libraries.
func systemMounts() (args []string) {
	paths := slices.Clone(systemFolders)
	for _, pattern := range etcPaths {
		found, _ := filepath.Glob("/etc/" + pattern)
		paths = append(paths, found...)
	}
	for _, path := range paths {
		if target, err := os.Readlink(path); err == nil {
			args = append(args, "--symlink", target, path)
		} else if _, err := os.Stat(path); err == nil {
			args = append(args, "--ro-bind", path, path)
		}
	}
	return args
}

// bubblewrapArgs returns bwrap's arguments, up to the command. Later mounts cover earlier ones.
func (s *Sandbox) bubblewrapArgs(v view) []string {
	id := strconv.Itoa(insideID)
	args := []string{
		"--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
		"--uid", id, "--gid", id, "--hostname", "sandbox", "--cap-drop", "ALL",
		"--as-pid-1", "--die-with-parent", "--new-session",
		"--proc", "/proc", "--dev", "/dev",
	}
	add := func(more ...string) { args = append(args, more...) }
	cover := func(path string, dir bool) {
		if dir {
			add("--size", "1048576", "--tmpfs", path)
		} else {
			add("--ro-bind", filepath.Join(v.etc, "empty"), path)
		}
	}
	size := strconv.Itoa(s.tmpMB() << 20)
	add("--size", size, "--tmpfs", "/tmp", "--size", size, "--tmpfs", "/dev/shm", "--symlink", "/tmp", "/var/tmp")
	add(s.system...)
	for _, name := range accountFiles {
		add("--symlink", insideEtc+"/"+name, "/etc/"+name)
	}
	for _, path := range s.tools.folders {
		add("--ro-bind-try", path, path)
	}
	for _, m := range s.tools.secrets {
		cover(m.path, m.dir)
	}
	for _, path := range s.tools.revealed {
		add("--ro-bind-try", path, path)
	}
	for _, path := range v.readOnly {
		if !s.tools.shows(path) {
			add("--ro-bind", path, path)
		}
	}
	add("--ro-bind", s.self, insideSelf, "--ro-bind", v.etc, insideEtc, "--bind", v.dir, insideDir, "--bind", v.home, insideHome)
	if v.layered {
		add("--overlay-src", v.cache, "--tmp-overlay", insideCache)
	} else if v.cache != "" {
		add("--bind", v.cache, insideCache)
	}
	for _, m := range v.hidden {
		cover(insideDir+"/"+m.path, m.dir)
	}
	return append(args, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--")
}

// tmpMB caps /tmp and /dev/shm, each of which is held in memory.
func (s *Sandbox) tmpMB() int { return max(cmp.Or(s.cfg.MemoryMB, 8192)/2, 1) }
