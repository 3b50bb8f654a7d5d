package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"fsd/config"
	"fsd/loop"
	"fsd/loop/store"
)

// chatPrefix begins a conversation's key, both as a log of turns and as a note.
const chatPrefix = "chat/"

const chatSystem = `You are talking with a maintainer of this project, in fsd's console. fsd turns the project's plan into tested, reviewed changes.
Each message begins with fsd's own record of where the work stands. Answer questions about progress from that, and questions about the code from the files. Say so when you don't know.
You are in a clone that is thrown away, so nothing that you change is kept. If a change is wanted, describe it as a task, which the maintainer can hand to fsd.
Be brief, and write Markdown.`

// A conversation is a chat's note. Its turns are steps, each titled with what the person said.
type conversation struct {
	ID, Title string
	Engine    string
	Mode      config.Mode
	Updated   time.Time
}

type chat struct {
	conversation
	of      project
	All     []conversation
	Turns   []loop.Step
	Engines []string
}

func (p project) chatPath(id string) string { return p.path() + "/chat/" + url.PathEscape(id) }

func (s *Server) chat(r *http.Request, f *frame) (templ.Component, error) {
	f.Title, f.Place = "Chat", "chat"
	c, err := readChat(r.Context(), f.Project, r.PathValue("chat"))
	return chatPage(f, c), err
}

// readChat returns a conversation, or a new one if id is "".
func readChat(ctx context.Context, p project, id string) (chat, error) {
	c := chat{of: p, Engines: p.driver.Runner().Team().Engines()}
	notes, err := p.db().List(ctx, p.ID, chatPrefix)
	if err != nil {
		return c, err
	}
	for _, note := range notes {
		var one conversation
		if err := json.Unmarshal(note, &one); err != nil {
			return c, err
		}
		if c.All = append(c.All, one); one.ID == id {
			c.conversation = one
		}
	}
	slices.SortFunc(c.All, func(a, b conversation) int { return cmp.Or(b.Updated.Compare(a.Updated), cmp.Compare(a.ID, b.ID)) })
	if c.ID != id {
		return c, store.ErrNotFound
	}
	c.Turns, err = loop.Log(ctx, p.db(), p.ID, chatPrefix+id)
	return c, err
}

func (c chat) path() string {
	if c.ID == "" {
		return c.of.path() + "/chat"
	}
	return c.of.chatPath(c.ID)
}

// active returns the turn that is being answered, if any.
func (c chat) active() (loop.Step, bool) { return last(c.Turns, loop.Step.Active) }

// modes returns the safety modes that a chat may choose: the project's, and the stricter ones.
func (c chat) modes() []safety {
	loosest := c.of.inForce().Mode
	switch {
	case loosest == "" && c.of.driver.Runner().Machine().Sandbox.Kind == "none":
		loosest = config.ModeDefault
	case loosest == "":
		loosest = config.ModeYolo
	}
	return modes[:1+max(0, slices.IndexFunc(modes, func(m safety) bool { return m.Mode == loosest }))]
}

