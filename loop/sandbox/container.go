package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"fsd/loop/sandbox/inside"
)

// controlSocket is where a container's first process finds fsd, among the box's own files.
const controlSocket = "control"

func (s *Sandbox) openContainer(ctx context.Context) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("the container sandbox needs Linux, because fsd's own program runs inside: set sandbox.kind to auto")
	}
	if s.cfg.Image == "" {
		return errors.New("the container sandbox needs sandbox.image: an image that holds sh, git and your toolchains")
	}
	if s.program, err = exec.LookPath(cmp.Or(s.cfg.Runtime, "podman")); err != nil && s.cfg.Runtime == "" {
		s.program, err = exec.LookPath("docker")
	}
	if err != nil {
		return fmt.Errorf("the container sandbox needs %s, which is not installed. Install one with:\n  %s",
			cmp.Or(s.cfg.Runtime, "Podman or Docker"), installCommand("podman"))
	}
	// The box's user must own what fsd owns, and fsd what the box writes.
	s.uid, s.gid = os.Getuid(), os.Getgid()
	try := s.try
	if filepath.Base(resolve(s.program)) == "podman" {
		s.system = []string{"--http-proxy=false"}
		if s.uid != 0 {
			s.system = append(s.system, "--userns=keep-id")
		}
		try = s.tryLayers // which Docker has not
	} else if options, _ := s.ask(ctx, "info", "--format", "{{.SecurityOptions}}"); strings.Contains(string(options), "rootless") {
		s.uid, s.gid = 0, 0 // which is fsd's user outside
	}
	if err := try(ctx); err != nil {
		return fmt.Errorf("the container sandbox does not work here: %w\nCheck that this works: %s run --rm %s sh -c :\n"+
			"fsd's own program runs in the container, so for an image without glibc build it with CGO_ENABLED=0",
			err, filepath.Base(s.program), s.cfg.Image)
	}
	return nil
}

// ask runs Docker or Podman, and returns its output.
func (s *Sandbox) ask(ctx context.Context, args ...string) ([]byte, error) {
	var said tail
	cmd := exec.CommandContext(ctx, s.program, args...)
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		return nil, said.explain(fmt.Errorf("%s %s: %w", filepath.Base(s.program), args[0], err))
	}
	return out, nil
}

type image struct {
	ID     string
	Config struct{ Env []string }
}

// findImage describes an image, which it pulls if this machine lacks it.
func (s *Sandbox) findImage(ctx context.Context, name string) (image, error) {
	out, err := s.ask(ctx, "image", "inspect", "--", name)
	if err != nil {
		if _, err = s.ask(ctx, "pull", "--quiet", "--", name); err == nil {
			out, err = s.ask(ctx, "image", "inspect", "--", name)
		}
	}
	if err != nil {
		return image{}, err
	}
	var found [1]image
	err = json.Unmarshal(out, &found)
	return found[0], err
}

// launchContainer starts a first process that connects back, since no descriptor passes through Docker.
func (s *Sandbox) launchContainer(ctx context.Context, f *firstProcess, b *Box, setup inside.Setup) error {
	img, err := s.findImage(ctx, cmp.Or(b.spec.Image, s.cfg.Image))
	if err != nil {
		return err
	}
	f.env = append([]string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, img.Config.Env...)
	name := filepath.Base(b.scratch.path)
	args, err := s.containerArgs(name, b.view)
	if err != nil {
		return err
	}
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(b.view.etc, controlSocket)})
	if err != nil {
		return err
	}
	defer l.Close() // which removes the socket before any command runs
	defer context.AfterFunc(ctx, func() { l.Close() })()

	setup.Socket = insideEtc + "/" + controlSocket
	f.cmd = exec.Command(s.program, append(args, img.ID, argument(setup))...)
	f.kill = func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_, _ = s.ask(ctx, "rm", "--force", name) // it may have gone already
		_ = f.cmd.Process.Kill()
	}
	if err := f.start(); err != nil {
		return err
	}
	go func() {
		<-f.exited
		l.Close()
	}()
	if f.control, err = l.AcceptUnix(); err != nil {
		return errEarlyEnd
	}
	return nil
}

// containerArgs returns the arguments of Docker or Podman, up to the image.
func (s *Sandbox) containerArgs(name string, v view) (args []string, err error) {
	args = slices.Concat([]string{
		"run", "--rm", "--name", name, "--network", "none", "--hostname", "sandbox", "--read-only",
		"--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--no-healthcheck", "--log-driver", "none",
		"--security-opt", "label=disable", // or SELinux keeps the box from its own clone
		"--user", fmt.Sprintf("%d:%d", s.uid, s.gid), "--workdir", "/", "--entrypoint", insideSelf,
		"--tmpfs", fmt.Sprintf("/tmp:rw,exec,mode=1777,size=%dm", s.tmpMB()), "--shm-size", fmt.Sprintf("%dm", s.tmpMB()),
	}, s.system)
	mount := func(from, to, mode string) {
		// A colon would be read as the end of the path, and Docker would make a folder of what is missing.
		if _, missing := os.Stat(from); missing != nil {
			err = missing
		} else if strings.Contains(from+to, ":") {
			err = fmt.Errorf("a container cannot be given %s as %s, because of the colon", from, to)
		}
		args = append(args, "--volume", from+":"+to+":"+mode)
	}
	mount(s.self, insideSelf, "ro")
	mount(v.etc, insideEtc, "ro")
	for _, name := range accountFiles {
		mount(filepath.Join(v.etc, name), "/etc/"+name, "ro")
	}
	for _, path := range outermostFirst(slices.Concat(s.cfg.Paths, v.readOnly)) {
		mount(path, path, "ro")
	}
	mount(v.dir, insideDir, "rw")
	mount(v.home, insideHome, "rw")
	if v.layered {
		mount(v.cache, insideCache, "O")
	} else if v.cache != "" {
		mount(v.cache, insideCache, "rw")
	}
	return args, err
}
