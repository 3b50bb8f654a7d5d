package sandbox_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"

	"fsd/loop/sandbox"
	"fsd/loop/tooltest"
)

const imageName = "localhost/fsd-test"

// podmanHome holds Podman's settings and images, apart from the machine's own.
var podmanHome string

func TestMain(m *testing.M) {
	if kind := os.Getenv(victimVariable); kind != "" {
		victim(kind, os.Args[1])
	}
	m.Run()
	if podmanHome != "" {
		_ = exec.Command("podman", "rmi", "--force", imageName).Run() // a plain user cannot remove its files otherwise
		_ = sandbox.RemoveAll(podmanHome)
	}
}

// testImage returns an image of a few of this machine's own programs.
func testImage(tb testing.TB) string {
	tooltest.Program(tb, "podman")
	tooltest.Program(tb, "runc")
	must(tb, importImage())
	return imageName
}

var importImage = sync.OnceValue(func() (err error) {
	if podmanHome, err = os.MkdirTemp("", "fsd-podman"); err != nil {
		return err
	}
	for variable, text := range map[string]string{
		"CONTAINERS_CONF":         "[containers]\ndefault_ulimits=[]\n[engine]\nruntime='runc'\ntmp_dir='%s/tmp'\nevents_logger='none'\n",
		"CONTAINERS_STORAGE_CONF": "[storage]\ndriver='vfs'\ngraphroot='%[1]s/images'\nrootless_storage_path='%[1]s/images'\nrunroot='%[1]s/run'\n",
	} {
		file := filepath.Join(podmanHome, variable)
		if err := os.WriteFile(file, fmt.Appendf(nil, text, podmanHome), 0o600); err != nil {
			return err
		}
		os.Setenv(variable, file)
	}
	files, err := rootFiles("sh", "bash", "cat", "grep", "ls", "mkdir", "mv", "rm", "setsid", "sleep", "yes")
	if err != nil {
		return err
	}
	cmd := exec.Command("podman", "import", "--change", "ENV FROM_IMAGE=yes", "-", imageName)
	cmd.Stdin = files
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("podman import: %w\n%s", err, out)
	}
	return nil
})

// rootFiles returns a tar file of programs, with their libraries and the test's own.
func rootFiles(programs ...string) (*bytes.Buffer, error) {
	self, _ := os.Executable()
	sources, linked := map[string]string{}, []string{self}
	for _, name := range programs {
		path, err := exec.LookPath(name)
		if err != nil {
			return nil, err
		}
		sources["/bin/"+name], linked = path, append(linked, path)
	}
	out, _ := exec.Command("ldd", linked...).Output() // which fails for a static program
	for _, m := range regexp.MustCompile(`(/\S+) \(0x`).FindAllSubmatch(out, -1) {
		sources[string(m[1])] = string(m[1])
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		data, err := os.ReadFile(sources[name])
		if err != nil {
			return nil, err
		}
		if err := w.WriteHeader(&tar.Header{Name: name[1:], Mode: 0o755, Size: int64(len(data))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(data); err != nil {
			return nil, err
		}
	}
	return &archive, w.Close()
}
