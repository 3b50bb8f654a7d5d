package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/store"
)

const help = "Add the `fsd` label to an issue and I work on it. Comment on my pull request to correct it or to ask about it.\n\n" +
	"| Command | What it does |\n|---|---|\n" +
	"| `/approve` | Merges the commit that I last presented, or builds a proposed approach |\n" +
	"| `/approve <sha>`, `/approve stack` | Approves only that commit, or this pull request and those under it |\n" +
	"| `/approve cancel` | Withdraws every approval so far |\n" +
	"| `/fsd run` | Works through the plan now |\n" +
	"| `/fsd interview`, `/fsd plan` | Asks about this issue's idea, or writes a plan for it |\n" +
	"| `/fsd stop`, `/fsd retry` | Ends this task's work, or starts it again with fresh caps |\n" +
	"| `/fsd pause`, `/fsd resume` | Holds this task or, on any other issue, the whole repository |\n" +
	"| `/fsd include <link>` | Passes an outsider's or a bot's comment to the developer |\n" +
	"| `/fsd allow [task]`, `/fsd deny` | Answers an agent's request, once or for the rest of the task |\n" +
	"| `/fsd status` | Says where things stand |"

// obey carries out each /fsd command of a writer's that has no receipt: a reply, or the App's thumbs-up.
func (l *look) obey(ctx context.Context) {
	for _, n := range slices.Sorted(maps.Keys(l.fresh)) {
		th := l.threads[n]
		if th == nil || l.locked(n) { // with no receipt, a command would be carried out at every look
			continue
		}
		answers := th.answers()
		for _, r := range th.remarks {
			if _, answered := answers[r.key]; answered || !slices.Contains(verbs, r.command.verb) && r.command.verb != verbUnknown {
				continue
			}
			if err := l.obeyOnce(ctx, r); err != nil {
				l.try(fmt.Errorf("#%d: %w", n, err))
				break // commands count in order
			}
		}
	}
}

func (l *look) obeyOnce(ctx context.Context, r remark) error {
	if done, err := l.hasReacted(ctx, r, github.ThumbsUp); done || err != nil {
		return err
	}
	if can, err := l.byWriter(ctx, r); !can {
		return err
	}
	t := l.taskOn(r.on)
	if t != nil && t.failed || slices.Contains(l.unread, cmp.Or(l.issues[r.on].mark.Issue, r.on)) {
		return nil
	}
	if slices.Contains(startsWork, r.command.verb) {
		if err := l.checkTrunk(ctx); err != nil {
			return err
		}
	}
	var m mark
	reply, err := l.carryOut(ctx, t, r, &m)
	switch {
	case errors.Is(err, errLater):
		return nil
	case err != nil:
		return err
	case reply == "" && r.kind != reviewKind:
		return l.react(ctx, r, github.ThumbsUp)
	case reply == "":
		reply = "Done."
	}
	return l.answer(ctx, r, reply, m)
}

// startsWork is the commands whose work begins from the default branch and its settings.
var startsWork = []string{"run", "retry", "plan", "interview"}

// errLater leaves a command without a receipt, for later in this look or for another.
var errLater = errors.New("not yet")

// taskOn returns the task that an issue or a pull request belongs to, if fsd has been asked for it.
func (l *look) taskOn(n int) *task {
	for _, t := range l.ordered {
		if (t.issue.Number == n || t.Pull == n || t.Past == n) && (t.Asked || t.item != nil) {
			return t
		}
	}
	return nil
}

