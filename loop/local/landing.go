package local

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"
)

// emptyTree is the tree with no files, which every repository has.
const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// A landing is one commit's way onto the user's branch. Its objects are already in their repository.
type landing struct {
	Ref      string
	From, To string // From is "" on a branch with no commit
	Files    string // what git checks out: To, less the tick if the plan has uncommitted edits
	Title    string
	Plan     string
	Edit     planEdit
}

const landingFile = "landing.json"

// unfinished reports whether a landing has been begun and not ended.
func (l *landingLock) unfinished() bool {
	_, err := os.Stat(l.path(landingFile))
	return err == nil
}

// perform lands a commit. The lock must be held. The order is git's own: first
// the files, which git refuses to touch at all if any has uncommitted changes, then the branch.
func (l *landingLock) perform(ctx context.Context, w workTree, c landing) error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if err := replaceFile(l.path(landingFile), data); err != nil {
		return err
	}
	w.lock = l.file
	if err := w.checkOut(ctx, c.From, c.Files); isLocked(err) {
		return errors.Join(err, os.Remove(l.path(landingFile)))
	} else if err != nil {
		return err // a full disk may have left it half done, so recovery has the last word
	}
	if err := w.move(ctx, c); err != nil {
		return err
	}
	return l.conclude(ctx, w, c)
}

// conclude ticks the versions of the plan that the commit did not, and forgets the landing.
func (l *landingLock) conclude(ctx context.Context, w workTree, c landing) error {
	if c.Files != c.To {
		if err := w.editStaged(ctx, c.Plan, c.Edit); err != nil {
			return err
		}
	}
	if err := w.edit(c.Plan, planEdit{Tick: c.Edit.Tick}.apply); err != nil {
		return err
	}
	return os.Remove(l.path(landingFile))
}

// recover finishes a landing that was cut short at any point. If the user has
// since moved the branch or edited its files, their work wins and it is given up.
func (l *landingLock) recover(ctx context.Context, w workTree) error {
	var c landing
	data, err := os.ReadFile(l.path(landingFile))
	if err != nil {
		return err
	}
	if json.Unmarshal(data, &c) != nil {
		return os.Remove(l.path(landingFile))
	}
	w.lock = l.file
	l.removeStaleLocks(c)
	w.removeDrafts(path.Dir(c.Plan))
	now, err := w.tip(ctx)
	if err != nil {
		return err
	}
	if now == (tip{c.Ref, c.From}) {
		if err := w.adopt(ctx, c); err != nil {
			return err
		}
		if err = w.checkOut(ctx, c.From, c.Files); isLocked(err) {
			return err
		} else if err != nil {
			return errors.Join(err, os.Remove(l.path(landingFile)))
		}
		if err := w.move(ctx, c); err != nil {
			return err
		}
	} else if _, err := w.git(ctx, "merge-base", "--is-ancestor", c.To, "HEAD"); err != nil {
		return os.Remove(l.path(landingFile))
	}
	return l.conclude(ctx, w, c)
}

// removeStaleLocks removes the lock files of a git that died with the machine:
// those made just as the landing began, and that have outlasted any quick command.
func (l *landingLock) removeStaleLocks(c landing) {
	begun, err := os.Stat(l.path(landingFile))
	if err != nil || begun.ModTime().After(l.made) {
		return // this process began it, and has seen its git commands end
	}
	for _, name := range []string{"index", "HEAD", c.Ref, "reftable/tables.list"} {
		lock := filepath.Join(l.gitDir, name+".lock")
		info, err := os.Stat(lock)
		if err != nil {
			continue
		}
		if after := info.ModTime().Sub(begun.ModTime()); after >= 0 && after < 5*time.Second {
			time.Sleep(time.Until(info.ModTime().Add(time.Second)))
			if now, err := os.Stat(lock); err == nil && os.SameFile(info, now) {
				os.Remove(lock)
			}
		}
	}
}

// userIsBusy fails while the user is in the middle of something that a new commit would upset.
func (l *landingLock) userIsBusy() error {
	for file, what := range map[string]string{
		"MERGE_HEAD": "merge", "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert",
		"rebase-merge": "rebase", "rebase-apply": "rebase", "BISECT_LOG": "bisection",
	} {
		if _, err := os.Stat(filepath.Join(l.gitDir, file)); err == nil {
			return fmt.Errorf("a git %s is under way in the work tree; finish or abort it, then run `fsd dev`", what)
		}
	}
	return nil
}

func isLocked(err error) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && strings.Contains(failure.said, ".lock': File exists")
}

func (w workTree) unpack(ctx context.Context, bundle []byte) error {
	_, pack, _ := bytes.Cut(bundle, []byte("\n\n"))
	cmd := w.command(ctx, "unpack-objects", "-q")
	cmd.Stdin = bytes.NewReader(pack)
	_, err := output(cmd)
	return err
}

// checkOut takes the index and the files from one commit to another, keeping all that is uncommitted.
func (w workTree) checkOut(ctx context.Context, from, to string) error {
	args := []string{"read-tree", "-m", "-u", "--no-recurse-submodules", cmp.Or(from, emptyTree), to}
	_, err := w.git(ctx, args...)
	if err != nil && !isLocked(err) {
		// A file that was only touched looks changed until the index is refreshed, which fails if any really is.
		_, _ = w.git(ctx, "update-index", "-q", "--refresh")
		_, err = w.git(ctx, args...)
	}
	return err
}

// move moves the branch, if it is still where the landing began.
func (w workTree) move(ctx context.Context, c landing) error {
	_, err := w.git(ctx, "update-ref", "-m", "fsd: "+c.Title, c.Ref, c.To, c.From)
	return err
}

// adopt readies a checkout that was cut short to be run again: it stages the
// files that were written whole, and removes any that was written in part.
func (w workTree) adopt(ctx context.Context, c landing) error {
	names, err := w.git(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", cmp.Or(c.From, emptyTree), c.Files)
	if err != nil {
		return err
	}
	for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == 0 }) {
		data, err := os.ReadFile(w.abs(name))
		if target, notLink := os.Readlink(w.abs(name)); notLink == nil {
			data, err = []byte(target), nil
		}
		want, absent := w.git(ctx, "cat-file", "--filters", c.Files+":"+name)
		if err != nil || absent != nil || w.direct(path.Dir(name)) != nil || !strings.HasPrefix(want, string(data)) {
			continue
		}
		if len(data) == len(want) {
			_, err = w.git(ctx, "update-index", "--add", "--replace", "--", name)
		} else if old, _ := w.git(ctx, "cat-file", "--filters", cmp.Or(c.From, emptyTree)+":"+name); old != string(data) || old == "" {
			err = os.Remove(w.abs(name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// editStaged edits the index's version of the plan, which may be neither HEAD's nor the work tree's.
func (w workTree) editStaged(ctx context.Context, file string, edit planEdit) error {
	entry, err := w.git(ctx, "ls-files", "--stage", "--", file)
	fields := strings.Fields(entry)
	if err != nil || len(fields) < 3 || fields[2] != "0" {
		return err
	}
	src, err := w.git(ctx, "cat-file", "blob", fields[1])
	if err != nil {
		return err
	}
	edited, err := edit.apply([]byte(src))
	if err != nil || string(edited) == src {
		return err
	}
	hash := w.command(ctx, "hash-object", "-w", "--no-filters", "--stdin")
	hash.Stdin = bytes.NewReader(edited)
	blob, err := output(hash)
	if err == nil {
		_, err = w.git(ctx, "update-index", "--cacheinfo", fields[0], strings.TrimSpace(blob), file)
	}
	return err
}
