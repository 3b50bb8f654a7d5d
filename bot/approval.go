package bot

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"fsd/bot/github"
	"fsd/loop"
)

// latest stands for a comment after every other.
const latest = math.MaxInt64

// presented returns the last head that the task's pull request presented before
// a comment. Comment ids rise across the whole repository, so no clock is compared.
func (l *look) presented(t *task, before int64) string {
	head := l.pullMark(t).Presents
	if t.pr != nil {
		for _, r := range t.pr.remarks {
			if r.mark.Presents != "" && r.ID < before {
				head = r.mark.Presents
			}
		}
	}
	return head
}

// objection says why an /approve does not count for the task as it now stands, or nothing if it does.
func (l *look) objection(t *task, r remark) string {
	arg, head := r.command.arg, cmp.Or(r.commit, l.presented(t, r.ID))
	first, rest, _ := strings.Cut(arg, " ")
	switch {
	case r.kind == github.OnDiff:
		return "`/approve` does not count on a line of the diff. Say it in the conversation."
	case r.edited:
		return edited
	case commitPrefix.MatchString(first) && isThanks(rest):
		head = first
	case first == "stack" && isThanks(rest):
	case !isThanks(arg):
		return "I can't tell what that approves. Put `/approve` on a line of its own, alone or with a commit, `stack` or `cancel`."
	}
	switch {
	case t.state.Action == loop.Stopped:
		return "The work is stopped: " + t.state.Reason + "."
	case head == "":
		return "Nothing here has passed both the tests and the review yet."
	case !slices.ContainsFunc(t.state.Same, func(same string) bool { return strings.HasPrefix(same, head) }):
		return short(head) + " is not the latest commit. Approve that one once I say that it is tested and reviewed."
	}
	return ""
}

const edited = "An edited comment approves nothing. Say `/approve` in a new one."

// A standing is what people have said about merging a task.
type standing struct {
	approval  *remark // one that counts
	hold      string  // why it must not merge, whoever approves
	cancelled bool    // an approval was taken back, which also keeps merge: auto out
	reviews   int     // how many writers have an approving review on it
}

// standing recounts every vote on the task's pull request, and the /approve stack of those above it.
func (l *look) standing(ctx context.Context, t *task) (s standing, err error) {
	votes, floor, err := l.votes(ctx, t.pr)
	if err != nil {
		return s, err
	}
	if s.cancelled = floor.comment > 0; floor.review == latest {
		return s, nil // a cancel that has yet to be answered
	}
	for _, child := range l.above(t) {
		if !child.pull().Open || l.locked(child.Pull) {
			continue
		}
		theirs, _, err := l.votes(ctx, child.pr)
		if err != nil {
			return s, err
		}
		for _, r := range theirs {
			if strings.HasPrefix(r.command.arg, "stack") && r.kind == github.OnIssue && r.ID > floor.comment &&
				child.Pull > t.Pull && l.objection(child, r) == "" {
				votes = append(votes, r)
			}
		}
	}
	votes = slices.DeleteFunc(votes, func(r remark) bool { return l.objection(t, r) != "" })

	last := map[string]remark{}
	for _, r := range t.pr.remarks {
		if r.kind == reviewKind && r.verdict != github.Commented {
			last[r.Author.Login] = r
		}
	}
	for _, r := range t.pr.remarks {
		if last[r.Author.Login].key != r.key {
			continue
		}
		if can, err := l.byWriter(ctx, r); err != nil {
			return s, err
		} else if !can {
			continue
		}
		current := slices.Contains(t.state.Same, r.commit)
		switch r.verdict {
		case github.Approved:
			if s.reviews++; current && r.ID >= floor.review {
				votes = append(votes, r)
			}
		case github.ChangesRequested:
			// Their own /approve of a later head says that they are content.
			if current || !slices.ContainsFunc(votes, func(v remark) bool { return v.Author == r.Author }) {
				s.hold = r.Author.Login + " has asked for changes, and must approve or dismiss that review"
			}
		}
	}
	if len(votes) > 0 {
		s.approval = &votes[len(votes)-1]
	}
	return s, nil
}

// A floor is the lowest id of a comment, and of a review, that still counts. A
// cancel raises both. A new head raises the second, as GitHub makes an approving
// review name any later head that has the same diff.
type floor struct{ comment, review int64 }

// A meeting is fsd's first sight of a pull request's head. Reviews from this id on came after the push.
type meeting struct {
	Head    string
	Reviews int64
}

// meet notes a head that someone has pushed, which people may review before fsd has presented it.
func (l *look) meet(t *task) {
	if head := l.heads[t.Branch]; t.pull().Open && t.pull().Head == head && t.Met.Head != head {
		t.Met = meeting{head, t.pr.nextReview()}
	}
}

// reviewsOf returns the lowest id that a review of head can have.
func (t *task) reviewsOf(head string) int64 {
	return either(t.Met.Head == head, t.Met.Reviews, t.pr.nextReview())
}

// nextReview returns an id above those of all the thread's reviews.
func (t *thread) nextReview() int64 {
	var last int64
	for _, r := range t.remarks {
		if r.kind == reviewKind {
			last = max(last, r.ID)
		}
	}
	return last + 1
}

