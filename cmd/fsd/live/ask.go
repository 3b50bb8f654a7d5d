package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"fsd/loop"
	"fsd/loop/local"
	"fsd/loop/store"
)

// answerer is who the store is told gave an answer.
const answerer = "the terminal"

// A question is a request or an offer that is on the screen.
type question struct {
	prompt  string
	request int64
	offer   local.Offer
}

// Offer puts something to the user for approval, after the questions before it.
func (v *View) Offer(o local.Offer) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.offers = append(v.offers, o)
}

// read passes on the lines that are typed. It polls, so that it takes nothing from whoever reads after the view.
func (v *View) read(ctx context.Context, keyboard *os.File) {
	fd, line := int(keyboard.Fd()), make([]byte, 4096)
	for ctx.Err() == nil {
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 50); ready < 1 {
			continue
		}
		// A job in the background that read the terminal would be stopped.
		if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && group != unix.Getpgrp() {
			return
		}
		n, err := keyboard.Read(line)
		if err != nil {
			return
		}
		select {
		case v.typed <- strings.TrimSpace(string(line[:n])):
		case <-ctx.Done():
		}
	}
}

// ask keeps the most pressing question on the screen, and reports whether there is one.
func (v *View) ask(ctx context.Context) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if q := v.question; q != nil && v.isOpen(ctx, q) {
		return true
	}
	v.dismiss("(settled elsewhere)")
	about := ""
	if requests, _ := v.db.Requests(ctx, v.project, ""); len(requests) > 0 {
		r := requests[0]
		card, _ := v.db.Card(ctx, v.project, r.Task) // a planner has none
		about = fmt.Sprintf("\n%s asks for permission: %s\n%s\n", cmp.Or(loop.Line(card.Title, 80), "An agent"), loop.Line(r.Title, 400), strings.TrimSpace(loop.Plain(r.Detail)))
		v.question = &question{request: r.ID, prompt: "Allow it? [y]es, [a]lways in this task, [n]o: "}
	} else if len(v.offers) > 0 {
		q := &question{offer: v.offers[0], prompt: fmt.Sprintf("Approve %s, for %q? [y]es, [n]o, or type a correction: ", v.offers[0].ID, v.offers[0].Title)}
		if card, err := v.db.Card(ctx, v.project, q.offer.Task); err == nil && card.Needs == store.NeedsApproval {
			v.question, v.offers = q, v.offers[1:]
		} else if len(v.offers) > 1 { // its card is yet to be written, or it has been settled
			v.offers = append(v.offers[1:], q.offer)
		}
	}
	if v.question != nil {
		v.draw(about+v.question.prompt, nil)
	}
	return v.question != nil
}

func (v *View) isOpen(ctx context.Context, q *question) bool {
	if q.request != 0 {
		r, err := v.db.Request(ctx, q.request)
		return err == nil && r.Answer == ""
	}
	card, err := v.db.Card(ctx, v.project, q.offer.Task)
	return err == nil && card.Needs == store.NeedsApproval
}

func (v *View) dismiss(why string) {
	if v.question != nil {
		v.question = nil
		v.draw(why+"\n", nil)
	}
}

// answer acts on a typed line. One that answers nothing is passed over.
func (v *View) answer(ctx context.Context, line string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	q := v.question
	if q == nil {
		if len(v.panel) > 0 {
			v.panel = append(v.panel, line) // the terminal echoed it, so it is one more line to erase
		}
		return
	}
	word := map[string]string{"y": store.AllowOnce, "yes": store.AllowOnce, "a": store.AllowTask, "always": store.AllowTask, "n": store.Deny, "no": store.Deny}[strings.ToLower(line)]
	var err error
	m := store.Message{Project: v.project, Task: q.offer.Task, By: answerer, Kind: loop.MessageSay, Text: line}
	switch {
	case line == "" || q.request != 0 && word == "" || q.request == 0 && word == store.AllowTask:
		v.draw(q.prompt, nil)
		return
	case q.request != 0:
		_, err = v.db.Answer(ctx, q.request, word, answerer)
	default:
		switch word {
		case store.AllowOnce:
			m.Kind, m.Text, m.By = local.MessageApprove, q.offer.ID, ""
		case store.Deny:
			m.Kind = loop.MessageStop
		}
		_, err = v.db.Send(ctx, m)
		err = errors.Join(err, v.db.Poke(ctx, loop.LookAt(v.project)))
	}
	if err != nil {
		v.draw(fmt.Sprintf("The answer was not stored: %v\n%s", err, q.prompt), nil)
		return
	}
	v.question = nil
}
