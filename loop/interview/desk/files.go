package desk

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"fsd/loop"
	"fsd/loop/interview"
	"fsd/loop/plan"
)

// Files are a project's documents in a work tree. A repository's links may
// point anywhere, so none is followed out of it.
type Files struct {
	Root string
	Dirs []string // where to look, in order, slash-separated from Root
}

// Find returns the path of a document, in any letter case, or "".
func (f Files) Find(name string) string { return plan.Find(name, f.Dirs, f.list) }

func (f Files) list(dir string) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(f.Root, dir)) // a missing folder holds nothing
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

// Path returns where a document is or, if it is new, belongs: beside the others.
func (f Files) Path(name string) string {
	if file := f.Find(name); file != "" {
		return file
	}
	other := cmp.Or(f.Find(interview.PlanFile), f.Find(interview.RequirementsFile), f.Find(interview.QuestionsFile),
		f.Find(interview.BriefFile), path.Join(f.Dirs[0], name))
	return path.Join(path.Dir(other), name)
}

// Read returns a document as UTF-8 with Unix line ends, or "" if there is none.
func (f Files) Read(name string) (string, error) {
	text, err := f.stored(f.Path(name))
	return unixLines.Replace(text), err
}

var unixLines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func (f Files) stored(file string) (string, error) {
	r, err := os.OpenInRoot(f.Root, file)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", file, err)
	}
	defer r.Close()
	return readText(file, r)
}

func readText(name string, r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), plan.MaxBytes+1))
	switch text := string(data); {
	case err != nil:
		return "", fmt.Errorf("cannot read %s: %w", name, err)
	case len(text) > plan.MaxBytes:
		return "", fmt.Errorf("%s is over %d MB; split it", name, plan.MaxBytes>>20)
	case strings.Contains(text, "\x00"):
		return "", fmt.Errorf("%s is not text; save it as Markdown in UTF-8", name)
	default:
		return text, nil
	}
}

// Write replaces a document in one step. It keeps its line ends and permissions.
func (f Files) Write(name, text string) error { return f.WriteAt(f.Path(name), text) }

// WriteAt is [Files.Write] for a path from the root.
func (f Files) WriteAt(file, text string) error {
	old, err := f.stored(file)
	if err != nil {
		return err
	}
	if strings.Contains(old, "\r\n") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	root, err := os.OpenRoot(f.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	if target, err := root.Readlink(file); err == nil {
		file = path.Join(path.Dir(file), target)
	}
	if err := replace(root, file, text); err != nil {
		return fmt.Errorf("cannot write %s: %w", file, err)
	}
	return nil
}

func replace(root *os.Root, file, text string) error {
	if err := root.MkdirAll(path.Dir(file), 0o777); err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	if info, err := root.Stat(file); err == nil {
		mode = info.Mode().Perm()
	}
	temp := path.Join(path.Dir(file), ".fsd-"+rand.Text())
	w, err := root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(temp) }() // it is gone already if all went well
	_, err = w.WriteString(text)
	if err := cmp.Or(err, w.Sync(), w.Close()); err != nil {
		return err
	}
	return root.Rename(temp, file)
}

// Material gathers the documents. A brief that was never filled in counts as none.
func (f Files) Material() (m interview.Material, err error) {
	for name, text := range map[string]*string{
		interview.BriefFile: &m.Brief, interview.QuestionsFile: &m.Answers,
		interview.RequirementsFile: &m.Requirements, interview.PlanFile: &m.Plan,
	} {
		if *text, err = f.Read(name); err != nil {
			return m, err
		}
		if *text = loop.Plain(*text); strings.TrimSpace(*text) == "" {
			*text = ""
		}
	}
	if interview.Blank(m.Brief) {
		m.Brief = ""
	}
	m.Dir = path.Dir(f.Path(interview.PlanFile))
	return m, nil
}

// Session returns where the interview stands.
func (f Files) Session() (interview.Session, error) {
	text, err := f.Read(interview.SessionFile)
	if err != nil {
		return interview.Session{}, err
	}
	s, err := interview.ParseSession(text)
	if err != nil {
		return s, fmt.Errorf("%s is damaged (%w); delete it, and `fsd interview` goes on from the answers in %s",
			f.Path(interview.SessionFile), err, f.Path(interview.QuestionsFile))
	}
	return s, nil
}

// noBrief is the error for a project of which nothing is known.
func (f Files) noBrief() error {
	if file := f.Find(interview.BriefFile); file != "" {
		return fmt.Errorf("%s is still empty; say there what you want built, then run `fsd interview`", file)
	}
	return errors.New("there is no BRIEF.md; `fsd init` writes one")
}
