package demo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/agent"
)

// A Trial is what [Manual] is given.
type Trial struct {
	// Out gets one line of JSON, and Err all else.
	Out, Err io.Writer
	// Dir is the project to copy. Empty means the sample.
	Dir string
	// Machine is the owner's settings, which Dir needs. Nil means the scripted agent.
	Machine *config.Machine
}

// Access is the line that [Manual] prints.
type Access struct {
	APIURL     string `json:"api_url"`
	Repo       string `json:"repo"` // owner/name
	CloneURL   string `json:"clone_url"`
	ConsoleURL string `json:"console_url"`
	Tokens     struct {
		Maintainer string `json:"maintainer"`
		Outsider   string `json:"outsider"`
	} `json:"tokens"`
}

// Manual starts the stand-in and the bot, prints their [Access] once they are
// ready, and runs until ctx ends.
func Manual(ctx context.Context, t Trial) (err error) {
	s, err := newStage(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close()) }()

	var notes []string
	if t.Dir == "" {
		err = s.hostSample()
	} else {
		notes, err = s.hostCopy(t.Dir)
	}
	if err != nil {
		return err
	}
	m, who, err := s.cast(t.Machine)
	if err != nil {
		return err
	}
	if err := s.serve(m, t.Err); err != nil {
		return err
	}

	a := Access{APIURL: s.hub.APIURL, Repo: s.repo.FullName(), CloneURL: s.repo.CloneURL(), ConsoleURL: s.fsd.ConsoleURL}
	a.Tokens.Maintainer, a.Tokens.Outsider = s.maintainer.Token, s.outsider.Token
	fmt.Fprintf(t.Err, guide, loop.Plain(strings.Join(append(notes, who), "\n")), s.repo.URL(), a.ConsoleURL,
		a.Tokens.Maintainer, a.APIURL+"/repos/"+a.Repo, strings.Replace(a.CloneURL, "://", "://maintainer:"+a.Tokens.Maintainer+"@", 1))
	if err := json.NewEncoder(t.Out).Encode(a); err != nil {
		return err
	}
	return s.stay(ctx)
}

const guide = `The bot is running against a stand-in GitHub. Ctrl+C deletes both, and all their work.
%s

  Issues and pull requests  %s
  Console                   %s

As the maintainer, start a task, approve its pull request, and fetch the result:

  post() { curl -s -H 'Authorization: Bearer %s' "%s/$1" -d "$2"; }
  post issues '{"title":"Add a changelog","labels":["fsd"]}'
  post issues/NUMBER/comments '{"body":"/approve"}'
  git clone %s

`

// cast returns the settings to run with, and says who the agent is.
func (s *stage) cast(own *config.Machine) (m config.Machine, who string, err error) {
	if own == nil {
		m, who, err = s.sampleMachine()
		return m, "The agent is a script: it does the sample's tasks, and makes a note of any other.\n" + who, err
	}
	m = *own
	team, err := agent.NewTeam(m)
	switch {
	case errors.Is(err, agent.ErrNoEngine):
		err = s.script(&m)
		return m, "No coding agent is installed, so a script stands in, and only makes a note of each task. --agent-cmd names a real one.", err
	case err != nil:
		return m, "", err
	}
	return m, "The agent is your own (" + team.Engines()[0] + "), and what it spends is real.", nil
}
