package bot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"fsd/loop"
	"fsd/loop/plan"
)

// A proposal is a change to a plan or to what steers agents. It waits in the
// store until the rolling pull request that carries it is merged or closed.
type proposal struct {
	ID      string
	Why     string // one line of the pull request's text
	Plan    string
	Section string
	Tasks   []string          `json:",omitzero"` // to add to the plan, under Section
	Append  map[string]string `json:",omitzero"` // by path
	Files   map[string]string `json:",omitzero"` // to write whole
	Pushed  bool              `json:",omitzero"` // the branch has it, and a person may have changed it there
}

func (l *look) proposals(ctx context.Context) (all []proposal, err error) {
	_, err = l.db.Get(ctx, l.p.ID, "proposals", &all)
	return all, err
}

// propose adds to what the rolling pull request is to carry, unless it has that.
func (l *look) propose(ctx context.Context, p proposal) error {
	all, err := l.proposals(ctx)
	if err != nil || slices.ContainsFunc(all, func(x proposal) bool { return x.ID == p.ID }) {
		return err
	}
	return l.db.Put(ctx, l.p.ID, "proposals", append(all, p))
}

// proposeFor passes on what a merged task's developers suggested.
func (l *look) proposeFor(ctx context.Context, t *task, suggested loop.Proposals) error {
	if len(l.boards) == 0 {
		return nil
	}
	b := l.boards[0]
	if t.item != nil {
		b = t.item.board
	}
	p := proposal{ID: "task " + t.key(), Plan: b.path, Section: "Follow-ups", Tasks: suggested.FollowUps}
	var parts []string
	if len(p.Tasks) > 0 {
		parts = append(parts, loop.Count(len(p.Tasks), "follow-up task"))
	}
	if len(suggested.Notes) > 0 {
		file := cmp.Or(l.p.FindDoc(ctx, loop.NotesFile, l.projectFor(b).Docs...), path.Join(path.Dir(b.path), loop.NotesFile))
		p.Append, parts = map[string]string{file: paragraphs(suggested.Notes...)}, append(parts, "conclusions about the architecture")
	}
	for _, skill := range suggested.Skills {
		p.Files = with(p.Files, loop.SkillPath(skill.ID), string(skill.File()))
		parts = append(parts, "the skill "+loop.Code(skill.ID)+", for a correction that had to be repeated (list it under `skills` to switch it on)")
	}
	if len(parts) == 0 {
		return nil
	}
	p.Why = "From " + refs(t.Pull) + ": " + strings.Join(parts, "; ") + "."
	return l.propose(ctx, p)
}

// applyProposal returns tree with the proposal made. Making it twice changes nothing more.
func (l *look) applyProposal(ctx context.Context, tree string, p proposal) (string, error) {
	files := map[string][]byte{}
	read := func(file string) ([]byte, error) {
		src, err := l.p.Mirror.Read(ctx, tree, file)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return src, err
	}
	for file, text := range p.Files {
		files[file] = []byte(text)
		if now, err := read(file); err != nil {
			return "", err
		} else if kept, err := plan.KeepTicks(now, files[file]); err == nil && file == p.Plan {
			files[file] = kept // tasks have landed since it was written
		}
	}
	for file, text := range p.Append {
		src, err := read(file)
		if err != nil {
			return "", err
		}
		if text = strings.TrimSpace(loop.Plain(text)); !bytes.Contains(src, []byte(text)) {
			files[file] = []byte(strings.TrimLeft(string(src)+"\n"+text+"\n", "\n"))
		}
	}
	if len(p.Tasks) > 0 {
		src, err := read(p.Plan)
		if err != nil {
			return "", err
		}
		// A plan that can't take the tasks keeps its text, and the pull request says what they were.
		if parsed, err := plan.Parse(src); err == nil {
			var tasks []plan.Task
			for _, title := range p.Tasks {
				if !slices.ContainsFunc(parsed.Tasks, func(t plan.Task) bool {
					return strings.EqualFold(t.Markdown, title) || strings.EqualFold(t.Title, title)
				}) {
					tasks = append(tasks, plan.Task{Title: title})
				}
			}
			if added, err := plan.Add(src, p.Section, tasks...); err == nil && len(tasks) > 0 {
				files[p.Plan] = added
			}
		}
	}
	return l.p.Mirror.Edit(ctx, tree, files)
}
