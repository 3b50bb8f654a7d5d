package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"fsd/loop/interview"
	"fsd/loop/interview/desk"
)

// project returns the repository's root, and the folders in it where the plan
// and its companions are looked for, slash-separated and in order. Outside a
// repository, the working folder stands in for the root.
func (a *app) project() (root string, dirs []string, err error) {
	dir, err := filepath.Abs(a.workingDir)
	if err != nil {
		return "", nil, err
	}
	root, rel := rootOf(dir)
	if a.workingDir == "" || rel == "." {
		return root, []string{"docs", "."}, nil
	}
	return root, []string{rel, path.Join(rel, "docs")}, nil
}

// rootOf returns the repository that holds an absolute folder, or else the
// folder itself, and the slash-separated way from there to the folder.
func rootOf(dir string) (root, rel string) {
	for root, rel = dir, "."; ; root, rel = filepath.Dir(root), path.Join(filepath.Base(root), rel) {
		if _, err := os.Lstat(filepath.Join(root, ".git")); err == nil {
			return root, rel
		}
		if root == filepath.Dir(root) {
			return dir, "."
		}
	}
}

// repository is [app.project] for a folder that must exist, in a git repository.
func (a *app) repository() (root string, dirs []string, err error) {
	dir, err := filepath.Abs(a.workingDir)
	if err != nil {
		return "", nil, err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", nil, fmt.Errorf("there is no folder %s", dir)
	}
	if root, dirs, err = a.project(); err != nil {
		return "", nil, err
	}
	if _, err := os.Lstat(filepath.Join(root, ".git")); errors.Is(err, os.ErrNotExist) {
		return "", nil, fmt.Errorf("%s is not in a git repository; `fsd init` starts one", dir)
	}
	return root, dirs, nil
}

// documents returns the project's brief, answers, requirements and plan.
func (a *app) documents() (desk.Files, error) {
	root, dirs, err := a.project()
	return desk.Files{Root: root, Dirs: dirs}, err
}

// findPlan returns the repository's root, and the plan's slash-separated path in it.
func (a *app) findPlan() (root, file string, err error) {
	files, err := a.documents()
	if err != nil {
		return "", "", err
	}
	if file = files.Find(interview.PlanFile); file == "" {
		return "", "", fmt.Errorf("there is no PLAN.md in %s; `fsd create-plan` writes one", cmp.Or(a.workingDir, "docs or the root"))
	}
	return files.Root, file, nil
}
