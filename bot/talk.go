package bot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"fsd/bot/github"
	"fsd/loop"
	"fsd/loop/interview"
)

// roundSize is how many questions an interview on GitHub asks at once.
const roundSize = 4

// A talk is an interview or a planning that is under way on an issue. Its note
// in the store keeps the issue in view while an agent works; all else is on GitHub.
type talk struct {
	Command string // the key of the command that vouched for Brief
	Brief   string
}

const talkPrefix = "talk/"

// readTalks reads the threads on which an agent's answer is awaited.
func (l *look) readTalks(ctx context.Context) error {
	talks, err := l.db.List(ctx, l.p.ID, talkPrefix)
	for key := range talks {
		n, _ := strconv.Atoi(strings.TrimPrefix(key, talkPrefix))
		if th, failed := l.thread(ctx, n); failed != nil {
			err = errors.Join(err, failed)
		} else if th == nil {
			err = errors.Join(err, l.db.Delete(ctx, l.p.ID, key))
		}
	}
	return err
}

// beginTalk takes up /fsd interview or /fsd plan. Its receipt is the agent's answer, which takes a while.
func (l *look) beginTalk(ctx context.Context, r remark) (string, error) {
	switch is := l.issues[r.on]; {
	case l.problem != "":
		return "I can't, as " + l.problem + ".", nil
	case is.IsPull:
		return "Say that on an issue that describes what you want.", nil
	case l.tasks[r.on] != nil && l.tasks[r.on].started() && r.command.verb == "interview":
		return "I am working on this issue. Open another for an interview.", nil
	}
	l.talks = append(l.talks, r)
	return "", cmp.Or(l.react(ctx, r, github.Eyes), errLater)
}

// plan moves on each interview, each plan that is being written, and the corrections to one that has been proposed.
func (l *look) plan(ctx context.Context) error {
	errs := []error{l.revise(ctx)}
	for _, n := range slices.Sorted(maps.Keys(l.fresh)) {
		if th := l.threads[n]; th != nil && l.issues[n] != nil && !l.locked(n) {
			errs = append(errs, l.converse(ctx, th))
		}
	}
	return errors.Join(errs...)
}

func (l *look) converse(ctx context.Context, th *thread) error {
	asked := slices.IndexFunc(l.talks, func(r remark) bool { return r.on == th.number })
	if asked < 0 && th.find(func(r remark) bool { return len(r.mark.Questions) > 0 }) == nil {
		return nil
	}
	answers, command, replies, err := l.readInterview(ctx, th)
	if asked >= 0 {
		command, replies = l.talks[asked], append(replies, l.talks[asked])
	}
	note := fmt.Sprint(talkPrefix, th.number)
	if err != nil || len(replies) == 0 || command.key == "" {
		return err
	}
	m := l.material(ctx, l.p.Trunk)
	var text string
	var said mark
	if m.Brief, err = l.brief(ctx, note, command); err == nil {
		m.Answers = answers
		if command.command.verb == "plan" {
			text, err = l.writePlan(ctx, m, command)
		} else {
			text, err = l.askRound(ctx, m, replies[0].key, replies[len(replies)-1].Body, &said)
		}
	}
	if failure, ok := errors.AsType[*loop.Failure](err); ok && failure.Cause == "" {
		text, err = "That did not work: "+inert(failure.Message)+".", nil
	} else if ok {
		return nil // the loop has asked for a look when it can go on
	}
	if text == "" || err != nil {
		return err
	}
	for _, r := range replies {
		said.To = append(said.To, r.key)
	}
	if err := l.say(ctx, th, text, said); err != nil {
		return err
	}
	return l.db.Delete(ctx, l.p.ID, note)
}

// readInterview returns a thread's questions and answers as QUESTIONS.md has them, the
// command that began the interview, and the writers' replies to a round that is still open.
func (l *look) readInterview(ctx context.Context, th *thread) (answers string, command remark, replies []remark, err error) {
	var round []interview.Question
	receipts := th.answers()
	record := func() {
		for i, q := range round {
			var texts []string
			for _, r := range replies {
				texts = append(texts, loop.Clip(withoutQuotes(r.Body, func(string) bool { return true }), 8000))
			}
			if i > 0 && len(texts) > 0 {
				texts = []string{"See the answer before, which covers this round."}
			}
			answers = interview.AddAnswer(answers, q, cmp.Or(paragraphs(texts...), interview.Skipped))
		}
	}
	for _, r := range th.remarks {
		switch {
		case r.Author.Login == l.self.Login && (len(r.mark.Questions) > 0 || len(replies) > 0 && slices.Contains(r.mark.To, replies[0].key)):
			record()
			round, replies = r.mark.Questions, nil
		case r.command.verb == "interview" && len(receipts[r.key].Questions) > 0:
			command = r
		case r.command.verb == "plan" && receipts[r.key].To != nil:
			record()
			round, replies = nil, nil
		case len(round) > 0 && (r.command.verb == "" || r.command.verb == verbSay) && !r.Author.Bot:
			if can, err := l.byWriter(ctx, r); err != nil {
				return "", command, nil, err
			} else if can {
				replies = append(replies, r)
			}
		}
	}
	record()
	return answers, command, replies, nil
}

