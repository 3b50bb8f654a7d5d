package local

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"fsd/loop"
	"fsd/loop/store"
)

const (
	ownDir   = ".fsd"
	logsDir  = ownDir + "/logs"
	goalsDir = ownDir + "/goals"
)

// A journal is one run's log: its news, and all that its agents and tests say.
// The file may be deleted at any time, and nothing is decided from it.
type journal struct {
	tree workTree
	file string
	tell func(line string)
	mu   sync.Mutex
}

func (p Place) newJournal(tell func(string)) *journal {
	name := time.Now().UTC().Format("20060102-150405.000") + p.logSuffix()
	return &journal{tree: workTree{root: p.Root}, file: path.Join(logsDir, name), tell: tell}
}

func (p Place) logSuffix() string { return "-" + loop.Digest(p.Dirs[0])[:6] + ".log" }

// Logs returns the paths of the project's logs, one for each run, oldest first.
func (p Place) Logs() []string {
	tree := workTree{root: p.Root}
	var logs []string
	for _, name := range tree.list(logsDir) {
		if name = path.Join(logsDir, name); strings.HasSuffix(name, p.logSuffix()) && tree.direct(name) == nil {
			logs = append(logs, tree.abs(name))
		}
	}
	slices.Sort(logs)
	return logs
}

func (j *journal) say(text string) {
	text = loop.Plain(text)
	j.write(loop.Entry(time.Now(), text, ""))
	if j.tell != nil {
		j.tell(text)
	}
}

// transcribe logs a line of a step's transcript. With no run there is no journal, and it does nothing.
func (j *journal) transcribe(s loop.Step, e store.Event) {
	if j != nil {
		j.write(s.Entry(e))
	}
}

func (j *journal) write(entry string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if cmp.Or(j.tree.direct(j.file), j.tree.makeOwn(logsDir)) != nil {
		return // the store has the transcripts too
	}
	if file, err := os.OpenFile(j.tree.abs(j.file), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = file.WriteString(entry)
		file.Close()
	}
}

// makeOwn makes a folder of fsd's that git ignores.
func (w workTree) makeOwn(dir string) error {
	ignore := path.Join(dir, ".gitignore")
	if _, err := os.Lstat(w.abs(ignore)); err == nil {
		return nil
	}
	if err := w.direct(ignore); err != nil {
		return err
	}
	if err := os.MkdirAll(w.abs(dir), 0o755); err != nil {
		return err
	}
	return os.WriteFile(w.abs(ignore), []byte("*\n"), 0o644)
}
