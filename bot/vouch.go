package bot

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"fsd/bot/github"
	"fsd/loop"
)

// vouched is the text of an issue that a writer's label stood for.
type vouched struct {
	Label       int64 // the labeled event
	Title, Body string
	// Checked is a digest of the label and the text as they were last checked.
	// If it is not a digest of the fields above, an outsider has edited the issue since.
	Checked string
}

// vouch finds whether the issue's fsd label counts, and takes a new one as a request.
func (l *look) vouch(ctx context.Context, t *task) error {
	is := t.issue
	if is.Open && is.mark.Goal != 0 && !t.Asked {
		t.ask()
	}
	if !is.Open || !is.HasLabel(labelGo) {
		return nil
	}
	var label github.Event
	for _, e := range t.talk.events {
		if e.Kind == "labeled" && strings.EqualFold(e.Label, labelGo) {
			label = e
		}
	}
	if label.ID == 0 || label.ID < t.Label { // the list of events lags
		l.doubt(is.Number)
		return nil
	}
	isNew := label.ID != t.Label
	if isNew {
		can, err := l.canWrite(ctx, label.Actor)
		if !can {
			t.unvouched = "the `fsd` label was not added by a person with write access"
			return err
		}
	}
	if t.pull().Merged && !t.Merged {
		return nil // the last life has yet to be finished
	}
	text := t.Vouched
	if !t.hasOwnText() {
		var err error
		if text, err = l.vouchedText(ctx, t, label); err != nil {
			return err
		}
		if text.Label != label.ID {
			t.Vouched, t.unvouched = text, "someone without write access edited the issue when or after it was labelled"
			return l.save(ctx, t)
		}
	}
	if isNew {
		if (t.started() || t.Ledger.Stopped) && !t.Merged {
			if err := l.renew(ctx, t, fmt.Sprint("label-", label.ID)); err != nil {
				return err
			}
		}
		t.ask()
		t.Label, t.ByLabel = label.ID, true
	}
	t.Vouched = text
	return l.save(ctx, t)
}

// hasOwnText reports whether the App wrote the issue, which only writers can then edit.
func (t *task) hasOwnText() bool { return t.issue.mark.Task != nil || t.issue.mark.Goal != 0 }

// vouchedText returns the issue's text if no outsider has edited it since the label, and otherwise the text that was kept.
func (l *look) vouchedText(ctx context.Context, t *task, label github.Event) (vouched, error) {
	is, kept := t.issue, t.Vouched
	now := loop.Digest(label.ID, is.Title, is.Body)
	if kept.Checked == now {
		return kept, nil
	}
	text, clean, err := l.textSince(ctx, is, label.At)
	if err != nil {
		return kept, err
	}
	if !clean {
		kept.Checked = now
		return kept, nil
	}
	return vouched{label.ID, text.Title, text.Body, loop.Digest(label.ID, text.Title, text.Body)}, nil
}

// textSince returns an issue's text, and whether only writers have edited it at or after a time. A tie is an edit after.
func (l *look) textSince(ctx context.Context, is *issue, at time.Time) (text github.History, clean bool, err error) {
	if text, err = l.api.History(ctx, is.Number); err != nil || !text.Forgotten.Before(at) {
		return text, false, err
	}
	for _, change := range text.Edits {
		if change.At.Before(at) {
			continue
		}
		if can, err := l.canWrite(ctx, change.Editor); !can {
			return text, false, err
		}
	}
	return text, true, nil
}

// overtaken reports whether the work goes by older text than the issue now has.
func (v vouched) overtaken() bool {
	return v.Label != 0 && v.Checked != loop.Digest(v.Label, v.Title, v.Body)
}

// text returns the title and body that agents are given, or nothing if nobody has vouched for any.
func (t *task) text() (title, body string) {
	switch {
	case t.ByLabel && !t.hasOwnText():
		title, body = t.Vouched.Title, t.Vouched.Body
	case t.item != nil:
		title, body = t.item.Name(), t.item.Body
		if strings.Contains(t.item.Markdown, "](") {
			body = paragraphs(t.item.Markdown, body)
		}
	case t.issue.mark.Goal != 0:
		title = t.issue.Title
		body, _ = cutMark(t.issue.Body)
	}
	if t.Earlier != nil {
		body = paragraphs(body, *t.Earlier)
	}
	return title, loop.Clip(body, 100<<10)
}

// readEarlier keeps what writers had said on the issue before the work started, as part of the task.
func (l *look) readEarlier(ctx context.Context, t *task) error {
	var said []string
	var outsiders []remark
	before := slices.DeleteFunc(slices.Clone(t.talk.remarks), func(r remark) bool { return r.ID > t.Since || r.Author.Bot })
	for _, r := range before[max(0, len(before)-30):] {
		if r.command.verb != "" {
			continue
		}
		if can, err := l.byWriter(ctx, r); err != nil {
			return err
		} else if can {
			said = append(said, r.Author.Login+" wrote:\n\n"+loop.Clip(ownWords(r.Body, outsiders), 4000))
		} else {
			outsiders = append(outsiders, r)
		}
	}
	t.Earlier = new(section("What maintainers said on the issue", paragraphs(said...)))
	return nil
}
