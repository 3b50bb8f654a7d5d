package desk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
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

// firstCommit commits only the given files: the folder may hold anything.
func (f Files) firstCommit(ctx context.Context, p Person, yes bool, files ...string) error {
	question := "Make the first commit, of these two files?"
	if _, err := os.Lstat(filepath.Join(f.Root, ".git")); err != nil {
		question = "Run `git init` here, and commit these two files?"
	} else if _, err := f.git(ctx, "rev-parse", "--verify", "HEAD"); err == nil {
		return nil
	}
	if !yes {
		if agreed, err := p.Confirm(ctx, question, true); err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if !agreed {
			p.Say("`fsd dev` will need a git repository with a commit; `fsd init --yes` makes one.")
			return nil
		}
	}
	if _, err := f.git(ctx, "init", "-q"); err != nil {
		return err
	}
	commit := append([]string{"commit", "-q", "-m", "Start the project", "--"}, files...)
	if _, err := f.git(ctx, "var", "GIT_COMMITTER_IDENT"); err != nil {
		commit = append([]string{"-c", "user.name=fsd", "-c", "user.email=fsd@localhost"}, commit...)
	}
	for _, args := range [][]string{append([]string{"add", "--"}, files...), commit} {
		if _, err := f.git(ctx, args...); err != nil {
			return err
		}
	}
	p.Say("Made the first commit.")
	rest, err := f.git(ctx, "status", "--porcelain")
	if rest != "" {
		p.Say("The other files here are not committed. Agents work on commits, so commit what they should see.")
	}
	return err
}

func (f Files) git(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "git", append([]string{"-C", f.Root, "--literal-pathspecs"}, args...)...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("git failed (%w): %s", err, loop.Line(string(out), 500))
	}
	return string(out), nil
}
