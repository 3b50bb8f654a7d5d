package bot

import (
	"context"
	"fmt"

	"fsd/bot/github"
	"fsd/config"
	"fsd/loop"
)

// reportMistake keeps one issue open for as long as the repository's settings have a mistake in them.
func (l *look) reportMistake(ctx context.Context) error {
	reports := l.where(func(is *issue) bool { return is.mark.Problem != "" })
	if l.mistake == nil {
		for _, is := range reports {
			if is.mark.Problem != boxDone && l.p.Trunk != "" {
				text, _ := cutMark(is.Body)
				edit := github.IssueEdit{Body: mark{Problem: boxDone}.end(text), State: "closed", Reason: github.Completed}
				if err := l.editIssue(ctx, is, edit); err != nil {
					return err
				}
			}
		}
		return nil
	}
	where := l.link(config.RepoFile)
	if l.mistake.Line > 0 {
		where += fmt.Sprintf(", line %d", l.mistake.Line)
	}
	m := mark{Problem: loop.Digest(l.mistake.Error())}
	body := m.end(paragraphs(where+": "+inline(l.runner.Scrub(l.mistake.Msg), 1000),
		"I start and merge nothing in this repository until that is put right, and then I close this issue."))
	for _, is := range reports {
		if is.mark.Problem == m.Problem {
			return nil
		}
		if is.Open && is.mark.Problem != boxDone {
			return l.editIssue(ctx, is, github.IssueEdit{Body: body})
		}
	}
	_, err := l.indexed(l.api.CreateIssue(ctx, "fsd is paused: there is a mistake in "+config.RepoFile, body))
	return err
}
