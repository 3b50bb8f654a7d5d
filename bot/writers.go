package bot

import (
	"context"
	"time"

	"fsd/bot/github"
)

// canWrite reports whether a person has write access, asking GitHub once a look.
func (l *look) canWrite(ctx context.Context, who github.User) (bool, error) {
	if who.Bot || who.Login == "" {
		return false, nil
	}
	can, known := l.writers[who.Login]
	if !known {
		var err error
		if can, err = l.api.CanWrite(ctx, who.Login); err != nil {
			return false, err
		}
		l.writers[who.Login] = can
	}
	return can, nil
}

// byWriter reports whether a remark's author has write access. A no is
// remembered, so that a long thread of outsiders costs nothing twice.
func (l *look) byWriter(ctx context.Context, r remark) (bool, error) {
	if l.outsiders[r.key] {
		return false, nil
	}
	can, err := l.canWrite(ctx, r.Author)
	if !can && err == nil {
		l.outsiders[r.key] = true
	}
	return can, err
}

// A closer says whether an issue's last closing or reopening was a writer's, as of one change to it.
type closer struct {
	at     time.Time
	writer bool
}

// byWritersHand reports whether the issue was last closed or reopened by a writer, by the App, or by a merge.
func (l *look) byWritersHand(ctx context.Context, is *issue) (bool, error) {
	if known := l.closers[is.Number]; known.at.Equal(is.UpdatedAt) && known.writer {
		return true, nil
	}
	by := is.ClosedBy
	if is.Open || by.Login == "" {
		events, err := l.api.Events(ctx, is.Number)
		if err != nil {
			return false, err
		}
		for _, e := range events {
			if e.Kind == "closed" || e.Kind == "reopened" {
				by = e.Actor
			}
		}
	}
	can, err := l.canWrite(ctx, by)
	can = can || by.Login == l.self.Login || by.Login == "github-merge-queue[bot]"
	l.closers[is.Number] = closer{is.UpdatedAt, can}
	return can, err
}
