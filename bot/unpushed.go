package bot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fsd/loop"
	"fsd/loop/repo"
)

// workflowsFolder holds the files that an App needs a permission of their own to push.
const workflowsFolder = ".github/workflows/"

// pushFailed acts on a refusal of the work itself, and returns any other error.
func (l *look) pushFailed(ctx context.Context, t *task, err error) error {
	switch {
	case errors.Is(err, repo.ErrWorkflow) && !t.work.Follow && l.lacksWorkflows(ctx, t):
		t.work.Follow = true // GitHub takes an outdated workflow for a changed one
		return l.drive(ctx, t)
	case errors.Is(err, repo.ErrSecret):
		l.again = true
		where := "the work"
		if places := repo.SecretPlaces(err); len(places) > 0 {
			where = loop.List(places, 5)
		}
		return l.runner.FoundSecret(ctx, l.p, t.work, "GitHub refused the push for a secret in "+where)
	case errors.Is(err, repo.ErrWorkflow), errors.Is(err, repo.ErrRefused):
		return l.keepPatch(ctx, t, err)
	}
	return err
}

// lacksWorkflows reports whether the base has changed a workflow since the work left it.
func (l *look) lacksWorkflows(ctx context.Context, t *task) bool {
	changes, _ := l.p.Mirror.Changes(ctx, t.state.Footing, t.work.Base) // keepPatch reports a mirror that can't be read
	return slices.ContainsFunc(changes, func(c repo.Change) bool { return strings.HasPrefix(c.Path, workflowsFolder) })
}

// keepPatch stops a task whose work GitHub does not take, and hands that over as a patch.
func (l *look) keepPatch(ctx context.Context, t *task, refusal error) error {
	reason := "GitHub refused the push: " + inline(refusal.Error(), 300)
	if errors.Is(refusal, repo.ErrWorkflow) {
		reason = "it changes a workflow, which the App has no permission to push"
	}
	offer, err := l.offerPatch(ctx, t.state)
	if err != nil {
		return err
	}
	if err := l.say(ctx, t.front(), "**"+loop.Sentence(reason)+"** "+offer, mark{Once: "patch " + t.state.Head}); err != nil {
		return err
	}
	l.again = true
	return l.runner.Stop(ctx, l.p, t.work, fmt.Sprint("refused ", t.state.Head, t.Tries), reason)
}

func (l *look) offerPatch(ctx context.Context, s loop.State) (string, error) {
	const retry = "mend the cause, and say `/fsd retry`."
	if s.Leaked != "" { // only a push could show that it has gone
		return "I post no patch, as GitHub has found a secret in this work before. Read it in the console, or " + retry, nil
	}
	patch, cut, err := l.p.Mirror.Diff(ctx, s.Footing, s.Head, 60_000)
	// The patch must apply, so it is not made inert: a code block mentions nobody and closes nothing.
	return paragraphs(
		"Here is the work, for `git apply`. "+either(s.Action == loop.Ready, "", "It has not passed the tests and the review. ")+"Or "+retry,
		folded("The patch", loop.Fence(patch)),
		either(cut, "The patch is too long for a comment, and is cut short. The console shows up to 1 MB of it.", "")), err
}
