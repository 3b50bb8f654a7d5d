package console

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"fsd/loop"
	"fsd/loop/local"
	"fsd/loop/store"
)

// byConsole is who the console's messages and answers are from.
const byConsole = "the console"

// maxMessage is the most bytes that a person may send at once.
const maxMessage = 20_000

// The kinds of message, each with what the sender is told.
var (
	toProject = map[string]string{
		loop.MessageRun:    "A cycle is starting.",
		loop.MessagePause:  "Pausing. Steps that are running will finish.",
		loop.MessageResume: "Resuming.",
		loop.MessageGoal:   "The goal is on its way.",
	}
	toTask = map[string]string{
		loop.MessageSay:      "Sent to the developer.",
		loop.MessageStop:     "Stopping.",
		loop.MessageRetry:    "Trying again, with fresh caps.",
		local.MessageApprove: "Approved.",
	}
)

// steer sends a message to a project or a task, for its driver to act on.
func (s *Server) steer(r *http.Request) (outcome, error) {
	ctx := r.Context()
	p, err := s.project(r)
	if err != nil {
		return outcome{}, err
	}
	m := store.Message{Project: p.ID, Task: r.PathValue("task"), Kind: r.PostFormValue("kind"), By: byConsole}
	note := toProject[m.Kind]
	if m.Task != "" {
		note = toTask[m.Kind]
		if _, err := p.db().Card(ctx, p.ID, m.Task); err != nil {
			return outcome{}, err
		}
	}
	if note == "" {
		return outcome{}, refusal(fmt.Sprintf("%.40q is nothing that can be asked here", m.Kind))
	}
	if m.Kind == local.MessageApprove && p.Dir == "" {
		return outcome{}, refusal("approve it on GitHub, where the approver is known")
	}
	if m.Kind == loop.MessageSay || m.Kind == loop.MessageGoal || m.Kind == local.MessageApprove {
		if m.Text, err = typed(r); err != nil {
			return outcome{}, err
		}
	}
	if m, err = p.db().Send(ctx, m); err != nil {
		return outcome{}, err
	}
	if f, ok := p.driver.(*folder); ok {
		f.wake(m)
	}
	return outcome{Note: note}, p.db().Poke(ctx, loop.LookAt(p.ID))
}

// typed returns what a person wrote in a form's text box.
func typed(r *http.Request) (string, error) {
	switch text := strings.TrimSpace(loop.Plain(r.PostFormValue("text"))); {
	case text == "":
		return "", refusal("write something first")
	case len(text) > maxMessage:
		return "", refusal(fmt.Sprintf("that is %d bytes long, and the limit is %d", len(text), maxMessage))
	default:
		return text, nil
	}
}

// answer answers a permission request.
func (s *Server) answer(r *http.Request) (outcome, error) {
	p, err := s.project(r)
	if err != nil {
		return outcome{}, err
	}
	answer := r.PostFormValue("answer")
	if !slices.Contains([]string{store.AllowOnce, store.AllowTask, store.Deny}, answer) {
		return outcome{}, refusal("the answer must be once, task or deny")
	}
	id, _ := strconv.ParseInt(r.PathValue("request"), 10, 64) // no request has the id 0
	first, err := p.db().Answer(r.Context(), id, answer, byConsole)
	if !first {
		return outcome{Note: "That request was no longer open."}, err
	}
	return outcome{}, err
}

func (s *Server) addFolder(r *http.Request) (outcome, error) {
	dir := strings.TrimSpace(r.PostFormValue("dir"))
	switch {
	case s.opts.AddFolder == nil:
		return outcome{}, refusal("local folders are added in `fsd console`")
	case dir == "":
		return outcome{}, refusal("give the folder's path")
	}
	d, err := s.opts.AddFolder(r.Context(), dir)
	if err != nil {
		return outcome{}, refusal(err.Error())
	}
	s.change(func() {
		if !slices.Contains(s.drivers, d) {
			s.drivers = append(s.drivers, d)
		}
	})
	projects, err := d.Store().Projects(r.Context())
	if len(projects) == 0 {
		return outcome{Go: "/"}, err
	}
	return outcome{Go: project{Project: projects[0]}.path()}, nil
}
