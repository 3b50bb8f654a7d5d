package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"fsd/bot/github/standin"
	"fsd/loop/tooltest"
)

// installed builds fsd as users get it, and returns a way to run it with a scratch home and no agent on its PATH.
func installed(b *testing.B) func(args ...string) *exec.Cmd {
	bin, home := b.TempDir(), b.TempDir()
	if out, err := exec.Command(tooltest.Program(b, "go"), "build", "-o", bin, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	for _, tool := range []string{"git", "sh", "bwrap"} {
		if err := os.Symlink(tooltest.Program(b, tool), filepath.Join(bin, tool)); err != nil {
			b.Fatal(err)
		}
	}
	return func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, "fsd"), args...)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "FSD_HOME=" + home, "PATH=" + bin}
		return cmd
	}
}

func planOf(tasks int) string {
	var plan strings.Builder
	for i := range tasks {
		fmt.Fprintf(&plan, "- [ ] Teach module %d to handle case %d\n\n  It must say so when it cannot, and have a test.\n\n", i%97, i)
	}
	return plan.String()
}

// BenchmarkCommands times whole runs of the quick commands, in a project of 100 tasks.
func BenchmarkCommands(b *testing.B) {
	fsd := installed(b)
	home := fsd().Dir
	if err := os.WriteFile(filepath.Join(home, "PLAN.md"), []byte(planOf(100)), 0o644); err != nil {
		b.Fatal(err)
	}
	start := exec.Command("sh", "-c", "git init -q && git add PLAN.md && git -c user.name=A -c user.email=a@example.com commit -qm Plan")
	if start.Dir = home; start.Run() != nil {
		b.Fatal("cannot make a repository")
	}
	_ = fsd("dev", "--agent-cmd", "true", "--max-time", "1s").Run() // it finishes nothing, and leaves a store to read
	for _, arg := range []string{"--help", "tasks", "status"} {
		b.Run(strings.TrimLeft(arg, "-"), func(b *testing.B) {
			for b.Loop() {
				if out, err := fsd(arg).CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, out)
				}
			}
		})
	}
}

// BenchmarkMemory reads the resident memory of `fsd serve` once it has filed
// every task, swept ten more times and gone quiet. It needs Linux's /proc.
func BenchmarkMemory(b *testing.B) {
	for _, size := range []struct{ repos, tasks int }{{1, 10}, {100, 100}} {
		b.Run(fmt.Sprintf("%d-repos-%d-tasks", size.repos, size.repos*size.tasks), func(b *testing.B) {
			hub, err := standin.Start(standin.Options{RateLimit: 1 << 30})
			if err != nil {
				b.Fatal(err)
			}
			defer hub.Close()
			app := hub.AddApp(standin.AppConfig{})
			var repos []*standin.Repo
			for i := range size.repos {
				repo, err := hub.CreateRepo(fmt.Sprint("acme/r", i), standin.Files{".github/fsd.yml": "", "PLAN.md": planOf(size.tasks)})
				if err != nil {
					b.Fatal(err)
				}
				repos = append(repos, repo)
			}
			app.Install("acme")
			serve := startServing(b, hub, app)
			await := func(done func() bool) {
				if err := hub.Wait(b.Context(), done); err != nil {
					b.Fatal(err)
				}
			}
			if size.tasks > 30 {
				for _, repo := range repos {
					await(func() bool { return len(repo.Comments(1)) > 0 })
					repo.AddUser("alice", standin.Write).Comment(1, "/approve")
				}
			}
			for _, repo := range repos {
				await(func() bool { return repo.Issue(size.tasks+1).Number != 0 })
			}
			for b.Loop() {
				hub.ResetCounts()
				await(func() bool { return hub.Counts().Requests > 10*4*size.repos })
			}
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", serve.Process.Pid))
			if err != nil {
				b.Fatal(err)
			}
			for field, unit := range map[string]string{"VmRSS": "resident-MB", "RssAnon": "heap-and-stacks-MB", "VmHWM": "peak-MB"} {
				kb, _ := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]), 64)
				b.ReportMetric(kb/1024, unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func startServing(b *testing.B, hub *standin.Server, app *standin.App) *exec.Cmd {
	serve := installed(b)("serve", "--agent-cmd", "true")
	settings := fmt.Sprintf("listen: 127.0.0.1:0\nconsole: 127.0.0.1:0\ngithub: {url: %q, app_id: %d, private_key_file: key.pem, webhooks: false, sweep: %s, writes_per_minute: 100000, writes_per_hour: 100000}\n",
		hub.APIURL, app.ID, 2*time.Second)
	for name, data := range map[string][]byte{"config.yml": []byte(settings), "key.pem": app.Key} {
		if err := os.WriteFile(filepath.Join(serve.Dir, name), data, 0o600); err != nil {
			b.Fatal(err)
		}
	}
	if err := serve.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _, _ = serve.Process.Signal(syscall.SIGKILL), serve.Wait() })
	return serve
}