// converse starts a turn, which goes on whether or not the page stays open.
func (s *Server) converse(r *http.Request) (outcome, error) {
	ctx := r.Context()
	p, err := s.project(r)
	if err != nil {
		return outcome{}, err
	}
	c, err := readChat(ctx, p, r.PathValue("chat"))
	if err != nil {
		return outcome{}, err
	}
	text, err := typed(r)
	if err != nil {
		return outcome{}, err
	}
	var out outcome
	if c.ID == "" {
		c.ID, c.Title, c.Engine = strings.ToLower(rand.Text()[:10]), loop.Line(text, 80), r.PostFormValue("engine")
		out.Go = c.path()
	}
	c.Mode, c.Updated = config.Mode(r.PostFormValue("mode")), time.Now()
	if _, busy := c.active(); busy {
		return outcome{}, refusal("wait for the answer, or stop it")
	} else if !slices.ContainsFunc(c.modes(), func(m safety) bool { return m.Mode == c.Mode }) {
		return outcome{}, refusal("this project does not allow that safety mode")
	} else if c.Engine != "" && !slices.Contains(c.Engines, c.Engine) {
		return outcome{}, refusal("this machine has no such engine")
	}
	now, err := p.driver.Project(ctx, p.ID)
	if err != nil {
		return outcome{}, err
	}
	now.Settings.Mode = c.Mode
	q, err := c.question(ctx, text)
	if err != nil {
		return outcome{}, err
	}
	if err := p.db().Put(ctx, p.ID, chatPrefix+c.ID, c.conversation); err != nil {
		return outcome{}, err
	}
	s.background(func(ctx context.Context) {
		if _, err := p.driver.Runner().Converse(ctx, now, chatPrefix+c.ID, q); err != nil {
			s.opts.Log.Info("a chat's turn did not finish", "project", p.ID, "error", err) // the page shows it from the log
		}
	})
	return out, nil
}

func (s *Server) stopChat(r *http.Request) (outcome, error) {
	p, err := s.project(r)
	if err != nil {
		return outcome{}, err
	}
	c, err := readChat(r.Context(), p, r.PathValue("chat"))
	if turn, ok := c.active(); ok {
		err = p.db().CancelStep(r.Context(), turn.ID)
	}
	return outcome{}, err
}

// question is the next turn. It resumes the engine's session, and carries the
// earlier turns for an engine that can't.
func (c chat) question(ctx context.Context, text string) (loop.Consult, error) {
	status, err := describe(ctx, c.of)
	q := loop.Consult{
		Role: config.Interviewer, Engine: c.Engine, Runs: true, Title: text,
		System: chatSystem, Prompt: status + "\n# The maintainer says\n\n" + text,
	}
	for _, turn := range c.Turns[max(0, len(c.Turns)-20):] {
		if reply := turn.Out.Reply; reply != nil {
			q.Session = reply.Session
			q.Fresh += fmt.Sprintf("# Earlier, the maintainer said\n\n%s\n\n# You answered\n\n%s\n\n", turn.In.Title, loop.Clip(reply.Text, 8000))
		}
	}
	q.Fresh += q.Prompt
	return q, err
}

// describe says where a project's work stands: its open tasks, and the last to be done.
func describe(ctx context.Context, p project) (string, error) {
	cards, err := p.db().Cards(ctx, p.ID)
	if err != nil {
		return "", err
	}
	spent, err := p.db().SpentToday(ctx, p.ID)
	var b strings.Builder
	fmt.Fprintf(&b, "# Where %s stands at %s\n\n%d of %s are done. Spent today: %s.\n", p.Name, time.Now().Format("2006-01-02 15:04 MST"),
		countStages(cards)[loop.StageDone], loop.Count(len(cards), "task"), price(spent))
	if p.Paused {
		b.WriteString("The project is paused.\n")
	}
	if p.Problem != "" {
		fmt.Fprintf(&b, "Nothing can run: %s\n", p.Problem)
	}
	if !p.NextRun.IsZero() {
		fmt.Fprintf(&b, "The next cycle is at %s.\n", p.NextRun.Format("2006-01-02 15:04 MST"))
	}
	for _, col := range columns {
		some := col.cards(cards)
		fmt.Fprintf(&b, "\n## %s: %d\n", col.Name, len(some))
		for _, c := range first(some, maxColumn) {
			fmt.Fprintf(&b, "- %s (%s, %s, %s) %s", loop.Line(c.Title, 200), standing(c), price(c.Spend), loop.Count(c.Rounds, "fix round"), loop.Line(c.Reason, 300))
			if !c.Finished.IsZero() {
				b.WriteString(c.Finished.Format(" at 2006-01-02 15:04"))
			}
			b.WriteString("\n")
		}
	}
	return b.String(), err
}
