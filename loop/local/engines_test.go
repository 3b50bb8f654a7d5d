package local

import (
	"strings"
	"testing"
	"time"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/agent/scripted"
)

// greets is a model that writes a greeting, and approves of it.
func greets(c scripted.Conversation) scripted.Move {
	if strings.Contains(c.Body, "You are the reviewer") {
		return scripted.Answer(`{"verdict":"approve"}`)
	}
	return c.Play(scripted.Write("hello.txt", "hello\n"), scripted.Answer(`{"outcome":"changed","title":"Add a greeting"}`))
}

// engage has an engine of that kind play every role, against greets.
func (s *story) engage(kind string) {
	s.Machine.Engine, s.Machine.Engines = kind, map[string]config.Engine{kind: scripted.Start(s.TB, greets).Engine(s.TB, kind)}
}

func TestEachRealProgramCompletesACycle(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"claude", "codex", "gemini", "api"} {
		t.Run(kind, func(t *testing.T) {
			s := newStory(t, "Greet")
			s.engage(kind)
			s.succeeds()
			s.equal("hello.txt", s.read("hello.txt"), "hello\n")
			s.equal("landed", s.landed(), "Add a greeting")
			s.equal("agent calls", s.steps(loop.KindDevelop)+s.steps(loop.KindReview), 2)
			s.equal("tokens are counted", s.card("Greet").Spend.Tokens > 0, true)
			s.contains(s.said(), s.folder.Runner().Team().Accounts()[0])
		})
	}
}

func TestARequestThatNobodyAnswersIsDenied(t *testing.T) {
	s := newStory(t, "Greet")
	s.Machine.Mode = config.ModeDefault
	s.engage("api")
	if err := s.start(RunOptions{PermitWait: time.Nanosecond})(); err == nil {
		t.Error("the run succeeded")
	}
	s.contains(s.said(), "asks for permission")
	s.equal("landed", s.landed(), "")
}