// brief returns the issue's text as the writer's command vouched for it, and what the command adds.
func (l *look) brief(ctx context.Context, note string, command remark) (string, error) {
	var t talk
	if _, err := l.db.Get(ctx, l.p.ID, note, &t); err != nil || t.Command == command.key {
		return t.Brief, err
	}
	t = talk{Command: command.key, Brief: command.Body}
	if is := l.issues[command.on]; is.mark.Overview == "" {
		text, clean, err := l.textSince(ctx, is, command.Created)
		if err != nil {
			return "", err
		}
		if !clean {
			return "", &loop.Failure{Message: "someone without write access has edited the issue since you asked; check its text and ask again"}
		}
		body, _ := cutMark(text.Body)
		t.Brief = paragraphs("# "+text.Title, body, command.command.arg)
	}
	return t.Brief, l.db.Put(ctx, l.p.ID, note, t)
}

// planPath is where the repository's first plan is, or is to go.
func (l *look) planPath(ctx context.Context) string {
	if len(l.p.Plans) > 0 {
		return l.p.Plans[0]
	}
	return path.Join(path.Dir(l.p.FindDoc(ctx, interview.BriefFile, l.p.Docs...)), interview.PlanFile)
}

// beside returns the path of a document that goes with the plan, and its text at a commit.
func (l *look) beside(ctx context.Context, commit, name string) (file, text string) {
	dir := path.Dir(l.planPath(ctx))
	file = cmp.Or(l.p.FindDoc(ctx, name, append([]string{dir}, l.p.Docs...)...), path.Join(dir, name))
	src, _ := l.p.Mirror.Read(ctx, commit, file) // it need not exist
	return file, string(src)
}

func (l *look) material(ctx context.Context, commit string) interview.Material {
	m := interview.Material{Dir: path.Dir(l.planPath(ctx)), Gate: l.p.Gate(ctx), Installed: interview.Installed()}
	_, m.Plan = l.beside(ctx, commit, path.Base(l.planPath(ctx)))
	_, m.Requirements = l.beside(ctx, commit, interview.RequirementsFile)
	return m
}

// consult puts a question once, and reads the reply. It reports false while the agent works.
func consult[T any](ctx context.Context, l *look, key string, q loop.Consult, read func(*loop.Reply) (T, error)) (v T, ok bool, err error) {
	reply, err := l.runner.Consult(ctx, l.p, key, q)
	if reply == nil {
		return v, false, err
	}
	if v, err = read(reply); err != nil {
		return v, false, &loop.Failure{Message: err.Error()}
	}
	return v, true, nil
}

// askRound returns the next round of questions, or the interview's last word, or nothing while the agent works.
func (l *look) askRound(ctx context.Context, m interview.Material, key, lastWord string, said *mark) (string, error) {
	const over = "**That is all that I need.** `/fsd plan` writes the requirements and the plan."
	if total, _ := interview.Tally(m.Answers); total >= interview.MaxQuestions || strings.EqualFold(strings.Trim(lastWord, " .\r\n"), "done") {
		return over, nil
	}
	questions, ok, err := consult(ctx, l, "interview "+key, interview.Questions(m, roundSize), interview.ReadQuestions)
	if !ok {
		return "", err
	}
	if len(questions) == 0 {
		return over, nil
	}
	var lines []string
	for i, q := range questions[:min(len(questions), roundSize)] {
		q.Text = loop.Line(q.Text, 500)
		said.Questions = append(said.Questions, q)
		lines = append(lines, fmt.Sprintf("%d. **%s:** %s", i+1, inline(q.Asker(), 50), inline(q.Text, 500)))
	}
	return paragraphs(strings.Join(lines, "\n"), "Answer in one comment. `done` ends the interview, and `/fsd plan` writes the plan."), nil
}
