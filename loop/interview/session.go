package interview

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// A Session is INTERVIEW-SESSION.json: where an interview stands. The answers
// themselves are in QUESTIONS.md, which is believed where the two disagree.
type Session struct {
	ID      string `json:"session_id"`
	Started string `json:"started_at"`
	Updated string `json:"last_updated"`
	Status  string `json:"status"`
	Count   struct {
		Total     int            `json:"total"`
		ByPersona map[string]int `json:"by_persona"`
	} `json:"question_count"`
	Current *Pending `json:"current_question"`
}

// The values of [Session.Status]. It is empty before the first interview.
const (
	InProgress = "in_progress"
	Complete   = "complete"
)

// Pending is a question that has been put.
type Pending struct {
	Question
	AskedAt string `json:"asked_at"`
}

// ParseSession reads a session's file, which may be empty.
func ParseSession(text string) (s Session, err error) {
	if strings.TrimSpace(text) != "" {
		err = json.Unmarshal([]byte(text), &s)
	}
	return s, err
}

// Waiting returns the question that was put and has no answer yet, if there is one.
func (s Session) Waiting(answers string) (Question, bool) {
	if s.Current == nil || s.Current.Text == "" {
		return Question{}, false
	}
	// A crash may have come between saving the answer and saving the session.
	return s.Current.Question, !slices.ContainsFunc(Exchanges(answers), func(e Exchange) bool {
		return e.Answer != "" && e.Text == s.Current.Text
	})
}

// Record brings the session up to date, and returns its file. Q is the question being put, if any.
func (s *Session) Record(now time.Time, status, answers string, q *Question) string {
	s.Updated, s.Status, s.Current = now.UTC().Format(time.RFC3339), status, nil
	s.ID, s.Started = cmp.Or(s.ID, rand.Text()), cmp.Or(s.Started, s.Updated)
	s.Count.Total, s.Count.ByPersona = Tally(answers)
	if q != nil {
		s.Current = &Pending{*q, s.Updated}
	}
	data, _ := json.MarshalIndent(s, "", "  ") // it holds only strings and numbers
	return string(data) + "\n"
}
