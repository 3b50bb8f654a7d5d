package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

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

// instant is an agent that takes no time. As a planner it adds a task to the plan that it finds.
const instant = `case "$FSD_ROLE/$FSD_TASK" in
"interviewer/Ask questions") echo "DBA: What of $(date +%s%N)?" ;;
interviewer/*) printf '# Requirements\n\n- It works.\n' ;;
"planner/Criticise the plan") echo approve ;;
planner/*plan) printf '{"plan":"%s- [ ] Task %s"}' "$(sed 's/$/\\n/' PLAN.md | tr -d '\n')" "$(date +%s%N)" >"$FSD_RESULT" ;;
planner/*) echo '{"after":{}}' >"$FSD_RESULT" ;;
developer/*) seq 2000; date +%s%N >"$FSD_TASK.txt" ;;
reviewer/*) echo '{"verdict":"approve"}' >"$FSD_RESULT" ;;
*) echo OK ;;
esac`

// BenchmarkCommands times whole runs of each command, in a project where `fsd dev` has been at work.
func BenchmarkCommands(b *testing.B) {
	for _, size := range []struct{ files, tasks int }{{100, 100}, {12_000, 1000}} {
		b.Run(fmt.Sprintf("%d-files-%d-tasks", size.files, size.tasks), func(b *testing.B) {
			fsd := installed(b)
			files := standin.Files{".github/fsd.yml": "test: 'true'\n", "BRIEF.md": "A shop.\n", "PLAN.md": planOf(size.tasks)}
			for i := range size.files {
				files[fmt.Sprintf("lib/p%d/q%d/f%d.go", i%40, i%23, i)] = strings.Repeat(fmt.Sprintf("// line of file %d\n", i), 200)
			}
			project := serveFrom(b, fsd, files)
			command := func(args ...string) *exec.Cmd {
				cmd := fsd(append(args, "--agent-cmd", instant)...)
				cmd.Dir, cmd.Stdin = project, strings.NewReader("SQLite\nskip\nYes\ndone\n")
				return cmd
			}
			_ = command("dev", "--max-time", "10s").Run() // it need not finish
			for _, line := range []string{
				"--help", "tasks", "status", "logs", "config show", "init --yes", "doctor --quick", "doctor",
				"interview --more --yes", "create-plan --yes", "plan --yes More",
			} {
				b.Run(strings.TrimLeft(line, "-"), func(b *testing.B) {
					for b.Loop() {
						if out, err := command(strings.Fields(line)...).CombinedOutput(); err != nil {
							b.Fatalf("%v\n%s", err, out)
						}
					}
				})
			}
		})
	}
}

// serveFrom gives fsd an App that is installed on a repository of files, and returns a clone of that.
func serveFrom(b *testing.B, fsd func(...string) *exec.Cmd, files standin.Files) (clone string) {
	hub, app := withApp(b, fsd)
	repo, err := hub.CreateRepo("acme/shop", files)
	if err != nil {
		b.Fatal(err)
	}
	app.Install("acme")
	clone = b.TempDir()
	if out, err := exec.Command("git", "clone", "-c", "user.name=A", "-c", "user.email=a@example.com", repo.Dir(), clone).CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return clone
}

// withApp starts a GitHub, and sets fsd up as an App there.
func withApp(b *testing.B, fsd func(...string) *exec.Cmd) (*standin.Server, *standin.App) {
	hub, err := standin.Start(standin.Options{RateLimit: 1 << 30})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(hub.Close)
	app := hub.AddApp(standin.AppConfig{})
	settings := fmt.Sprintf("listen: 127.0.0.1:0\nconsole: 127.0.0.1:0\nsandbox: {registries: false}\ngithub: {url: %q, app_id: %d, private_key_file: key.pem, webhooks: false, sweep: 2s, writes_per_minute: 100000, writes_per_hour: 100000}\n",
		hub.APIURL, app.ID)
	for name, data := range map[string][]byte{"config.yml": []byte(settings), "key.pem": app.Key} {
		if err := os.WriteFile(filepath.Join(fsd().Dir, name), data, 0o600); err != nil {
			b.Fatal(err)
		}
	}
	return hub, app
}

// BenchmarkMemory reads the resident memory of `fsd serve` once it has filed
// every task, swept ten more times and gone quiet. It needs Linux's /proc.
func BenchmarkMemory(b *testing.B) {
	for _, size := range []struct{ repos, tasks int }{{1, 10}, {100, 100}} {
		b.Run(fmt.Sprintf("%d-repos-%d-tasks", size.repos, size.repos*size.tasks), func(b *testing.B) {
			fsd := installed(b)
			hub, app := withApp(b, fsd)
			var repos []*standin.Repo
			for i := range size.repos {
				repo, err := hub.CreateRepo(fmt.Sprint("acme/r", i), standin.Files{".github/fsd.yml": "", "PLAN.md": planOf(size.tasks)})
				if err != nil {
					b.Fatal(err)
				}
				repos = append(repos, repo)
			}
			app.Install("acme")
			serve := fsd("serve", "--agent-cmd", "true")
			if err := serve.Start(); err != nil {
				b.Fatal(err)
			}
			b.Cleanup(func() { _, _ = serve.Process.Kill(), serve.Wait() })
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
