package desk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/interview"
	"fsd/loop/plan"
)

// Init writes the brief and the repository's settings, where there are none,
// and offers a repository and a first commit, where there are none. Wish, which
// may be empty, is what the brief should say. With yes, nothing is asked.
func (f Files) Init(ctx context.Context, p Person, wish string, yes bool) error {
	if err := os.MkdirAll(f.Root, 0o777); err != nil {
		return err
	}
	m, err := f.Material()
	if err != nil {
		return err
	}
	brief := f.Path(interview.BriefFile)
	if wish == "" && m.Brief == "" && !yes {
		wish, err = p.Ask(ctx, "What do you want to build? (Enter, to write it in "+brief+" later)")
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	switch wish = strings.TrimSpace(loop.Plain(wish)); {
	case m.Brief != "" && wish != "":
		return fmt.Errorf("%s has a brief already; edit it there", brief)
	case wish == "" && f.Find(interview.BriefFile) != "":
		p.Say("%s is there already.", brief)
	default:
		if err := f.WriteAt(brief, interview.Brief(wish)); err != nil {
			return err
		}
		p.Say("Wrote %s.", brief)
	}
	if err := f.writeSettings(p, m); err != nil {
		return err
	}
	if err := f.firstCommit(ctx, p, yes, brief, config.RepoFile); err != nil {
		return err
	}
	switch {
	case m.Plan != "":
		p.Say("Next: `fsd dev`.")
	case m.Brief+wish == "":
		p.Say("Say in %s what you want built. Next: `fsd interview`.", brief)
	default:
		p.Say("Next: `fsd interview`, or straight to `fsd create-plan`.")
	}
	return nil
}

func (f Files) writeSettings(p Person, m interview.Material) error {
	if _, err := os.Lstat(filepath.Join(f.Root, config.RepoFile)); err == nil {
		p.Say("%s is there already.", config.RepoFile)
		return nil
	}
	var test, plans []string
	if f.Dirs[0] == "docs" {
		test = f.usualTest(m)
	} else { // one of several projects, and `test` would be the gate of them all
		plans = []string{f.Path(interview.PlanFile)}
	}
	if err := f.WriteAt(config.RepoFile, interview.Settings(test, plans)); err != nil {
		return err
	}
	if len(test) == 0 {
		p.Say("Wrote %s, with no test command yet.", config.RepoFile)
	} else {
		p.Say("Wrote %s, which tests with %s.", config.RepoFile, loop.List(test, len(test)))
	}
	return nil
}

// usualTest returns the gate that the loop would find by itself, so that writing it down changes nothing.
func (f Files) usualTest(m interview.Material) []string {
	for _, dir := range append([]string{m.Dir}, f.Dirs...) {
		script := path.Join(dir, "unit-test")
		if info, err := os.Stat(filepath.Join(f.Root, script)); err == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
			return []string{"./" + script}
		}
	}
	if p, err := plan.Parse([]byte(m.Plan)); err == nil && len(p.TestCommands) > 0 {
		return p.TestCommands
	}
	return loop.Detect(func(file string) []byte {
		data, _ := os.ReadFile(filepath.Join(f.Root, file)) // nil if there is none
		return data
	}).Test
}
