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
	usage, _ := exec.CommandContext(ctx, s.program, "--help").Output() // the trial explains a failure
	s.usage, s.system = string(usage), systemMounts()
	if err := s.tryLayers(ctx); err != nil {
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
	environ, _ := read("/proc/self/environ") // a read-only Podman container and a pod have neither file
	named := func(variable string) bool { return strings.Contains("\x00"+string(environ), "\x00"+variable+"=") }
	switch {
	case is("/.dockerenv", "") || notPodman == nil || named("container") || named("KUBERNETES_SERVICE_HOST"):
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
	return "It needs user namespaces, which a seccomp profile or systemd's RestrictNamespaces may forbid. `sandbox: container` is the other way."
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

// layerScript mounts a layer over the folder "lower", and runs its arguments.
const layerScript = `mkdir upper work merged &&
mount -n -t overlay -o userxattr,lowerdir=lower,upperdir=upper,workdir=work overlay merged && exec env -i "$@"`

// bubblewrapArgs returns bwrap's arguments, up to the command.
func (s *Sandbox) bubblewrapArgs(v view) []string {
	if !v.layered || strings.Contains(s.usage, "--tmp-overlay") {
		return s.boundaryArgs(v)
	}
	// Before 0.11 bubblewrap has no layers, but it can give a script the namespace in which to mount one.
	// No mount there reaches the host, and the box inside is like any other.
	at := v.tmp
	outer := []string{
		"--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL", "--die-with-parent", "--dev-bind", "/", "/",
		"--tmpfs", at, "--ro-bind", v.cache, at + "/lower", "--chdir", at, "--", "/bin/sh", "-c", layerScript, "sh", s.program,
	}
	v.cache, v.layered = at+"/merged", false
	return append(outer, s.boundaryArgs(v)...)
}

// boundaryArgs returns the arguments that make a box. Later mounts cover earlier ones.
func (s *Sandbox) boundaryArgs(v view) []string {
	id := strconv.Itoa(insideID)
	args := []string{
		"--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
		"--uid", id, "--gid", id, "--hostname", "sandbox", "--cap-drop", "ALL",
		"--as-pid-1", "--die-with-parent", "--new-session",
		"--proc", "/proc", "--dev", "/dev",
	}
	add := func(more ...string) { args = append(args, more...) }
	tmpfs := func(path string, mb int) {
		if strings.Contains(s.usage, "--size") { // from 0.7
			add("--size", strconv.Itoa(mb<<20))
		}
		add("--tmpfs", path)
	}
	tmpfs("/tmp", s.tmpMB())
	tmpfs("/dev/shm", s.tmpMB())
	add("--symlink", "/tmp", "/var/tmp")
	add(s.system...)
	for _, name := range accountFiles {
		add("--symlink", insideEtc+"/"+name, "/etc/"+name)
	}
	for _, path := range s.tools.folders {
		add("--ro-bind-try", path, path)
	}
	for _, m := range s.tools.secrets {
		if m.dir {
			tmpfs(m.path, 1)
		} else {
			add("--ro-bind", filepath.Join(v.etc, "empty"), m.path)
		}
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
	return append(args, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", "--")
}

// tmpMB caps /tmp and /dev/shm, each of which is held in memory.
func (s *Sandbox) tmpMB() int { return max(cmp.Or(s.cfg.MemoryMB, 8192)/2, 1) }
