package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const maxFiles = 200

// Find returns the path of the file called name, in any letter case, in the
// first of dirs that has one, or "". The exact spelling wins within a folder.
// list returns the names in a folder; the root is "." or "".
func Find(name string, dirs []string, list func(dir string) []string) string {
	for _, dir := range dirs {
		found := ""
		for _, entry := range list(dir) {
			if entry == name || strings.EqualFold(entry, name) && found != name && (found == "" || entry < found) {
				found = entry
			}
		}
		if found != "" {
			return path.Join(dir, found)
		}
	}
	return ""
}

// Load reads the plan at file, a slash-separated path from the repository's
// root, with each sub-plan's tasks in the place of the first link to it.
//
// A sub-plan for which read returns [fs.ErrNotExist] gets a note. Any other
// error fails the load, so that tasks never seem to have been removed.
func Load(file string, read func(path string) ([]byte, error)) (*Plan, error) {
	l := loader{read: read, root: path.Clean(file), seen: map[string]bool{}, phases: map[phaseKey]int{}}
	if err := l.load(l.root, Link{state: Open}, phaseKey{}); err != nil {
		return nil, err
	}
	if len(l.plan.Tasks) == 0 {
		l.plan.Notes = append(l.plan.Notes, noTasks(l.root))
	}
	return &l.plan, nil
}

type loader struct {
	read    func(string) ([]byte, error)
	root    string
	plan    Plan
	seen    map[string]bool
	phases  map[phaseKey]int
	size    int
	stopped bool
}

type phaseKey struct {
	file  string
	phase int
}

// load appends a file's tasks. They inherit the place of the link that led there.
func (l *loader) load(file string, via Link, outer phaseKey) error {
	l.seen[file] = true
	src, err := l.read(file)
	if err != nil {
		return err
	}
	if l.size += len(src); l.size > MaxBytes {
		return fmt.Errorf("%s: %w", l.root, errTooLarge)
	}
	p, err := parse(src)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	l.merge(file, p)
	phaseOf := func(phase int) phaseKey {
		if outer.phase > 0 {
			return outer
		}
		return phaseKey{file, phase}
	}
	links := p.Links
	followTo := func(line int) error {
		for ; len(links) > 0 && links[0].Line <= line; links = links[1:] {
			link := links[0]
			l.stopped = l.stopped || p.Stop > 0 && link.Line > p.Stop
			link.section = slices.Concat(via.section, link.section)
			if via.state != Open {
				link.state = via.state
			}
			if err := l.follow(file, link, phaseOf(link.phase)); err != nil {
				return err
			}
		}
		return nil
	}
	for _, t := range p.Tasks {
		if err := followTo(t.Line - 1); err != nil {
			return err
		}
		l.stopped = l.stopped || t.Stopped
		t.File, t.Stopped, t.Phase = file, l.stopped, l.number(phaseOf(t.Phase))
		if file != l.root {
			t.ID += subPlanMark + hash(file)[:8]
			t.Section = slices.Concat(via.section, t.Section)
		}
		if t.State == Open {
			t.State = via.state
		}
		if l.plan.Tasks = append(l.plan.Tasks, t); len(l.plan.Tasks) > MaxTasks {
			return fmt.Errorf("%s: %w", l.root, errTooManyTasks)
		}
	}
	err = followTo(maxLines)
	l.stopped = l.stopped || p.Stop > 0
	return err
}

// subPlanMark parts a task's id within its file from that of the sub-plan.
const subPlanMark = "-in"

// merge takes all of a file but its tasks.
func (l *loader) merge(file string, p *Plan) {
	prefix := file + ": "
	if file == l.root {
		prefix, l.plan.Links, l.plan.Stop = "", p.Links, p.Stop
	}
	for _, note := range p.Notes {
		l.plan.Notes = append(l.plan.Notes, prefix+note)
	}
	for _, c := range p.Criteria {
		c.File = file
		l.plan.Criteria = append(l.plan.Criteria, c)
	}
	for _, command := range p.TestCommands {
		if !slices.Contains(l.plan.TestCommands, command) {
			l.plan.TestCommands = append(l.plan.TestCommands, command)
		}
	}
}

func (l *loader) follow(from string, link Link, phase phaseKey) error {
	file := path.Join(path.Dir(from), link.Path)
	skip := func(why string) error {
		l.plan.Notes = append(l.plan.Notes, fmt.Sprintf("The sub-plan %s, named on line %d of %s, %s.", link.Path, link.Line, from, why))
		return nil
	}
	switch {
	case !fs.ValidPath(file):
		return skip("is outside the repository, and was not read")
	case l.seen[file]:
	case len(l.seen) > maxFiles: // the plan itself is among them
		return fmt.Errorf("%s: the plan has more than %d sub-plans", l.root, maxFiles)
	default:
		if err := l.load(file, link, phase); errors.Is(err, fs.ErrNotExist) {
			return skip("does not exist")
		} else if err != nil {
			return err
		}
	}
	// A task that only points at a sub-plan is work of its own just while that has no tasks.
	if link.whole && slices.ContainsFunc(l.plan.Tasks, func(t Task) bool { return t.File == file }) {
		l.plan.Tasks = slices.DeleteFunc(l.plan.Tasks, func(t Task) bool { return t.Line == link.Line && t.File == from })
	}
	return nil
}

// number counts phases over all the files.
func (l *loader) number(key phaseKey) int {
	if key.phase > 0 && l.phases[key] == 0 {
		l.phases[key] = len(l.phases) + 1
	}
	return l.phases[key]
}
