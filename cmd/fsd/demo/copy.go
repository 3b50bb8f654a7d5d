package demo

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fsd/bot/github/standin"
	"fsd/config"
	"fsd/loop"
)

var notInName = regexp.MustCompile(`[^\w-]+`)

// hostCopy makes a copy of dir the stage's repository, and returns what its
// owner should know of that copy. It changes nothing in dir.
func (s *stage) hostCopy(dir string) (notes []string, err error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("there is no folder %s", dir)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	source := dir
	// The prefix is empty at the root of a repository, bare or not.
	if out, err := s.git(dir, "", "rev-parse", "--show-prefix", "--verify", "HEAD"); err != nil || strings.Contains(out, "/") {
		if source, err = s.commitFolder(dir); err != nil {
			return nil, err
		}
		notes = append(notes, "The folder has no history of its own, so the copy is one commit of its files, less .env files and those that git ignores.")
	}
	name := strings.Trim(notInName.ReplaceAllString(filepath.Base(dir), "-"), "-")
	repo, err := s.hub.ImportRepo(owner+"/"+cmp.Or(name, "project"), source)
	if err != nil {
		return nil, err
	}
	if s.host(repo); source == dir {
		notes = s.addUncommitted(dir)
	}
	if _, err := s.git(repo.Dir(), "", "cat-file", "-e", "HEAD:"+config.RepoFile); err != nil {
		notes = append(notes, "There is no "+config.RepoFile+", so only the `fsd` label starts work. With that file, even empty, the plan becomes issues.")
	}
	return notes, nil
}

// addUncommitted commits to the copy the plans and settings that someone has
// written just to try fsd. Other uncommitted files stay out, as they would stay
// off GitHub: they may be half done, or secret.
func (s *stage) addUncommitted(dir string) (notes []string) {
	status, _ := s.git(dir, "", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all") // a bare repository has none
	files := standin.Files{}
	var taken, left []string
	for entry := range strings.FieldsFuncSeq(status, isNUL) {
		name := entry[len("?? "):]
		if name == config.RepoFile || strings.EqualFold(path.Base(name), "PLAN.md") {
			if text, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
				files[name], taken = string(text), append(taken, name)
				continue
			}
		}
		left = append(left, name)
	}
	if len(taken) > 0 {
		s.maintainer.Commit(s.defaultBranch(), "Add the plan and settings as they stand", files)
		notes = append(notes, "The copy has these as they stand, though they are not committed: "+loop.List(taken, 5)+".")
	}
	if len(left) > 0 {
		notes = append(notes, "Uncommitted changes are left out of the copy: "+loop.List(left, 5)+".")
	}
	return notes
}

func (s *stage) defaultBranch() string { return s.repo.Branches()[0] } // it was imported with no other

// commitFolder returns a new repository, whose one commit holds dir's files.
func (s *stage) commitFolder(dir string) (string, error) {
	repo := filepath.Join(s.dir, "folder.git")
	if _, err := s.git(s.dir, "", "init", "--quiet", "--bare", "--template=", "--object-format=sha1", "--initial-branch=main", repo); err != nil {
		return "", err
	}
	git := func(stdin string, args ...string) (string, error) {
		return s.git(dir, stdin, slices.Concat([]string{
			"--git-dir", repo, "--work-tree", dir, "-c", "user.name=maintainer", "-c", "user.email=maintainer@example.com",
			"-c", "core.hooksPath=" + os.DevNull, "-c", "commit.gpgSign=false", "-c", "gc.auto=0",
		}, args)...)
	}
	list := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard", "--exclude=.env", "--exclude=.env.*", "--exclude=" + filepath.Base(s.dir)}
	files, err := s.git(dir, "", list...) // a repository around dir knows best what to ignore
	if files == "" {
		files, err = git("", list...)
	}
	if err == nil {
		_, err = git(files, "update-index", "--add", "--remove", "-z", "--stdin")
	}
	if err == nil {
		_, err = git("", "commit", "--quiet", "--allow-empty", "--message", "Start the project")
	}
	return repo, err
}

func isNUL(r rune) bool { return r == 0 }

// git runs git in dir with the user's own settings, which say what they ignore.
func (s *stage) git(dir, stdin string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(s.ctx, "git", args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(stdin), &stderr
	// A hook that starts the demo has variables that name another repository.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") && !strings.HasPrefix(v, "GIT_CONFIG") })
	cmd.Env = append(cmd.Env, "GIT_OPTIONAL_LOCKS=0")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("cannot copy %s: %w: %s", dir, cmp.Or(s.ctx.Err(), err), bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}
