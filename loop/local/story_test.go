package local

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/sandbox/sandboxtest"
	"fsd/loop/store"
	"fsd/loop/store/storetest"
	"fsd/loop/tooltest"
)

// childEnv holds the options of a test binary that is to be a run, so that a test can kill it.
const childEnv = "LOCAL_TEST_RUN"

// TestMain keeps the tests away from the identity, keys and logins of whoever runs them.
func TestMain(m *testing.M) {
	if options := os.Getenv(childEnv); options != "" {
		fmt.Println(child(options))
		return
	}
	home, err := os.MkdirTemp("", "fsd-home")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	path := os.Getenv("PATH")
	strict := os.Getenv("FSD_TEST_STRICT")
	os.Clearenv()
	for name, value := range map[string]string{"HOME": home, "PATH": path, "FSD_TEST_STRICT": strict, "GIT_CONFIG_NOSYSTEM": "1"} {
		if value != "" {
			os.Setenv(name, value)
		}
	}
	storetest.MakeItNoon()
	m.Run()
}

func child(options string) error {
	var o Options
	if err := json.Unmarshal([]byte(options), &o); err != nil {
		return err
	}
	f, err := Open(context.Background(), o)
	if err != nil {
		return err
	}
	return f.Run(context.Background(), RunOptions{})
}

// A story is a user's repository, and a shell script that plays every agent.
type story struct {
	testing.TB
	Options
	cues string // a folder that agents can see

	mu     sync.Mutex
	news   strings.Builder
	folder *Folder
}

// roles is what each agent does. A script may call `await CUE`, which returns once the test gives that cue.
type roles struct{ planner, developer, reviewer, tester string }

const (
	writes   = `echo done >"$FSD_TASK.txt"`
	noBadTxt = "#!/bin/sh\n! grep -s bad *.txt\n"
)

func result(json string) string { return "echo '" + json + `' >"$FSD_RESULT"` }

// newStory commits a plan with the named tasks, and a gate that fails if a text file says "bad".
func newStory(tb testing.TB, tasks ...string) *story {
	if t, ok := tb.(*testing.T); ok {
		t.Parallel()
	}
	s := bareStory(tb)
	s.write("PLAN.md", boxes(tasks...))
	s.write("unit-test", noBadTxt)
	s.commit()
	return s
}

func bareStory(tb testing.TB) *story {
	tooltest.Program(tb, "bwrap")
	s := &story{TB: tb, cues: tb.TempDir(), Options: Options{Machine: config.Default(), Root: tb.TempDir(), Dirs: []string{"docs", "."}}}
	s.Machine.StateDir = sandboxtest.Dir(tb)
	s.Machine.Sandbox.Registries, s.Machine.Sandbox.Paths = false, []string{s.cues}
	s.git("init", "-q", "-b", "main")
	s.cast(roles{})
	return s
}

func boxes(tasks ...string) (plan string) {
	for _, task := range tasks {
		plan += "- [ ] " + task + "\n"
	}
	return plan
}

func (s *story) cast(r roles) {
	script := fmt.Sprintf("await() { echo \"awaiting $1\"; until [ -e %q/\"$1\" ]; do sleep 0.05; done; }\nprompt=$(cat)\ncase $FSD_ROLE in\nplanner) %s;;\ndeveloper) %s;;\nreviewer) %s;;\ntester) %s;;\nesac",
		s.cues, cmp.Or(r.planner, result(`{"after":{}}`)), cmp.Or(r.developer, writes), cmp.Or(r.reviewer, result(`{"verdict":"approve"}`)), cmp.Or(r.tester, result(`{"verdict":"pass"}`)))
	s.Machine.Engine, s.Machine.Engines = "command", map[string]config.Engine{"command": {Kind: "command", Command: script}}
	if s.folder != nil {
		s.must(s.folder.Runner().Configure(s.Machine))
	}
}

func (s *story) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%v\n%s", err, s.said())
	}
}

