package loop

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"fsd/loop/sandbox"
)

// maxScanned is the largest diff, in bytes, that one round may add. All of it is scanned for secrets.
const maxScanned = 32 << 20

// commit takes the developer's work out of its clone as a tree, and makes the
// commit itself: what the agent did to history, hooks or the plan is dropped.
func (j *job) commit(ctx context.Context, w *workspace, start string, conflicts []string, report *Report) (Result, error) {
	mirror, work := j.p.Mirror, j.In.Work
	tree, err := j.collect(ctx, w, start)
	if err != nil {
		return Result{}, fmt.Errorf("cannot take the work out of the sandbox: %w", err)
	}
	out, parents, before := Result{Footing: j.In.Footing}, []string{cmp.Or(j.In.Head, j.In.Footing)}, ""
	planFrom := parents[0]
	if work.Join != nil {
		parents = work.Join.Merge.parents()
		out.Footing, out.Seen, planFrom = cmp.Or(work.Join.Footing, out.Footing), work.Join.Seen, work.Join.Merge.Theirs
		merged, err := work.Join.Merge.run(ctx, mirror)
		if err != nil {
			return Result{}, err
		}
		before = merged.Tree
	} else if before, err = mirror.Tree(ctx, parents[0]); err != nil {
		return Result{}, err
	}
	if tree, err = mirror.Restore(ctx, tree, planFrom, j.p.Plans...); err != nil {
		return Result{}, err
	}
	// A secret may be in an earlier commit alone, so its redoing counts even if no file changes.
	if work.Join == nil && tree == before && (work.Onto == nil || j.In.Purpose != Redo) {
		return Result{Report: report}, nil
	}
	if work.Onto != nil {
		parents = work.Onto
	}

	message := j.p.SignOff(ctx, commitMessage(report, j.In))
	commit, err := mirror.CommitTree(ctx, tree, message, j.p.Author, time.Now(), parents...)
	if err != nil {
		return Result{}, err
	}
	if report.Rejected, err = j.objection(ctx, before, commit, conflicts); err != nil {
		return Result{}, err
	}
	if report.Rejected == "" && work.Join == nil { // in a merge, the base's side may rightly win
		if report.Rejected, err = j.undoes(ctx, commit); err != nil {
			return Result{}, err
		}
	}
	if j.bundle, err = mirror.Bundle(ctx, commit, parents...); err != nil {
		return Result{}, err
	}
	if report.Rejected != "" {
		report.Scrap = commit
		j.say("notice", "not committed", report.Rejected)
		return Result{Report: report}, nil
	}
	diff, cut, err := mirror.Diff(ctx, out.Footing, commit, maxShown)
	j.show(ctx, Changes{Diff: diff, Cut: cut})
	out.Head, out.Report = commit, report
	return out, err
}

// collect reads the clone from a sandbox of its own, where nothing that the
// agent started is still running and nothing is hidden.
func (j *job) collect(ctx context.Context, w *workspace, start string) (tree string, err error) {
	box, leave, err := j.enter(ctx, sandbox.Spec{Dir: w.spec.Dir, Home: w.home(), ReadOnly: w.spec.ReadOnly, Image: w.spec.Image})
	if err != nil {
		return "", err
	}
	defer leave()
	return j.p.Mirror.Collect(ctx, script(box), start)
}

var conflictMarker = regexp.MustCompile(`(?m)^(<{7}|>{7}) [0-9a-f]{40}\b`)

// objection says why a commit must not join the branch, whose history is pushed whole.
func (j *job) objection(ctx context.Context, before, commit string, conflicts []string) (string, error) {
	for _, path := range conflicts {
		if text, err := j.p.Mirror.Read(ctx, commit, path); err == nil && conflictMarker.Match(text) {
			return "conflict markers are left in " + Code(path), nil
		}
	}
	diff, cut, err := j.p.Mirror.Diff(ctx, before, commit, maxScanned)
	if err != nil {
		return "", err
	}
	if cut {
		return fmt.Sprintf("the change is larger than %d MB", maxScanned>>20), nil
	}
	known := j.r.secrets()
	for _, file := range splitDiff(diff) {
		if kind := j.r.leak(file.path, file.path+"\n"+strings.Join(file.added, "\n")); kind != "" {
			return fmt.Sprintf("%s holds what looks like a secret (%s)", Code(j.r.Scrub(file.path)), kind), nil
		}
		if !file.binary {
			continue
		}
		blob, _ := j.p.Mirror.Read(ctx, commit, file.path) // a deleted file has none
		for _, secret := range known {
			if bytes.Contains(blob, []byte(secret)) {
				return Code(file.path) + " holds one of this machine's secrets", nil
			}
		}
	}
	return "", nil
}

func commitMessage(report *Report, in Input) string {
	if in.Work.Onto != nil { // it holds more than this round
		return Message(cmp.Or(report.Title, in.Title))
	}
	usual := map[Purpose]string{
		Correct: "Act on review comments",
		Fix:     "Fix what the tests and the review found",
		Resolve: "Merge, and resolve the conflicts",
		Repair:  "Fix a failed check",
	}
	if in.Head == "" {
		usual = nil
	}
	return Message(cmp.Or(report.Commit, usual[in.Purpose], report.Title, in.Title))
}

// A houseStyle is how a repository writes its history.
type houseStyle struct {
	Subjects []string // of recent commits
	Template string   // for pull requests
}

func readHouseStyle(ctx context.Context, p Project) houseStyle {
	var style houseStyle
	commits, _ := p.Mirror.Log(ctx, p.Trunk, 12) // without a history, there is no style to follow
	for _, m := range commits {
		subject, _, _ := strings.Cut(m.Message, "\n")
		style.Subjects = append(style.Subjects, Clip(subject, 100))
	}
	style.Template = Clip(readDoc(ctx, p, "pull_request_template.md", ".github", "docs", "."), 3000)
	return style
}

var asksSignOff = regexp.MustCompile(`(?i)signed-off-by|developer certificate of origin|git commit (-s|--signoff)\b`)

// SignOff adds a Signed-off-by line to message if the repository asks for one.
func (p Project) SignOff(ctx context.Context, message string) string {
	wanted := readDoc(ctx, p, "dco.yml", ".github") != "" ||
		asksSignOff.MatchString(readDoc(ctx, p, "CONTRIBUTING.md", ".", ".github", "docs"))
	if !wanted {
		commits, _ := p.Mirror.Log(ctx, p.Trunk, 12)
		signed := 0
		for _, m := range commits {
			if strings.Contains(m.Message, "\nSigned-off-by: ") {
				signed++
			}
		}
		wanted = signed*2 > len(commits)
	}
	if !wanted {
		return message
	}
	return fmt.Sprintf("%s\n\nSigned-off-by: %s <%s>", message, p.Author.Name, p.Author.Email)
}
