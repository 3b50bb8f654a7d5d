package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"fsd/loop"
	"fsd/loop/store"
)

// tailEvery is how often a followed store is read.
const tailEvery = 250 * time.Millisecond

// A Tail prints what a server's agents and tests have said. It reads the
// store, and so shows the work of a whole fleet.
type Tail struct {
	Store *store.Store
	Out   io.Writer
	// Repo, as "owner/name", narrows it to one repository, and Issue to one task there.
	Repo, Issue string

	printed map[int64]int64 // by step, the number of its last event that was printed
	heading string          // the last that was printed
}

// A taskID names a task's log.
type taskID struct{ project, key string }

// Print prints the task that was named, else those that are running, else the
// latest. To follow is to go on, with each task that runs, until ctx ends.
func (t *Tail) Print(ctx context.Context, follow bool) error {
	t.printed = map[int64]int64{}
	project, err := t.project(ctx)
	if err != nil {
		return err
	}
	tasks, err := t.current(ctx, project)
	if err == nil && len(tasks) == 0 {
		tasks, err = t.latest(ctx, project)
	}
	if err == nil {
		err = t.print(ctx, tasks)
	}
	if err == nil && !follow && t.heading == "" {
		return errors.New("`fsd serve` has no transcript of that; `fsd status` shows its tasks")
	}
	for err == nil && follow {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(tailEvery):
		}
		before := tasks // which may have said more before they stopped
		if tasks, err = t.current(ctx, project); err == nil {
			err = t.print(ctx, slices.Concat(before, tasks))
		}
	}
	return err
}

// project returns the id of the repository that was named, or "".
func (t *Tail) project(ctx context.Context) (string, error) {
	projects, err := t.Store.Projects(ctx)
	if err != nil || t.Repo == "" {
		return "", err
	}
	if i := slices.IndexFunc(projects, func(p store.Project) bool { return strings.EqualFold(p.Name, t.Repo) }); i >= 0 {
		return projects[i].ID, nil
	}
	return "", fmt.Errorf("`fsd serve` has no repository %s; `fsd status` lists those that it has", t.Repo)
}

// current returns the task that was named, else those with a step under way.
func (t *Tail) current(ctx context.Context, project string) (tasks []taskID, err error) {
	if t.Issue != "" {
		return []taskID{{project, t.Issue}}, nil
	}
	steps, err := t.Store.ActiveSteps(ctx, project)
	for _, s := range steps {
		if s.State == store.Running {
			tasks = append(tasks, taskID{s.Project, s.Task})
		}
	}
	return tasks, err
}

// latest returns the task that moved last, of those that have begun.
func (t *Tail) latest(ctx context.Context, project string) ([]taskID, error) {
	projects, err := t.Store.Projects(ctx)
	var last store.Card
	for _, p := range projects {
		if project != "" && p.ID != project {
			continue
		}
		cards, err := t.Store.Cards(ctx, p.ID)
		if err != nil {
			return nil, err
		}
		for _, c := range cards {
			if begun := !c.Started.IsZero() || c.Stage == loop.StageDeveloping; begun && c.Updated.After(last.Updated) {
				last = c
			}
		}
	}
	if last.Task == "" {
		return nil, err
	}
	return []taskID{{last.Project, last.Task}}, nil
}

// print prints what is new in the tasks' transcripts, a step at a time.
func (t *Tail) print(ctx context.Context, tasks []taskID) error {
	done := map[taskID]bool{}
	for _, task := range tasks {
		if done[task] {
			continue
		}
		done[task] = true
		steps, errSteps := loop.Log(ctx, t.Store, task.project, task.key)
		project, errProject := t.Store.Project(ctx, task.project)
		if errors.Is(errProject, store.ErrNotFound) { // it has just been uninstalled
			continue
		} else if err := cmp.Or(errSteps, errProject); err != nil {
			return err
		}
		for _, step := range steps {
			if err := t.printStep(ctx, project.Name, step); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *Tail) printStep(ctx context.Context, repo string, step loop.Step) error {
	events, err := t.Store.Events(ctx, step.ID, t.printed[step.ID], 0)
	for _, e := range events {
		text := step.Entry(e)
		if heading := fmt.Sprintf("== %s, %s\n", loop.Line(repo, 200), e.At.Local().Format(time.DateOnly)); heading != t.heading {
			t.heading, text = heading, heading+text
		}
		if _, err := io.WriteString(t.Out, text); err != nil {
			return err
		}
		t.printed[step.ID] = e.Seq
	}
	return err
}