func (s *story) git(args ...string) string {
	s.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Ada", "-c", "user.email=ada@example.com", "-c", "core.hooksPath=/dev/null", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir = s.Root
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("git %s: %v\n%s", args, err, out)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func (s *story) commit() { s.git("add", "-A"); s.git("commit", "-qm", "Ada's commit") }

// write writes a file, which is executable if it is a script.
func (s *story) write(name, text string) {
	s.Helper()
	name = filepath.Join(s.Root, name)
	s.must(replaceFile(name, []byte(text)))
	if strings.HasPrefix(text, "#!") {
		s.must(os.Chmod(name, 0o755))
	}
}

func (s *story) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.Root, name))
	return string(data)
}

func (s *story) open() *Folder {
	s.Helper()
	if s.folder == nil {
		f, err := Open(s.Context(), s.Options)
		s.must(err)
		s.folder = f
		s.Cleanup(func() { s.must(f.Close()) })
	}
	return s.folder
}

func (s *story) said() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.news.String()
}

// start begins a run. The function waits for its result.
func (s *story) start(o RunOptions) (wait func() error) {
	f, done := s.open(), make(chan error, 1)
	o.Say = func(text string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.news.WriteString(text + "\n")
	}
	go func() { done <- f.Run(s.Context(), o) }()
	wait = sync.OnceValue(func() error { return <-done })
	s.Cleanup(func() { _ = wait() })
	return wait
}

func (s *story) succeeds() { s.Helper(); s.must(s.start(RunOptions{})()) }

// fails runs the plan, which must end with an error that says why.
func (s *story) fails(why string) {
	s.Helper()
	if err := s.start(RunOptions{})(); err == nil || !strings.Contains(err.Error(), why) {
		s.Fatalf("the run ended with %v, want %q\n%s", err, why, s.said())
	}
}

// until returns once something is so, looking again whenever the store changes.
func (s *story) until(what string, so func() bool) {
	s.Helper()
	giveUp := time.After(2 * time.Minute)
	for {
		changed := s.open().Store().Changed()
		if so() {
			return
		}
		select {
		case <-changed:
		case <-time.After(lookEvery):
		case <-giveUp:
			s.Fatalf("never saw %s\n%s", what, s.said())
		}
	}
}

// logged returns once the newest log has a line that is text.
func (s *story) logged(text string) {
	s.Helper()
	s.until(text, func() bool {
		logs := s.open().Place().Logs()
		if len(logs) == 0 {
			return false
		}
		log, _ := os.ReadFile(logs[len(logs)-1])
		return strings.Contains(string(log), " "+text+"\n")
	})
}

func (s *story) cue(name string) { s.must(os.WriteFile(filepath.Join(s.cues, name), nil, 0o644)) }

func (s *story) card(title string) store.Card {
	cards, err := s.open().Store().Cards(s.Context(), s.folder.ID())
	s.must(err)
	for _, c := range cards {
		if c.Title == title {
			return c
		}
	}
	return store.Card{}
}

func (s *story) project() store.Project {
	p, err := s.open().Store().Project(s.Context(), s.folder.ID())
	s.must(err)
	return p
}

func (s *story) send(m store.Message) {
	m.Project = s.open().ID()
	_, err := s.folder.Store().Send(s.Context(), m)
	s.must(err)
	s.must(s.folder.Store().Poke(s.Context(), loop.LookAt(m.Project)))
}

func (s *story) steps(kind string) int {
	place := s.open().Place()
	return storetest.CountSteps(s.TB, place.Database, place.ID, kind)
}

// landed returns the subjects of fsd's commits, oldest first.
func (s *story) landed() string {
	return strings.ReplaceAll(s.git("log", "--reverse", "--format=%s", "--author=fsd"), "\n", ", ")
}

func (s *story) status() string { return s.git("status", "--porcelain") }

func (s *story) equal(what string, got, want any) {
	s.Helper()
	if got != want {
		s.Errorf("%s: got %#v, want %#v\n%s", what, got, want, s.said())
	}
}

func (s *story) contains(text, want string) {
	s.Helper()
	if !strings.Contains(text, want) {
		s.Errorf("no %q in:\n%s", want, text)
	}
}