// carryOut does what a command says. It returns the reply, if one is due: a refusal always is.
func (l *look) carryOut(ctx context.Context, t *task, r remark, m *mark) (reply string, err error) {
	switch r.command.verb {
	case "help":
		return help, nil
	case verbUnknown:
		return "I don't know " + inert(loop.Code("/fsd "+r.command.arg)) + ". `/fsd help` lists the commands.", nil
	case "status":
		l.asking = append(l.asking, r)
		return "", errLater
	case "run":
		if why := l.noCycle(); why != "" {
			return "I can't start a cycle: " + why + ".", nil
		}
		return "", l.startCycle(ctx)
	case "plan", "interview":
		return l.beginTalk(ctx, r)
	case "pause":
		return l.pause(ctx, t, r)
	case "resume":
		return l.resume(ctx, t)
	}
	if t == nil || !t.Asked && r.command.verb != "retry" && r.command.verb != "stop" {
		return "I am not working on this. Add the `fsd` label to an issue, and I will.", nil
	}
	switch r.command.verb {
	case "stop":
		if t.merged() {
			return "It has been merged, so there is nothing to stop.", nil
		}
		t.Asked = true // so that no cycle starts it
		if err := l.runner.Stop(ctx, l.p, t.identity(l), r.key, r.Author.Login+" stopped it"); err != nil {
			return "", err
		}
		if !t.started() {
			t.Ledger.Stopped, t.Ledger.Halted = true, r.Author.Login+" stopped it"
		}
		return "", l.save(ctx, t)
	case "retry":
		if why := t.retryRefusal(); why != "" {
			return why, nil
		}
		return "", l.retry(ctx, t, r.key)
	case "include":
		return l.include(ctx, t, r, m)
	}
	return l.permit(ctx, t, r)
}

// identity is as much of the task as the loop needs to find its log, or to restore it.
func (t *task) identity(l *look) loop.Task {
	return loop.Task{Key: t.key(), Ledger: t.Ledger, Published: l.heads[t.Branch]}
}

func (t *task) retryRefusal() string {
	switch title, _ := t.text(); {
	case !t.issue.Open:
		return "Reopen the issue first."
	case t.pull().Merged && !t.Merged:
		return "It has been merged, so there is nothing to retry."
	case t.unvouched != "":
		return loop.Sentence(t.unvouched) + " Check the issue's text, then take the label off and add it again."
	case t.Merged && t.item == nil, title == "":
		return "Add the `fsd` label, and I start again. If it is there already, take it off first."
	case t.ByLabel && !t.issue.HasLabel(labelGo):
		return "The `fsd` label is off. Add it, and I go on."
	}
	return ""
}

func (l *look) retry(ctx context.Context, t *task, id string) error {
	if !t.Merged {
		if err := l.renew(ctx, t, id); err != nil {
			return err
		}
	}
	t.ask()
	t.Insist = true
	return l.save(ctx, t)
}

// renew gives a task fresh caps and another try. Id makes it safe to repeat.
func (l *look) renew(ctx context.Context, t *task, id string) error {
	err := l.runner.Renew(ctx, l.p, t.identity(l), id)
	t.Tries, t.Refusal, t.Ledger.Stopped, t.Ledger.Halted = t.Tries+1, refusal{}, false, ""
	return err
}

func pausesAll(is *issue) bool { return is.Open && is.HasLabel(labelAllPaused) }

func (l *look) pause(ctx context.Context, t *task, r remark) (string, error) {
	is, label := l.issues[r.on], labelAllPaused
	reply := "The whole repository is paused while this is open and has the `" + label + "` label. `/fsd resume` lifts it."
	if t != nil {
		is, label, reply = t.issue, labelPaused, ""
	}
	if !is.Open {
		return "This is closed, so it can't hold a pause. Say it on an open issue.", nil
	}
	if !is.HasLabel(label) {
		if err := l.api.AddLabel(ctx, is.Number, label); err != nil {
			return "", err
		}
		is.Labels = append(is.Labels, label)
	}
	return reply, nil
}

