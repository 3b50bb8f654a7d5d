package console

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/agent/scripted"
	"fsd/loop/local"
	"fsd/loop/sandbox/sandboxtest"
	"fsd/loop/store"
	"fsd/loop/tooltest"
)

// TestMain keeps the tests away from the keys, logins and settings of whoever runs them.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		for _, vendor := range []string{"ANTHROPIC_", "CLAUDE", "OPENAI_", "CODEX_", "GEMINI_", "GOOGLE_", "XDG_"} {
			if strings.HasPrefix(name, vendor) {
				os.Unsetenv(name)
			}
		}
	}
	home, err := os.MkdirTemp("", "fsd-home")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	os.Setenv("HOME", home)
	defer func() { closeBrowser() }()
	m.Run()
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// A site is a console on a machine of its own.
type site struct {
	testing.TB
	*Server
	base    string
	file    string // of the machine's settings
	model   *scripted.Model
	folders *Folders
	shelves []*local.Folder
}

const ownersComment = "# The owner's own words."

func loadMachine() (config.Machine, error) { return config.Load(config.Flags{}) }

// newSite starts a console with no projects, whose one engine plays script.
func newSite(tb testing.TB, engine string, script scripted.Script) *site {
	tb.Helper()
	tooltest.Program(tb, "bwrap")
	home := sandboxtest.Dir(tb)
	tb.Setenv("FSD_HOME", home)
	s := &site{TB: tb, file: filepath.Join(home, "config.yml"), model: scripted.Start(tb, script)}
	must(tb, os.WriteFile(s.file, []byte(ownersComment+"\nsandbox:\n  registries: false\n"), 0o600))
	must(tb, config.Set(s.file, "engines."+engine, s.model.Engine(tb, engine)))

	s.folders = NewFolders(tb.Context(), loadMachine, nil)
	tb.Cleanup(func() {
		must(tb, s.folders.Close())
		for _, f := range s.shelves {
			must(tb, f.Close())
		}
	})
	var err error
	s.Server, err = Start(context.Background(), Options{
		Machine:   loadMachine,
		AddFolder: func(ctx context.Context, dir string) (Driver, error) { return s.folders.Open(ctx, dir, nil) },
		Metrics:   http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "fsd_up 1") }),
	})
	must(tb, err)
	tb.Cleanup(func() { must(tb, s.Close()) })
	s.base = "http://" + s.host
	return s
}

// repository returns a new git repository with these files committed.
func repository(tb testing.TB, files map[string]string) string {
	tb.Helper()
	dir := filepath.Join(tb.TempDir(), "greeter")
	for name, text := range files {
		must(tb, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(tb, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	git := exec.Command("sh", "-ec", "git init -q -b main; git config user.name Tester; git config user.email t@example.com; git add -A; git commit -qm Start")
	git.Dir = dir
	if out, err := git.CombinedOutput(); err != nil {
		tb.Fatalf("%v: %s", err, out)
	}
	return dir
}

// A shelf is a driver that acts on nothing, so that a test can fill its store and read its messages.
type shelf struct {
	Driver
	tb testing.TB
}

// shelf adds a driver with no projects. Its runner, mirror and sandbox are real.
func (s *site) shelf() shelf {
	s.Helper()
	m, err := loadMachine()
	must(s, err)
	f, err := local.Open(s.Context(), local.Options{Machine: m, Root: repository(s, map[string]string{
		"skills/errors/SKILL.md":  "---\nname: Error messages\ndescription: Name the cause and the fix, in lower case.\n---\nName the cause and the fix.",
		"skills/commits/SKILL.md": "---\nname: Commit style\ndescription: Short, imperative subjects.\n---\nKeep subjects short.",
	})})
	must(s, err)
	s.shelves = append(s.shelves, f)
	must(s, f.Store().DeleteProject(s.Context(), f.ID()))
	d := shelf{Watch(f), s}
	s.change(func() { s.drivers = append(s.drivers, d) })
	return d
}

func (d shelf) Project(ctx context.Context, id string) (loop.Project, error) {
	p, err := d.Driver.Project(ctx, id)
	p.ID = id
	return p, err
}

func (d shelf) project(p store.Project) {
	d.tb.Helper()
	settings, err := d.Runner().Machine().ForRepo(p.Name, []byte("test: [go vet ./..., go test ./...]"))
	must(d.tb, err)
	p.Settings = marshal(d.tb, settings)
	must(d.tb, d.Store().PutProject(d.tb.Context(), p))
}

func (d shelf) cards(cards ...store.Card) {
	d.tb.Helper()
	must(d.tb, d.Store().PutCards(d.tb.Context(), cards...))
}

// step adds a step and its transcript, and returns its id.
func (d shelf) step(s store.Step, in loop.Input, out loop.Result, events ...store.Event) int64 {
	d.tb.Helper()
	s.Input, s.Result, s.Key = marshal(d.tb, in), marshal(d.tb, out), fmt.Sprint(s.Kind, s.Started)
	s, _, err := d.Store().AddStep(d.tb.Context(), s, nil)
	must(d.tb, err)
	d.Store().Append(s.ID, events...)
	must(d.tb, d.Store().Flush(d.tb.Context()))
	return s.ID
}

// oneTask fills the shelf with the task /p/1/t/1, whose developer is at work, and returns that step.
func (d shelf) oneTask(events ...store.Event) int64 {
	d.project(store.Project{ID: "1", Name: "acme/ledger", URL: "https://github.example/acme/ledger"})
	d.cards(store.Card{Project: "1", Task: "1", Title: "Add a greeting", Stage: loop.StageDeveloping})
	return d.step(store.Step{Project: "1", Task: "1", Kind: loop.KindDevelop, State: store.Running, Started: minutesAgo(1)}, loop.Input{}, loop.Result{}, events...)
}

func marshal(tb testing.TB, v any) []byte {
	tb.Helper()
	data, err := json.Marshal(v)
	must(tb, err)
	return data
}

// request returns a request that holds the token. With a form, it is a POST.
func (s *site) request(path string, form url.Values) *http.Request {
	s.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	r, err := http.NewRequestWithContext(s.Context(), method, s.base+path, strings.NewReader(form.Encode()))
	must(s, err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.Header.Set("Authorization", "Bearer "+s.opts.Token)
	return r
}

// A reply is a response that has been read.
type reply struct {
	status int
	header http.Header
	body   string
}

// do sends a request, and follows no redirect.
func (s *site) do(r *http.Request) reply {
	s.Helper()
	response, err := http.DefaultTransport.RoundTrip(r)
	must(s, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(s, err)
	return reply{response.StatusCode, response.Header, string(body)}
}
