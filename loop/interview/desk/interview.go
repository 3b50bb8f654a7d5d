package desk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"fsd/loop"
	"fsd/loop/interview"
)

const interviewKey = "interview"

// moreQuestions is how many an interview that is taken up again may always ask.
const moreQuestions = 10

// Interview asks questions until the agent or the person has had enough, and
// writes the requirements. It goes on where an earlier one stopped; more takes
// up one that was complete.
func (d *Desk) Interview(ctx context.Context, more bool) error {
	m, err := d.material()
	if err != nil {
		return err
	}
	if m.Brief+m.Requirements == "" {
		return d.noBrief()
	}
	s := sitting{Desk: d, limit: interview.MaxQuestions}
	if s.session, err = d.Session(); err != nil {
		return err
	}
	answered, _ := interview.Tally(m.Answers)
	if more {
		s.limit = max(s.limit, answered+moreQuestions)
	}
	switch complete := s.session.Status == interview.Complete && !more; {
	case complete && m.Requirements != "":
		d.Person.Say("The interview is complete. Next: `fsd create-plan`, or `fsd interview --more` for more questions.")
		return nil
	case !complete:
		d.noteUnseen(ctx, d.Person)
		if answered > 0 {
			d.Person.Say("Going on after %s.", loop.Count(answered, "answer"))
		}
		d.Person.Say(`Say "skip" to leave a choice to the planner, and "done" to finish. Every answer is saved, so you can stop at any time.`)
		if err := s.converse(ctx); err != nil {
			return err
		}
	}
	return s.conclude(ctx)
}

// A sitting is one run of an interview.
type sitting struct {
	*Desk
	session interview.Session
	limit   int

	conversation string // the agent's, if it can be resumed
	news         string // what the agent has not heard of it
}

func (s *sitting) converse(ctx context.Context) error {
	for {
		m, err := s.material() // afresh, since the person may edit the files between questions
		if err != nil {
			return err
		}
		answered, _ := interview.Tally(m.Answers)
		q, waiting := s.session.Waiting(m.Answers)
		if !waiting {
			if answered >= s.limit {
				return nil
			}
			next, err := s.think(ctx, m)
			if len(next) == 0 {
				return err
			}
			q = next[0]
		}
		if err := s.record(interview.InProgress, &q); err != nil {
			return err
		}
		s.Person.Heading(fmt.Sprintf("Question %d · %s", answered+1, q.Asker()))
		s.Person.Say("%s", q.Text)
		answer, err := s.hear(ctx)
		switch {
		case errors.Is(err, io.EOF):
			return errors.New(`the input ended before the interview did; ` + "`fsd interview`" + ` goes on at this question, and "done" finishes`)
		case err != nil || isWord(answer, "done"):
			return err
		case isWord(answer, "skip"):
			answer = interview.Skipped
		}
		if err := s.save(q, answer); err != nil {
			return err
		}
		s.news = fmt.Sprintf("The owner's answer to question %d:\n\n%s\n\nGive the next question, by the same rules, or end the interview.\n", answered+1, loop.Fence(answer))
	}
}

func (s *sitting) think(ctx context.Context, m interview.Material) ([]interview.Question, error) {
	reply, err := s.ask(ctx, interviewKey, "Thinking of a question", interview.Continue(interview.Questions(m, 1), s.conversation, s.news))
	if err != nil {
		return nil, err
	}
	s.conversation = reply.Session
	return interview.ReadQuestions(reply)
}

func (s *sitting) save(q interview.Question, answer string) error {
	answers, err := s.Read(interview.QuestionsFile)
	if err != nil {
		return err
	}
	if err := s.Write(interview.QuestionsFile, interview.AddAnswer(answers, q, answer)); err != nil {
		return err
	}
	return s.record(interview.InProgress, nil)
}

func (s *sitting) record(status string, q *interview.Question) error {
	answers, err := s.Read(interview.QuestionsFile)
	if err != nil {
		return err
	}
	return s.Write(interview.SessionFile, s.session.Record(time.Now(), status, answers, q))
}

func (s *sitting) conclude(ctx context.Context) error {
	m, err := s.material()
	if err != nil {
		return err
	}
	reply, err := s.ask(ctx, interviewKey, "Writing the requirements", interview.Requirements(m))
	if err != nil {
		return err
	}
	text, err := interview.ReadRequirements(reply)
	if err != nil {
		return err
	}
	if _, err := s.offer(ctx, interview.RequirementsFile, func(string) (string, error) { return text, nil }); err != nil {
		return err
	}
	if err := s.record(interview.Complete, nil); err != nil {
		return err
	}
	s.Person.Say("Read the requirements and mend what is wrong. Next: `fsd create-plan`.")
	return nil
}
