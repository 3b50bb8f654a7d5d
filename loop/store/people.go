package store

import (
	"context"
	"fmt"

	"fsd/loop/store/internal/db"
)

// The answers to a request.
const (
	AllowOnce = "once"
	AllowTask = "task" // and the same again, for the rest of this task
	Deny      = "deny"
)

// A Request is an agent's question whether it may do something.
type Request struct {
	ID                  int64
	Project, Task       string
	Step                int64
	Kind, Title, Detail string
	Answer              string // "" while it is open
	By                  string // who answered
}

func requestOf(r db.Request) Request {
	return Request{r.ID, r.Project, r.Task, r.Step, r.Kind, r.Title, r.Detail, r.Answer, r.AnsweredBy}
}

// Ask records a request and returns it with its id. If the step stops or starts
// over before anyone answers, the request is deleted.
func (s *Store) Ask(ctx context.Context, r Request) (Request, error) {
	err := s.writeHeld(ctx, func(t *tx) (err error) {
		if r.ID, err = t.newID(ctx); err != nil {
			return err
		}
		return t.AddRequest(ctx, db.AddRequestParams{
			ID: r.ID, Project: r.Project, Task: r.Task, Step: r.Step,
			Kind: r.Kind, Title: r.Title, Detail: r.Detail, Answer: r.Answer, AnsweredBy: r.By,
		})
	})
	return r, err
}

// Answer answers a request and reports whether it was open: the first answer wins.
func (s *Store) Answer(ctx context.Context, id int64, answer, by string) (first bool, err error) {
	if answer != AllowOnce && answer != AllowTask && answer != Deny {
		return false, fmt.Errorf("the answer must be %s, %s or %s, not %q", AllowOnce, AllowTask, Deny, answer)
	}
	var n int64
	err = s.writeDurably(ctx, func(t *tx) (err error) {
		n, err = t.AnswerRequest(ctx, db.AnswerRequestParams{ID: id, Answer: answer, AnsweredBy: by})
		return err
	})
	return n > 0 && err == nil, err
}

// Request returns one request, or [ErrNotFound].
func (s *Store) Request(ctx context.Context, id int64) (Request, error) {
	row, err := s.read.Request(ctx, id)
	return requestOf(row), s.explain(err)
}

// Requests returns the open requests of running steps, oldest first. An empty project or task matches all.
func (s *Store) Requests(ctx context.Context, project, task string) ([]Request, error) {
	rows, err := s.read.OpenRequests(ctx, project, task)
	return each(rows, requestOf), s.explain(err)
}

// Allowed reports whether a request of this kind and title was answered with [AllowTask] in this task.
func (s *Store) Allowed(ctx context.Context, project, task, kind, title string) (bool, error) {
	n, err := s.read.CountAllowed(ctx, db.CountAllowedParams{Project: project, Task: task, Kind: kind, Title: title})
	return n > 0, s.explain(err)
}

// A Message is what a person typed in the console or the terminal, waiting for a driver to act on it.
type Message struct {
	ID            int64
	Project, Task string
	Kind          string // say, stop, retry, run, pause, resume or goal
	Text, By      string
}

// Send records a message and returns it with its id.
func (s *Store) Send(ctx context.Context, m Message) (Message, error) {
	err := s.writeDurably(ctx, func(t *tx) (err error) {
		if m.ID, err = t.newID(ctx); err != nil {
			return err
		}
		return t.AddMessage(ctx, db.AddMessageParams{ID: m.ID, Project: m.Project, Task: m.Task, Kind: m.Kind, Body: m.Text, SentBy: m.By})
	})
	return m, err
}

// Messages returns the messages for a project, or for all if it is "", oldest first.
func (s *Store) Messages(ctx context.Context, project string) ([]Message, error) {
	rows, err := s.read.Messages(ctx, project)
	return each(rows, func(r db.Message) Message {
		return Message{r.ID, r.Project, r.Task, r.Kind, r.Body, r.SentBy}
	}), s.explain(err)
}

// DeleteMessage deletes a message that has been acted on.
func (s *Store) DeleteMessage(ctx context.Context, id int64) error {
	return s.writeHeld(ctx, func(t *tx) error { return t.DeleteMessage(ctx, id) })
}