// votes returns the writers' /approve commands on a thread that have been neither refused nor cancelled.
func (l *look) votes(ctx context.Context, th *thread) (votes []remark, f floor, err error) {
	answers := th.answers()
	for _, r := range th.remarks {
		f.review = max(f.review, r.mark.Reviews)
		// The answer to a cancel stands for it, even if the cancel is deleted.
		if r.mark.Reviews > 0 && r.mark.Presents == "" && len(r.mark.To) > 0 {
			id := r.ID
			rewritten := th.find(func(x remark) bool { return x.key == r.mark.To[0] && x.edited }) != nil
			if digits, ok := strings.CutPrefix(r.mark.To[0], "i"); ok && !rewritten {
				id, _ = strconv.ParseInt(digits, 10, 64)
			}
			f.comment = max(f.comment, id)
		}
		if _, answered := answers[r.key]; answered || r.command.verb != "approve" {
			continue
		}
		switch can, err := l.byWriter(ctx, r); {
		case err != nil:
			return nil, f, err
		case can && r.command.cancels():
			return nil, floor{latest, latest}, nil
		case can && r.verdict != github.Approved && r.verdict != github.Dismissed:
			votes = append(votes, r)
		}
	}
	return slices.DeleteFunc(votes, func(r remark) bool {
		return r.kind == reviewKind && r.ID < f.review || r.kind != reviewKind && r.ID < f.comment
	}), f, nil
}

// unanswered calls do for each /approve of a writer's on a thread that has no receipt, and can be given one.
func (l *look) unanswered(ctx context.Context, th *thread, do func(remark) error) error {
	if l.locked(th.number) {
		return nil
	}
	answers := th.answers()
	for _, r := range th.remarks {
		if _, answered := answers[r.key]; answered || r.command.verb != "approve" {
			continue
		}
		if done, err := l.hasReacted(ctx, r, github.ThumbsUp); err != nil {
			return err
		} else if done && !r.edited {
			continue
		}
		can, err := l.byWriter(ctx, r)
		if can {
			err = do(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// answerApprovals gives each /approve a thumbs-up, or one reply that says why it does not count.
func (l *look) answerApprovals(ctx context.Context) error {
	if l.problem != "" {
		return nil
	}
	for _, t := range l.withRolling() {
		if t.failed || t.merged() || !t.Asked && t.item == nil {
			continue
		}
		if t.pr != nil && t.advanced {
			l.fail(t, l.unanswered(ctx, t.pr, func(r remark) error { return l.answerApproval(ctx, t, r) }))
		}
		if t.talk == t.pr {
			continue
		}
		l.fail(t, l.unanswered(ctx, t.talk, func(r remark) error {
			if t.pull().Open {
				return l.answer(ctx, r, fmt.Sprintf("Say it on the pull request, #%d.", t.Pull), mark{})
			}
			return l.answer(ctx, r, "There is nothing to approve here yet.", mark{})
		}))
	}
	return nil
}

func (l *look) answerApproval(ctx context.Context, t *task, r remark) error {
	if r.command.cancels() {
		l.again = true
		text := "Nothing here is approved now. It merges only after a new `/approve`."
		if t.Refusal.Queued {
			text = "The approval is withdrawn, but I can't take this out of GitHub's merge queue. **It will merge unless you do.**"
		}
		// Never on the diff: the ids of comments there cannot be compared with those in the conversation.
		return l.say(ctx, t.pr, text, mark{To: []string{r.key}, Reviews: t.pr.nextReview()})
	}
	why := l.objection(t, r)
	if why == "" && t.state.Action == loop.Stuck {
		why = "It is not ready: " + inert(t.state.Reason) + "."
	}
	if why != "" && r.verdict != github.Approved {
		return l.answer(ctx, r, why, mark{})
	}
	return l.react(ctx, r, github.ThumbsUp)
}

// agreement returns the writer's /approve that follows the App's remark of the given name, if there is one.
func (l *look) agreement(ctx context.Context, th *thread, asked *remark) (*remark, error) {
	answers := th.answers()
	for i, r := range th.remarks {
		m, answered := answers[r.key]
		if r.ID < asked.ID || r.command.verb != "approve" || !isThanks(r.command.arg) || r.edited || answered && m.Agreed != asked.mark.Once {
			continue
		}
		if answered {
			return &th.remarks[i], nil
		}
		if can, err := l.byWriter(ctx, r); !can {
			if err != nil {
				return nil, err
			}
			continue
		}
		if wasEdited, err := l.api.CommentEdited(ctx, r.NodeID); err != nil {
			return nil, err
		} else if wasEdited {
			return nil, l.answer(ctx, r, edited, mark{})
		}
		return &r, l.answer(ctx, r, "Going ahead.", mark{Agreed: asked.mark.Once})
	}
	return nil, nil
}

// readAgreement finds, in plan mode, whether the last approach that was proposed has been approved.
func (l *look) readAgreement(ctx context.Context, t *task) error {
	if t.Agreed || len(t.pending) > 0 {
		return nil
	}
	for i, r := range slices.Backward(t.talk.remarks) {
		if strings.HasPrefix(r.mark.Once, string(loop.Propose)) && r.ID > t.Since {
			by, err := l.agreement(ctx, t.talk, &t.talk.remarks[i])
			t.Agreed = by != nil && err == nil
			return err
		}
	}
	return nil
}