func (l *look) resume(ctx context.Context, t *task) (string, error) {
	switch {
	case t != nil && t.issue.HasLabel(labelPaused):
		return "", l.unlabel(ctx, t.issue, labelPaused)
	case l.cycle.Paused || len(l.where(pausesAll)) > 0:
		return "", l.resumeAll(ctx)
	case t != nil && t.Ledger.Halted != "":
		return "It is not paused. `/fsd retry` starts it again.", nil
	}
	return "", nil // what was asked for is so, perhaps from just before a crash
}

func (l *look) resumeAll(ctx context.Context) error {
	for _, is := range l.where(pausesAll) {
		if err := l.unlabel(ctx, is, labelAllPaused); err != nil {
			return err
		}
	}
	l.cycle.Paused = false
	return l.saveCycle(ctx)
}

func (l *look) unlabel(ctx context.Context, is *issue, label string) error {
	err := l.api.RemoveLabel(ctx, is.Number, label)
	if err == nil {
		is.Labels = slices.DeleteFunc(slices.Clone(is.Labels), func(name string) bool { return strings.EqualFold(name, label) })
	}
	return err
}

var anchor = regexp.MustCompile(`#(issuecomment-|discussion_r|r|pullrequestreview-)(\d+)`)

// include vouches for the exact text that a linked remark had when the writer asked.
func (l *look) include(ctx context.Context, t *task, r remark, m *mark) (string, error) {
	link := anchor.FindStringSubmatch(r.command.arg)
	if link == nil {
		return "Give the comment's link, as in `/fsd include https://…#issuecomment-123`.", nil
	}
	key := map[string]string{"issuecomment-": "i", "discussion_r": "p", "r": "p", "pullrequestreview-": "r"}[link[1]] + link[2]
	for _, th := range t.threads() {
		target := th.find(func(x remark) bool { return x.key == key && x.Author.Login != l.self.Login })
		if target == nil {
			continue
		}
		// A review's text has no time of editing, and a tie proves nothing.
		if target.kind == reviewKind || !target.Updated.Before(r.Created) {
			if edited, err := l.api.CommentEdited(ctx, target.NodeID); edited || err != nil {
				return "That comment has been edited, perhaps after you read it. Read it again and ask again, or say it in your own words.", err
			}
		}
		m.Includes = target.key + " " + loop.Digest(target.Body)
		return "I will pass [that comment](" + target.URL + "), as it reads now, to the developer.", nil
	}
	return "That comment is not on this issue or its pull request.", nil
}

func requestName(id int64) string { return "request " + strconv.FormatInt(id, 10) }

// permit answers the open request that was last shown before the command.
func (l *look) permit(ctx context.Context, t *task, r remark) (string, error) {
	requests, err := l.db.Requests(ctx, l.p.ID, t.key())
	if err != nil {
		return "", err
	}
	for _, request := range slices.Backward(requests) {
		shown := t.front().said(requestName(request.ID))
		if shown == nil || r.kind != github.OnIssue || shown.ID > r.ID {
			continue
		}
		answer := store.AllowOnce
		if r.command.verb == "deny" {
			answer = store.Deny
		} else if strings.Contains(r.command.arg, "task") {
			answer = store.AllowTask
		}
		_, err := l.db.Answer(ctx, request.ID, answer, r.Author.Login)
		return "", err
	}
	return "No request is waiting for an answer.", nil
}

// showRequests puts what the task's agent wants to do to its maintainers.
func (l *look) showRequests(ctx context.Context, t *task) error {
	if !t.state.Busy {
		return nil
	}
	requests, err := l.db.Requests(ctx, l.p.ID, t.key())
	for _, r := range requests {
		text := paragraphs("**The agent asks for permission:** "+inline(r.Title, 200), loop.Fence(inert(loop.Clip(r.Detail, 20_000))),
			"Answer `/fsd allow`, `/fsd allow task` or `/fsd deny`. No answer means deny.")
		err = errors.Join(err, l.say(ctx, t.front(), text, mark{Once: requestName(r.ID)}))
	}
	t.landing.asks = len(requests) > 0
	return err
}
